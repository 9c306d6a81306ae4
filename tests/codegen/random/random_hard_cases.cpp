// Steps on inputs that expose rounding: outliers, masks, offsets and the ends of the float range.
// Each result is an output at once, since later steps expect finite values of moderate magnitude.
#include <algorithm>
#include <cmath>

#include "import/lower/math.h"
#include "random_graph.h"

namespace ingot::testing {
namespace {

using enum DType;
using enum Grade;
using namespace lower;

}  // namespace

float RandomGraph::draw_float() { return static_cast<float>(between(-(1 << 23), 1 << 23)) * 0x1p-22F; }

Value RandomGraph::add_float_input(const Shape& shape, const std::function<void(std::span<float>)>& modify) {
  const Value x = new_input(F32, shape).value;
  values_.pop_back();
  input_modifiers_[x] = [this, modify](std::span<float> elements) {
    std::ranges::generate(elements, [&] { return draw_float(); });
    if (modify && !elements.empty()) modify(elements);
  };
  return x;
}

// Every operation rounds once, as written: a contraction into an FMA changes the bits, or makes the root NaN.
Graded RandomGraph::build_exact_arithmetic() {
  const Shape shape = any_shape(one_of({1, 2, 3}));
  const Value x = add_float_input(shape);
  const Value y = add_float_input(shape);
  const Value scaled = x * one_of({0.7, 1.0 / 255, 0.1});
  const Value minimum = reduce(scaled, Combine::Min, {any_axis(x)});
  return {one_of({sqrt(scaled - minimum), scaled + y, x * y - y * y, floor(scaled * 30 + 0.5), x / (scaled - y)}),
          Float32};
}

// Conversions beside multiplications by powers of two, which back ends merge into fixed-point conversions.
Graded RandomGraph::build_scaled_conversion() {
  const int shift = one_of({1, 3, 4, 8, 16});
  const DType dtype = one_of({I32, U32, I16, U8});
  const Shape shape = any_shape(one_of({1, 2}));
  if (chance(50)) return {cast(add_float_input(shape) * std::ldexp(1, shift), dtype) + shift, Float32};
  return {cast(new_input(dtype, shape).value + shift, F32) * std::ldexp(1, -shift), Float32};
}

Graded RandomGraph::build_input_quantization() {
  const auto scale = static_cast<float>(one_of({1.0 / 255, 0.0625, 0.1, 0.018658448}));
  const Value x = add_float_input(any_shape(one_of({1, 2, 3})), [this, scale](std::span<float> elements) {
    for (float& element : elements) {
      const float tie = (static_cast<float>(between(-260, 260)) + 0.5F) * scale;
      element = one_of({element, tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    elements[0] = one_of({NAN, INFINITY, -INFINITY, 3e38F, 0.0F});
  });
  return {map(Fn::Quantize, {x, scalar(F32, scale), new_constant(one_of({I8, U8}), {})}), Float32};
}

Graded RandomGraph::build_masked_softmax() {
  const float mask = one_of({-1e4F, -1e9F, -1e20F, std::numeric_limits<float>::lowest(), -INFINITY});
  const int percent = one_of({30, 90, 100});
  const Value x = add_float_input(any_shape(one_of({2, 3})), [=, this](std::span<float> elements) {
    for (float& element : elements) element = chance(percent) ? mask : element;
  });
  return {softmax(x * one_of({1.0, 0.7, 0.125}), {chance(70) ? -1 : any_axis(x)}), Rounded};
}

// The clamp hides the results that depend on the outlier, so the others must not carry its rounding error.
Graded RandomGraph::build_outlier_convolution() {
  const int64_t channel_count = one_of({8, 16, 32});
  const Value x =
      add_float_input({1, between(4, 14), between(4, 14), channel_count}, [this](std::span<float> elements) {
        elements[between(0, std::ssize(elements) - 1)] = one_of({-9999.0F, 65535.0F, 1e7F, 1e30F, INFINITY, NAN});
      });
  const Value weights = new_constant(F32, {3, 3, channel_count, one_of({8, 24, 32})}) * 0.04;
  return {clamp(conv(x, weights, {.size = {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}}, 1), 0, 6), Rounded};
}

Graded RandomGraph::build_offset_normalization() {
  const int64_t channel_count = one_of({1, 3, 8});
  const float offset = one_of({0.3F, 10.0F, 50.0F});
  const Value x =
      add_float_input({max_element_count_ / channel_count, channel_count}, [offset](std::span<float> elements) {
        for (float& element : elements) element = std::max(element, 0.0F) + offset;
      });
  const Value centered = x - mean(x, {0});
  return {one_of({centered / sqrt(mean(centered * centered, {0}) + 1e-5), running(x, Combine::Sum, 0, false, false)}),
          Rounded};
}

Graded RandomGraph::build_extreme_function() {
  const Value x = add_float_input(any_shape(one_of({1, 2})), [this](std::span<float> elements) {
    for (float& element : elements) {
      element = chance(10) ? one_of({0.0F, -0.0F, NAN, INFINITY, -INFINITY})
                           : std::ldexp(element, static_cast<int>(between(-20, 126)));
    }
  });
  using enum Fn;
  return {map(one_of({Sin, Cos, Tanh, Sigmoid, Erf, Atan, Log, Sqrt, Floor, Ceil, Round}), {x}), Rounded};
}

}  // namespace ingot::testing

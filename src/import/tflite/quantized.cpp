#include "import/tflite/quantized.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "import/lower/convert.h"
#include "import/lower/movement.h"

namespace ingot::tfl {
namespace {

std::pair<float, float> range_of(Activation activation) {
  switch (activation) {
    case Activation::NONE:
      return {-INFINITY, INFINITY};
    case Activation::RELU:
      return {0, INFINITY};
    case Activation::RELU_N1_TO_1:
      return {-1, 1};
    case Activation::RELU6:
      return {0, 6};
    default:
      fail("the fused activation {} ({}) is not supported here", EnumNameActivation(activation),
           static_cast<int>(activation));
  }
}

// Each entry is lowered by half the error that interpolation would make in the middle of its interval.
Ints sample_words(const Encoding& from, const Encoding& to, const std::function<float(float)>& function) {
  constexpr int kIntervals = 512;
  const auto real = [](const Encoding& encoding, int word) {
    return encoding.scale() * static_cast<float>(word - encoding.zero());
  };
  const float first = real(from, INT16_MIN);
  const float last = real(from, INT16_MAX);
  const float step = (last - first) / kIntervals;
  const float gain = 65536 / (real(to, INT16_MAX) - real(to, INT16_MIN));
  const auto word = [](float x) { return std::lround(std::fmin(std::fmax(x, INT16_MIN), INT16_MAX)); };
  Ints table;
  for (int index = 0; index < kIntervals; ++index) {
    const float x = first + static_cast<float>(index) * step;
    const float here = std::round(function(x) * gain);
    const float next = function(first + static_cast<float>(index + 1) * step) * gain;
    const float error = std::round((next + here) / 2) - std::round(function(x + step / 2) * gain);
    table.push_back(word(here - std::round(error / 2)));
  }
  table.push_back(word(function(last) * gain));
  return table;
}

// Returns the scales or the zero points of `encoding`, shaped to broadcast to a tensor of `rank` axes.
template <class T>
Value make_parameter(const Encoding& encoding, const std::vector<T>& values, DType dtype, int rank) {
  if (encoding.is_blockwise) fail("block-wise quantisation is supported only for an operator's inputs");
  return lower::along_axis(constant(Tensor::of(dtype, {std::ssize(values)}, values)), encoding.axis, rank);
}

}  // namespace

Encoding::Encoding(const TensorInfo& tensor) : dtype(get_value_type(tensor)), bit_count(get_bit_count(tensor)) {
  const QuantizationInfo* info = tensor.quantization();
  if (!info || !is_integer(dtype)) return;
  if (info->scheme_type() != QuantizationScheme::NONE) {
    is_blockwise = info->scheme_as_BlockwiseQuantization() || info->scheme_as_MultiAxisQuantization();
    if (!is_blockwise) fail("tensor '{}' has a custom or unknown quantisation scheme", tensor_name(tensor));
    return;
  }
  scales = list_of<float>(info->scales());
  // Converters write a scale of zero on plain integers.
  if (std::ranges::all_of(scales, [](float scale) { return scale == 0; })) scales.clear();
  if (!is_quantized()) return;
  zeros = list_of<int64_t>(info->zero_points());
  if (zeros.size() <= 1) zeros.assign(scales.size(), zeros.empty() ? 0 : zeros[0]);
  const Ints sizes = sizes_of(tensor);
  // The biases of old depthwise layers name their filter's axis.
  if (is_per_channel() && sizes.size() > 1) axis = info->axis();
  const bool fits_axis = axis >= 0 && axis < std::ssize(sizes) && sizes[axis] == std::ssize(scales);
  if (zeros.size() != scales.size() || (is_per_channel() && !fits_axis)) {
    fail("tensor '{}' of shape {} has {} scales and {} zero points along axis {}", tensor_name(tensor),
         describe(to_shape(sizes)), scales.size(), zeros.size(), axis);
  }
  for (size_t index = 0; index < scales.size(); ++index) {
    const auto zero = static_cast<double>(zeros[index]);
    if (!std::isfinite(scales[index]) || scales[index] < 0 || zero < lowest_of(dtype) || zero > highest_of(dtype)) {
      fail("tensor '{}' of type {} cannot have the scale {} and zero point {}", tensor_name(tensor), name_of(dtype),
           scales[index], zeros[index]);
    }
  }
}

float Encoding::scale() const {
  if (scales.size() != 1) fail("expected a tensor with one scale, found {} with {}", name_of(dtype), scales.size());
  return scales[0];
}

int32_t Encoding::zero() const {
  scale();
  return static_cast<int32_t>(zeros[0]);
}

bool Encoding::has_zero_point() const {
  return std::ranges::any_of(zeros, [](int64_t zero_point) { return zero_point != 0; });
}

double Encoding::get_min() const {
  return bit_count >= 8 || is_unsigned(dtype) ? lowest_of(dtype) : -std::ldexp(1, bit_count - 1);
}

double Encoding::get_max() const {
  return bit_count >= 8 ? highest_of(dtype) : get_min() + std::ldexp(1, bit_count) - 1;
}

Value Encoded::centered() const { return zero() == 0 ? cast(value, DType::I32) : cast(value, DType::I32) + -zero(); }

Value Encoded::real() const {
  if (!is_quantized()) return cast(lower::decode(value), DType::F32);
  if (blocks) return dequantize_blocks(value, *blocks);
  return map(Fn::Dequantize, {value, make_parameter(*this, scales, DType::F32, value->rank()),
                              make_parameter(*this, zeros, dtype, value->rank())});
}

BlockParameters Encoded::get_block_parameters() const {
  return blocks ? *blocks
                : BlockParameters{Ints(value->rank(), 1), make_parameter(*this, scales, DType::F32, value->rank()),
                                  make_parameter(*this, zeros, DType::F32, value->rank())};
}

bool are_equivalent(const Encoding& a, const Encoding& b) {
  if (!a.is_per_tensor() || !b.is_per_tensor()) return !a.is_blockwise && a == b;
  const double max_distance = std::max(a.get_max() - a.zero(), a.zero() - a.get_min());
  return a.dtype == b.dtype && a.bit_count == b.bit_count && a.zero() == b.zero() &&
         std::abs(static_cast<double>(a.scale()) / b.scale() - 1) * max_distance < 0.5;
}

bool is_fixed_encoding(const Encoding& declared, const Encoding& fixed) {
  constexpr double kScaleTolerance = 1e-3;  // That of TFLite's kernels.
  return declared.dtype == fixed.dtype && declared.is_per_tensor() && declared.zero() == fixed.zero() &&
         std::abs(declared.scale() / fixed.scale() - 1) <= kScaleTolerance;
}

Value make_zeros(const Encoding& encoding, const Shape& shape) {
  if (!encoding.is_quantized()) return full(encoding.dtype, shape, 0);
  return broadcast(make_parameter(encoding, encoding.zeros, encoding.dtype, static_cast<int>(shape.size())), shape);
}

Value encode_real(const Value& real, const Encoding& to) {
  if (!to.is_quantized()) return lower::encode(real, to.dtype);
  const Value steps = real / make_parameter(to, to.scales, DType::F32, real->rank());
  const Value integers =
      round_away(clamp(steps, -0x1p30, 0x1p30)) + make_parameter(to, to.zeros, DType::I32, real->rank());
  return cast(size_of(to.dtype) < 4 ? clamp(integers, to.get_min(), to.get_max()) : integers, to.dtype);
}

Value requantize(const Encoded& x, const Encoding& to) {
  if (!x.is_narrow_quantized() || !to.is_narrow_quantized() || are_equivalent(x, to)) return x.value;
  return encode_real(dequantize_blocks(x.value, x.get_block_parameters()), to);
}

Value activate(const Value& x, Activation activation) {
  if (activation == Activation::TANH) return map(Fn::Tanh, {x});
  const auto [low, high] = range_of(activation);
  const Value above = std::isinf(low) ? x : maximum(x, low);
  return std::isinf(high) ? above : minimum(above, high);
}

Value limit(const Value& x, const Encoding& to, Activation activation) {
  const auto bound = [&](float real) {
    return std::clamp<double>(std::round(real / to.scale()) + static_cast<double>(to.zero()), to.get_min(),
                              to.get_max());
  };
  if (activation == Activation::NONE && x->dtype == to.dtype) return x;
  const auto [low, high] = range_of(activation);
  return clamp(x, bound(low), bound(high));
}

Value encode(const Value& steps, const Encoding& to, Activation activation) {
  return cast(limit(steps + to.zero(), to, activation), to.dtype);
}

Value rescale_sum(const Value& sum, int64_t term_count, const Encoding& from, const Encoding& to) {
  constexpr int kFractionBits = 19;
  const double ratio = static_cast<double>(from.scale()) / to.scale();
  if (std::ldexp(term_count, from.bit_count + kFractionBits) > 0x1p31) {
    return round_and_encode(cast(sum, DType::F32) * ratio, to);
  }
  return encode(rescale(sum * (1 << kFractionBits), Multiplier(std::ldexp(ratio, -kFractionBits))), to);
}

Value round_away(const Value& x) {
  const Value whole = cast(x, DType::I32);
  return whole + cast((x - cast(whole, x->dtype)) * 2, DType::I32);
}

Value round_and_encode(const Value& steps, const Encoding& to) {
  return encode(round_away(clamp(steps, -0x1p30, 0x1p30)), to);
}

Value tabulated(const Encoded& x, const std::function<Value(const Encoded&)>& function) {
  if (!is_byte(x.dtype)) return function(x);
  Ints bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  const Value entries = function({x, constant(Tensor::of(x.dtype, {256}, bytes))});
  if (!entries) return nullptr;
  const auto table = constant_of(entries);
  if (!table) throw std::logic_error("internal error, please report it: a function of a constant did not fold");
  return lookup(x.value, *table);
}

Value sampled(const Encoded& x, const Encoding& to, const std::function<float(float)>& function) {
  if (x.dtype == DType::I16) {
    if (to.zero() != 0) return nullptr;
    const Value position = cast(x.value, DType::I32) - INT16_MIN;
    return cast(shift_right(interpolate(sample_words(x, to, function), DType::I16, position, 7) + 64, 7), to.dtype);
  }
  if (!is_byte(x.dtype)) fail("expected floats or quantised integers of 8 or 16 bits, found {}", name_of(x.dtype));
  return tabulated(x, [&](const Encoded& bytes) {
    std::vector<float> steps = constant_of(bytes.real()).value_or(Tensor()).to_vector<float>();
    for (float& step : steps) step = function(step) * (1 / to.scale());
    return round_and_encode(constant(Tensor::of(DType::F32, {std::ssize(steps)}, steps)), to);
  });
}

Value interpolate(const Ints& table, DType stored, const Value& position, int bits) {
  const Value entries = constant(Tensor::of(stored, {std::ssize(table)}, table));
  const Value index = shift_right(position, bits);
  const Value below = cast(take(entries, index, 0), DType::I32);
  const Value above = cast(take(entries, index + 1, 0), DType::I32);
  return shift_left(below, bits) + (above - below) * bit_and(position, (1 << bits) - 1);
}

}  // namespace ingot::tfl

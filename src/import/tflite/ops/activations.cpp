// Element-wise operators of one operand.
#include "import/tflite/ops/activations.h"

#include <cmath>
#include <numbers>

#include "import/tflite/conversion.h"

namespace ingot::tfl {
namespace {

using OnFloats = std::function<Value(const Value&)>;
// Returns null if it has no integer arithmetic for the types and parameters of `x` and `result`.
using OnIntegers = std::function<Value(const Encoded& x, const Encoding& result)>;

// The logistic function at i / 24 in units of 2^-16, raised by half the error of interpolating to the next entry.
const Ints& logistic_table() {
  static const Ints table = [] {
    const auto at = [](double index) { return 65536 / (1 + std::exp(-index / 24)); };
    Ints entries(256, UINT16_MAX);
    for (int i = 0; i < 255; ++i) entries[i] = std::lround(at(i) + (at(i + 0.5) - (at(i) + at(i + 1)) / 2) / 2);
    return entries;
  }();
  return table;
}

Value logistic_of_abs(const Value& x, int bits, int32_t beyond_table) {
  const Value position = map(Fn::Abs, {x});
  const int end = 255 << bits;
  return select(less(position, end), interpolate(logistic_table(), DType::U16, minimum(position, end - 1), bits),
                beyond_table);
}

// A 16-bit tensor in the units of `word_logistic`. Scales of 2^-12 up to `highest_power` count as exact.
Value in_table_units(const Encoded& x, int highest_power) {
  const float power = std::round(std::log2(x.scale()));
  if (std::abs(std::log2(x.scale()) - power) < 1e-3F && power >= -12 && static_cast<int>(power) <= highest_power) {
    return x.centered() * std::ldexp(3, static_cast<int>(power) + 12);
  }
  double factor = x.scale() * 3.0 * 4096;
  int shift = 0;
  for (; factor <= INT16_MAX / 2.0 && shift <= 30; ++shift) factor *= 2;
  return shift_right(x.centered() * std::trunc(factor) + (shift > 0 ? 1 << (shift - 1) : 0), shift);
}

// Of an int8 tensor, through a Q0 function of a Q4 number, to `bits` fractional bits.
Value squashed(const Encoded& x, Value (*function)(const Value&, int), int bits, const Encoding& result) {
  const Multiplier to_q4(x.scale() * 0x1p27);
  const double radius = std::floor(std::ldexp(15, 27 - to_q4.exponent));
  const Value steps = rounding_shift(function(rescale(x.centered(), to_q4), 4), 31 - bits);
  return encode(select(less_equal(x.centered(), -radius), -256, select(less(x.centered(), radius), steps, 256)),
                result);
}

// Whether the int16 kernels of LOGISTIC and TANH apply. A larger input scale overflows `in_table_units`.
bool fits_int16_table(const Encoded& x, const Encoding& result) {
  return x.scale() * 3 * 4096 <= INT16_MAX && is_fixed_encoding(result, {DType::I16, 0x1p-15F, 0});
}

Value logistic(const Encoded& x, const Encoding& result) {
  if (x.dtype == DType::I16) {
    return fits_int16_table(x, result) ? cast(word_logistic(in_table_units(x, -12)), DType::I16) : nullptr;
  }
  if (x.dtype == DType::U8) return sampled(x, result, [](float v) { return 1 / (1 + std::exp(-v)); });
  const Encoding fixed(DType::I8, 0x1p-8F, INT8_MIN);
  return is_fixed_encoding(result, fixed) ? squashed(x, fixed_logistic, 8, fixed) : nullptr;
}

Value hyperbolic_tangent(const Encoded& x, const Encoding& result) {
  if (x.dtype == DType::I16) {
    return fits_int16_table(x, result) ? cast(word_tanh(in_table_units(x, -11)), DType::I16) : nullptr;
  }
  if (x.dtype == DType::U8) return sampled(x, result, [](float v) { return std::tanh(v); });
  const Encoding fixed(DType::I8, 0x1p-7F, 0);
  return is_fixed_encoding(result, fixed) ? squashed(x, fixed_tanh, 7, fixed) : nullptr;
}

// In 16-bit fixed point: x on the result's scale, times a ramp from 0 at -3 to 1 at 3.
Value quantized_hard_swish(const Encoded& x, const Encoding& result) {
  if (!is_byte(x.dtype)) return nullptr;
  const auto times = [](const Value& word, const Multiplier& m) {
    return shift_right(word * m.short_fraction() + (1 << 14), 15);
  };
  const auto saturating_shift = [](const Value& word, int bits) {
    return clamp(shift_left(word, std::clamp(bits, 0, 15)), INT16_MIN, INT16_MAX);
  };
  // TFLite's mask for the remainder has 16 bits, so its longer shifts give 1 or -1.
  const auto word_shift = [](const Value& word, int bits) {
    return bits < 16 ? rounding_shift(word, bits) : shift_right(word, 31) * 2 + 1;
  };
  const Value fine = x.centered() * 128;
  const Multiplier to_result = scale_ratio(x.scale() / 128, result.scale());
  const Multiplier to_ramp = scale_ratio(x.scale() / 128, 3.0 / 32768);
  if (to_result.exponent > 0) return nullptr;
  Value ramp = times(saturating_shift(fine, to_ramp.exponent - 1), to_ramp);
  ramp = to_ramp.exponent > 0 ? saturating_shift(ramp, 1) : word_shift(ramp, -to_ramp.exponent);
  const Value product = shift_right(ramp + (1 << 15), 1) * times(fine, to_result) / (1 << 15);
  return encode(word_shift(product, -to_result.exponent), result);
}

Value on_result_scale(const Value& steps, const Encoded& x, const Encoding& result) {
  return x.scale() == result.scale() ? steps : rescale(steps, scale_ratio(x.scale(), result.scale()));
}

Value quantized_abs(const Encoded& x, const Encoding& result) {
  return encode(on_result_scale(map(Fn::Abs, {x.centered()}), x, result), result);
}

// Unlike the sampled functions, this one truncates.
Value quantized_sqrt(const Encoded& x, const Encoding& result) {
  return encode(cast(minimum(lower::sqrt(x.real()) / result.scale(), UINT16_MAX), DType::I32), result);
}

Value quantized_inverse_sqrt(const Encoded& x, const Encoding& result) {
  constexpr int kBits = 20;
  const Scaled root = fixed_inverse_sqrt(maximum(x.centered(), 0));
  const Value scaled = rescale(scalar(DType::I32, 1), root.fraction, root.exponent + kBits);
  const Multiplier back(1.0 / (std::sqrt(static_cast<double>(x.scale())) * result.scale()));
  const Value steps = rescale(scaled, back.fraction, scalar(DType::I32, back.exponent - kBits));
  return encode(select(less_equal(x.centered(), 0), UINT16_MAX, steps), result);
}

Value quantized_log(const Encoded& x, const Encoding& result) {
  const float lowest = static_cast<float>(lowest_of(result.dtype) - result.zero()) * result.scale();
  return sampled(x, result, [lowest](float v) { return v > 0 ? std::log(v) : lowest; });
}

Value apply(const Layer& layer, const OnFloats& on_floats, const OnIntegers& on_integers) {
  const Encoded x = layer.encoded(0);
  if (!x.is_narrow_quantized()) return on_floats(x.value);
  const Encoding result = layer.output();
  const Value integers = x.dtype == result.dtype
                             ? tabulated(x, [&](const Encoded& operand) { return on_integers(operand, result); })
                             : nullptr;
  return integers ? integers : lower_in_float(layer).at(0);
}

auto unary(OnFloats on_floats, OnIntegers on_integers = nullptr) {
  return [=](const Layer& layer) { return apply(layer, on_floats, on_integers); };
}

OnFloats primitive(Fn fn) {
  return [fn](const Value& x) { return map(fn, {x}); };
}

OnIntegers table_of(std::function<float(float)> function) {
  return [function = std::move(function)](const Encoded& x, const Encoding& result) {
    return sampled(x, result, function);
  };
}

auto rectifier(Activation activation) {
  return [activation](const Layer& layer) {
    const Encoded x = layer.encoded(0);
    if (!x.is_quantized()) return activate(x.value, activation);
    if (x == layer.output()) return limit(x.value, x, activation);
    return encode(on_result_scale(x.centered(), x, layer.output()), layer.output(), activation);
  };
}

Value leaky_relu(const Layer& layer) {
  const float slope = layer.options<LeakyReluOptions>().alpha();
  const auto on_integers = [&](const Encoded& x, const Encoding& result) {
    const Value below = rescale(x.centered(), scale_ratio(x.scale(), std::abs(slope), result.scale()));
    return encode(
        select(less(x.centered(), 0), slope < 0 ? 0 - below : below, on_result_scale(x.centered(), x, result)), result);
  };
  return apply(layer, [&](const Value& x) { return lower::leaky_relu(require_float(x), slope); }, on_integers);
}

Value gelu_layer(const Layer& layer) {
  const bool approximate = layer.options<GeluOptions>().approximate();
  const auto real = [approximate](float x) {
    const float root_2_over_pi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return approximate ? 0.5F * x * (1 + std::tanh(root_2_over_pi * (x + 0.044715F * x * x * x)))
                       : 0.5F * x * std::erfc(x * -(std::numbers::sqrt2_v<float> / 2));
  };
  return apply(layer, [&](const Value& x) { return lower::gelu(x, approximate); }, table_of(real));
}

}  // namespace

Value word_logistic(const Value& x) {
  const Value of_abs = logistic_of_abs(x, 9, INT16_MAX << 10);
  return shift_right(select(less(x, 0), ((1 << 25) + 511) - of_abs, of_abs + 512), 10);
}

Value word_tanh(const Value& x) {
  // tanh(x) = 2 logistic(2x) - 1
  const Value of_abs = logistic_of_abs(x, 8, UINT16_MAX << 8) - (1 << 23);
  return shift_right(select(less(x, 0), 127 - of_abs, of_abs + 128), 8);
}

Lowerings activation_lowerings() {
  using V = const Value&;
  return {
      {"RELU", rectifier(Activation::RELU)},
      {"RELU6", rectifier(Activation::RELU6)},
      {"RELU_N1_TO_1", rectifier(Activation::RELU_N1_TO_1)},
      {"RELU_0_TO_1", unary([](V x) { return clamp(x, 0, 1); },
                            [](const Encoded& x, const Encoding& result) {
                              const Value steps = on_result_scale(x.centered(), x, result);
                              return encode(maximum(steps, 0), result, Activation::RELU_N1_TO_1);
                            })},
      {"LEAKY_RELU", leaky_relu},
      {"GELU", gelu_layer},
      {"LOGISTIC", unary(primitive(Fn::Sigmoid), logistic)},
      {"TANH", unary(primitive(Fn::Tanh), hyperbolic_tangent)},
      {"HARD_SWISH", unary([](V x) { return lower::hard_swish(require_float(x)); }, quantized_hard_swish)},
      {"ELU",
       unary([](V x) { return lower::elu(x, 1); }, table_of([](float x) { return x < 0 ? std::exp(x) - 1 : x; }))},
      {"ABS", unary(primitive(Fn::Abs), quantized_abs)},
      {"RSQRT", unary([](V x) { return 1 / map(Fn::Sqrt, {x}); }, quantized_inverse_sqrt)},
      {"SQRT", unary(primitive(Fn::Sqrt), quantized_sqrt)},
      {"EXP", unary(primitive(Fn::Exp), table_of([](float x) { return std::exp(x); }))},
      {"LOG", unary(primitive(Fn::Log), quantized_log)},
      {"SIN", unary(primitive(Fn::Sin))},
      {"COS", unary(primitive(Fn::Cos))},
      {"NEG", unary(primitive(Fn::Neg))},
      {"FLOOR", unary(primitive(Fn::Floor))},
      {"CEIL", unary(primitive(Fn::Ceil))},
      {"ROUND", unary(primitive(Fn::Round))},
      {"LOGICAL_NOT", unary(primitive(Fn::Not))},
      {"SQUARE", unary([](V x) { return x * x; })},
      {"SIGN", unary(lower::sign)},
  };
}

}  // namespace ingot::tfl

// Element-wise operators of two or more operands, and conversions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "import/lower/convert.h"
#include "import/tflite/conversion.h"
#include "import/tflite/linear_fit.h"

namespace ingot::tfl {
namespace {

using Binary = Value (*)(const Value&, const Value&);

// x * 2^headroom * ratio
Value widened(const Encoded& x, int headroom, double ratio) {
  if (ratio == 0.5 && headroom > 0) return x.centered() * (1 << (headroom - 1));
  return rescale(x.centered() * (1 << headroom), Multiplier(ratio));
}

// Returns the result of ADD, SUB, MUL or DIV if TFLite has no rescaling kernel for its types; else null.
Value lower_without_rescaling(const Layer& layer, Fn fn, Activation activation) {
  const Encoded a = layer.encoded(0);
  const Encoded b = layer.encoded(1);
  const Encoding result = layer.output();
  const auto is_plain = [](const Encoding& x) {
    return !x.is_quantized() || (!x.is_narrow_quantized() && x.scale() == 1 && x.zero() == 0);
  };
  if (is_plain(a) && is_plain(b) && is_plain(result)) return activate(binary(fn, a.value, b.value), activation);
  if (!a.is_narrow_quantized()) return lower_in_float(layer, OperandMode::WideDequantized).at(0);
  // The product of two centred int16 values fits I32 only if their zero points are 0.
  const bool may_overflow = fn == Fn::Mul && a.dtype == DType::I16 && (a.has_zero_point() || b.has_zero_point());
  const bool has_kernel =
      a.dtype == b.dtype && result.is_narrow_quantized() && (fn == Fn::Mul || a.dtype == result.dtype);
  return has_kernel && !may_overflow && activation != Activation::TANH ? nullptr : lower_in_float(layer).at(0);
}

Value add_or_subtract(const Layer& layer, Fn fn, Activation activation) {
  const Encoded a = layer.encoded(0);
  const Encoded b = layer.encoded(1);
  const Encoding result = layer.output();
  if (const Value value = lower_without_rescaling(layer, fn, activation)) return value;
  const int headroom = result.dtype == DType::I16 ? 15 : 20;
  const double common = 2.0 * std::max(a.scale(), b.scale());
  const auto steps = [&](const Encoded& x, const Encoded& y) {
    const Value sum = binary(fn, widened(x, headroom, x.scale() / common), widened(y, headroom, y.scale() / common));
    return rescale(sum, Multiplier(common / result.scale() / (1 << headroom)));
  };
  const double unit = result.scale();
  const Value fitted =
      fit_linear(a, b, steps, {a.scale() / unit, b.scale() / (fn == Fn::Sub ? -unit : unit)}, result, activation);
  return fitted ? fitted : encode(steps(a, b), result, activation);
}

Value multiply(const Layer& layer) {
  const Activation activation = layer.options<MulOptions>().activation();
  const Encoded a = layer.encoded(0);
  const Encoded b = layer.encoded(1);
  const Encoding result = layer.output();
  if (const Value value = lower_without_rescaling(layer, Fn::Mul, activation)) return value;
  // LiteRT, which defines uint8, works out the ratio in float32.
  const double ratio = a.dtype == DType::U8 ? a.scale() * b.scale() / result.scale()
                                            : static_cast<double>(a.scale()) * b.scale() / result.scale();
  return encode(rescale(a.centered() * b.centered(), Multiplier(ratio)), result, activation);
}

Value divide(const Layer& layer) {
  const Activation activation = layer.options<DivOptions>().activation();
  const Encoded a = layer.encoded(0);
  const Encoded b = layer.encoded(1);
  const Encoding result = layer.output();
  if (const Value value = lower_without_rescaling(layer, Fn::Div, activation)) return value;
  const Multiplier ratio = scale_ratio(a.scale(), static_cast<double>(b.scale()) * result.scale());
  const Value dividend = select(less(b.centered(), 0), 0 - a.centered(), a.centered());
  const Scaled inverse = fixed_reciprocal(lower::abs(b.centered()), 31);
  const Value headroom = leading_zeros(maximum(dividend, lower::invert(dividend))) - 1;
  const Value quotient = mul_high(shift_left(dividend, headroom), inverse.fraction);
  return encode(rescale(quotient, ratio.fraction, inverse.exponent - headroom + ratio.exponent), result, activation);
}

Value squared_difference(const Layer& layer) {
  const Encoded a = layer.encoded(0);
  const Encoded b = layer.encoded(1);
  if (!a.is_quantized()) return (a.value - b.value) * (a.value - b.value);
  if (a.dtype == DType::I16 && (a.has_zero_point() || b.has_zero_point())) return lower_in_float(layer).at(0);
  const int headroom = a.dtype == DType::I16 ? 0 : 7;
  const double common = 2.0 * std::max(a.scale(), b.scale());
  const Value difference = widened(a, headroom, a.scale() / common) - widened(b, headroom, b.scale() / common);
  const Multiplier back(common * common / layer.output().scale() / (1 << (2 * headroom)));
  return encode(rescale(difference * difference, back), layer.output());
}

Value add_all(const Layer& layer) {
  const Encoded first = layer.encoded(0);
  const auto get_term = [&](int index) {
    return first.is_narrow_quantized() ? layer.encoded(index).centered() : layer.input(index);
  };
  Value sum = get_term(0);
  for (int index = 1; index < layer.input_count(); ++index) {
    if (first.is_narrow_quantized() && !are_equivalent(first, layer.encoded(index))) return lower_in_float(layer).at(0);
    sum = sum + get_term(index);
  }
  return first.is_narrow_quantized() ? rescale_sum(sum, layer.input_count(), first, layer.output()) : sum;
}

Value prelu(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  const Encoded slope = layer.encoded(1);
  if (!x.is_quantized()) return lower::leaky_relu(x.value, slope.value);
  const bool may_overflow = slope.dtype == DType::I16 && (x.has_zero_point() || slope.has_zero_point());
  if (may_overflow || !slope.is_narrow_quantized()) return lower_in_float(layer).at(0);
  const Encoding result = layer.output();
  const Value above = rescale(x.centered(), scale_ratio(x.scale(), result.scale()));
  const Multiplier ratio = scale_ratio(x.scale(), slope.scale(), result.scale());
  return encode(select(less(x.centered(), 0), rescale(x.centered() * slope.centered(), ratio), above), result);
}

Value arc_tangent(const Value& y, const Value& x) {
  const auto negative = [](const Value& v) { return binary(Fn::Or, less(v, 0), less(1 / v, 0)); };
  const Value angle = map(Fn::Atan, {select(equal(y, 0), y, y / x)});
  return select(negative(x), select(negative(y), angle - std::numbers::pi, angle + std::numbers::pi), angle);
}

// TFLite divides in float64, so a quotient just below an integer is not rounded up to it.
Value compute_floor_quotient(const Value& a, const Value& b) {
  if (a->dtype != DType::F32 || b->dtype != DType::F32) return lower::floor_div(a, b);
  return cast(lower::floor_div(cast(a, DType::F64), cast(b, DType::F64)), DType::F32);
}

auto plain(Binary function) {
  return [function](const Layer& layer) { return function(layer.input(0), layer.input(1)); };
}

auto raw(Fn fn) {
  return [fn](const Layer& layer) { return binary(fn, layer.input(0), layer.input(1)); };
}

// The 8-bit kernels round both operands to multiples of 2^-8. LiteRT's int16 kernel rounds relative to the larger
// scale, which also serves 8-bit scales that would overflow.
auto comparison(Binary compare) {
  return [compare](const Layer& layer) {
    const Encoded a = layer.encoded(0);
    const Encoded b = layer.encoded(1);
    if (!a.is_quantized() || !b.is_quantized()) return compare(a.value, b.value);
    if (!a.is_narrow_quantized() || a.dtype != b.dtype) {
      return a == b ? compare(a.value, b.value) : lower_in_float(layer, OperandMode::WideDequantized).at(0);
    }
    const double max_scale = std::max(a.scale(), b.scale());
    if (is_byte(a.dtype) && max_scale < 0x1p14) {
      return compare(widened(a, 8, a.scale()), widened(b, 8, b.scale()));
    }
    return compare(widened(a, 14, a.scale() / (2 * max_scale)), widened(b, 14, b.scale() / (2 * max_scale)));
  };
}

Value quantize(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  const Encoding result = layer.output();
  if (!result.is_quantized()) fail("the output has no quantisation parameters");
  if (!x.is_per_tensor() || !result.is_per_tensor()) return encode_real(x.real(), result);
  if (x.scale() == result.scale()) return encode(x.centered(), result);
  return encode(rescale(x.centered(), scale_ratio(x.scale(), result.scale())), result);
}

// Floats saturate in a type narrower than a byte.
Value lower_cast(const Layer& layer) {
  const Encoding result = layer.output();
  const Value x = lower::decode(layer.input(0));
  if (result.bit_count >= 8) return lower::encode(x, result.dtype);
  return cast(clamp(cast(x, DType::F32), result.get_min(), result.get_max()), result.dtype);
}

// Between types of different sizes, the last axis holds the parts of an element, least significant first.
Value lower_bitcast(const Layer& layer) {
  const Value x = layer.input(0);
  const DType to = layer.output().dtype;
  const int from_size = size_of(x->dtype);
  const int to_size = size_of(to);
  if (from_size == to_size) return bitcast(x, to);
  static const std::map<int, DType> unsigned_types{{1, DType::U8}, {2, DType::U16}, {4, DType::U32}, {8, DType::U64}};
  const DType wide = unsigned_types.at(std::max(from_size, to_size));
  const int part_count = size_of(wide) / std::min(from_size, to_size);
  const Value shifts = cast(iota({part_count}, 0), wide) * (8 * std::min(from_size, to_size));
  const Value bits = cast(bitcast(x, unsigned_types.at(from_size)), wide);
  if (from_size > to_size)
    return bitcast(cast(shift_right(unsqueeze(bits, x->rank()), shifts), unsigned_types.at(to_size)), to);
  if (x->dim(-1) != part_count)
    fail("expected a last axis of size {}, found the shape {}", part_count, describe(x->shape));
  return bitcast(squeeze(lower::sum(shift_left(bits, shifts), {-1}), -1), to);
}

// Rounds floats to a grid that covers [min, max], moved so that 0 is on it.
Value lower_fake_quant(const Layer& layer) {
  const auto& options = layer.options<FakeQuantOptions>();
  if (options.bit_count() < 2 || options.bit_count() > 16 || !(options.min() < options.max())) {
    fail("expected 2 to 16 bits and min < max, found {} bits and [{}, {}]", options.bit_count(), options.min(),
         options.max());
  }
  const float min_integer = options.narrow_range() ? 1 : 0;
  const auto max_integer = static_cast<float>((1 << options.bit_count()) - 1);
  const float scale = (options.max() - options.min()) / (max_integer - min_integer);
  const float zero_point = std::round(std::clamp(min_integer - options.min() / scale, min_integer, max_integer));
  const float min_real = (min_integer - zero_point) * scale;
  const Value offsets = clamp(require_float(layer.input(0)), min_real, (max_integer - zero_point) * scale) - min_real;
  return cast(round_away(offsets * (1 / scale)), offsets->dtype) * scale + min_real;
}

// The old SELECT lets a vector choose between whole rows.
Value select_rows(const Layer& layer) {
  Value condition = layer.input(0);
  while (condition->rank() < layer.input(1)->rank()) condition = unsqueeze(condition, condition->rank());
  return select(condition, layer.input(1), layer.input(2));
}

}  // namespace

Lowerings arithmetic_lowerings() {
  using V = const Value&;
  using L = const Layer&;
  return {
      {"ADD", [](L layer) { return add_or_subtract(layer, Fn::Add, layer.options<AddOptions>().activation()); }},
      {"SUB", [](L layer) { return add_or_subtract(layer, Fn::Sub, layer.options<SubOptions>().activation()); }},
      {"MUL", multiply},
      {"DIV", divide},
      {"ADD_N", add_all},
      {"SQUARED_DIFFERENCE", squared_difference},
      {"PRELU", prelu},
      {"FLOOR_MOD", plain(lower::floor_mod)},
      {"FLOOR_DIV", plain(compute_floor_quotient)},
      {"POW", plain(lower::power)},
      {"ATAN2", plain(arc_tangent)},
      {"MAXIMUM", raw(Fn::Max)},
      {"MINIMUM", raw(Fn::Min)},
      {"LOGICAL_AND", raw(Fn::And)},
      {"LOGICAL_OR", raw(Fn::Or)},
      {"BITWISE_XOR", raw(Fn::Xor)},
      {"RIGHT_SHIFT", plain([](V a, V b) { return shift_right(a, clamp(b, 0, 8 * size_of(b->dtype) - 1)); })},
      {"EQUAL", comparison([](V a, V b) { return equal(a, b); })},
      {"NOT_EQUAL", comparison([](V a, V b) { return lower::invert(equal(a, b)); })},
      {"LESS", comparison([](V a, V b) { return less(a, b); })},
      {"LESS_EQUAL", comparison([](V a, V b) { return less_equal(a, b); })},
      {"GREATER", comparison([](V a, V b) { return less(b, a); })},
      {"GREATER_EQUAL", comparison([](V a, V b) { return less_equal(b, a); })},
      {"SELECT", select_rows},
      {"SELECT_V2", [](L layer) { return select(layer.input(0), layer.input(1), layer.input(2)); }},
      {"QUANTIZE", quantize},
      {"DEQUANTIZE", [](L layer) { return layer.encoded(0).real(); }},
      {"DENSIFY", [](L layer) { return layer.input(0); }},
      {"CAST", lower_cast},
      {"FAKE_QUANT", lower_fake_quant},
      {"BITCAST", lower_bitcast},
  };
}

}  // namespace ingot::tfl

// Quantised operators become dequantise, float operator, quantise. A pass makes integer kernels of that.
#include "import/onnx/ops/quantization.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "import/lower/hybrid.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/convolution.h"
#include "import/onnx/ops/linear.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Value or_zero(const Value& zero, DType dtype) { return zero ? zero : scalar(dtype, 0); }

Value node_parameter(const Call& c, const Value& parameter) {
  return spread_parameter(parameter, c[0], c.integer("axis", 1), c.integer("block_size", 0));
}

Item quantize_linear(const Call& c) {
  const DType to = c.has(2) ? c.type(2) : c.dtype("output_dtype", DType::U8);
  const DType carrier = carrier_of(to);
  if (c.dtype("output_dtype", to) != to) {
    fail("output_dtype is {}, but the zero point has type {}", name_of(c.dtype("output_dtype", to)), name_of(to));
  }
  Value x = cast(c[0], DType::F32);
  Value scale = node_parameter(c, cast(c[1], DType::F32));
  if (const DType precision = c.dtype("precision", DType::F32); is_storage_only(precision)) {
    const auto round_to_precision = [&](const Value& value) {
      return cast(Item::converted(value, precision).value, DType::F32);
    };
    x = round_to_precision(round_to_precision(x) / round_to_precision(scale));
    scale = scalar(DType::F32, 1);
  }
  const Value zero = node_parameter(c, or_zero(c.optional(2), carrier));
  if (is_float(carrier))
    return Item::converted(c.has(2) ? x / scale + zero : x / scale, to, {c.flag("saturate", true)});
  if (size_of(carrier) > 2) return Item::converted(round(cast(x / scale, DType::F64)) + cast(zero, DType::F64), to);
  const Value steps = map(Fn::Quantize, {x, scale, zero});
  if (to == carrier) return {steps, to};
  const int lowest = is_unsigned(carrier) ? 0 : -(1 << (bit_width(to) - 1));
  return {clamp(steps, lowest, lowest + (1 << bit_width(to)) - 1), to};
}

Item dequantize_linear(const Call& c) {
  const Value scale = node_parameter(c, c[1]);
  const Value zero = node_parameter(c, or_zero(c.optional(2), c[0]->dtype));
  const Value y = is_float(c[0]->dtype) ? (c[0] - zero) * scale : map(Fn::Dequantize, {c[0], scale, zero});
  return {y, c.dtype("output_dtype", c.type(1) == DType::F8E8M0 ? DType::F32 : c.type(1))};
}

Value quantized_convolution(const Call& c) {
  const Value y = convolve(c, dequantized(c, 0), dequantized(c, 3, 0), dequantized_bias(c.optional(8), c[1], c[4]));
  return quantized(c, y, 6, c[0]->dtype);
}

Item quantized_matmul(const Call& c) {
  const Value y = numpy_matmul(dequantized(c, 0, -2), dequantized(c, 3));
  if (is_float(c[7]->dtype)) return Item::converted(y / c[6] + c[7], c.type(7));
  return {quantized(c, y, 6, c[0]->dtype), c.type(7)};
}

// Pack and Unpack: groups of digits, each stored as a number of `width` bits.
struct DigitGroups {
  int64_t radix;
  int64_t size;
  int width = 0;
  Ints place_values;

  explicit DigitGroups(const Call& c)
      : radix(c.has("bits") ? int64_t{1} << std::clamp<int64_t>(c.integer("bits"), 0, 9) : c.integer("radix")),
        size(c.integer("group_size", 1)) {
    if (radix < 2 || radix > 256 || size < 1) fail("the radix must lie in 2..256 and a group must not be empty");
    int64_t span = 1;
    for (int64_t digit = 0; digit < size; ++digit, span *= radix) {
      if (span > std::numeric_limits<int64_t>::max() / radix) fail("a group must fit in 63 bits");
      place_values.push_back(span);
    }
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(span - 1)));
  }
};

// Splits the last axis into groups, the last one filled with zeros, and weighs each group into one I64.
Value weighed(const Value& digits, const Value& weights) {
  const Dim size = weights->dim(0);
  const Dim groups = (digits->dim(-1) + size - 1) / size;
  const Value whole = pad(cast(digits, DType::I64), -1, 0, groups * size - digits->dim(-1), dim_value(0));
  return squeeze(sum(split_axis(whole, -1, {groups, size}) * weights, {-1}), -1);
}

Value powers_of_two(int count) { return shift_left(1, iota({count}, 0)); }

// Each number on the last axis becomes its digits.
Value digits_of(const Value& numbers, const Value& place_values, int64_t radix) {
  const Value digits = binary(Fn::Rem, unsqueeze(cast(numbers, DType::I64), -1) / place_values, dim_value(radix));
  return merge_axes(digits, digits->rank() - 2, digits->rank());
}

Value pack(const Call& c) {
  const DigitGroups groups(c);
  const int axis = c.axis(c[0], -1);
  const DType word = c.dtype("output_type", DType::U8);
  const Value numbers = weighed(move_axis(c[0], axis, -1), dims_value(to_shape(groups.place_values)));
  const Value bits = digits_of(numbers, powers_of_two(groups.width), 2);
  return move_axis(cast(weighed(bits, powers_of_two(bit_width(word))), word), -1, axis);
}

Value unpack(const Call& c) {
  const DigitGroups groups(c);
  const int axis = c.axis(c[0], -1);
  const Value numbers = weighed(bit_fields(move_axis(c[0], axis, -1), 1), powers_of_two(groups.width));
  const Value digits = digits_of(numbers, dims_value(to_shape(groups.place_values)), groups.radix);
  return move_axis(cast(slice(digits, -1, 0, c.dim(1)), DType::U8), -1, axis);
}

}  // namespace

Value spread_parameter(const Value& parameter, const Value& x, int64_t axis, int64_t block_size) {
  if (count_of(parameter->shape) == 1) return reshape(parameter, {});
  const int along = normalize_axis(axis, x->rank());
  if (block_size > 0) return slice(repeat(parameter, along, block_size), along, 0, x->dim(along));
  return broadcast(parameter->rank() == 1 ? along_axis(parameter, along, x->rank()) : parameter, x->shape);
}

Value dequantized(const Call& c, size_t index, int axis) {
  const Value q = c[index];
  const Value scale = spread_parameter(c[index + 1], q, axis, 0);
  const Value zero = spread_parameter(or_zero(c.optional(index + 2), q->dtype), q, axis, 0);
  return is_float(q->dtype) ? (q - zero) * scale : map(Fn::Dequantize, {q, scale, zero});
}

Value quantized(const Call& c, const Value& x, size_t index, DType fallback) {
  return map(Fn::Quantize, {x, reshape(c[index], {}), reshape(or_zero(c.optional(index + 1), fallback), {})});
}

Value dequantized_bias(const Value& bias, const Value& input_scale, const Value& weight_scale) {
  if (!bias) return nullptr;
  return map(Fn::Dequantize, {bias, flatten(input_scale) * flatten(weight_scale), scalar(bias->dtype, 0)});
}

Values quantize_dynamically(const Value& x) {
  const auto [bytes, scale, zero] = quantize_over(x, axis_range(0, x->rank()));
  return {bytes, reshape(scale, {}), reshape(zero, {})};
}

Value integer_matmul(const Value& a, const Value& b, const Value& a_zero, const Value& b_zero) {
  const bool one_for_a = !a_zero || count_of(a_zero->shape) == 1;
  const bool row_for_b = !b_zero || b_zero->rank() == 0 || count_of(b_zero->shape) == b_zero->dim(-1);
  if (one_for_a && row_for_b) return numpy_matmul(a, b, {a_zero, b_zero ? flatten(b_zero) : nullptr});
  const auto centred = [](const Value& x, const Value& zero, int axis) {
    return cast(x, DType::I16) - cast(spread_parameter(or_zero(zero, x->dtype), x, axis, 0), DType::I16);
  };
  return numpy_matmul(centred(a, a_zero, -2), centred(b, b_zero, -1));
}

Value bit_fields(const Value& words, int width) {
  const Value shifts = cast(iota({bit_width(words->dtype) / width}, 0) * width, words->dtype);
  const Value fields = cast(both(shift_right(unsqueeze(words, -1), shifts), (1 << width) - 1), DType::U8);
  return merge_axes(fields, fields->rank() - 2, fields->rank());
}

Operators quantization_operators() {
  return {
      {"ConvInteger", [](const Call& c) { return convolve(c, c[0], c[1], nullptr, {c.optional(2), c.optional(3)}); }},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", [](const Call& c) { return quantize_dynamically(c[0]); }},
      {"MatMulInteger", [](const Call& c) { return integer_matmul(c[0], c[1], c.optional(2), c.optional(3)); }},
      {"Pack", pack},
      {"QLinearConv", quantized_convolution},
      {"QLinearMatMul", quantized_matmul},
      {"QuantizeLinear", quantize_linear},
      {"Unpack", unpack},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace ingot::onnx

#pragma once

#include "import/onnx/call.h"

namespace ingot::onnx {

// Input `index` as floats, by the scale and zero point that follow it. Vectors of those run along `axis`.
Value dequantized(const Call& c, size_t index, int axis = -1);

// x by the scale at input `index` and the zero point that follows it; `fallback` is the type if there is none.
Value quantized(const Call& c, const Value& x, size_t index, DType fallback);

// An I32 bias in units of the product of two scales, as floats. Null stays null.
Value dequantized_bias(const Value& bias, const Value& input_scale, const Value& weight_scale);

// Gives uint8 data, its scale and its zero point.
Values quantize_dynamically(const Value& x);

// I32. Either zero point may be null, and may be one for each row of `a` or column of `b`.
Value integer_matmul(const Value& a, const Value& b, const Value& a_zero, const Value& b_zero);

// A scale or zero point, for the whole of x, for each index along an axis, or for each block along it.
Value spread_parameter(const Value& parameter, const Value& x, int64_t axis, int64_t block_size);

// U8: the `width`-bit fields of the last axis of unsigned `words`, the least significant first.
Value bit_fields(const Value& words, int width);

}  // namespace ingot::onnx

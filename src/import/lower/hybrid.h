// Products of floats with 8-bit weights, in integers: the floats are rounded to 8 bits anew in each run.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

using Multiply = std::function<Value(const Value& x, const Value& weights, const ZeroPoints& zeros)>;

// Whether `weights` are dequantised constant bytes, whose scale and zero point vary along the last axis at most.
bool has_byte_columns(const Value& weights);

// `multiply` of x and such weights, with one range for all of x.
Value hybrid_product(const Multiply& multiply, const Value& x, const Value& weights);
// The matrix product of x and such weights, with a range for each row of x.
Value hybrid_matmul(const Value& x, const Value& weights);

struct QuantizedBytes {
  Value bytes;  // U8.
  Value scale;
  Value zero;  // U8.
};
// Spreads the range of x over these axes, widened to hold 0, across 0..255. The parameters keep x's rank.
QuantizedBytes quantize_over(const Value& x, const std::vector<int>& axes);

}  // namespace ingot::lower

// Recognises a float value as a piecewise linear function of integer tensors, with constant coefficients.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace ingot {

// integers * multiplier
struct LinearTerm {
  Value integers;    // I32.
  Value multiplier;  // A finite F64 constant that broadcasts to `integers`.
  double bound;      // On the magnitude of `integers`.

  // Bounds the magnitude of the term.
  double get_magnitude() const;
};

// A leaf is the sum of `terms` and `offset`. Any other node is the Min or Max of two operands.
struct PiecewiseLinear {
  std::vector<LinearTerm> terms;
  Value offset;  // An F64 constant.
  Fn function = Fn::Add;
  std::vector<PiecewiseLinear> operands;

  bool is_leaf() const { return operands.empty(); }
  std::vector<PiecewiseLinear*> get_leaves();
};

// Returns the I32 value of quantized - zero_point.
using CenteringFunction = std::function<Value(const Value& quantized, const Value& zero_point)>;

// Analyses x / output_scale, in float64. Returns nullopt if it is no such function, or too large a one.
std::optional<PiecewiseLinear> match_piecewise_linear(const Value& x, const Value& output_scale,
                                                      const CenteringFunction& center);

}  // namespace ingot

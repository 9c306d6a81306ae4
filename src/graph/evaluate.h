// The reference evaluator: the plain meaning of each primitive. It serves constant folding, `verify` and the tests.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace ingot {

// One node on given operands. Not for Input, DefineExtent, Loop or Result.
Tensor evaluate_node(const Node& node, std::span<const Tensor> operands, std::span<const int64_t> extents = {});

struct EvaluateOptions {
  // Holds every F32 value, outputs included, in float64. Bitcast and Quantize still see the nearest float32.
  bool float64 = false;
  // Sees each value of the outermost graph, and may replace it.
  std::function<void(const Value&, Tensor&)> observe;
  // The states, in the graph's order: read if not empty, then updated.
  std::vector<Tensor>* states = nullptr;
};

// Extents are taken from the inputs' sizes. A fault, such as an index out of range, is an Error.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs, const EvaluateOptions& options = {});

}  // namespace ingot

// Holds compiled code against the reference evaluator, and finds the first tensor that differs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "import/import.h"

namespace ingot {

// A graph, and inputs on which compiled code and the evaluator disagree about an output.
struct Reproducer {
  Graph graph;
  std::vector<Tensor> inputs;
  Tensor expected;
  Tensor found;
};

struct Difference {
  std::string tensor;  // The model's name for it.
  std::string how;
  bool only_when_fused;  // Each layer is right alone; the network that ends in this tensor is not.
  Reproducer reproducer;
};

struct Verdict {
  size_t tensors_checked;
  std::optional<Difference> difference;
};

// Compiles a graph and runs it once.
using Runner = std::function<std::vector<Tensor>(const Graph& graph, std::span<const Tensor> inputs)>;

// First each layer, given the inputs that compiled code gave it; then the whole network, fused as it is in use.
// The tolerances are those of docs/cli.md.
Verdict verify(const ImportedModel& model, std::span<const Tensor> inputs, const Runner& run);

}  // namespace ingot

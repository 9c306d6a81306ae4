// Products whose sizes meet every edge of a tile: short rows, a rest of columns, and depth that needs padding.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace ingot {

struct ProductCase {
  std::string name;
  Graph graph;
  std::vector<std::vector<Tensor>> trials;  // Sets of inputs. Floats are small integers, so that a wrong term shows.
};

// `a` and `b` are the types of the two operands.
std::vector<ProductCase> dense_products(DType a, DType b);

// Whether all outputs are the reference evaluator's whole numbers, but for the rounding of Winograd's method.
bool are_right(const std::vector<Tensor>& outputs, const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace ingot

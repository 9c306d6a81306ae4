// The graph JSON of TVM's graph executor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor.h"

namespace ingot::tvm {

// One output of one node.
struct GraphEntry {
  std::string name;  // Its node's.
  DType dtype;
  Ints sizes;
  int64_t storage;  // Entries with the same one share memory.
  std::optional<int32_t> device_type;

  int64_t bytes() const { return count_of(sizes) * size_of(dtype); }
};

struct GraphNode {
  std::string name;
  std::string function;
  bool flattens;
  std::vector<size_t> inputs;  // Entries, all of earlier nodes.
  std::vector<size_t> outputs;
};

struct KernelGraph {
  std::vector<GraphEntry> entries;
  std::vector<GraphNode> nodes;  // Those that compute, in order.
  std::vector<size_t> inputs;    // Entries, parameters included.
  std::vector<size_t> outputs;
};

// Checks every index.
KernelGraph parse_graph(std::string_view json);

}  // namespace ingot::tvm

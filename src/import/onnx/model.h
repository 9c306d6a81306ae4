// An ONNX model as plain data, so that only the reader sees protobuf.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace ingot::onnx {

// Read on first use, so that data which nothing needs costs nothing and blocks nothing.
using LazyTensor = std::function<Tensor()>;

struct GraphDef;
using Subgraph = std::shared_ptr<const GraphDef>;

// In a function's body: the value of the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

using Attribute = std::variant<std::monostate, int64_t, double, std::string, Ints, std::vector<double>,
                               std::vector<std::string>, LazyTensor, Subgraph, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;
using Names = std::vector<std::string>;
// By domain; the default domain is "".
using Opsets = std::map<std::string, int64_t>;

struct NodeDef {
  std::string name;
  std::string domain;
  std::string op;  // After its domain and a dot, unless that is the default, and before ":overload".
  Names inputs;    // An empty name is an input or output that is left out.
  Names outputs;
  Attributes attributes;
};

struct ValueDef {
  std::string name;
  std::optional<DType> dtype;  // Absent if it is not declared, or not supported.
  std::string unsupported;     // What it is instead, such as "a sequence".
  std::optional<Ints> sizes;   // -1 where free.
  Names dim_names;
};

struct GraphDef {
  std::vector<ValueDef> inputs;              // Without those that have an initializer.
  std::vector<ValueDef> overridable_inputs;  // Those that have one, which is their default value.
  std::vector<ValueDef> outputs;
  std::map<std::string, LazyTensor> initializers;
  std::vector<NodeDef> nodes;  // Those that the outputs need, each after its operands.
  Names captures;              // What it reads from the graphs around it.
};

struct FunctionDef {
  GraphDef body;
  Attributes defaults;
  std::set<std::string> attribute_names;  // Those that it declares or that its body refers to.
  Opsets opsets;
};

struct ModelDef {
  GraphDef graph;
  Opsets opsets;
  std::map<std::string, FunctionDef> functions;  // By the `op` of their callers.
  Names external_files;
  std::set<std::string, std::less<>> used_domains;  // ONNX Runtime lists every domain that it knows in `opsets`.
  int64_t nchwc_block_size = 0;                     // The file does not record it; the importer tries each candidate.
};

// The type with this number in TensorProto.DataType; refuses those that have no DType.
DType dtype_numbered(int64_t number);

// The node's inputs, and what its subgraphs capture.
Names names_read_by(const NodeDef& node);

// Brings `nodes` and `captures` to what GraphDef promises. Refuses a cycle.
void put_in_order(GraphDef& graph);

}  // namespace ingot::onnx

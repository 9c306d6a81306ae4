// The graph: immutable nodes, each one primitive with one result, that point at their operands.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/primitives.h"

namespace ingot {

struct Node;
using Value = std::shared_ptr<const Node>;
using Values = std::vector<Value>;

struct Node {
  Op op;
  Values inputs;
  DType dtype;
  Shape shape;
  std::shared_ptr<const std::string> origin;  // The model's layer that this came from; may be null.
  uint64_t serial;                            // Grows with creation, so it orders nodes after their operands.
  bool known;                                 // Computable while compiling.

  Node(Op op, Values inputs, DType dtype, Shape shape);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  int rank() const { return static_cast<int>(shape.size()); }
  // A negative axis counts from the end.
  const Dim& dim(int axis) const { return shape.at(axis < 0 ? axis + rank() : axis); }

  template <class Primitive>
  const Primitive* as() const {
    return std::get_if<Primitive>(&op);
  }
  bool is(Fn fn) const { return as<op::Map>() && as<op::Map>()->fn == fn; }
  bool is_elementwise() const { return as<op::Map>() || as<op::Lookup>(); }
  bool is_view() const { return as<op::Reshape>() || as<op::Broadcast>() || as<op::Transpose>() || as<op::Slice>(); }
};

// Names the layer that nodes made on this thread come from, while it lives.
class OriginScope {
 public:
  explicit OriginScope(std::shared_ptr<const std::string> origin);
  explicit OriginScope(std::string origin) : OriginScope(std::make_shared<const std::string>(std::move(origin))) {}
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  std::shared_ptr<const std::string> outer_;
};

struct Quantization {
  float scale;
  int32_t zero_point;
};

// A tensor that the model names.
struct Port {
  std::string name;
  Value value;
  std::optional<Quantization> quantization;
};

// Kept between runs. `current` is an Input node, all zero bytes at first and after a reset.
struct State {
  Value current;
  Value next;
};

struct Graph {
  std::vector<Port> inputs;  // Input nodes, whose dimensions are constants or bare extents.
  std::vector<Port> outputs;
  std::vector<State> states;
  Values definitions;  // Every DefineExtent node. A loop's body has none, and sees the outer extents.
  int extent_count = 0;

  Dim new_extent(int64_t low, int64_t high) { return Dim::extent(extent_count++, low, high); }
  // Outputs, next states and definitions.
  Values roots() const;
};

// The nodes that `roots` need, in order of creation.
Values nodes_of(const Values& roots);

// How often each of `nodes` is an operand among them, or one of `roots`.
std::unordered_map<const Node*, int> count_uses(const Values& nodes, const Values& roots);

// Gives the value that replaces `old`, whose operands have been replaced by `inputs`.
using Rewriter = std::function<Value(const Value& old, const Values& inputs)>;

// Rebuilds a graph node by node, in order, loop bodies included. Input nodes stay.
[[nodiscard]] Graph rewrite(const Graph& graph, const Rewriter& rewriter);

// A node like `old` on other operands of the same types and shapes, folded as `make` folds.
Value with_inputs(const Value& old, const Values& inputs);

// One line a node, for debugging and tests.
std::string to_text(const Graph& graph);

}  // namespace ingot

#include "graph/evaluate.h"

#include <unordered_map>

#include "graph/error.h"
#include "graph/evaluate_parts.h"

namespace ingot {
namespace {

using reference::Tensors;

Ints sizes_at(const std::vector<Dim>& dims, std::span<const int64_t> extents) {
  Ints sizes;
  for (const Dim& dim : dims) sizes.push_back(dim.is_static() ? dim.value() : dim.evaluate(extents));
  return sizes;
}

// The meaning of each primitive. `dtype` is the node's, or F64 in place of F32.
struct Meaning {
  const Node& node;
  Tensors x;
  std::span<const int64_t> extents;
  DType dtype;
  Ints sizes = sizes_at(node.shape, extents);

  Tensor operator()(const op::Constant& how) const { return how.data; }
  Tensor operator()(const op::Iota& how) const { return reference::iota(sizes, how.axis); }
  Tensor operator()(const op::Dims& how) const { return Tensor::of(dtype, sizes, sizes_at(how.elements, extents)); }
  Tensor operator()(const op::Map& how) const {
    if (how.fn == Fn::Bitcast) return reference::cast(x[0], node.inputs[0]->dtype).viewed_as(node.dtype, sizes);
    return reference::map(how.fn, x, dtype);
  }
  Tensor operator()(const op::Lookup& how) const { return reference::lookup(x[0], how.table); }
  Tensor operator()(const op::Reshape&) const {
    if (count_of(sizes) != x[0].count()) {
      fail("cannot reshape {} to {}", describe(to_shape(x[0].sizes())), describe(to_shape(sizes)));
    }
    return x[0].viewed_as(x[0].dtype(), sizes);
  }
  Tensor operator()(const op::Broadcast&) const { return reference::broadcast(x[0], sizes); }
  Tensor operator()(const op::Transpose& how) const { return reference::transpose(x[0], how.order); }
  Tensor operator()(const op::Slice& how) const {
    return reference::slice(x[0], sizes_at(how.start, extents), how.step, sizes);
  }
  Tensor operator()(const op::Concat& how) const { return reference::concat(x, how.axis, sizes); }
  Tensor operator()(const op::Gather& how) const { return reference::gather(x[0], how.follows, x.subspan(1), sizes); }
  Tensor operator()(const op::Scatter& how) const { return reference::scatter(x[0], x[1], how, x.subspan(2)); }
  Tensor operator()(const op::Reduce& how) const { return reference::reduce(x[0], how, sizes); }
  Tensor operator()(const op::Cumulate& how) const { return reference::cumulate(x[0], how.combine); }
  Tensor operator()(const op::ArgSort& how) const { return reference::argsort(x[0], how.descending, sizes); }
  Tensor operator()(const op::MatMul&) const { return reference::matmul(x, sizes); }
  Tensor operator()(const op::Conv& how) const { return reference::conv(x, how, sizes); }
  Tensor operator()(const op::Pool& how) const { return reference::pool(x[0], how, sizes); }
  Tensor operator()(const auto&) const {
    ensure(false, "inputs, extents and loops are evaluated only within a graph");
    return {};
  }
};

class Evaluator {
 public:
  Evaluator(Ints extents, bool float64) : extents_(std::move(extents)), float64_(float64) {}

  // The values of the graph's roots, from those of its inputs and then its states.
  std::vector<Tensor> run(const Graph& graph, Tensors sources, const decltype(EvaluateOptions::observe)& observe) {
    const Values roots = graph.roots();
    const Values nodes = nodes_of(roots);
    std::unordered_map<const Node*, int> uses = count_uses(nodes, roots);

    // Only a loop has more than one result.
    std::unordered_map<const Node*, std::vector<Tensor>> live;
    size_t next = 0;
    for (const Port& port : graph.inputs) live[port.value.get()] = {held(sources[next++])};
    for (const State& state : graph.states) live[state.current.get()] = {held(sources[next++])};

    for (const Value& node : nodes) {
      std::vector<Tensor> operands;
      for (const Value& operand : node->inputs) {
        const auto* result = node->as<op::Result>();
        operands.push_back(live.at(operand.get()).at(result ? result->index : 0));
        if (--uses[operand.get()] == 0) live.erase(operand.get());
      }
      if (const auto* loop = node->as<op::Loop>()) {
        live[node.get()] = run_loop(*loop, std::move(operands));
        continue;
      }
      if (!node->as<op::Input>()) live[node.get()] = {run_node(*node, operands)};
      if (!observe) continue;
      Tensor& value = live.at(node.get()).front();
      observe(node, value);
      value = held(value);
    }

    std::vector<Tensor> results;
    for (const Value& root : roots) results.push_back(live.at(root.get()).front());
    return results;
  }

 private:
  DType held(DType dtype) const { return float64_ && dtype == DType::F32 ? DType::F64 : dtype; }
  Tensor held(const Tensor& x) const { return reference::cast(x, held(x.dtype())); }

  Tensor run_node(const Node& node, Tensors operands) try {
    if (node.as<op::Result>()) return operands[0];
    if (const auto* definition = node.as<op::DefineExtent>()) return define(definition->extent, operands[0]);
    return held(std::visit(Meaning{node, operands, extents_, held(node.dtype)}, node.op));
  } catch (const Error& error) {
    if (!node.origin) throw;
    fail("{}: {}", *node.origin, error.what());
  }

  Tensor define(const Dim& extent, const Tensor& count) {
    const int64_t value = std::max<int64_t>(count.elements<int64_t>()[0], 0);
    if (value > extent.bound()) fail("a size of {} is above its bound of {}", value, extent.bound());
    if (extent.slot() >= 0) extents_.at(extent.slot()) = value;
    return Tensor::of(DType::I64, {}, Ints{value});
  }

  std::vector<Tensor> run_loop(const op::Loop& loop, std::vector<Tensor> arguments) {
    const Graph& body = *loop.body;
    const int64_t trips = std::max<int64_t>(loop.trips.evaluate(extents_), 0);
    std::vector<Tensor> results(body.outputs.size());
    for (size_t i = loop.carried; i < results.size(); ++i) {
      Ints sizes = sizes_at(body.outputs[i].value->shape, extents_);
      sizes.insert(sizes.begin(), trips);
      results[i] = Tensor(held(body.outputs[i].value->dtype), sizes);
    }
    arguments.insert(arguments.begin(), Tensor());
    for (int64_t trip = 0; trip < trips && arguments[1].elements<uint8_t>()[0] != 0; ++trip) {
      arguments[0] = Tensor::of(DType::I64, {}, Ints{trip});
      const std::vector<Tensor> outputs = run(body, arguments, nullptr);
      std::copy_n(outputs.begin(), loop.carried, arguments.begin() + 1);
      for (size_t i = loop.carried; i < results.size(); ++i) {
        std::ranges::copy(outputs[i].bytes(), results[i].bytes().data() + trip * outputs[i].bytes().size());
      }
    }
    std::copy_n(arguments.begin() + 1, loop.carried, results.begin());
    return results;
  }

  Ints extents_;
  bool float64_;
};

Ints extents_from(const Graph& graph, Tensors inputs, bool float64) {
  if (inputs.size() != graph.inputs.size()) fail("expected {} inputs, found {}", graph.inputs.size(), inputs.size());
  Ints extents(graph.extent_count, -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& declared = *graph.inputs[i].value;
    const Tensor& given = inputs[i];
    const bool widened = float64 && declared.dtype == DType::F32 && given.dtype() == DType::F64;
    bool fits = (given.dtype() == declared.dtype || widened) && given.rank() == declared.rank();
    for (int axis = 0; fits && axis < given.rank(); ++axis) {
      const Dim& dim = declared.dim(axis);
      const int64_t size = given.sizes()[axis];
      if (dim.slot() >= 0 && extents[dim.slot()] < 0) extents[dim.slot()] = size;
      fits = size >= dim.low() && size <= dim.bound() && size == dim.evaluate(extents);
    }
    if (!fits) {
      fail("input '{}': expected {} {}, found {} {}", graph.inputs[i].name, name_of(declared.dtype),
           describe(declared.shape), name_of(given.dtype()), describe(to_shape(given.sizes())));
    }
  }
  std::ranges::replace(extents, -1, 0);
  return extents;
}

}  // namespace

Tensor evaluate_node(const Node& node, std::span<const Tensor> operands, std::span<const int64_t> extents) {
  return std::visit(Meaning{node, operands, extents, node.dtype}, node.op);
}

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs, const EvaluateOptions& options) {
  std::vector<Tensor> sources(inputs.begin(), inputs.end());
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const Node& state = *graph.states[i].current;
    const bool kept = options.states != nullptr && !options.states->empty();
    sources.push_back(kept ? options.states->at(i) : Tensor(state.dtype, static_sizes(state.shape)));
  }
  Evaluator evaluator(extents_from(graph, inputs, options.float64), options.float64);
  std::vector<Tensor> results = evaluator.run(graph, sources, options.observe);
  if (options.states != nullptr) {
    const auto first = results.begin() + std::ssize(graph.outputs);
    options.states->assign(first, first + std::ssize(graph.states));
  }
  results.resize(graph.outputs.size());
  return results;
}

}  // namespace ingot

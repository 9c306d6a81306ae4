// Traces a loop's body and closes it over the outer values that it uses.
#include "graph/build_loop.h"

#include <algorithm>
#include <unordered_map>

#include "graph/error.h"

namespace ingot {
namespace {

void require_outer_shape(const Value& result, const Values& definitions) {
  for (const Dim& dim : result->shape) {
    if (depends_on_definitions(dim, definitions)) fail("a result of its body has a size that depends on the data");
  }
}

}  // namespace

bool depends_on_definitions(const Dim& dim, const Values& definitions) {
  return std::ranges::any_of(definitions, [&](const Value& definition) {
    const Dim& extent = definition->as<op::DefineExtent>()->extent;
    return !extent.is_static() && dim.text().find(extent.text()) != std::string::npos;
  });
}

Values loop(const Dim& trips, const Values& carried, const LoopBody& body) {
  Graph without_extents;
  return loop_with_extents(without_extents, trips, carried, body);
}

Values loop_with_extents(Graph& graph, const Dim& trips, const Values& carried, const LoopBody& body) {
  auto closed = std::make_shared<Graph>();
  const Value iteration = input(DType::I64, {});
  closed->inputs.push_back({"", iteration});
  Values parameters;
  for (const Value& initial : carried) {
    parameters.push_back(input(initial->dtype, initial->shape));
    closed->inputs.push_back({"", parameters.back()});
  }
  const size_t outer_definitions = graph.definitions.size();
  const Values results = body(iteration, parameters);
  const Values definitions(graph.definitions.begin() + static_cast<ptrdiff_t>(outer_definitions),
                           graph.definitions.end());
  graph.definitions.resize(outer_definitions);
  for (const Value& result : results) require_outer_shape(result, definitions);
  Values roots = results;
  roots.insert(roots.end(), definitions.begin(), definitions.end());

  // Nodes older than the iteration are outer. Constants among them stay in the body, where kernels can pack them.
  std::unordered_map<const Node*, Value> inner;
  for (const Port& port : closed->inputs) inner.emplace(port.value.get(), port.value);
  Values operands = carried;
  const auto inner_of = [&](const Value& x) {
    if (x->known) return x;
    Value& found = inner[x.get()];
    if (!found) {
      // A broadcast is made again inside, so that it stays small.
      const Value& source = x->as<op::Broadcast>() ? x->inputs[0] : x;
      operands.push_back(source);
      closed->inputs.push_back({"", input(source->dtype, source->shape)});
      found = broadcast(closed->inputs.back().value, x->shape);
    }
    return found;
  };
  for (const Value& node : nodes_of(roots)) {
    if (node->serial < iteration->serial || node->known || node->as<op::Input>()) continue;
    const OriginScope origin(node->origin);
    Values inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), inner_of);
    inner.emplace(node.get(), with_inputs(node, inputs));
  }
  for (const Value& result : results) closed->outputs.push_back({"", inner_of(result)});
  for (const Value& definition : definitions) closed->definitions.push_back(inner_of(definition));

  const int carried_count = static_cast<int>(carried.size());
  const Value node = make(op::Loop{closed, trips, carried_count}, operands, DType::Bool, {});
  Values outputs;
  for (int index = 0; index < std::ssize(results); ++index) {
    Shape shape = results[index]->shape;
    if (index >= carried_count) shape.insert(shape.begin(), trips);
    outputs.push_back(make(op::Result{index}, {node}, results[index]->dtype, shape));
  }
  return outputs;
}

}  // namespace ingot

#include "passes/uses.h"

#include "graph/build.h"
#include "graph/fold.h"

namespace ingot {

void Uses::add(const Graph& graph) {
  const Values roots = graph.roots();
  for (const Value& root : roots) roots_.insert(root.get());
  for (const Value& node : nodes_of(roots)) {
    consumers_.try_emplace(node.get());
    for (const Value& operand : node->inputs) {
      Values& consumers = consumers_[operand.get()];
      if (consumers.empty() || consumers.back() != node) consumers.push_back(node);
    }
    if (const auto* loop = node->as<op::Loop>()) add(*loop->body);
  }
}

Graph Uses::rewrite(const Graph& graph, const Rewriter& rewriter) {
  return ingot::rewrite(graph, [&](const Value& old, const Values& inputs) {
    Value replacement = rewriter(old, inputs);
    if (!only_consumer(old)) shared_.insert(replacement->serial);
    return replacement;
  });
}

Value per_tensor(const Value& x) {
  const Value& source = unbroadcast(x);
  if (count_of(source->shape) == 1) return reshape(source, {});
  const auto number = size_of(x->dtype) <= 4 ? uniform_of(source) : std::nullopt;
  return number ? scalar(x->dtype, *number) : nullptr;
}

Value per_column(const Value& x) {
  const Value& source = unbroadcast(x);
  if (x->rank() == 0 || count_of(source->shape) != source->dim(-1)) return nullptr;
  return broadcast(reshape(source, {source->dim(-1)}), {x->dim(-1)});
}

bool is_transcendental(const Node& node) {
  const auto* map = node.as<op::Map>();
  return map && ((map->fn >= Fn::Exp && map->fn <= Fn::Erf) || map->fn == Fn::Pow);
}

}  // namespace ingot

#include <unordered_map>

#include "graph/error.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// What tells a node from others of its kind on the same operands; nothing where it is not worth comparing.
std::optional<std::string> attributes_of(const Node& node) {
  constexpr size_t kMaxComparedBytes = 1024;
  const auto bytes = [](const auto& items) {
    return std::string(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  };
  if (node.as<op::Map>() || node.as<op::Reshape>() || node.as<op::Broadcast>()) return "";
  if (const auto* lookup = node.as<op::Lookup>()) return bytes(lookup->table.bytes());
  if (const auto* transpose = node.as<op::Transpose>()) return bytes(transpose->order);
  if (const auto* reduce = node.as<op::Reduce>()) return std::string(name_of(reduce->combine));
  if (const auto* constant = node.as<op::Constant>(); constant && constant->data.bytes().size() <= kMaxComparedBytes) {
    return bytes(constant->data.bytes());
  }
  return std::nullopt;
}

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  std::unordered_map<std::string, Value> seen;
  return rewrite(graph, [&](const Value& old, const Values& inputs) {
    const auto attributes = attributes_of(*old);
    if (!attributes) return with_inputs(old, inputs);
    std::string key = fmt::format("{} {}", name_of(old->op), name_of(old->dtype));
    for (const Value& operand : inputs) key += fmt::format(" %{}", operand->serial);
    for (const Dim& dim : old->shape) key += " " + dim.text();
    Value& first = seen[key + ":" + *attributes];
    if (!first) first = with_inputs(old, inputs);
    return first;
  });
}

}  // namespace ingot

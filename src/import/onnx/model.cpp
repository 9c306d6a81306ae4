#include "import/onnx/model.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "graph/error.h"

namespace ingot::onnx {

Names names_read_by(const NodeDef& node) {
  Names names = node.inputs;
  std::erase(names, "");
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute)) {
      names.insert(names.end(), (*body)->captures.begin(), (*body)->captures.end());
    }
  }
  return names;
}

void put_in_order(GraphDef& graph) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) {
      if (!name.empty() && !producers.emplace(name, index).second) fail("two nodes produce the tensor '{}'", name);
    }
  }

  // Walks back from the outputs, counting for each node the operands that it waits for.
  std::map<size_t, size_t> waiting;
  std::unordered_map<size_t, std::vector<size_t>> consumers;
  std::set<std::string> captures;
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) -> std::optional<size_t> {
    const auto found = producers.find(name);
    if (found == producers.end()) {
      if (!graph.initializers.contains(name)) captures.insert(name);
      return std::nullopt;
    }
    if (waiting.emplace(found->second, 0).second) unvisited.push_back(found->second);
    return found->second;
  };
  for (const ValueDef& output : graph.outputs) need(output.name);
  std::set<size_t> ready;
  while (!unvisited.empty()) {
    const size_t index = unvisited.back();
    unvisited.pop_back();
    for (const std::string& name : names_read_by(graph.nodes[index])) {
      if (const auto producer = need(name)) {
        consumers[*producer].push_back(index);
        ++waiting[index];
      }
    }
    if (waiting[index] == 0) ready.insert(index);
  }

  // Taking the earliest ready node keeps the file's order where that is valid.
  std::vector<NodeDef> ordered;
  while (!ready.empty()) {
    const size_t index = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(graph.nodes[index]));
    waiting.erase(index);
    for (const size_t consumer : consumers[index]) {
      if (--waiting[consumer] == 0) ready.insert(consumer);
    }
  }
  if (!waiting.empty()) fail("node '{}' waits on a cycle of nodes", graph.nodes[waiting.begin()->first].name);
  graph.nodes = std::move(ordered);
  for (const ValueDef& input : graph.inputs) captures.erase(input.name);
  graph.captures.assign(captures.begin(), captures.end());
}

}  // namespace ingot::onnx

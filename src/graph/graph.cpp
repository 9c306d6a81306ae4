#include "graph/graph.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "graph/build.h"
#include "graph/error.h"

namespace ingot {
namespace {

thread_local std::shared_ptr<const std::string> current_origin;
std::atomic<uint64_t> next_serial;

bool is_known(const Node& node) {
  if (node.as<op::Input>() || node.as<op::Dims>() || node.as<op::DefineExtent>() || node.as<op::Loop>()) return false;
  if (node.as<op::Call>()) return false;
  if (const auto* slice = node.as<op::Slice>(); slice && !is_static(slice->start)) return false;
  return is_static(node.shape) && std::ranges::all_of(node.inputs, [](const Value& x) { return x->known; });
}

}  // namespace

Node::Node(Op op, Values inputs, DType dtype, Shape shape)
    : op(std::move(op)),
      inputs(std::move(inputs)),
      dtype(dtype),
      shape(std::move(shape)),
      origin(current_origin),
      serial(next_serial++),
      known(is_known(*this)) {}

// Releases a long chain with a loop, where the default would recurse once for each node.
Node::~Node() {
  Values orphans = std::move(inputs);
  while (!orphans.empty()) {
    const Value orphan = std::move(orphans.back());
    orphans.pop_back();
    if (orphan.use_count() > 1) continue;
    Values& operands = const_cast<Node&>(*orphan).inputs;
    std::ranges::move(operands, std::back_inserter(orphans));
    operands.clear();
  }
}

OriginScope::OriginScope(std::shared_ptr<const std::string> origin)
    : outer_(std::exchange(current_origin, std::move(origin))) {}

OriginScope::~OriginScope() { current_origin = std::move(outer_); }

Values Graph::roots() const {
  Values result;
  for (const Port& output : outputs) result.push_back(output.value);
  for (const State& state : states) result.push_back(state.next);
  result.insert(result.end(), definitions.begin(), definitions.end());
  return result;
}

Values nodes_of(const Values& roots) {
  Values nodes;
  std::unordered_set<const Node*> seen;
  const auto add = [&](const Values& values) {
    for (const Value& value : values) {
      if (seen.insert(value.get()).second) nodes.push_back(value);
    }
  };
  add(roots);
  for (size_t next = 0; next < nodes.size();) add(nodes[next++]->inputs);
  std::ranges::sort(nodes, {}, [](const Value& value) { return value->serial; });
  return nodes;
}

std::unordered_map<const Node*, int> count_uses(const Values& nodes, const Values& roots) {
  std::unordered_map<const Node*, int> uses;
  for (const Value& root : roots) ++uses[root.get()];
  for (const Value& node : nodes) {
    for (const Value& operand : node->inputs) ++uses[operand.get()];
  }
  return uses;
}

Value with_inputs(const Value& old, const Values& inputs) {
  if (old->as<op::Input>() || old->as<op::Constant>()) return old;
  return make(old->op, inputs, old->dtype, old->shape);
}

Graph rewrite(const Graph& graph, const Rewriter& rewriter) {
  const Values roots = graph.roots();
  const Values nodes = nodes_of(roots);
  // A replacement is dropped after its last use, so that a chain of folded weights does not pile up.
  std::unordered_map<const Node*, int> uses = count_uses(nodes, roots);
  std::unordered_map<const Node*, Value> replacements;
  const auto use = [&](const Value& old) {
    Value replacement = replacements.at(old.get());
    if (--uses[old.get()] == 0) replacements.erase(old.get());
    return replacement;
  };

  for (const Value& old : nodes) {
    const OriginScope origin(old->origin);
    Values inputs;
    for (const Value& operand : old->inputs) inputs.push_back(use(operand));
    Value replacement = old;
    if (const auto* loop = old->as<op::Loop>()) {
      const auto body = std::make_shared<const Graph>(rewrite(*loop->body, rewriter));
      replacement = make(op::Loop{body, loop->trips, loop->carried}, inputs, old->dtype, old->shape);
    } else if (!old->as<op::Input>()) {
      replacement = rewriter(old, inputs);
      ensure(replacement->dtype == old->dtype && replacement->shape == old->shape, "a rewrite changed a value's type");
    }
    replacements.emplace(old.get(), std::move(replacement));
  }

  Graph result = graph;
  for (Value& definition : result.definitions) definition = use(definition);
  for (Port& output : result.outputs) output.value = use(output.value);
  for (State& state : result.states) state.next = use(state.next);
  return result;
}

std::string to_text(const Graph& graph) {
  std::unordered_map<const Node*, size_t> numbers;
  std::string text;
  for (const Value& node : nodes_of(graph.roots())) {
    text += fmt::format("%{} = {}", numbers.size(), name_of(node->op));
    numbers.emplace(node.get(), numbers.size());
    for (const Value& operand : node->inputs) text += fmt::format(" %{}", numbers.at(operand.get()));
    text += fmt::format(" : {} {}\n", name_of(node->dtype), describe(node->shape));
    if (const auto* loop = node->as<op::Loop>()) text += "{\n" + to_text(*loop->body) + "}\n";
  }
  return text;
}

}  // namespace ingot

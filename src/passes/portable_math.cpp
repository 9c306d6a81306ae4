#include <algorithm>
#include <unordered_map>

#include "graph/fold.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

// What a value depends on since its last static quantisation. A node takes the maximum of its operands'.
enum class Dependence : uint8_t {
  None,
  Dequantization,
  Transcendental,  // Of a dequantised value.
  FloatSum,        // Its order, and so its bytes, differ between targets anyway.
};

bool is_float_sum(const Node& node) {
  const auto* reduction = node.as<op::Reduce>();
  const bool is_ordered = reduction && (reduction->combine == Combine::Sum || reduction->combine == Combine::Product);
  return is_float(node.dtype) && (is_ordered || node.as<op::Conv>() || node.as<op::MatMul>());
}

bool is_dequantization(const Node& node) {
  return node.is(Fn::Dequantize) || (node.is(Fn::Cast) && is_float(node.dtype) && node.inputs[0]->dtype == DType::I32);
}

}  // namespace

bool needs_portable_math(const Graph& graph) {
  std::unordered_map<Value, Dependence> dependences;
  for (const Value& node : nodes_of(graph.roots())) {
    auto dependence = is_float_sum(*node)        ? Dependence::FloatSum
                      : is_dequantization(*node) ? Dependence::Dequantization
                                                 : Dependence::None;
    for (const Value& operand : node->inputs) dependence = std::max(dependence, dependences.at(operand));
    if (dependence == Dependence::Dequantization && is_transcendental(*node)) dependence = Dependence::Transcendental;
    if (node->is(Fn::Quantize) && unbroadcast(node->inputs[1])->known) {
      if (dependence == Dependence::Transcendental) return true;
      dependence = Dependence::None;
    }
    dependences.emplace(node, dependence);
  }
  return std::ranges::any_of(
      graph.outputs, [&](const Port& output) { return dependences.at(output.value) == Dependence::Transcendental; });
}

}  // namespace ingot

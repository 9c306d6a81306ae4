// Node creation and constant folding.
#include <algorithm>
#include <unordered_map>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "graph/fold.h"
#include "graph/validate.h"

namespace ingot {
namespace {

// A constant far larger than what it is made from is cheaper to compute at run time than to store.
bool is_worth_folding(const Node& node) {
  constexpr int64_t kAlwaysFold = 1 << 16;
  if (node.as<op::Broadcast>() || node.is(Fn::Dequantize)) return false;
  int64_t stored = 0;
  for (const Value& operand : node.inputs) {
    const Value& source = unbroadcast(operand);
    if (source->as<op::Constant>() || source->is(Fn::Dequantize)) stored += count_of(source->shape).value();
  }
  return count_of(node.shape).value() <= kAlwaysFold + 4 * stored;
}

}  // namespace

Value make(Op op, Values inputs, DType dtype, Shape shape) {
  Value node = std::make_shared<Node>(std::move(op), std::move(inputs), dtype, std::move(shape));
  validate(*node);
  if (node->as<op::Input>() || node->as<op::Constant>()) return node;
  if (is_static(node->shape) && count_of(node->shape) == 0) return constant(Tensor(dtype, static_sizes(node->shape)));
  if (Value folded = fold_dims(*node)) return folded;
  if (Value folded = fold_views(*node)) return folded;
  return node->known && is_worth_folding(*node) ? constant(constant_of(node).value()) : node;
}

bool is_constant(const Value& x) { return x->known; }

std::optional<Tensor> constant_of(const Value& x) {
  if (!x->known) return std::nullopt;
  std::unordered_map<const Node*, Tensor> results;
  for (const Value& node : nodes_of({x})) {
    std::vector<Tensor> operands;
    for (const Value& operand : node->inputs) operands.push_back(results.at(operand.get()));
    results.emplace(node.get(), evaluate_node(*node, operands));
  }
  return results.at(x.get());
}

std::optional<double> uniform_of(const Value& x) {
  const auto data = constant_of(unbroadcast(x));
  if (!data || data->count() == 0) return std::nullopt;
  return with_type(data->dtype(), [&]<class T>(T) -> std::optional<double> {
    const auto elements = data->elements<T>();
    if (std::ranges::adjacent_find(elements, std::not_equal_to()) != elements.end()) return std::nullopt;
    return static_cast<double>(elements[0]);
  });
}

}  // namespace ingot

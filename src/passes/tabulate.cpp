#include <numeric>
#include <unordered_map>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "graph/fold.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

constexpr int kEntries = 256;

// A value as a function of one 8-bit tensor.
struct Function {
  Value source;
  Tensor table;
  int cost;  // In simple vector operations.
};

Function identity_of(const Value& x) {
  std::vector<int> bytes(kEntries);
  std::iota(bytes.begin(), bytes.end(), 0);
  return {x, Tensor::of(DType::U8, {kEntries}, bytes).viewed_as(x->dtype, {kEntries}), 0};
}

int cost_of(const Node& node) {
  if (is_transcendental(node)) return 12;
  return node.is(Fn::Quantize) || node.is(Fn::Dequantize) || node.as<op::Lookup>() ? 3 : 1;
}

class Tabulator {
 public:
  Value operator()(const Value& old, const Values& inputs) {
    constexpr int kLookupCost = 4;
    Value value = with_inputs(old, inputs);
    auto function = value->is_elementwise() && !value->known ? function_of(value) : std::nullopt;
    if (!function) return value;
    if (is_byte(value->dtype) && function->cost > kLookupCost) value = lookup(function->source, function->table);
    functions_.try_emplace(value->serial, std::move(*function));
    return value;
  }

 private:
  std::optional<Function> function_of(const Value& x) const {
    Function result{nullptr, {}, cost_of(*x)};
    Values stand_ins;
    std::vector<Tensor> tables;
    for (const Value& operand : x->inputs) {
      if (const Value single = unbroadcast(operand)->known ? per_tensor(operand) : nullptr) {
        tables.push_back(constant_of(broadcast(single, {kEntries})).value());
      } else {
        const auto found = functions_.find(operand->serial);
        if (found == functions_.end() && !is_byte(operand->dtype)) return std::nullopt;
        const Function function = found == functions_.end() ? identity_of(operand) : found->second;
        if (result.source && result.source != function.source) return std::nullopt;
        result.source = function.source;
        result.cost = std::min(result.cost + function.cost, kEntries);
        tables.push_back(function.table);
      }
      stand_ins.push_back(constant(tables.back()));
    }
    if (!result.source) return std::nullopt;
    result.table = evaluate_node(Node(x->op, stand_ins, x->dtype, {kEntries}), tables);
    return result;
  }

  std::unordered_map<uint64_t, Function> functions_;
};

}  // namespace

Graph tabulate(const Graph& graph) { return rewrite(graph, Tabulator()); }

}  // namespace ingot

#include "passes/factor_scale.h"

#include <unordered_map>

#include "graph/build.h"

namespace ingot {
namespace {

class ScaleFactorer {
 public:
  std::optional<FactoredValue> factor(const Value& x) {
    constexpr size_t kMaxNodes = 256;
    if (const auto entry = results_.find(x); entry != results_.end()) return entry->second;
    if (x->dtype != DType::F32 || results_.size() > kMaxNodes) return std::nullopt;
    results_[x] = std::nullopt;
    return results_[x] = factor_node(x);
  }

 private:
  std::optional<FactoredValue> factor_node(const Value& x) {
    Values inputs = x->inputs;
    if (x->is(Fn::Dequantize)) {
      const auto scale = size_of(inputs[0]->dtype) <= 2 ? uniform_of(inputs[1]) : std::nullopt;
      if (!scale) return std::nullopt;
      return FactoredValue{map(Fn::Dequantize, {inputs[0], scalar(DType::F32, 1), inputs[2]}), *scale};
    }
    const bool is_sum = x->is(Fn::Add) || x->is(Fn::Sub);
    if (!is_sum && !x->is(Fn::Mul) && !x->is_view() && !x->as<op::Gather>()) return std::nullopt;
    const auto first = factor(inputs[0]);
    if (!first) return std::nullopt;
    inputs[0] = first->unscaled;
    if (is_sum) {
      const auto second = factor(inputs[1]);
      if (!second || second->scale != first->scale) return std::nullopt;
      inputs[1] = second->unscaled;
    }
    return FactoredValue{with_inputs(x, inputs), first->scale};
  }

  std::unordered_map<Value, std::optional<FactoredValue>> results_;
};

}  // namespace

std::optional<FactoredValue> factor_scale(const Value& x) { return ScaleFactorer().factor(x); }

}  // namespace ingot

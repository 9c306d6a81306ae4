#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "graph/build.h"
#include "graph/fold.h"
#include "passes/constants.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

// A constant far enough from the ends of the float range that products of a few stay inside it.
bool is_moderate(const Value& x) {
  return all_elements_satisfy(
      x, [](double element) { return std::abs(element) < 1e18 && (element == 0 || std::abs(element) > 1e-18); });
}

bool is_positive(const Value& x) {
  return is_moderate(x) && all_elements_satisfy(x, [](double element) { return element > 0; });
}

bool is_sum(const Value& x) {
  const auto* reduction = x->as<op::Reduce>();
  return x->as<op::Conv>() || x->as<op::MatMul>() || (reduction && reduction->combine == Combine::Sum);
}

class ScaleFolder {
 public:
  explicit ScaleFolder(const Uses& uses) : uses_(uses) {}

  Value operator()(const Value& old, const Values& inputs) {
    const Value same = with_inputs(old, inputs);
    Value folded = same->as<op::Map>() && !same->known && !feeds_a_step_function(old) ? fold(same) : nullptr;
    if (!folded) folded = same;
    is_reorderable(folded);  // Now, while that takes no deep recursion.
    return folded;
  }

 private:
  bool feeds_a_step_function(const Value& old) const {
    return std::ranges::any_of(uses_.consumers(old), [&](const Value& user) {
      return old->dtype == DType::F32 && (user->is(Fn::Floor) || user->is(Fn::Ceil) || user->is(Fn::Round) ||
                                          user->is(Fn::Cast) || user->dtype == DType::Bool);
    });
  }

  // Arithmetic is reordered only on values whose last bits the model does not define: those that come from a sum or a
  // Dequantize.
  bool is_reorderable(const Value& x) {
    if (x->dtype != DType::F32 || x->known || x->is(Fn::MulAdd)) return false;
    if (const auto entry = reorderable_.find(x->serial); entry != reorderable_.end()) return entry->second;
    const bool is_inherited =
        (x->is_view() || x->as<op::Map>()) &&
        std::ranges::any_of(x->inputs, [&](const Value& operand) { return is_reorderable(operand); });
    return reorderable_[x->serial] = is_inherited || is_sum(x) || x->is(Fn::Dequantize) ||
                                     (x->is(Fn::Cast) && is_sum(x->inputs[0]) && x->inputs[0]->dtype == DType::I32);
  }

  Value fold(const Value& x) {
    if (x->is(Fn::Quantize)) return fold_quantize(x->inputs[0], x->inputs[1], x->inputs[2]);
    if (x->inputs.size() != 2 || !is_reorderable(x)) return nullptr;
    Value a = x->inputs[0];
    Value b = x->inputs[1];
    if (a->known && (x->is(Fn::Add) || x->is(Fn::Mul))) std::swap(a, b);
    if (x->is(Fn::Div) && is_positive(b)) return times(a, 1.0 / b);
    // The divisor of a softmax or a normalisation.
    if (x->is(Fn::Div) && b->as<op::Broadcast>() && is_root_or_sum_of_exponentials(b->inputs[0])) return a * (1.0 / b);
    if (!is_moderate(b)) return nullptr;
    if (x->is(Fn::Add)) return plus(a, b);
    if (x->is(Fn::Sub)) return plus(a, map(Fn::Neg, {b}));
    return x->is(Fn::Mul) ? times(a, b) : nullptr;
  }

  // Neither is small enough for its reciprocal to overflow.
  static bool is_root_or_sum_of_exponentials(const Value& x) {
    if (x->is(Fn::Sqrt)) return true;
    if (!x->as<op::Reduce>() || !x->inputs[0]->is(Fn::Exp) || !x->inputs[0]->inputs[0]->is(Fn::Sub)) return false;
    const Values& difference = x->inputs[0]->inputs[0]->inputs;
    const Value& peak = unbroadcast(difference[1]);
    return peak->as<op::Reduce>() && peak->inputs[0] == difference[0] && peak->shape == x->shape;
  }

  // Whether x is fn(y, constant) for this use alone, with a constant that stays small when joined with `other`.
  bool is_own(const Value& x, Fn fn, const Value& other) const {
    if (!x->is(fn) || uses_.is_shared(x) || !is_moderate(x->inputs[1])) return false;
    const Shape& mine = unbroadcast(x->inputs[1])->shape;
    const Shape& theirs = unbroadcast(broadcast(other, x->shape))->shape;
    const Shape joined = broadcast_shapes(mine, theirs);
    return joined == mine || joined == theirs;
  }

  Value plus(const Value& x, const Value& offset) const {
    if (uniform_of(offset) == 0) return x;
    return is_own(x, Fn::Add, offset) ? x->inputs[0] + (x->inputs[1] + offset) : x + offset;
  }

  Value times(const Value& x, const Value& scale) const {
    if (uniform_of(scale) == 1) return x;
    if (is_own(x, Fn::Mul, scale)) return x->inputs[0] * (x->inputs[1] * scale);
    if (is_own(x, Fn::Add, scale)) return plus(times(x->inputs[0], scale), x->inputs[1] * scale);
    if ((x->as<op::Conv>() || x->as<op::MatMul>()) && !uses_.is_shared(x) && x->inputs[1]->known) {
      if (const Value column = per_column(broadcast(scale, x->shape))) {
        return with_inputs(x, {x->inputs[0], x->inputs[1] * column});
      }
    }
    return x * scale;
  }

  Value fold_quantize(const Value& x, const Value& scale, const Value& zero) {
    if (!is_reorderable(x) || !is_positive(scale)) return nullptr;
    return map(Fn::Quantize, {times(x, 1.0 / scale), scalar(DType::F32, 1), zero});
  }

  const Uses& uses_;
  std::unordered_map<uint64_t, bool> reorderable_;
};

}  // namespace

Graph fold_scales(const Graph& graph) {
  Uses uses(graph);
  return uses.rewrite(graph, ScaleFolder(uses));
}

}  // namespace ingot

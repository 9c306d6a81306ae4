#include "passes/piecewise_linear.h"

#include <algorithm>
#include <cmath>

#include "graph/build.h"
#include "graph/fold.h"
#include "passes/constants.h"
#include "passes/integer_bounds.h"

namespace ingot {
namespace {

using Match = std::optional<PiecewiseLinear>;

constexpr size_t kMaxLeaves = 8;
constexpr size_t kMaxTerms = 8;
constexpr int kMaxVisitedNodes = 64;

// Returns x as a compact F64 constant, or null if it is not constant.
Value get_constant(const Value& x) { return unbroadcast(x)->known ? cast(unbroadcast(x), DType::F64) : nullptr; }

PiecewiseLinear make_term(Value integers, Value multiplier, double bound) {
  return {{{std::move(integers), std::move(multiplier), bound}}, scalar(DType::F64, 0)};
}

Match make_extremum(Fn function, Match a, Match b) {
  if (!a || !b || a->get_leaves().size() + b->get_leaves().size() > kMaxLeaves) return std::nullopt;
  return PiecewiseLinear{.function = function, .operands = {std::move(*a), std::move(*b)}};
}

Match add(const Match& a, const Match& b) {
  if (!a || !b) return std::nullopt;
  if (!a->is_leaf()) return make_extremum(a->function, add(a->operands[0], b), add(a->operands[1], b));
  if (!b->is_leaf()) return make_extremum(b->function, add(a, b->operands[0]), add(a, b->operands[1]));
  PiecewiseLinear sum{a->terms, a->offset + b->offset};
  sum.terms.insert(sum.terms.end(), b->terms.begin(), b->terms.end());
  return sum.terms.size() <= kMaxTerms ? Match(sum) : std::nullopt;
}

Match scale(Match x, const Value& factor) {
  if (!x || !std::isfinite(get_max_magnitude(factor))) return std::nullopt;
  if (x->is_leaf()) {
    for (LinearTerm& term : x->terms) term.multiplier = term.multiplier * factor;
    x->offset = x->offset * factor;
    return x;
  }
  const bool is_negative = all_elements_satisfy(factor, [](double element) { return element < 0; });
  if (!is_negative && !all_elements_satisfy(factor, [](double element) { return element >= 0; })) return std::nullopt;
  const Fn opposite = x->function == Fn::Min ? Fn::Max : Fn::Min;
  return make_extremum(is_negative ? opposite : x->function, scale(x->operands[0], factor),
                       scale(x->operands[1], factor));
}

// Two single terms multiply to one, if float32 holds the product of their integers exactly.
Match multiply(const Match& a, const Match& b) {
  const auto is_term = [](const Match& x) { return x && x->terms.size() == 1 && uniform_of(x->offset) == 0; };
  if (!is_term(a) || !is_term(b)) return std::nullopt;
  const LinearTerm& left = a->terms[0];
  const LinearTerm& right = b->terms[0];
  if (left.bound * right.bound > 0x1p24) return std::nullopt;
  return make_term(left.integers * right.integers, left.multiplier * right.multiplier, left.bound * right.bound);
}

Match apply_view(const Node& view, Match x) {
  if (!x) return std::nullopt;
  const auto apply = [&](const Value& part) {
    return make(view.op, {broadcast(part, view.inputs[0]->shape)}, part->dtype, view.shape);
  };
  for (PiecewiseLinear* leaf : x->get_leaves()) {
    leaf->offset = get_constant(apply(leaf->offset));
    if (!leaf->offset) return std::nullopt;
    for (LinearTerm& term : leaf->terms) {
      term = {apply(term.integers), get_constant(apply(term.multiplier)), term.bound};
      if (!term.multiplier) return std::nullopt;
    }
  }
  return x;
}

class Matcher {
 public:
  explicit Matcher(const CenteringFunction& center) : center_(center) {}

  Match match(const Value& x) {
    if (x->dtype != DType::F32 || ++visited_count_ > kMaxVisitedNodes) return std::nullopt;
    if (const Value offset = get_constant(x)) {
      return all_elements_satisfy(offset, [](double element) { return !std::isnan(element); }) ? Match({{}, offset})
                                                                                               : std::nullopt;
    }
    const Values& inputs = x->inputs;
    if (x->is_view()) return apply_view(*x, match(inputs[0]));
    if (x->is(Fn::Dequantize)) return match_dequantize(inputs[0], get_constant(inputs[1]), inputs[2]);
    if (x->is(Fn::Cast) && inputs[0]->dtype == DType::I32) {
      return make_term(inputs[0], scalar(DType::F64, 1), compute_integer_bound(inputs[0]));
    }
    if (x->is(Fn::Neg)) return negate(inputs[0]);
    if (x->is(Fn::Add)) return add(match(inputs[0]), match(inputs[1]));
    if (x->is(Fn::Sub)) return add(match(inputs[0]), negate(inputs[1]));
    if (x->is(Fn::Min) || x->is(Fn::Max))
      return make_extremum(x->as<op::Map>()->fn, match(inputs[0]), match(inputs[1]));
    if (x->is(Fn::Select)) return match_leaky_relu(inputs[0], inputs[1], inputs[2]);
    if (x->is(Fn::Div))
      return get_constant(inputs[1]) ? scale(match(inputs[0]), 1.0 / get_constant(inputs[1])) : std::nullopt;
    if (!x->is(Fn::Mul)) return std::nullopt;
    for (const int index : {0, 1}) {
      if (const Value factor = get_constant(inputs[index])) return scale(match(inputs[1 - index]), factor);
    }
    return multiply(match(inputs[0]), match(inputs[1]));
  }

 private:
  Match negate(const Value& x) { return scale(match(x), scalar(DType::F64, -1)); }

  Match match_dequantize(const Value& quantized, const Value& multiplier, const Value& zero_point) const {
    const DType dtype = quantized->dtype;
    if (!multiplier || size_of(dtype) > 2) return std::nullopt;
    const double bound = highest_of(dtype) - lowest_of(dtype);
    return scale(make_term(center_(quantized, zero_point), scalar(DType::F64, 1), bound), multiplier);
  }

  // select(x < 0, x * slope, x) is max(x, x * slope) for slopes up to 1.
  Match match_leaky_relu(const Value& condition, const Value& negative, const Value& x) {
    const bool matches = condition->is(Fn::Less) && condition->inputs[0] == x &&
                         uniform_of(condition->inputs[1]) == 0 && negative->is(Fn::Mul) && negative->inputs[0] == x &&
                         all_elements_satisfy(negative->inputs[1], [](double slope) { return slope <= 1; });
    if (!matches) return std::nullopt;
    const Match positive = match(x);
    return make_extremum(Fn::Max, positive, scale(positive, get_constant(negative->inputs[1])));
  }

  const CenteringFunction& center_;
  int visited_count_ = 0;
};

}  // namespace

double LinearTerm::get_magnitude() const { return bound * get_max_magnitude(multiplier); }

std::vector<PiecewiseLinear*> PiecewiseLinear::get_leaves() {
  if (is_leaf()) return {this};
  std::vector<PiecewiseLinear*> leaves = operands[0].get_leaves();
  std::ranges::copy(operands[1].get_leaves(), std::back_inserter(leaves));
  return leaves;
}

Match match_piecewise_linear(const Value& x, const Value& output_scale, const CenteringFunction& center) {
  const Value divisor = get_constant(output_scale);
  return divisor ? scale(Matcher(center).match(x), 1.0 / divisor) : std::nullopt;
}

}  // namespace ingot

#include "import/lower/interval.h"

#include <algorithm>
#include <unordered_map>

namespace ingot::lower {
namespace {

using Intervals = std::vector<Interval>;

// Larger constants are weights, which decide no size.
constexpr int64_t kMaxScannedElements = 1 << 16;

Interval around(std::initializer_list<double> corners) {
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) return {};
  return {std::min(corners), std::max(corners)};
}

Interval hull(std::span<const Interval> parts) {
  Interval whole{HUGE_VAL, -HUGE_VAL};
  for (const Interval& part : parts) whole = {std::min(whole.low, part.low), std::max(whole.high, part.high)};
  return whole;
}

Interval range_of(const Dim& dim) { return {static_cast<double>(dim.low()), static_cast<double>(dim.bound())}; }

Interval product(const Interval& a, const Interval& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return around({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
}

Interval of_function(Fn fn, const Intervals& operands) {
  const Interval& a = operands.front();
  const Interval& b = operands.back();
  switch (fn) {
    case Fn::Cast:
      return a;
    case Fn::Neg:
      return {-a.high, -a.low};
    case Fn::Abs:
      return {0, std::max(-a.low, a.high)};
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round:
      return {std::floor(a.low), std::ceil(a.high)};
    case Fn::Sqrt:
      return around({std::sqrt(std::max(a.low, 0.0)), std::sqrt(a.high)});
    case Fn::Exp:
      return {0, std::exp(a.high)};
    case Fn::Sigmoid:
      return {0, 1};
    case Fn::Tanh:
      return {-1, 1};
    case Fn::Add:
      return around({a.low + b.low, a.high + b.high});
    case Fn::Sub:
      return around({a.low - b.high, a.high - b.low});
    case Fn::Mul:
      return product(a, b);
    case Fn::Div:
      return b.low > 0 ? product(a, {1 / b.high, 1 / b.low}) : Interval();
    case Fn::Rem:
      return b.low >= 0 ? Interval{a.low >= 0 ? 0 : -b.high, b.high} : Interval();
    case Fn::Min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Fn::Max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Fn::Select:
      return hull(std::span(operands).subspan(1));
    default:
      return {};
  }
}

Interval of_node(const Node& node, const Intervals& operands) {
  if (node.dtype == DType::Bool) return {0, 1};
  if (const auto* map = node.as<op::Map>()) return of_function(map->fn, operands);
  if (node.is_view() || node.as<op::Gather>()) return operands[0];
  if (node.as<op::Concat>()) return hull(operands);
  if (const auto* iota = node.as<op::Iota>()) return {0, range_of(node.dim(iota->axis)).high};
  if (node.as<op::ArgSort>()) return {0, range_of(node.inputs[0]->dim(-1)).high};
  if (const auto* dims = node.as<op::Dims>()) {
    Intervals elements(dims->elements.size());
    std::ranges::transform(dims->elements, elements.begin(), range_of);
    return hull(elements);
  }
  if (const auto* constant = node.as<op::Constant>()) {
    const int64_t count = constant->data.count();
    if (count == 0 || count > kMaxScannedElements || is_storage_only(node.dtype)) return {};
    const auto [least, most] = std::ranges::minmax(constant->data.to_vector<double>());
    return around({least, most});
  }
  if (const auto* reduce = node.as<op::Reduce>(); reduce && reduce->combine != Combine::Product) {
    Dim terms = 1;
    for (const int axis : reduce->axes) terms = terms * node.inputs[0]->dim(axis);
    return reduce->combine == Combine::Sum ? product(operands[0], range_of(terms)) : operands[0];
  }
  if (const auto* running = node.as<op::Cumulate>(); running && running->combine == Combine::Sum) {
    return product(operands[0], {1, range_of(node.dim(-1)).high});
  }
  return {};
}

}  // namespace

Interval interval_of(const Value& x) {
  std::unordered_map<const Node*, Interval> known;
  for (const Value& node : nodes_of({x})) {
    Intervals operands;
    for (const Value& operand : node->inputs) operands.push_back(known.at(operand.get()));
    const Interval found = of_node(*node, operands);
    // Outwards, which covers both truncation and the rounding of the floats that the integers came from.
    known[node.get()] = is_integer(node->dtype) ? Interval{std::floor(found.low), std::ceil(found.high)} : found;
  }
  return known.at(x.get());
}

}  // namespace ingot::lower

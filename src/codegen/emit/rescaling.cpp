#include "codegen/emit/rescaling.h"

#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"

namespace ingot {
namespace {

bool all_within(const Value& x, int64_t low, int64_t high) {
  const auto* constant = unbroadcast(x)->as<op::Constant>();
  return constant &&
         std::ranges::all_of(constant->data.to_vector<int64_t>(), [&](int64_t v) { return v >= low && v <= high; });
}

// Whether the float comes from the fused multiply-adds of a requantisation, and so is below 2^24 and positive.
bool is_requantized_float(const Value& x) {
  if (!x->is(Fn::Add) && !x->is(Fn::Min) && !x->is(Fn::Max)) return x->is(Fn::MulAdd);
  return std::ranges::any_of(x->inputs, is_requantized_float);
}

// Whether adding an 8-bit zero point to the I32 value cannot wrap.
bool has_headroom(const Value& x) {
  constexpr int64_t kLimit = INT32_MAX - UINT16_MAX;
  if (x->is(Fn::ShiftRight)) return all_within(x->inputs[1], 1, 31);
  if (x->is(Fn::MulHigh)) return all_within(x->inputs[1], -kLimit, kLimit);
  if (x->is(Fn::Max))
    return std::ranges::all_of(x->inputs,
                               [](const Value& operand) { return operand->is(Fn::MulHigh) && has_headroom(operand); });
  return x->is(Fn::Sub) && x->inputs[0]->is(Fn::Bitcast) && is_requantized_float(x->inputs[0]->inputs[0]);
}

// Takes operations with constants off a value, as far as the step computes them.
struct Peeler {
  Value rest;
  const Step& step;

  bool computes(Fn fn) const { return rest->is(fn) && !step.operands.contains(rest->serial); }

  std::optional<double> peel(Fn fn) {
    const auto number = computes(fn) ? uniform_of(rest->inputs[1]) : std::nullopt;
    if (number) rest = Value(rest->inputs[0]);
    return number;
  }
};

}  // namespace

bool has_normal_multiplier(const Node& node) {
  return node.is(Fn::MulHigh) && node.dtype == DType::I32 && all_within(node.inputs[1], 1 << 30, INT32_MAX);
}

std::optional<ShiftAndAdd> match_shift_and_add(const Value& x, const Step& step) {
  Peeler peeler{x, step};
  const Value& rest = peeler.rest;
  const auto floor = peeler.peel(Fn::Max);
  const double offset = peeler.peel(Fn::Add).value_or(0);
  if (!peeler.computes(Fn::RoundingShift) || !has_normal_multiplier(*rest->inputs[0]) ||
      !all_within(rest->inputs[1], 1, 31)) {
    return std::nullopt;
  }
  // A larger offset could wrap the sum.
  if (floor && (*floor < offset || std::abs(offset) > UINT16_MAX)) return std::nullopt;
  return ShiftAndAdd{rest->inputs[0], rest->inputs[1], offset, floor};
}

std::optional<Requantization> match_requantization(const Value& x, const Step& step) {
  if (!x->is(Fn::Cast) || !is_byte(x->dtype) || x->inputs[0]->dtype != DType::I32) return std::nullopt;
  Peeler peeler{x->inputs[0], step};
  const auto high = peeler.peel(Fn::Min);
  const auto low = peeler.peel(Fn::Max);
  const double zero = peeler.peel(Fn::Add).value_or(0);
  const auto fits = [&](double number) { return number >= lowest_of(x->dtype) && number <= highest_of(x->dtype); };
  if (!low || !high || !fits(*low) || !fits(*high) || !fits(zero)) return std::nullopt;
  if (has_headroom(peeler.rest)) return Requantization{peeler.rest, nullptr, zero, *low, *high};
  if (!peeler.computes(Fn::RoundingShift) || !all_within(peeler.rest->inputs[1], 1, 31)) return std::nullopt;
  Requantization parts{peeler.rest->inputs[0], peeler.rest->inputs[1], zero, *low, *high};
  peeler.rest = parts.sums;
  if (peeler.computes(Fn::MulHigh) && has_normal_multiplier(*parts.sums) && *low >= zero &&
      all_within(parts.shift, 2, 31)) {
    parts.sums = peeler.rest->inputs[0];
    parts.multiplier = peeler.rest->inputs[1];
  }
  return parts;
}

}  // namespace ingot

#include "passes/fixed_point_plan.h"

#include <algorithm>
#include <cmath>

#include "graph/build.h"
#include "passes/constants.h"

namespace ingot {
namespace {

constexpr double kOutputRange = 256;  // Any larger magnitude saturates, whatever the zero point.
constexpr int kMinFractionBits = 9;
constexpr double kMaxMultiplier = 0x1p12;

bool is_on_grid(double x, int fraction_bits) {
  return std::ldexp(x, fraction_bits) == std::rint(std::ldexp(x, fraction_bits));
}

// Moves the leaf's offset into the accumulators of a Conv or MatMul, whose kernel adds it at no cost.
void fold_bias(PiecewiseLinear& leaf) {
  constexpr double kMaxBias = 0x1p22;
  LinearTerm& term = leaf.terms.back();
  if ((!term.integers->as<op::Conv>() && !term.integers->as<op::MatMul>()) || term.bound + kMaxBias > INT32_MAX) return;
  const Value bias = transform_constant(
      leaf.offset / term.multiplier, [](double ratio) { return std::abs(ratio) <= kMaxBias ? std::rint(ratio) : 0; });
  if (uniform_of(bias) == 0) return;
  term.integers = term.integers + cast(bias, DType::I32);
  term.bound += get_max_magnitude(bias);
  // A remainder this small is the float32 rounding of a bias that was an integer.
  const Value remainder = leaf.offset - bias * term.multiplier;
  leaf.offset = select(less_equal(map(Fn::Abs, {remainder}), map(Fn::Abs, {leaf.offset}) * 0x1p-22), 0, remainder);
}

// Sorts the terms and limits the offset. Returns a bound on the sum of all but the last term.
double normalize_leaf(PiecewiseLinear& leaf) {
  std::ranges::stable_sort(leaf.terms, {}, &LinearTerm::get_magnitude);
  double magnitude = 0;
  for (const LinearTerm& term : leaf.terms) magnitude += term.get_magnitude();
  leaf.offset = clamp(leaf.offset, -kOutputRange - magnitude, kOutputRange + magnitude);
  if (leaf.terms.empty()) return std::isfinite(get_max_magnitude(leaf.offset)) ? 0 : HUGE_VAL;
  const double smaller_terms = magnitude - leaf.terms.back().get_magnitude();
  fold_bias(leaf);
  return smaller_terms + get_max_magnitude(leaf.offset);
}

// Whether integer * multiplier is within `tolerance`, relatively, of a tie for a nonzero integer up to `max_integer`.
bool has_tie(double multiplier, double max_integer, double tolerance) {
  const double magnitude = std::abs(multiplier);
  for (double tie = 0.5; tie < std::min(kOutputRange, magnitude * (max_integer + 1)); ++tie) {
    if (std::abs(std::rint(tie / magnitude) * magnitude - tie) <= tie * tolerance) return true;
  }
  return false;
}

// Whether the term's integers are at most 2^24 wherever the term is within `range`.
bool has_float32_integers(const LinearTerm& term, double range) {
  return term.bound <= 0x1p24 || all_elements_satisfy(term.multiplier, [&](double multiplier) {
           return multiplier == 0 || std::abs(multiplier) * 0x1p24 >= range;
         });
}

// Whether rounding the leaf's one term straight to an integer is accurate and unbiased. It is biased for simple
// fractions such as 1/6, whose ties would all follow the sign of the multiplier's rounding error.
bool can_round_once(const PiecewiseLinear& leaf) {
  if (leaf.terms.empty()) return true;
  const LinearTerm& term = leaf.terms[0];
  if (leaf.terms.size() > 1 || get_max_magnitude(leaf.offset) > 0x1p-12 || !has_float32_integers(term, kOutputRange))
    return false;
  if (!all_elements_satisfy(term.multiplier, [&](double m) { return !has_tie(m, term.bound, 0); })) return false;
  // Some channels of any layer are near a simple fraction by chance.
  constexpr double kMaxTiePeriod = 1024;
  const Value is_fraction =
      transform_constant(term.multiplier, [](double m) { return has_tie(m, kMaxTiePeriod, 0x1p-22); });
  const std::vector<int> flags = constant_of(is_fraction).value().to_vector<int>();
  return 4 * std::ranges::count(flags, 1) <= std::ssize(flags);
}

// Setting the last significant bit moves every halfway case beyond 2^(22 - fraction_bits).
double round_multiplier(double multiplier, int fraction_bits) {
  if (const double narrow = static_cast<float>(multiplier); is_on_grid(narrow, fraction_bits)) return narrow;
  const double unit = std::ldexp(1, std::max(std::ilogb(multiplier) - 23, -31 - fraction_bits));
  return (2 * std::floor(multiplier / unit / 2) + 1) * unit;
}

bool is_leaf_on_grid(const PiecewiseLinear& leaf, int fraction_bits) {
  const auto fits = [&](double x) { return is_on_grid(x, fraction_bits); };
  return all_elements_satisfy(leaf.offset, fits) && std::ranges::all_of(leaf.terms, [&](const LinearTerm& term) {
           return all_elements_satisfy(term.multiplier, fits);
         });
}

}  // namespace

std::optional<FixedPointPlan> plan_fixed_point(PiecewiseLinear expression) {
  const std::vector<PiecewiseLinear*> leaves = expression.get_leaves();
  double range = kOutputRange;
  for (PiecewiseLinear* leaf : leaves) {
    const auto is_too_large = [](const LinearTerm& term) {
      return get_max_magnitude(term.multiplier) > kMaxMultiplier;
    };
    if (std::ranges::any_of(leaf->terms, is_too_large)) return std::nullopt;
    const double partial_sum = normalize_leaf(*leaf);
    if (!std::isfinite(partial_sum)) return std::nullopt;
    range = std::max(range, kOutputRange + partial_sum);
  }
  // Sums within +-range, added to 1.5 * 2^(23 - fraction_bits), stay in one binade of float32.
  int fraction_bits = 22 - static_cast<int>(std::ceil(std::log2(range)));
  if (fraction_bits < kMinFractionBits) return std::nullopt;

  const auto all_leaves = [&](const auto& predicate) {
    return std::ranges::all_of(leaves, [&](const PiecewiseLinear* leaf) { return predicate(*leaf); });
  };
  // Exact terms need no such addend, which frees two bits.
  const bool is_exact =
      all_leaves([&](const PiecewiseLinear& leaf) { return is_leaf_on_grid(leaf, fraction_bits + 2); });
  fraction_bits = is_exact ? fraction_bits + 2 : all_leaves(can_round_once) ? 0 : fraction_bits;

  bool fits_float32 = true;
  for (PiecewiseLinear* leaf : leaves) {
    leaf->offset = transform_constant(
        leaf->offset, [&](double x) { return std::ldexp(std::rint(std::ldexp(x, fraction_bits)), -fraction_bits); });
    for (LinearTerm& term : leaf->terms) {
      term.multiplier =
          transform_constant(term.multiplier, [&](double x) { return round_multiplier(x, fraction_bits); });
      fits_float32 = fits_float32 && has_float32_integers(term, range) && term.get_magnitude() + range < 0x1p21;
    }
  }
  return FixedPointPlan{std::move(expression), fraction_bits, is_exact, range, fits_float32};
}

int compute_operand_shift(double multiplier, int fraction_bits) {
  return multiplier == 0 ? 0 : std::max(std::ilogb(multiplier) + 1 + fraction_bits, 0);
}

}  // namespace ingot

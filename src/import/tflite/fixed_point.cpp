#include "import/tflite/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/error.h"

namespace ingot::tfl {
namespace {

constexpr double kAlmostOne = INT32_MAX;  // In Q0.

double fixed(double real, int integer_bits, DType type = DType::I32) {
  return std::round(std::ldexp(real, 8 * size_of(type) - 1 - integer_bits));
}

// A scalar if all agree, so that kernels need not load it.
template <class Field>
Value each(const std::vector<Multiplier>& multipliers, DType dtype, Field field) {
  Ints values;
  for (const Multiplier& multiplier : multipliers) values.push_back(field(multiplier));
  if (std::ranges::count(values, values.at(0)) == std::ssize(values))
    return scalar(dtype, static_cast<double>(values[0]));
  return constant(Tensor::of(dtype, {std::ssize(values)}, values));
}

Value saturating_shift(const Value& x, int bits) {
  const double limit = fixed(1, bits, x->dtype);
  return select(less(x, limit), shift_left(maximum(x, -limit), bits), highest_of(x->dtype));
}

// (a + b) / 2 with halves rounded up, for operands that are not negative.
Value half_sum(const Value& a, int32_t b) {
  return shift_right(a, 1) + (b >> 1) + shift_right(bit_and(a, 1) + (b & 1) + 1, 1);
}

// 2 / (1 + x) in Q2 for a Q0 x in [0, 1], by three steps of Newton's division.
Value two_over_one_plus(const Value& x) {
  const auto q2 = [&](double real) { return fixed(real, 2, x->dtype); };
  const Value divisor = half_sum(x, static_cast<int32_t>(highest_of(x->dtype)));
  Value estimate = mul_high(divisor, q2(-32.0 / 17)) + q2(48.0 / 17);
  for (int step = 0; step < 3; ++step) {
    // The correction is far below one, so its change from Q4 to Q2 cannot saturate.
    estimate = estimate + shift_left(mul_high(estimate, q2(1) - mul_high(divisor, estimate)), 2);
  }
  return estimate;
}

Value one_over_one_plus(const Value& x) { return saturating_shift(two_over_one_plus(x), 1); }

// For a Q0 x in [-1/4, 0): four terms of the series around -1/8.
Value exp_of_small(const Value& x) {
  const Value d = x + fixed(1.0 / 8, 0, x->dtype);
  const Value d2 = mul_high(d, d);
  const Value cubic_and_quartic = rounding_shift(mul_high(d2, d2), 2) + mul_high(d2, d);
  const Value higher_terms = rounding_shift(mul_high(cubic_and_quartic, fixed(1.0 / 3, 0, x->dtype)) + d2, 1);
  const double centre = fixed(std::exp(-1.0 / 8), 0, x->dtype);
  const Value rise = mul_high(d + higher_terms, centre);
  // Only in 16 bits can rounding reach one.
  return (x->dtype == DType::I16 ? minimum(rise, INT16_MAX - centre) : rise) + centre;
}

Value minus_abs(const Value& x) { return select(less(x, 0), x, 0 - x); }

}  // namespace

Multiplier::Multiplier(double real) {
  if (!(std::abs(real) < 0x1p31))
    fail("the quantisation scales ask for a multiplier of {}, which is out of range", real);
  double scaled = fixed(std::frexp(real, &exponent), 0);
  if (scaled == 0x1p31) {
    scaled /= 2;
    ++exponent;
  }
  fraction = static_cast<int32_t>(scaled);
  if (exponent < -31) fraction = exponent = 0;
}

int32_t Multiplier::short_fraction() const { return std::min(((fraction >> 15) + 1) >> 1, int32_t{INT16_MAX}); }

Value rescale(const Value& x, const std::vector<Multiplier>& multipliers) {
  const Value left = each(multipliers, DType::I32, [](auto& m) { return int64_t{1} << std::max(m.exponent, 0); });
  const Value fraction = each(multipliers, DType::I32, [](auto& m) { return m.fraction; });
  const Value right = each(multipliers, DType::I32, [](auto& m) { return std::max(-m.exponent, 0); });
  return rounding_shift(mul_high(uniform_of(left) == 1 ? x : x * left, fraction), right);
}

Value rescale(const Value& x, const Operand& fraction, const Value& exponent) {
  const Value product = mul_high(shift_left(x, maximum(exponent, 0)), fraction);
  return select(less(exponent, -31), 0, rounding_shift(product, clamp(0 - exponent, 0, 31)));
}

Value rescale_wide(const Value& x, const std::vector<Multiplier>& multipliers) {
  const auto short_fraction = [](auto& m) { return m.short_fraction(); };
  if (x->dtype == DType::I32 &&
      std::ranges::all_of(multipliers, [](auto& m) { return m.exponent < 0 || !m.fraction; })) {
    // floor(x * fraction / 2^15) in two halves, neither of which overflows.
    const Value fraction = each(multipliers, DType::I32, short_fraction);
    const Value product = shift_right(x, 15) * fraction + shift_right(bit_and(x, 0x7fff) * fraction, 15);
    const Value shift = each(multipliers, DType::I32, [](auto& m) { return std::max(-m.exponent - 1, 0); });
    return shift_right(shift_right(product, shift) + 1, 1);
  }
  if (std::ranges::any_of(multipliers, [](auto& m) { return m.exponent > 14; })) {
    fail("the quantisation scales ask for a multiplier above 16384, which 16-bit products do not allow");
  }
  const Value shift = each(multipliers, DType::I64, [](auto& m) { return 14 - m.exponent; });
  const Value product = cast(x, DType::I64) * each(multipliers, DType::I64, short_fraction);
  return cast(shift_right(shift_right(product, shift) + 1, 1), DType::I32);
}

Value fixed_exp(const Value& x, int integer_bits) {
  const double quarter = fixed(0.25, integer_bits, x->dtype);
  const Value small = bit_and(x, quarter - 1) - quarter;
  const Value rest = small - x;
  Value result = exp_of_small(saturating_shift(small, integer_bits));
  for (int power = -2; power < integer_bits; ++power) {
    const double bit = std::ldexp(1, power);
    result = select(equal(bit_and(rest, fixed(bit, integer_bits, x->dtype)), 0), result,
                    mul_high(result, fixed(std::exp(-bit), 0, x->dtype)));
  }
  return select(equal(x, 0), highest_of(x->dtype), result);
}

Value fixed_logistic(const Value& x, int integer_bits) {
  const Value of_abs = one_over_one_plus(fixed_exp(minus_abs(x), integer_bits));
  return select(equal(x, 0), fixed(0.5, 0, x->dtype), select(less(x, 0), highest_of(x->dtype) - of_abs, of_abs));
}

Value fixed_tanh(const Value& x, int integer_bits) {
  // One more integer bit doubles the operand.
  const Value of_abs =
      saturating_shift(two_over_one_plus(fixed_exp(minus_abs(x), integer_bits + 1)) - fixed(1, 2, x->dtype), 2);
  return select(equal(x, 0), 0, select(less(x, 0), 0 - of_abs, of_abs));
}

Value fixed_log(const Value& x) {
  constexpr int kSumBits = 6;
  const double root_half = fixed(std::sqrt(0.5), 0);
  const double root4 = std::pow(2, 0.25);
  const double quarter = fixed(0.25, kSumBits);

  // x = r * 2^power with r within a factor of 2^(1/4) of 2^(-1/4), from the better of two normalisations.
  const Value zeros = leading_zeros(x);
  const Value other_shift = leading_zeros(mul_high(x, root_half)) - 1;
  const Value other_r = select(less(other_shift, zeros), shift_left(x, other_shift), kAlmostOne);
  const Value r = minimum(saturating_shift(mul_high(shift_left(x, zeros - 1), root_half), 1), other_r);
  const Value power =
      maximum(shift_left(12 - zeros, 31 - kSumBits) + quarter, shift_left(12 - other_shift, 31 - kSumBits) - quarter);

  // A rational approximation around 2^(-1/4).
  const double centre = fixed(1 / root4, 0);
  const Value mean = half_sum(r, static_cast<int32_t>(centre));
  const Value d = (r - centre) * 2;
  const Value d2 = mul_high(d, d);
  const Value numerator = mul_high(d, r) + mul_high(mul_high(d, d2), fixed(root4 * 11 / 240, 0));
  const Value denominator = mul_high(mean, d + mul_high(d2, fixed(root4 / 20, 0)) + fixed(2 / root4 - root4, 0)) +
                            mul_high(d, fixed(root4 / 4, 0));
  const Value quotient = mul_high(rounding_shift(numerator, kSumBits), one_over_one_plus(denominator));
  return saturating_shift(mul_high(power, fixed(std::numbers::ln2, 0)) + quotient, 1);
}

Scaled fixed_reciprocal(const Value& x, int integer_bits) {
  const Value zeros = leading_zeros(x);
  return {one_over_one_plus(bit_and(shift_left(x, zeros), INT32_MAX)), zeros - integer_bits};
}

Scaled fixed_inverse_sqrt(const Value& x) {
  // A power of four brings x into [2^27, 2^29).
  const Value pairs = shift_right(leading_zeros(x) - 1, 1) - 1;
  const Value normal = select(less(pairs, 0), shift_right(x, 2), shift_left(x, maximum(pairs, 0) * 2));
  const Value half = rounding_shift(shift_right(normal, 1), 1);
  Value estimate = scalar(DType::I32, fixed(1, 3));
  for (int step = 0; step < 5; ++step) {
    const Value cube = saturating_shift(mul_high(mul_high(estimate, estimate), estimate), 6);
    estimate = saturating_shift(mul_high(estimate, fixed(1.5, 3)) - mul_high(half, cube), 3);
  }
  const Value exponent = pairs - 11;
  const Value fraction = shift_left(mul_high(estimate, fixed(std::sqrt(0.5), 0)), maximum(exponent, 0));
  const Value trivial = less_equal(x, 1);
  return {select(trivial, kAlmostOne, fraction), select(trivial, 0, minimum(exponent, 0))};
}

}  // namespace ingot::tfl

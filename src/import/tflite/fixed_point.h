// The fixed-point arithmetic that defines TFLite's integer results, as graphs on I32 values.
// Qn is a number with n integer bits and 31 - n fractional ones.
#pragma once

#include <vector>

#include "import/lower/math.h"

namespace ingot::tfl {

// A real number as fraction * 2^(exponent - 31), where |fraction| is zero or at least 2^30.
struct Multiplier {
  explicit Multiplier(double real);
  // The fraction rounded to 16 bits.
  int32_t short_fraction() const;

  int32_t fraction = 0;
  int exponent = 0;
};

using lower::shift_left;
using lower::shift_right;
inline Value mul_high(const Operand& a, const Operand& b) { return binary(Fn::MulHigh, a, b); }
inline Value rounding_shift(const Operand& a, const Operand& b) { return binary(Fn::RoundingShift, a, b); }
inline Value bit_and(const Operand& a, const Operand& b) { return binary(Fn::And, a, b); }
inline Value leading_zeros(const Value& x) { return map(Fn::LeadingZeros, {x}); }

// x times a multiplier, or one for each element of the last axis. It rounds twice.
Value rescale(const Value& x, const std::vector<Multiplier>& multipliers);
inline Value rescale(const Value& x, const Multiplier& multiplier) { return rescale(x, std::vector{multiplier}); }
// The same with I32 values for the multiplier's two parts.
Value rescale(const Value& x, const Operand& fraction, const Value& exponent);
// What the kernels with 64-bit sums do instead: they cut each fraction to 16 bits and round once. x is I32 or I64.
Value rescale_wide(const Value& x, const std::vector<Multiplier>& multipliers);

// Q0 results, on I32 or else with 16 bits in all on I16. The operand of the exponential is not positive.
Value fixed_exp(const Value& x, int integer_bits);
Value fixed_logistic(const Value& x, int integer_bits);
Value fixed_tanh(const Value& x, int integer_bits);
// Q5 from a Q12 of at least one.
Value fixed_log(const Value& x);

// A Multiplier known only at run time.
struct Scaled {
  Value fraction;
  Value exponent;
};
// Of a positive x.
Scaled fixed_reciprocal(const Value& x, int integer_bits);
// Of an integer that is not negative.
Scaled fixed_inverse_sqrt(const Value& x);

}  // namespace ingot::tfl

// Defines requantisation to 8 bits in fixed point, so that every target can give the same bytes.
//
// Values are in units of the output's LSB. Each term is rounded to `fraction_bits`, terms are added exactly, and the
// sum is rounded to an integer with ties to even. Multipliers have at most 24 significant bits and never put a term
// exactly halfway between two fixed-point values. An integer multiply-high and a float32 FMA therefore agree.
#pragma once

#include <optional>

#include "passes/piecewise_linear.h"

namespace ingot {

struct FixedPointPlan {
  // The terms of each leaf are in ascending order of magnitude. Offsets are multiples of 2^-fraction_bits.
  PiecewiseLinear expression;
  // 0 if each leaf is one term that cannot come near a tie more often than by chance.
  int fraction_bits;
  // Every multiplier is a multiple of 2^-fraction_bits, so no term needs rounding.
  bool is_exact;
  // Only the last term of a leaf can exceed this magnitude, and the result then saturates.
  double range;
  // Whether float32 holds every integer operand that does not saturate the result, and every sum is below 2^21.
  bool fits_float32;
};

// Returns nullopt if the terms are so large that fewer than 9 fraction bits remain.
std::optional<FixedPointPlan> plan_fixed_point(PiecewiseLinear expression);

// The left shift of the integers that lets MulHigh take `multiplier` with all its bits.
int compute_operand_shift(double multiplier, int fraction_bits);

}  // namespace ingot

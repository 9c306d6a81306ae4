// Finds the fixed-point scaling of integer layers, for which some instruction sets have short cuts.
#pragma once

#include <optional>

#include "codegen/schedule/schedule.h"

namespace ingot {

// Whether this is an I32 MulHigh by constants of at least one half, as a normalised multiplier is.
bool has_normal_multiplier(const Node& node);

// RoundingShift(product, shift) + offset, where every shift is at least one.
struct ShiftAndAdd {
  Value product;  // It has a normal multiplier.
  Value shift;
  double offset = 0;
  // Set if the node is a Max that hides whatever a negative product gives, so that ties may all round up.
  std::optional<double> floor;
};

// Looks only through values that the step computes.
std::optional<ShiftAndAdd> match_shift_and_add(const Value& x, const Step& step);

// clamp(RoundingShift(sums, shift) + zero, low, high) as bytes, where every shift is at least one.
// Without a shift, sums + zero does not wrap.
struct Requantization {
  Value sums;
  Value shift;
  double zero;
  double low;
  double high;
  // If set, the step scales the sums by these normal multipliers first, no shift is below two, and low >= zero.
  Value multiplier;
};

std::optional<Requantization> match_requantization(const Value& x, const Step& step);

}  // namespace ingot

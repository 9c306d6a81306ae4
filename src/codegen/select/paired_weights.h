// A recoding of 8-bit weights for cores that multiply 16-bit halves, which lets one operand of each pair go unpacked.
//
// Take activations (p, q) with weights (v, w). The kernel stages R = 256 q + p + 128, which is their own two bytes with
// one bit flipped, and X = 127 - p. The weights are stored as the half G = w - 256 v, whose low byte is w. Then
//
//   R w + X G = 256 (p v + q w) + 255 w - 256 * 127 v
//
// so the kernel's sum, shifted down by 8, is the true sum plus a constant of the column.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace ingot {

struct PairedWeights {
  Value weights;
  Value excess;  // I32: that constant, for each column.
};

// Of [..., K, N] int8 weights with an even K. Nothing unless they are constant, and all sums are sure to fit 32 bits.
std::optional<PairedWeights> pair_weights(const Value& weights);

}  // namespace ingot

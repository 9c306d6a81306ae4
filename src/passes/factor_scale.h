// Moves the scale of a Dequantize past linear operations, such as the gathers and weighted sums of a bilinear Resize.
// They then run on whole numbers, where ties stay exact.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace ingot {

// A float32 value as `unscaled` * `scale`.
struct FactoredValue {
  Value unscaled;
  double scale;
};

// Returns nullopt unless x is linear in integers that share one scale.
std::optional<FactoredValue> factor_scale(const Value& x);

}  // namespace ingot

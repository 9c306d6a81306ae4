// Detects a systematic rounding error in a quantised tensor whose elements are each within 1 LSB.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace ingot {

// `actual` and `expected` are results of `value` with equal shapes. Returns a description of the bias, if there is one.
std::optional<std::string> detect_rounding_bias(const Value& value, const Tensor& actual, const Tensor& expected);

}  // namespace ingot

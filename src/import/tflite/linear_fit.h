// Finds a cheaper formula with exactly the results of TFLite's three rescalings in an addition of bytes.
#pragma once

#include "import/tflite/quantized.h"

namespace ingot::tfl {

using Steps = std::function<Value(const Encoded& a, const Encoded& b)>;

// `steps` gives an I32 that is close to slopes[0] * a + slopes[1] * b, of centred operands. This gives the same after
// `encode` for all 65,536 pairs of bytes, with two multiplies and one shift; or null if it finds no such formula.
Value fit_linear(const Encoded& a, const Encoded& b, const Steps& steps, const std::array<double, 2>& slopes,
                 const Encoding& to, Activation activation);

}  // namespace ingot::tfl

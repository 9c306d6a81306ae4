#pragma once

#include "import/tflite/layer.h"

namespace ingot::tfl {

// I32 to I32. Operands are in units of 1 / (3 * 4096), and results in units of 2^-15.
Value word_logistic(const Value& x);
Value word_tanh(const Value& x);

}  // namespace ingot::tfl

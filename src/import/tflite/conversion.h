// Converts the operands and results of an operator that its lowering cannot process as they are stored.
#pragma once

#include "import/tflite/layer.h"

namespace ingot::tfl {

// Lowers `layer` with the lowering registered for `operator_name`. 16-bit floats are computed in float32. So are
// quantised tensors, unless the operator has integer arithmetic for their quantisation parameters.
Values lower_with_conversions(const Layer& layer, const std::string& operator_name);

// Dequantises the inputs of `layer`, applies its float lowering and quantises the results.
Values lower_in_float(const Layer& layer, OperandMode mode = OperandMode::Dequantized);

}  // namespace ingot::tfl

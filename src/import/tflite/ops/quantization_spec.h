// FULLY_CONNECTED's `quant_spec` option: quantisation schemes that tensor parameters cannot express.
#pragma once

#include "import/tflite/quantized.h"

namespace ingot::tfl {

// Returns the F32 product of `rows` [batch, k] and `weights` [units, k], as the FlexBuffer `spec` defines it.
Value multiply_by_quantization_spec(const std::vector<uint8_t>& spec, const Value& rows, const Encoded& weights);

}  // namespace ingot::tfl

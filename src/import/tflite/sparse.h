#pragma once

#include "import/tflite/model_file.h"

namespace ingot::tfl {

// Spreads the `stored` elements of a sparse tensor, which may be split into blocks, over zeros.
Tensor densify(const Tensor& stored, const Sparsity& sparsity, const Ints& sizes);

}  // namespace ingot::tfl

#pragma once

#include "graph/build.h"

namespace ingot::onnx {

// NumPy's matmul, vectors included. Integers of 8 and 16 bits give I32; other types give their own.
Value numpy_matmul(const Value& a, const Value& b, const ZeroPoints& zeros = {});

// With its last two axes swapped, if `swap` and it has them.
Value transposed_if(bool swap, const Value& x);

}  // namespace ingot::onnx

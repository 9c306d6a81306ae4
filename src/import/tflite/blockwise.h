// Block-wise quantisation: one scale and one zero point for each block of a tensor.
#pragma once

#include <functional>

#include "graph/build.h"
#include "import/tflite/model_file.h"

namespace ingot::tfl {

struct BlockParameters {
  Ints block_shape;
  // F32, of the tensor's rank. The size of each axis is its block count, or 1 to broadcast.
  Value scales;
  Value zero_points;
};

// Reads the block-wise or multi-axis scheme of `tensor`. `get_value` returns the value of a tensor index.
BlockParameters read_block_parameters(const TensorInfo& tensor, const std::function<Value(int)>& get_value);

// Returns (integers - zero point) * scale in F32.
Value dequantize_blocks(const Value& integers, const BlockParameters& parameters);

// Returns the dequantised rows `row_indices` (a vector) of `table`, without expanding the other rows.
Value dequantize_rows(const Value& table, BlockParameters parameters, const Value& row_indices);

}  // namespace ingot::tfl

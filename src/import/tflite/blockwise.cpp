#include "import/tflite/blockwise.h"

#include "import/lower/convert.h"
#include "import/lower/movement.h"

namespace ingot::tfl {
namespace {

// Both schemes' `block_size` applies to the last axis.
Ints read_block_shape(const QuantizationInfo& info, const Ints& sizes) {
  if (const auto* blockwise = info.scheme_as_BlockwiseQuantization()) {
    Ints block_shape = list_of<int64_t>(blockwise->block_shape());
    if (!block_shape.empty() || sizes.empty()) return block_shape;
    block_shape.assign(sizes.size(), 1);
    block_shape.back() = blockwise->block_size();
    return block_shape;
  }
  const MultiAxisQuantization& multi_axis = *info.scheme_as_MultiAxisQuantization();
  Ints block_shape = sizes;
  for (const int axis : list_of<int>(multi_axis.axes())) {
    block_shape[normalize_axis(axis, static_cast<int>(sizes.size()))] = 1;
  }
  if (multi_axis.block_size() != 0 && !sizes.empty()) block_shape.back() = multi_axis.block_size();
  return block_shape;
}

Value expand_blocks(Value parameter, const Ints& block_shape, const Shape& shape) {
  for (int axis = 0; axis < parameter->rank(); ++axis) {
    if (parameter->dim(axis) == 1 || block_shape[axis] == 1) continue;
    parameter = slice(lower::repeat(parameter, axis, block_shape[axis]), axis, 0, shape.at(axis));
  }
  return parameter;
}

}  // namespace

BlockParameters read_block_parameters(const TensorInfo& tensor, const std::function<Value(int)>& get_value) {
  const QuantizationInfo& info = *tensor.quantization();
  const Ints sizes = sizes_of(tensor);
  const Ints block_shape = read_block_shape(info, sizes);
  if (block_shape.size() != sizes.size() || std::ranges::any_of(block_shape, [](int64_t size) { return size < 1; })) {
    fail("tensor '{}' of shape {} cannot have blocks of shape {}", tensor_name(tensor), describe(to_shape(sizes)),
         describe(to_shape(block_shape)));
  }
  Shape block_counts;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    block_counts.emplace_back(ceil_div(sizes[axis], block_shape[axis]));

  const auto read_parameter = [&](int tensor_index, const char* description) {
    const Value value = cast(lower::decode(get_value(tensor_index)), DType::F32);
    if (count_of(value->shape) == count_of(block_counts)) return reshape(value, block_counts);
    const auto is_broadcastable = [](const Dim& size, const Dim& count) { return size == 1 || size == count; };
    if (!std::ranges::equal(value->shape, block_counts, is_broadcastable)) {
      fail("tensor '{}' has {} blocks, but its {} have the shape {}", tensor_name(tensor), describe(block_counts),
           description, describe(value->shape));
    }
    return value;
  };
  const auto read_parameters = [&](const auto& scheme) {
    return BlockParameters{block_shape, read_parameter(scheme.scales(), "scales"),
                           scheme.zero_points() == -1 ? full(DType::F32, Shape(sizes.size(), 1), 0)
                                                      : read_parameter(scheme.zero_points(), "zero points")};
  };
  const auto* blockwise = info.scheme_as_BlockwiseQuantization();
  return blockwise ? read_parameters(*blockwise) : read_parameters(*info.scheme_as_MultiAxisQuantization());
}

Value dequantize_blocks(const Value& integers, const BlockParameters& parameters) {
  const auto expand = [&](const Value& x) { return expand_blocks(x, parameters.block_shape, integers->shape); };
  return (cast(integers, DType::F32) - expand(parameters.zero_points)) * expand(parameters.scales);
}

Value dequantize_rows(const Value& table, BlockParameters parameters, const Value& row_indices) {
  const Value block_indices = row_indices / static_cast<double>(parameters.block_shape.at(0));
  for (Value* parameter : {&parameters.scales, &parameters.zero_points}) {
    if ((*parameter)->dim(0) != 1) *parameter = take(*parameter, block_indices, 0);
  }
  parameters.block_shape[0] = 1;
  return dequantize_blocks(take(table, row_indices, 0), parameters);
}

}  // namespace ingot::tfl

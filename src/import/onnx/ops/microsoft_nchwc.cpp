// The operators of com.microsoft.nchwc. Their tensors have the shape [N, C, H, W], but their elements are in the order
// [N, C / block, H, W, block], with C padded to whole blocks. The importer supplies the attribute "block_size".
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

int64_t get_block_size(const Call& call) { return call.integer("block_size"); }

Dim count_blocks(const Call& call, const Dim& channel_count) {
  if (channel_count % get_block_size(call) != 0) {
    fail("{} channels do not fill blocks of {}", describe({channel_count}), get_block_size(call));
  }
  return channel_count / get_block_size(call);
}

Value convert_to_nchw(const Call& call, const Value& x) {
  const Shape blocked{x->dim(0), count_blocks(call, x->dim(1)), x->dim(2), x->dim(3), get_block_size(call)};
  return reshape(move_axis(reshape(x, blocked), 4, 2), x->shape);
}

Value convert_to_nchwc(const Call& call, const Value& x) {
  return reshape(move_axis(split_axis(x, 1, {count_blocks(call, x->dim(1)), get_block_size(call)}), 2, 4), x->shape);
}

Value lower_in_nchw(std::string_view name, const Call& call) {
  return convert_to_nchwc(call, lower_as(name, call.with({convert_to_nchw(call, call[0])})));
}

Value lower_reorder_input(const Call& call) {
  const Value x = call.flag("channels_last") ? move_axis(call[0], -1, 1) : call[0];
  return convert_to_nchwc(call, with_size(x, 1, round_up(x->dim(1).value(), get_block_size(call))));
}

Value lower_reorder_output(const Call& call) {
  const int64_t channel_count = call.integer("channels");
  const int64_t padded_count = call[0]->dim(1).value();
  if (channel_count > padded_count || channel_count <= padded_count - get_block_size(call)) {
    fail("{} channels are not padded to {} in blocks of {}", channel_count, padded_count, get_block_size(call));
  }
  const Value y = slice(convert_to_nchw(call, call[0]), 1, 0, channel_count);
  return call.flag("channels_last") ? move_axis(y, 1, -1) : y;
}

// The weights are in the order [O / block, I / block, H, W, block of I, block of O]. I is not blocked in a depthwise
// convolution, nor in one with fewer input channels than a block, whose input is plain NCHW.
Value lower_convolution(const Call& call) {
  const Value weights = call[1];
  const int64_t input_count = weights->dim(1).value();
  const bool is_narrow = input_count < get_block_size(call);
  const bool has_groups = call.integer("group", 1) != 1;
  if (is_narrow && has_groups && input_count != 1) {
    fail("groups of {} channels do not fill blocks of {}", input_count, get_block_size(call));
  }
  const Shape blocked{count_blocks(call, weights->dim(0)),
                      is_narrow ? input_count : count_blocks(call, input_count),
                      weights->dim(2),
                      weights->dim(3),
                      is_narrow ? 1 : get_block_size(call),
                      get_block_size(call)};
  const Values inputs{is_narrow && !has_groups ? call[0] : convert_to_nchw(call, call[0]),
                      reshape(transpose(reshape(weights, blocked), {0, 5, 1, 4, 2, 3}), weights->shape),
                      call.optional(2), call.has(3) ? convert_to_nchw(call, call[3]) : nullptr};
  return convert_to_nchwc(call, lower_as("com.microsoft.FusedConv", call.with(inputs)));
}

Value lower_upsample(const Call& call) {
  constexpr int64_t kResizeOpset = 13;
  const Ints scales = call.ints("scales");
  const Values inputs{convert_to_nchw(call, call[0]), nullptr,
                      constant(Tensor::of(DType::F32, {std::ssize(scales)}, scales))};
  Call resize = call.at_opset(kResizeOpset).with(inputs).with("nearest_mode", std::string("floor"));
  if (!call.has("coordinate_transformation_mode"))
    resize = resize.with("coordinate_transformation_mode", std::string("asymmetric"));
  return convert_to_nchwc(call, lower_as("Resize", resize));
}

}  // namespace

Operators get_microsoft_nchwc_operators() {
  return {
      {"com.microsoft.nchwc.AveragePool", [](const Call& call) { return lower_in_nchw("AveragePool", call); }},
      {"com.microsoft.nchwc.Conv", lower_convolution, "The model's channel counts must fit only one block size"},
      {"com.microsoft.nchwc.GlobalAveragePool",
       [](const Call& call) { return lower_in_nchw("GlobalAveragePool", call); }},
      {"com.microsoft.nchwc.GlobalMaxPool", [](const Call& call) { return lower_in_nchw("GlobalMaxPool", call); }},
      {"com.microsoft.nchwc.MaxPool", [](const Call& call) { return lower_in_nchw("MaxPool", call); }},
      {"com.microsoft.nchwc.ReorderInput", lower_reorder_input},
      {"com.microsoft.nchwc.ReorderOutput", lower_reorder_output},
      {"com.microsoft.nchwc.Upsample", lower_upsample},
  };
}

}  // namespace ingot::onnx

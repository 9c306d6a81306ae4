#pragma once

#include "import/lower/window.h"
#include "import/onnx/call.h"

namespace ingot::onnx {

// The window that a node's strides, dilations, pads, auto_pad and ceil_mode give over these spatial sizes.
lower::Sliding window_of(const Call& c, const Ints& kernel, const Shape& spatial);

// The sizes after [batch, channels].
Shape spatial_sizes(const Value& x);

// I64 [taps, positions] for each spatial axis: the input coordinate that each tap of each window covers.
Values tap_coordinates(const lower::Sliding& window, const Shape& spatial);

// The convolution that the node's attributes describe, in ONNX's layouts. `bias` may be null.
Value convolve(const Call& c, const Value& x, const Value& weights, const Value& bias, const ZeroPoints& zeros = {});

}  // namespace ingot::onnx

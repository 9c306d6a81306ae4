// A scripted loop often collects its results as `all = Concat(all, new)`, which changes a carried value's shape.
#pragma once

#include "import/onnx/model.h"

namespace ingot::onnx {

// If all that a loop's body does with a carried value is to append to it: the axis.
std::optional<int64_t> appending_axis(const GraphDef& body, size_t carried);

}  // namespace ingot::onnx

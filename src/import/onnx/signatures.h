// The attributes, inputs and outputs that the lowerings understand. A node that has any other is rejected.
#pragma once

#include "import/onnx/model.h"

namespace ingot::onnx {

// `opset` is the version of the node's domain. Throws an Error that names the first unknown attribute, input or output.
void check_operator_signature(const NodeDef& node, int64_t opset);

// The same for a call of one of the model's own functions.
void check_function_signature(const NodeDef& node, const FunctionDef& function);

}  // namespace ingot::onnx

#pragma once

#include "import/import.h"
#include "import/onnx/model.h"

namespace ingot::onnx {

ModelDef read_model(const ModelSource& source);

}  // namespace ingot::onnx

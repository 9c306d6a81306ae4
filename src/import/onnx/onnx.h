// ONNX files to graphs.
#pragma once

#include "import/import.h"

namespace ingot {

ModelSummary summarize_onnx(const ModelSource& source);
ImportedModel import_onnx(const ModelSource& source, const ImportOptions& options);

}  // namespace ingot

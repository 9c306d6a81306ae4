// TFLite files to graphs. Integer operators give the bytes of TFLite Micro's reference kernels, or of LiteRT's
// where Micro has none.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/import.h"

namespace ingot {

// Looks only at the file identifier.
bool is_tflite(std::span<const std::byte> bytes);

std::vector<std::string> list_tflite_signatures(const ModelSource& source);
ModelSummary summarize_tflite(const ModelSource& source, const std::string& signature);
ImportedModel import_tflite(const ModelSource& source, const ImportOptions& options);

// The builtin and custom operators that `import_tflite` takes, sorted by name.
std::vector<std::string> tflite_operators();

}  // namespace ingot

#include "import/import.h"

#include <fmt/ranges.h>

#include "import/onnx/onnx.h"
#include "import/onnx/operators.h"
#include "import/tflite/tflite.h"

namespace ingot {

namespace {

void check_no_signature(const ModelSource& source, const std::string& signature) {
  if (signature.empty()) return;
  fail("there is no signature named '{}': {} is not a TFLite model", signature, source.name);
}

}  // namespace

ModelSummary summarize_model(const ModelSource& source, const std::string& signature) {
  if (is_tflite(source.bytes)) return summarize_tflite(source, signature);
  check_no_signature(source, signature);
  return summarize_onnx(source);
}

ImportedModel import_model(const ModelSource& source, const ImportOptions& options) {
  if (is_tflite(source.bytes)) return import_tflite(source, options);
  check_no_signature(source, options.signature);
  return import_onnx(source, options);
}

std::vector<std::string> list_signatures(const ModelSource& source) {
  return is_tflite(source.bytes) ? list_tflite_signatures(source) : std::vector<std::string>();
}

std::string format_signature_note(const ModelSource& source, const std::string& signature) {
  const std::vector<std::string> names = list_signatures(source);
  if (!signature.empty() || names.size() < 2) return {};
  return fmt::format("{} has the signatures {}, and the signature option selects none; using its first subgraph",
                     source.name, names);
}

std::map<std::string, std::map<std::string, std::string>> supported_operators() {
  std::map<std::string, std::map<std::string, std::string>> formats;
  for (const auto& [name, row] : onnx::operator_table()) formats["ONNX"].emplace(name, row.limits);
  for (const std::string& name : tflite_operators()) formats["TFLite"].emplace(name, "");
  return formats;
}

}  // namespace ingot

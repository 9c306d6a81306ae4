#include "import/onnx/signatures.h"

#include <algorithm>

#include "graph/error.h"
#include "import/onnx/signature_table.h"

namespace ingot::onnx {
namespace {

// Opset 7 removed these attributes. None changes the result of inference.
constexpr int64_t kFirstOpsetWithoutLegacyAttributes = 7;
constexpr std::string_view kLegacyAttributeNames = "broadcast consumed_inputs is_test output_sequence";

OperatorSignature find_signature(std::string_view name, int64_t opset) {
  OperatorSignature result;
  for (const auto& signature :
       std::ranges::equal_range(get_operator_signatures(), name, {}, &OperatorSignature::name)) {
    if (signature.first_opset <= std::max<int64_t>(opset, 1)) result = signature;
  }
  return result;
}

bool contains_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

// ONNX reserves names with two leading underscores for tools' own annotations.
bool is_annotation(std::string_view attribute_name) { return attribute_name.starts_with("__"); }

void check_operand_count(const Names& names, size_t max_count, std::string_view role) {
  for (size_t index = max_count; index < names.size(); ++index) {
    if (!names[index].empty()) {
      fail("unknown {0} {1} ('{2}'): the maximum {0} count is {3}", role, index, names[index], max_count);
    }
  }
}

}  // namespace

void check_operator_signature(const NodeDef& node, int64_t opset) {
  const OperatorSignature signature = find_signature(node.op, opset);
  const bool is_legacy = node.domain.empty() && opset < kFirstOpsetWithoutLegacyAttributes;
  for (const auto& [name, attribute] : node.attributes) {
    if (contains_word(signature.attribute_names, name) || is_annotation(name)) continue;
    if (is_legacy && contains_word(kLegacyAttributeNames, name)) continue;
    fail("unknown attribute '{}'; the attributes at opset {} are: {}", name, opset,
         signature.attribute_names.empty() ? "(none)" : signature.attribute_names);
  }
  check_operand_count(node.inputs, signature.max_input_count, "input");
  check_operand_count(node.outputs, signature.max_output_count, "output");
}

void check_function_signature(const NodeDef& node, const FunctionDef& function) {
  for (const auto& [name, attribute] : node.attributes) {
    if (!function.attribute_names.contains(name) && !is_annotation(name)) {
      fail("unknown attribute '{}'; the function neither declares nor refers to it", name);
    }
  }
  check_operand_count(node.inputs, function.body.inputs.size(), "input");
  check_operand_count(node.outputs, function.body.outputs.size(), "output");
}

}  // namespace ingot::onnx

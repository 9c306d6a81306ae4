#include "import/onnx/appends.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

// Null if several nodes read the tensor, or one reads it twice, or the body gives it out.
const NodeDef* only_reader(const GraphDef& body, const std::string& name) {
  const NodeDef* reader = nullptr;
  int64_t reads = std::ranges::count(body.outputs, name, &ValueDef::name);
  for (const NodeDef& node : body.nodes) {
    const int64_t count = std::ranges::count(names_read_by(node), name);
    reads += count;
    if (count > 0) reader = &node;
  }
  return reads == 1 ? reader : nullptr;
}

}  // namespace

std::optional<int64_t> appending_axis(const GraphDef& body, size_t carried) {
  constexpr int kMaxCasts = 4;
  std::string name = body.inputs.at(carried + 2).name;
  const std::string& result = body.outputs.at(carried + 1).name;
  for (int casts = 0; casts <= kMaxCasts; ++casts) {
    const NodeDef* node = only_reader(body, name);
    if (!node || node->outputs.size() != 1 || node->inputs.empty() || node->inputs[0] != name) break;
    name = node->outputs[0];
    if (node->op == "Cast" || node->op == "Identity") continue;
    const auto reads_result = [&](const NodeDef& other) {
      return std::ranges::count(names_read_by(other), result) > 0;
    };
    const auto axis = node->attributes.find("axis");
    if (node->op != "Concat" || name != result || axis == node->attributes.end() ||
        !std::holds_alternative<int64_t>(axis->second) || std::ranges::any_of(body.nodes, reads_result) ||
        std::ranges::count(body.outputs, result, &ValueDef::name) > 1) {
      break;
    }
    return std::get<int64_t>(axis->second);
  }
  return std::nullopt;
}

}  // namespace ingot::onnx

#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

namespace ingot::onnx {

// Holds from `first_opset` up to the operator's next signature.
struct OperatorSignature {
  static constexpr size_t kVariadic = std::numeric_limits<size_t>::max();

  std::string_view name;
  int64_t first_opset = 1;
  size_t max_input_count = 1;
  size_t max_output_count = 1;
  std::string_view attribute_names;  // Separated by spaces.
};

// Sorted by name, then by opset. An operator that is absent has one input, one output and no attributes.
std::span<const OperatorSignature> get_operator_signatures();

}  // namespace ingot::onnx

// Files that hold one serialised TensorProto, as the input_0.pb of ONNX's test data does.
#pragma once

#include <span>
#include <string>

#include "graph/tensor.h"

namespace ingot {

struct NamedTensor {
  std::string name;  // May be empty.
  Tensor tensor;
};

// Protobuf has no magic number, so this parses `file`: it must be a TensorProto with a type and no unknown field.
bool is_tensor_proto(std::span<const std::byte> file);
// The Error for a bad file does not name it.
NamedTensor parse_tensor_proto(std::span<const std::byte> file);

}  // namespace ingot

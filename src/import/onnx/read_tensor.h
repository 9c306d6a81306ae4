#pragma once

#include <filesystem>

#include "import/onnx/model.h"
#include "onnx.pb.h"

namespace ingot::onnx {

// Returns the normalised path of a tensor's external data, relative to the model's directory.
std::filesystem::path get_external_location(const ::onnx::TensorProto& proto);

// The file that holds a tensor's external data; `model` is empty if the model is not a file. The data must lie in the
// model's folder or, where both are links as in a download cache, in the folder that the model links into.
std::filesystem::path external_file(const ::onnx::TensorProto& proto, const std::filesystem::path& model);

// Raw data is used where it lies, so the tensor keeps `proto` alive.
// External data is copied from `external_content` if that is set, and else from its file.
Tensor read_tensor(const std::shared_ptr<::onnx::TensorProto>& proto, const std::filesystem::path& model,
                   const std::optional<std::span<const std::byte>>& external_content = {});

}  // namespace ingot::onnx

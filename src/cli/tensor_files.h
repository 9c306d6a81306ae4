// Numbered .npy files in an output directory: PREFIX0.npy, PREFIX1.npy, ...
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "graph/tensor.h"
#include "session/output_files.h"

namespace ingot::cli {

// Returns the existing files that write_tensors would replace or delete.
Paths list_tensor_files(const std::filesystem::path& directory, std::string_view prefix);
// Creates `directory` if necessary, and deletes the files of an earlier run that have higher numbers.
void write_tensors(const std::filesystem::path& directory, std::string_view prefix, std::span<const Tensor> tensors);

}  // namespace ingot::cli

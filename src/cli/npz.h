// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <span>
#include <vector>

#include "import/onnx/tensor_file.h"

namespace ingot::cli {

// Returns the arrays in the archive's order, named by their keys. The Error for a bad file does not name it.
std::vector<NamedTensor> parse_npz(std::span<const std::byte> file);

}  // namespace ingot::cli

// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <span>
#include <string>

#include "graph/tensor.h"

namespace ingot {

bool is_npy(std::span<const std::byte> file);

// Takes either byte order and either axis order. The Error for a bad file does not name it.
Tensor parse_npy(std::span<const std::byte> file);

// What precedes the tensor's bytes in a file. Types that NumPy lacks are written as raw elements, as ml_dtypes does.
std::string npy_header(const Tensor& tensor);

}  // namespace ingot

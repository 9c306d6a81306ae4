// Tensors as the real numbers that they stand for.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace ingot {

// The types of quantised values.
constexpr bool is_narrow_integer(DType type) { return is_integer(type) && size_of(type) <= 2; }

// Whether the next two functions can convert the type: all that are computed in, float16 and bfloat16.
bool is_convertible(DType type);

std::vector<double> to_reals(const Tensor& tensor, const std::optional<Quantization>& quantization = {});
// Integers are rounded and saturated.
Tensor from_reals(DType dtype, const Ints& sizes, std::vector<double> reals,
                  const std::optional<Quantization>& quantization = {});

// Seeded: floats from -1 to 1, bytes and 16-bit integers over their range, and 0 or 1 for what may be an index or a
// mask.
Tensor random_tensor(DType dtype, const Ints& sizes, uint32_t seed);

}  // namespace ingot

#pragma once

#include <random>

#include "graph/tensor.h"

namespace ingot::testing {

// Uniform in [low, high), and different at each call.
inline Tensor random_tensor(DType dtype, const Ints& sizes, double low = -1, double high = 1) {
  static std::mt19937 random(1);
  std::vector<double> values(count_of(sizes));
  for (double& value : values) value = low + (high - low) * std::ldexp(random(), -32);
  return Tensor::of(dtype, sizes, values);
}

}  // namespace ingot::testing

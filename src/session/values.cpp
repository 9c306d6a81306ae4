#include "session/values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "graph/error.h"

namespace ingot {
namespace {

uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

void check_convertible(DType type) {
  if (!is_convertible(type)) fail("{} values can be used only as raw bytes", name_of(type));
}

}  // namespace

bool is_convertible(DType type) { return !is_storage_only(type) || type == DType::F16 || type == DType::BF16; }

std::vector<double> to_reals(const Tensor& tensor, const std::optional<Quantization>& quantization) {
  check_convertible(tensor.dtype());
  std::vector<double> reals = tensor.to_vector<double>();
  for (double& real : reals) {
    if (tensor.dtype() == DType::F16) real = static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(real)));
    if (tensor.dtype() == DType::BF16) real = std::bit_cast<float>(static_cast<uint32_t>(real) << 16);
    if (quantization) real = (real - quantization->zero_point) * quantization->scale;
  }
  return reals;
}

Tensor from_reals(DType dtype, const Ints& sizes, std::vector<double> reals,
                  const std::optional<Quantization>& quantization) {
  check_convertible(dtype);
  for (double& real : reals) {
    if (quantization) real = real / quantization->scale + quantization->zero_point;
    if (dtype == DType::F16) real = std::bit_cast<uint16_t>(static_cast<_Float16>(static_cast<float>(real)));
    if (dtype == DType::BF16) real = to_bfloat16(static_cast<float>(real));
    if (dtype == DType::Bool) real = real != 0;
    if (is_integer(dtype)) real = std::clamp(std::nearbyint(real), lowest_of(dtype), highest_of(dtype));
  }
  return Tensor::of(dtype, sizes, reals);
}

Tensor random_tensor(DType dtype, const Ints& sizes, uint32_t seed) {
  if (!is_convertible(dtype)) return {dtype, sizes};
  const bool is_signal = is_narrow_integer(dtype);
  const bool is_index = !is_signal && (is_integer(dtype) || dtype == DType::Bool);
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> draw(is_signal  ? lowest_of(dtype)
                                              : is_index ? 0
                                                         : -1,
                                              is_signal ? highest_of(dtype) : 1);
  std::vector<double> reals(count_of(sizes));
  for (double& real : reals) real = is_index ? std::round(draw(generator)) : draw(generator);
  return from_reals(dtype, sizes, std::move(reals));
}

}  // namespace ingot

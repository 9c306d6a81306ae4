#include "import/tflite/linear_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::tfl {
namespace {

constexpr int kValues = 256;

Encoded every_byte(const Encoding& type, const Ints& sizes) {
  Ints values(kValues);
  std::iota(values.begin(), values.end(), static_cast<int64_t>(lowest_of(type.dtype)));
  return {type, constant(Tensor::of(type.dtype, sizes, values))};
}

struct Fit {
  int64_t first;
  int64_t second;
  int64_t bias;
};

// A bias with which (first * i + second * j + bias) >> shift, cut to the range of `wanted`, is wanted[i][j].
std::optional<Fit> fit_bias(const Ints& wanted, int64_t first, int64_t second, int shift) {
  const auto [low, high] = std::ranges::minmax(wanted);
  int64_t least = INT32_MIN;
  int64_t most = INT32_MAX;
  for (int64_t i = 0; i < kValues && least <= most; ++i) {
    for (int64_t j = 0; j < kValues; ++j) {
      const int64_t result = wanted[i * kValues + j];
      const int64_t gap = result * (int64_t{1} << shift) - first * i - second * j;
      if (result > low) least = std::max(least, gap);
      if (result < high) most = std::min(most, gap + (int64_t{1} << shift) - 1);
    }
  }
  return least <= most && low < high ? std::optional(Fit{first, second, least}) : std::nullopt;
}

}  // namespace

Value fit_linear(const Encoded& a, const Encoded& b, const Steps& steps, const std::array<double, 2>& slopes,
                 const Encoding& to, Activation activation) {
  constexpr int64_t kLeastElements = 1024;  // Fewer are not worth the search.
  const int64_t elements = count_of(bounds_of(broadcast_shapes(a.value->shape, b.value->shape)));
  if (!is_byte(a.dtype) || !is_byte(b.dtype) || !is_byte(to.dtype) || elements < kLeastElements) return nullptr;
  // As many bits of fraction as the largest sum leaves.
  const auto reach = [](const Encoding& x) {
    return std::max(highest_of(x.dtype) - x.zero(), x.zero() - lowest_of(x.dtype));
  };
  const double largest = std::abs(slopes[0]) * reach(a) + std::abs(slopes[1]) * reach(b) + 2;
  const int shift = 30 - std::ilogb(largest);
  if (!std::isfinite(largest) || shift < 16) return nullptr;
  const Value table = encode(steps(every_byte(a, {kValues, 1}), every_byte(b, {1, kValues})), to, activation);
  const Ints wanted = constant_of(cast(table, DType::I32) - to.zero()).value().to_vector<int64_t>();
  for (const int first_nudge : {0, 1, -1, 2, -2}) {
    for (const int second_nudge : {0, 1, -1, 2, -2}) {
      const auto fit = fit_bias(wanted, std::llround(std::ldexp(slopes[0], shift)) + first_nudge,
                                std::llround(std::ldexp(slopes[1], shift)) + second_nudge, shift);
      if (!fit) continue;
      // The table counts from the lowest bytes. Sums may wrap on the way, since the result does not.
      const int64_t bias = fit->bias - fit->first * static_cast<int64_t>(lowest_of(a.dtype)) -
                           fit->second * static_cast<int64_t>(lowest_of(b.dtype));
      const auto formula = [&](const Encoded& x, const Encoded& y) {
        const Value sum = cast(x.value, DType::I32) * static_cast<double>(fit->first) +
                          cast(y.value, DType::I32) * static_cast<double>(fit->second) + static_cast<int32_t>(bias);
        return encode(shift_right(sum, shift), to, activation);
      };
      const Value found = formula(every_byte(a, {kValues, 1}), every_byte(b, {1, kValues}));
      if (uniform_of(equal(found, table)) == 1) return formula(a, b);
    }
  }
  return nullptr;
}

}  // namespace ingot::tfl

#include "session/rounding_bias.h"

#include <fmt/core.h>

#include <cmath>

#include "graph/build.h"

namespace ingot {

std::optional<std::string> detect_rounding_bias(const Value& value, const Tensor& actual, const Tensor& expected) {
  const std::optional<double> zero_point = value->is(Fn::Quantize) ? uniform_of(value->inputs[2]) : std::nullopt;
  const auto zero = static_cast<int32_t>(zero_point.value_or(0));
  const auto actual_elements = actual.to_vector<int32_t>();
  const auto expected_elements = expected.to_vector<int32_t>();
  double mismatch_count = 0;
  double upward_excess = 0;
  double outward_excess = 0;
  for (size_t index = 0; index < actual_elements.size(); ++index) {
    const int32_t result = actual_elements[index] - zero;
    const int32_t reference = expected_elements[index] - zero;
    // An even result may be a correct tie that the reference missed by a float32 rounding error.
    if (result == reference || (zero_point && result % 2 == 0)) continue;
    ++mismatch_count;
    upward_excess += result > reference ? 1 : -1;
    outward_excess += std::abs(result) > std::abs(reference) ? 1 : -1;
  }
  // Four standard deviations of unbiased mismatches, and 0.001 LSB on average.
  const double tolerance = std::max(4 * std::sqrt(mismatch_count), static_cast<double>(actual.count()) / 1000);
  const bool is_signed_bias = std::abs(upward_excess) >= std::abs(outward_excess);
  const double excess = is_signed_bias ? upward_excess : outward_excess;
  if (std::abs(excess) <= tolerance) return std::nullopt;
  const char* direction =
      is_signed_bias ? (excess > 0 ? "upward" : "downward") : (excess > 0 ? "away from zero" : "toward zero");
  return fmt::format(
      "its rounding is biased {}: {} more of its {} elements differ in that direction than in the other; the tolerance "
      "is {:.0f}",
      direction, std::abs(excess), actual.count(), tolerance);
}

}  // namespace ingot

#include "import/lower/fourier.h"

#include <cmath>
#include <numbers>

#include "graph/error.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

constexpr int64_t kMaxLength = 8192;
// Transforms this short cost little in float64, where terms that should cancel do.
constexpr int64_t kLongestInFloat64 = 16;

}  // namespace

Value Fourier::operator()(const Value& signal) const {
  if (length < 1 || length > kMaxLength) fail("a transform's length must lie in 1..{}, but is {}", kMaxLength, length);
  const bool from_half = inverse && one_sided;
  const int64_t inputs = std::min(signal->dim(-2).value(), from_half ? length / 2 + 1 : length);
  const int64_t input_parts = signal->dim(-1).value();
  if (input_parts != 1 && input_parts != 2) fail("the last axis must have size 1 or 2, but has {}", input_parts);
  const int64_t outputs = one_sided && !inverse ? length / 2 + 1 : length;
  const int64_t output_parts = from_half ? 1 : 2;

  std::vector<double> cosines(4 * length);
  for (int64_t k = 0; k < 4 * length; ++k)
    cosines[k] = std::cos(std::numbers::pi / 2 * static_cast<double>(k) / static_cast<double>(length));
  std::vector<double> matrix;
  for (int64_t row = 0; row < inputs * input_parts; ++row) {
    const int64_t n = row / input_parts;
    const bool mirrored = from_half && n != 0 && 2 * n != length;
    const double scale = inverse ? (mirrored ? 2 : 1) / static_cast<double>(length) : 1;
    for (int64_t column = 0; column < outputs * output_parts; ++column) {
      // In quarter steps: an imaginary input adds a quarter turn, and an imaginary output takes one away.
      const int64_t angle = 4 * (n * (column / output_parts) % length) * (inverse ? 1 : -1);
      matrix.push_back(scale *
                       cosines[(angle + (8 + row % input_parts - column % output_parts) * length) % (4 * length)]);
    }
  }
  const DType precision = length <= kLongestInFloat64 ? DType::F64 : signal->dtype;
  const Value basis = constant(Tensor::of(precision, {inputs * input_parts, outputs * output_parts}, matrix));
  const Shape batch = part(signal->shape, 0, signal->rank() - 2);
  const Value rows = reshape(slice(signal, -2, 0, inputs), {count_of(batch), inputs * input_parts});
  return reshape(cast(matmul(cast(rows, precision), basis), signal->dtype), joined({batch, {outputs, output_parts}}));
}

}  // namespace ingot::lower

#include "codegen/select/paired_weights.h"

#include <cstdlib>

#include "graph/build.h"

namespace ingot {

std::optional<PairedWeights> pair_weights(const Value& weights) {
  const auto plain = constant_of(weights);
  if (!plain || plain->count() == 0) return std::nullopt;
  const int64_t depth = weights->dim(-2).value();
  const int64_t columns = weights->dim(-1).value();
  Ints column_sizes = plain->sizes();
  column_sizes.erase(column_sizes.end() - 2);
  const Tensor paired(DType::I8, plain->sizes());
  const Tensor excess(DType::I32, column_sizes);
  for (int64_t column = 0; column < excess.count(); ++column) {
    int64_t offset = 0;
    int64_t worst = 0;
    for (int64_t k = 0; k < depth; k += 2) {
      const int64_t at = (column / columns * depth + k) * columns + column % columns;
      const auto v = int64_t{plain->elements<int8_t>()[at]};
      const auto w = int64_t{plain->elements<int8_t>()[at + columns]};
      const int64_t half = w - 256 * v;
      offset += 255 * w - 127 * v * 256;
      worst += 256 * (128 * std::abs(w) + 255 * std::abs(v));
      if (half > INT16_MAX || worst > INT32_MAX) return std::nullopt;
      paired.elements<int8_t>()[at] = static_cast<int8_t>(half);
      paired.elements<int8_t>()[at + columns] = static_cast<int8_t>(half >> 8);
    }
    excess.elements<int32_t>()[column] = static_cast<int32_t>(offset >> 8);
  }
  return PairedWeights{constant(paired), constant(excess)};
}

}  // namespace ingot

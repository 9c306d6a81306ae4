#include "import/lower/hybrid.h"

#include "graph/fold.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

// The operands of a Dequantize node.
struct Columns {
  explicit Columns(const Value& weights)
      : bytes(weights->inputs[0]), scales(of(weights->inputs[1])), zeros(of(weights->inputs[2])) {}

  // Null if the parameter varies along another axis than the last.
  static Value of(const Value& parameter) {
    const Value& source = unbroadcast(parameter);
    return count_of(source->shape) == source->dim(-1) ? flatten(source) : nullptr;
  }

  Value bytes;
  Value scales;
  Value zeros;
};

}  // namespace

bool has_byte_columns(const Value& weights) {
  if (!weights->is(Fn::Dequantize) || !is_constant(weights) || weights->rank() < 2) return false;
  const Columns columns(weights);
  return is_byte(columns.bytes->dtype) && columns.scales && columns.zeros;
}

Value hybrid_product(const Multiply& multiply, const Value& x, const Value& weights) {
  const Columns columns(weights);
  const auto [bytes, scale, zero] = quantize_over(x, axis_range(0, x->rank()));
  return cast(multiply(bytes, columns.bytes, {zero, columns.zeros}), DType::F32) * (flatten(scale) * columns.scales);
}

Value hybrid_matmul(const Value& x, const Value& weights) {
  const Columns columns(weights);
  const auto [bytes, scale, zero] = quantize_over(x, {-1});
  // A product takes one zero point for all rows, so each row's is taken off afterwards.
  const Value totals = sum(cast(columns.bytes, DType::I32) - cast(columns.zeros, DType::I32), {-2});
  const Value sums = matmul(bytes, columns.bytes, {nullptr, columns.zeros}) - cast(zero, DType::I32) * totals;
  return cast(sums, DType::F32) * columns.scales * scale;
}

QuantizedBytes quantize_over(const Value& x, const std::vector<int>& axes) {
  const Value low = minimum(reduce(x, Combine::Min, axes), 0);
  const Value high = maximum(reduce(x, Combine::Max, axes), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / 255);
  const Value zero = cast(round(clamp(0.0 - low / scale, 0, 255)), DType::U8);
  return {map(Fn::Quantize, {x, scale, zero}), scale, zero};
}

}  // namespace ingot::lower

// Quantises float inputs with integer instructions, and gives the same bytes as a float32 division.
#include <bit>
#include <cmath>

#include "graph/build.h"
#include "passes/passes.h"

namespace ingot {
namespace {

constexpr int kFractionBits = 23;
constexpr int32_t kImplicitBit = 1 << kFractionBits;
constexpr int32_t kInfinityBits = 0x7F800000;

// Returns round_even(float32(x / scale)) as I32, limited to +-512. NaN gives -512.
Value round_quotient(const Value& x, float scale) {
  const auto shift_left = [](const Operand& a, const Operand& b) { return binary(Fn::ShiftLeft, a, b); };
  const auto shift_right = [](const Operand& a, const Operand& b) { return binary(Fn::ShiftRight, a, b); };
  const auto scale_bits = std::bit_cast<int32_t>(scale);
  const int32_t divisor = scale_bits % kImplicitBit + kImplicitBit;
  const Value bits = bitcast(x, DType::I32);
  const Value magnitude = binary(Fn::And, bits, INT32_MAX);

  // The quotient is dividend / divisor * 2^(shift - 1), and lies in [1/2, 512].
  const Value limited = clamp(magnitude, scale_bits - kImplicitBit, scale_bits + 9 * kImplicitBit);
  const Value dividend = binary(Fn::Or, binary(Fn::And, limited, kImplicitBit - 1), kImplicitBit);
  const Value shift = shift_right(limited, kFractionBits) + (1 - (scale_bits >> kFractionBits));
  // It may be off by one beside an integer, which the remainder then corrects.
  const Value floor =
      shift_right(binary(Fn::MulHigh, shift_left(dividend, 7), std::rint(0x1p53 / divisor)), 30 - shift);
  // 2 * divisor * (quotient - floor - 1/2). Both products may wrap; their difference is exact.
  const Value remainder = shift_left(dividend, shift) - (floor + floor + 1) * divisor;
  // Float32 rounds the quotient to the tie if |remainder| is at most this, which stands for half an ulp.
  const Value half_ulp = shift_right(divisor, kFractionBits - shift_right(limited - scale_bits, kFractionBits));
  // Not negative if the quotient rounds up: remainder + half_ulp for an odd floor, else remainder - half_ulp - 1.
  const Value margin = remainder + binary(Fn::Xor, half_ulp, binary(Fn::And, floor, 1) - 1);
  const Value rounded = floor + 1 + shift_right(margin, 31);

  const Value sign = shift_right(binary(Fn::Or, bits, kInfinityBits - magnitude), 31);
  return binary(Fn::Xor, rounded, sign) - sign;
}

bool is_view_of_input(const Value& x) {
  return x->is_view() ? is_view_of_input(x->inputs[0]) : x->as<op::Input>() != nullptr;
}

}  // namespace

Graph lower_input_quantization(const Graph& graph) {
  return rewrite(graph, [](const Value& old, const Values& inputs) {
    const bool is_candidate = old->is(Fn::Quantize) && is_byte(old->dtype) && is_view_of_input(inputs[0]);
    const double scale = is_candidate ? uniform_of(inputs[1]).value_or(0) : 0;
    if (!(scale > 1e-30 && scale < 1e30)) return with_inputs(old, inputs);
    const Value shifted = round_quotient(inputs[0], static_cast<float>(scale)) + cast(inputs[2], DType::I32);
    return cast(clamp(shifted, lowest_of(old->dtype), highest_of(old->dtype)), old->dtype);
  });
}

}  // namespace ingot

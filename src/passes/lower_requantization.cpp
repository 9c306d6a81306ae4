// Replaces each Quantize of a piecewise linear function of integers by the arithmetic of its FixedPointPlan.
#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "graph/build.h"
#include "passes/constants.h"
#include "passes/factor_scale.h"
#include "passes/fixed_point_plan.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

template <class BuildLeaf>
Value build_expression(const PiecewiseLinear& expression, const BuildLeaf& build_leaf) {
  if (expression.is_leaf()) return build_leaf(expression);
  return binary(expression.function, build_expression(expression.operands[0], build_leaf),
                build_expression(expression.operands[1], build_leaf));
}

// Returns term * 2^fraction_bits, rounded, as I32.
Value build_integer_term(const LinearTerm& term, const FixedPointPlan& plan) {
  const int bits = plan.fraction_bits;
  const auto to_integers = [&](const std::function<double(double)>& function) {
    return cast(transform_constant(term.multiplier, function), DType::I32);
  };
  Value x = term.integers;
  if (std::ldexp(term.get_magnitude(), bits) > 0x1p29) {
    const Value limit = to_integers([&](double multiplier) { return plan.range / std::abs(multiplier) + 1; });
    x = clamp(x, map(Fn::Neg, {limit}), limit);
  }
  if (plan.is_exact) return x * to_integers([&](double multiplier) { return std::ldexp(multiplier, bits); });
  const Value shift = to_integers([&](double multiplier) { return compute_operand_shift(multiplier, bits); });
  return binary(Fn::MulHigh, uniform_of(shift) == 0 ? x : binary(Fn::ShiftLeft, x, shift),
                to_integers([&](double multiplier) {
                  return std::ldexp(multiplier, 31 + bits - compute_operand_shift(multiplier, bits));
                }));
}

Value round_with_integers(const FixedPointPlan& plan) {
  const int bits = plan.fraction_bits;
  const Value sum = build_expression(plan.expression, [&](const PiecewiseLinear& leaf) {
    Value total = cast(leaf.offset * std::ldexp(1, bits), DType::I32);
    for (const LinearTerm& term : leaf.terms) {
      const Value product = build_integer_term(term, plan);
      total = uniform_of(total) == 0 ? product : product + total;
    }
    return total;
  });
  if (bits == 0) return sum;
  const Value is_odd = binary(Fn::And, binary(Fn::ShiftRight, sum, bits), 1);
  return binary(Fn::ShiftRight, sum + is_odd + (std::ldexp(1, bits - 1) - 1), bits);
}

// Adding 1.5 * 2^(23 - n) to a float32 rounds it to n fraction bits, which are then the low bits of its encoding.
Value round_with_floats(const FixedPointPlan& plan) {
  constexpr float kIntegerAddend = 0x1.8p23F;
  const double addend = plan.is_exact ? 0 : std::ldexp(kIntegerAddend, -plan.fraction_bits);
  Value sum = build_expression(plan.expression, [&](const PiecewiseLinear& leaf) {
    Value total = cast(leaf.offset + addend, DType::F32);
    for (const LinearTerm& term : leaf.terms) {
      total = map(Fn::MulAdd, {cast(term.integers, DType::F32), cast(term.multiplier, DType::F32), total});
    }
    return total;
  });
  if (addend != kIntegerAddend) sum = sum + (kIntegerAddend - addend);
  return bitcast(sum, DType::I32) - std::bit_cast<int32_t>(kIntegerAddend);
}

// A quantised value less its zero point is clamp(rounded, low, high).
struct Requantized {
  Value rounded;  // I32.
  double low;
  double high;
  double zero_point;
};

// Moves outer clamps by scalar constants out of `expression` and into the limits of `result`.
void extract_clamps(PiecewiseLinear& expression, Requantized& result) {
  while (!expression.is_leaf()) {
    const auto is_scalar = [](const PiecewiseLinear& x) {
      return x.is_leaf() && x.terms.empty() && uniform_of(x.offset);
    };
    const int index = is_scalar(expression.operands[0]) ? 0 : 1;
    if (!is_scalar(expression.operands[index])) return;
    const double limit = std::rint(uniform_of(expression.operands[index].offset).value());
    (expression.function == Fn::Max ? result.low : result.high) = std::clamp(limit, result.low, result.high);
    expression = PiecewiseLinear(expression.operands[1 - index]);
  }
}

// For what stays in float32: replaces the input's and the output's scale by their ratio.
Value merge_scales(const Value& x, const Value& scale, const Value& zero_point) {
  const auto output_scale = uniform_of(scale);
  const auto factored = output_scale ? factor_scale(x) : std::nullopt;
  const double ratio = factored ? factored->scale / *output_scale : 0;
  if (!(std::abs(ratio) > 1e-18 && std::abs(ratio) < 1e18)) return nullptr;
  return map(Fn::Quantize, {factored->unscaled * ratio, scalar(DType::F32, 1), zero_point});
}

class RequantizationLowering {
 public:
  RequantizationLowering(const Uses& uses, const ArithmeticCapabilities& capabilities)
      : uses_(uses), capabilities_(capabilities) {}

  Value operator()(const Value& old, const Values& inputs) {
    if (!old->is(Fn::Quantize) || old->known) return with_inputs(old, inputs);
    Value lowered = is_byte(old->dtype) ? lower_quantize(inputs[0], inputs[1], inputs[2]) : nullptr;
    if (!lowered) lowered = merge_scales(inputs[0], inputs[1], inputs[2]);
    return lowered ? lowered : with_inputs(old, inputs);
  }

 private:
  Value lower_quantize(const Value& x, const Value& scale, const Value& zero_point) {
    auto expression = match_piecewise_linear(x, scale, std::bind_front(&RequantizationLowering::center, this));
    if (!expression) return nullptr;
    const DType dtype = zero_point->dtype;
    const std::optional<double> zero = uniform_of(zero_point);
    Requantized result{nullptr, lowest_of(dtype) - zero.value_or(0), highest_of(dtype) - zero.value_or(0),
                       zero.value_or(0)};
    if (zero) extract_clamps(*expression, result);
    const auto plan = plan_fixed_point(std::move(*expression));
    if (!plan) return nullptr;

    const bool is_one_multiply = plan->fraction_bits == 0 && capabilities_.has_multiply_high;
    const bool uses_floats = capabilities_.has_fma && plan->fits_float32 && !is_one_multiply;
    result.rounded = broadcast(uses_floats ? round_with_floats(*plan) : round_with_integers(*plan), x->shape);
    const Value shifted = zero == 0 ? result.rounded : result.rounded + cast(zero_point, DType::I32);
    Value quantized = cast(clamp(shifted, result.low + result.zero_point, result.high + result.zero_point), dtype);
    if (zero) lowered_.emplace(quantized->serial, result);
    return quantized;
  }

  // Between two fused layers, the rounding stays and the conversion to 8 bits and back goes.
  Value center(const Value& quantized, const Value& zero_point) const {
    const auto entry = lowered_.find(quantized->serial);
    if (entry != lowered_.end() && !uses_.is_shared(quantized) && uniform_of(zero_point) == entry->second.zero_point) {
      return clamp(entry->second.rounded, entry->second.low, entry->second.high);
    }
    const Value wide = cast(quantized, DType::I32);
    return uniform_of(zero_point) == 0 ? wide : wide - cast(zero_point, DType::I32);
  }

  const Uses& uses_;
  ArithmeticCapabilities capabilities_;
  std::unordered_map<uint64_t, Requantized> lowered_;
};

}  // namespace

Graph lower_requantization(const Graph& graph, const ArithmeticCapabilities& capabilities) {
  Uses uses(graph);
  return uses.rewrite(graph, RequantizationLowering(uses, capabilities));
}

}  // namespace ingot

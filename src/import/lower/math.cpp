#include "import/lower/math.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

// True where a truncating division rounded up.
Value rounded_up(const Value& remainder, const Value& divisor) {
  return both(invert(equal(remainder, 0)), binary(Fn::Xor, less(remainder, 0), less(divisor, 0)));
}

// By squaring. Exponents from 64 on overflow unless the base is -1, 0 or 1, so only their parity counts.
Value integer_power(Value base, const Value& exponent) {
  constexpr int kExponentBits = 6;
  const Value wide = cast(exponent, DType::I64);
  const Value odd = both(wide, 1);
  const Value vanishes = both(less(wide, 0), less(1, abs(base)));
  const Value bits = select(either(less(wide, 0), less(63, wide)), odd + 2, wide);
  Value result = scalar(base->dtype, 1);
  for (int bit = 0; bit < kExponentBits; ++bit, base = base * base) {
    result = select(equal(both(bits, 1 << bit), 0), result, result * base);
  }
  return select(vanishes, 0, result);
}

}  // namespace

Value is_nan(const Value& x) { return invert(equal(x, x)); }

Value is_infinite(const Value& x) { return equal(abs(x), INFINITY); }

Value sign(const Value& x) {
  const Value non_negative = select(less(0, x), 1, x);
  return is_unsigned(x->dtype) ? non_negative : select(less(x, 0), -1, non_negative);
}

Value floor_div(const Value& a, const Value& b) {
  if (is_float(a->dtype)) return floor(a / b);
  return a / b - cast(rounded_up(binary(Fn::Rem, a, b), b), a->dtype);
}

Value floor_mod(const Value& a, const Value& b) {
  Value remainder = binary(Fn::Rem, a, b);
  if (is_unsigned(a->dtype)) return remainder;
  if (is_float(a->dtype)) remainder = select(equal(remainder, 0), sign(b) * 0, remainder);
  return select(rounded_up(remainder, b), remainder + b, remainder);
}

Value power(const Value& base, const Value& exponent) {
  const Value x = broadcast(base, broadcast_shapes(base->shape, exponent->shape));
  const std::optional<double> known = uniform_of(exponent);
  if (known == 1) return broadcast(base, x->shape);
  if (known == 2) return x * x;
  if (known == 3) return x * x * x;
  if (is_float(x->dtype)) {
    if (known == -1) return 1 / x;
    if (known == 0.5 || known == -0.5) {
      // Unlike a square root, a power takes -0 to +0 and -infinity to +infinity.
      const Value root = abs(sqrt(select(equal(x, -INFINITY), INFINITY, x)));
      return known == 0.5 ? root : 1 / root;
    }
    return binary(Fn::Pow, x, cast(exponent, x->dtype));
  }
  if (is_integer(exponent->dtype)) return integer_power(x, exponent);
  // A whole result must not truncate to its neighbour because of the last bits of Pow.
  const Value real = binary(Fn::Pow, cast(x, DType::F64), cast(exponent, DType::F64));
  return cast(select(less(abs(real - round(real)), abs(real) * 1e-13), round(real), real), x->dtype);
}

Value log1p(const Value& x) {
  // The quotient cancels the rounding of 1 + x.
  const Value rounded = x + 1;
  return select(either(equal(rounded, 1), equal(x, INFINITY)), x, log(rounded) * (x / (rounded - 1)));
}

Value expm1(const Value& x) {
  const Value grown = exp(x);
  const Value near_zero = select(equal(grown, 1), x, (grown - 1) * (x / log(grown)));
  return select(less(abs(x), 0.5), near_zero, grown - 1);
}

Value relu(const Value& x) { return maximum(x, 0); }

Value leaky_relu(const Value& x, const Operand& slope) { return select(less(x, 0), x * slope, x); }

Value elu(const Value& x, double alpha) { return select(less(x, 0), expm1(x) * alpha, x); }

Value hard_sigmoid(const Value& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

Value hard_swish(const Value& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Value swish(const Value& x, double alpha) { return x * sigmoid(alpha == 1 ? x : x * alpha); }

Value softplus(const Value& x) { return relu(x) + log1p(exp(negate(abs(x)))); }

Value gelu(const Value& x, bool tanh_approximation) {
  const Value gate = tanh_approximation ? tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi))
                                        : map(Fn::Erf, {x * (1 / std::numbers::sqrt2)});
  return x * 0.5 * (gate + 1);
}

Value number(DType dtype, const Dim& dim) { return cast(dim_value(dim), dtype); }

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value sum(const Value& x, std::vector<int> axes) { return reduce(x, Combine::Sum, std::move(axes)); }

Value mean(const Value& x, const std::vector<int>& axes) {
  Dim count = 1;
  for (const int axis : axes) count = count * x->dim(normalize_axis(axis, x->rank()));
  return sum(x, axes) / number(x->dtype, count);
}

Value arg_extreme(const Value& x, Combine combine, int axis, bool last) {
  axis = normalize_axis(axis, x->rank());
  Value found = equal(x, reduce(x, combine, {axis}));
  if (is_float(x->dtype)) found = either(found, is_nan(x));
  const Value positions = cast(positions_along(x->shape, axis), DType::I32);
  const Value candidates = select(found, positions, last ? 0 : highest_of(DType::I32));
  return cast(reduce(candidates, last ? Combine::Max : Combine::Min, {axis}), DType::I64);
}

Value softmax(const Value& x, const std::vector<int>& axes) {
  const Value weights = exp(x - reduce(x, Combine::Max, axes));
  return weights * (1 / sum(weights, axes));
}

Value log_softmax(const Value& x, const std::vector<int>& axes) {
  const Value shifted = x - reduce(x, Combine::Max, axes);
  return shifted - log_of_sum(exp(shifted), axes);
}

Value log_of_sum(const Value& x, const std::vector<int>& axes) {
  const Value is_one = equal(x, 1);
  const Value ones = sum(cast(is_one, x->dtype), axes);
  const Value rest = sum(select(is_one, 0, x), axes);
  return select(equal(ones, 1), log1p(rest), log(ones + rest));
}

Value running(const Value& x, Combine combine, int axis, bool exclusive, bool reverse) {
  Value rows = move_axis(x, axis, -1);
  if (reverse) rows = flip(rows, -1);
  if (exclusive) {
    rows = slice(pad(rows, -1, 1, 0, scalar(x->dtype, combine == Combine::Sum ? 0 : 1)), -1, 0, rows->dim(-1));
  }
  rows = cumulate(rows, combine);
  return move_axis(reverse ? flip(rows, -1) : rows, -1, axis);
}

}  // namespace ingot::lower

// Element-wise functions and reductions, in terms of the primitives.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

inline Value abs(const Value& x) { return map(Fn::Abs, {x}); }
inline Value negate(const Value& x) { return map(Fn::Neg, {x}); }
inline Value floor(const Value& x) { return map(Fn::Floor, {x}); }
inline Value ceil(const Value& x) { return map(Fn::Ceil, {x}); }
inline Value round(const Value& x) { return map(Fn::Round, {x}); }
inline Value sqrt(const Value& x) { return map(Fn::Sqrt, {x}); }
inline Value exp(const Value& x) { return map(Fn::Exp, {x}); }
inline Value log(const Value& x) { return map(Fn::Log, {x}); }
inline Value tanh(const Value& x) { return map(Fn::Tanh, {x}); }
inline Value sigmoid(const Value& x) { return map(Fn::Sigmoid, {x}); }
inline Value invert(const Value& x) { return map(Fn::Not, {x}); }
inline Value both(const Operand& a, const Operand& b) { return binary(Fn::And, a, b); }
inline Value either(const Operand& a, const Operand& b) { return binary(Fn::Or, a, b); }
inline Value shift_left(const Operand& a, const Operand& b) { return binary(Fn::ShiftLeft, a, b); }
inline Value shift_right(const Operand& a, const Operand& b) { return binary(Fn::ShiftRight, a, b); }

Value is_nan(const Value& x);
Value is_infinite(const Value& x);
Value sign(const Value& x);
// Floats or integers. The remainder has the divisor's sign.
Value floor_div(const Value& a, const Value& b);
Value floor_mod(const Value& a, const Value& b);
// Floats or integers. Small constant exponents become products and roots.
Value power(const Value& base, const Value& exponent);
// Both keep their relative accuracy near zero.
Value log1p(const Value& x);
Value expm1(const Value& x);

Value relu(const Value& x);
Value leaky_relu(const Value& x, const Operand& slope);
Value elu(const Value& x, double alpha);
Value hard_sigmoid(const Value& x, double alpha, double beta);
Value hard_swish(const Value& x);
Value swish(const Value& x, double alpha = 1);
Value softplus(const Value& x);
Value gelu(const Value& x, bool tanh_approximation);

// A dimension as a scalar of any type.
Value number(DType dtype, const Dim& dim);
// first, first + 1, ..., end - 1
std::vector<int> axis_range(int first, int end);

// Reduced axes stay, with size 1.
Value sum(const Value& x, std::vector<int> axes);
Value mean(const Value& x, const std::vector<int>& axes);
// I64: where the first, or last, Min or Max lies. NaN counts as both.
Value arg_extreme(const Value& x, Combine combine, int axis, bool last = false);

Value softmax(const Value& x, const std::vector<int>& axes);
Value log_softmax(const Value& x, const std::vector<int>& axes);
// log(sum(x)), which does not lose small terms beside a term of 1.
Value log_of_sum(const Value& x, const std::vector<int>& axes);
// A running Sum or Product along any axis.
Value running(const Value& x, Combine combine, int axis, bool exclusive, bool reverse);

}  // namespace ingot::lower

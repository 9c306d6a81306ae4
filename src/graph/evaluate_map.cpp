#include <bit>
#include <cmath>
#include <limits>

#include "graph/error.h"
#include "graph/evaluate_parts.h"

namespace ingot::reference {
namespace {

template <class To, class From>
To converted(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

// Applies `f` to operands of type T. A unary `f` ignores its second argument.
template <class Out, class T, class F>
void apply(Tensors operands, const Tensor& result, F f) {
  const T* a = operands.front().elements<T>().data();
  const T* b = operands.back().elements<T>().data();
  Out* out = result.elements<Out>().data();
  const int64_t count = result.count();
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(f(a[i], b[i]));
}

template <class T>
T float_function(Fn fn, T a, T b) {
  switch (fn) {
    case Fn::Neg:
      return -a;
    case Fn::Abs:
      return std::abs(a);
    case Fn::Floor:
      return std::floor(a);
    case Fn::Ceil:
      return std::ceil(a);
    case Fn::Round:
      return std::nearbyint(a);
    case Fn::Sqrt:
      return std::sqrt(a);
    case Fn::Exp:
      return std::exp(a);
    case Fn::Log:
      return std::log(a);
    case Fn::Sin:
      return std::sin(a);
    case Fn::Cos:
      return std::cos(a);
    case Fn::Atan:
      return std::atan(a);
    case Fn::Tanh:
      return std::tanh(a);
    case Fn::Sigmoid:
      return a < 0 ? std::exp(a) / (1 + std::exp(a)) : 1 / (1 + std::exp(-a));
    case Fn::Erf:
      return std::erf(a);
    case Fn::Div:
      return a / b;
    case Fn::Rem:
      return std::fmod(a, b);
    case Fn::Pow:
      return std::pow(a, b);
    default:
      ensure(false, "a float function");
      return 0;
  }
}

template <class T>
T integer_function(Fn fn, T a, T b) {
  constexpr int kWidth = 8 * sizeof(T);
  const auto bits = static_cast<uint64_t>(a);
  const auto negated = static_cast<T>(0 - bits);
  const auto shift = static_cast<int>(b & (kWidth - 1));
  const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
  switch (fn) {
    case Fn::Neg:
      return negated;
    case Fn::Abs:
      return a > 0 ? a : (std::is_signed_v<T> ? negated : a);
    case Fn::Not:
      return static_cast<T>(~bits);
    case Fn::LeadingZeros:
      return std::countl_zero(static_cast<std::make_unsigned_t<T>>(a));
    case Fn::Div:
      return b == 0 ? 0 : (by_minus_one ? negated : a / b);
    case Fn::Rem:
      return b == 0 || by_minus_one ? 0 : a % b;
    case Fn::And:
      return a & b;
    case Fn::Or:
      return a | b;
    case Fn::Xor:
      return a ^ b;
    case Fn::ShiftLeft:
      return static_cast<T>(bits << shift);
    case Fn::ShiftRight:
      return a >> shift;
    case Fn::MulHigh:
      return static_cast<T>(std::min<__int128>((__int128{a} * b + (__int128{1} << (kWidth - 2))) >> (kWidth - 1),
                                               std::numeric_limits<T>::max()));
    case Fn::RoundingShift: {
      const __int128 half = (__int128{1} << shift) >> 1;
      return static_cast<T>(a > 0 ? (a + half) >> shift : -((half - a) >> shift));
    }
    default:
      ensure(false, "an integer function");
      return 0;
  }
}

template <class T>
void map_as(Fn fn, Tensors operands, const Tensor& result) {
  switch (fn) {
    case Fn::Add:
      return apply<T, T>(operands, result, [](T a, T b) { return combined(Combine::Sum, a, b); });
    case Fn::Sub:
      return apply<T, T>(operands, result, [](Wrapping<T> a, Wrapping<T> b) { return a - b; });
    case Fn::Mul:
      return apply<T, T>(operands, result, [](T a, T b) { return combined(Combine::Product, a, b); });
    case Fn::Min:
      return apply<T, T>(operands, result, [](T a, T b) { return combined(Combine::Min, a, b); });
    case Fn::Max:
      return apply<T, T>(operands, result, [](T a, T b) { return combined(Combine::Max, a, b); });
    case Fn::Equal:
    case Fn::Less:
    case Fn::LessEqual:
      return apply<uint8_t, T>(operands, result,
                               [fn](T a, T b) { return (fn != Fn::Equal && a < b) || (fn != Fn::Less && a == b); });
    default:
      if constexpr (std::is_floating_point_v<T>) {
        return apply<T, T>(operands, result, [fn](T a, T b) { return float_function(fn, a, b); });
      } else {
        return apply<T, T>(operands, result, [fn](T a, T b) { return integer_function(fn, a, b); });
      }
  }
}

Tensor select(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  Tensor result(if_true.dtype(), if_true.sizes());
  with_type(result.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < result.count(); ++i) {
      result.elements<T>()[i] = (condition.elements<uint8_t>()[i] != 0 ? if_true : if_false).elements<T>()[i];
    }
  });
  return result;
}

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
  const Tensor steps = map(Fn::Div, std::array{cast(x, DType::F32), cast(scale, DType::F32)}, DType::F32);
  const Tensor rounded = map(Fn::Round, std::array{steps}, DType::F32);
  const Tensor shifted = map(Fn::Add, std::array{rounded, cast(zero, DType::F32)}, DType::F32);
  std::ranges::replace_if(shifted.elements<float>(), is_nan<float>, -INFINITY);
  return cast(shifted, zero.dtype());
}

template <class T>
Tensor fused_multiply_add(Tensors operands) {
  Tensor result(operands[0].dtype(), operands[0].sizes());
  for (int64_t i = 0; i < result.count(); ++i) {
    result.elements<T>()[i] =
        std::fma(operands[0].elements<T>()[i], operands[1].elements<T>()[i], operands[2].elements<T>()[i]);
  }
  return result;
}

Tensor dequantize(const Tensor& q, const Tensor& scale, const Tensor& zero) {
  const Tensor steps = map(Fn::Sub, std::array{cast(q, DType::I32), cast(zero, DType::I32)}, DType::I32);
  return map(Fn::Mul, std::array{cast(steps, scale.dtype()), scale}, scale.dtype());
}

}  // namespace

Tensor cast(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  Tensor result(to, x.sizes());
  with_type(x.dtype(), [&]<class From>(From) {
    if (to == DType::Bool) return apply<uint8_t, From>({&x, 1}, result, [](From a, From) { return a != 0; });
    with_type(to,
              [&]<class To>(To) { apply<To, From>({&x, 1}, result, [](From a, From) { return converted<To>(a); }); });
  });
  return result;
}

Tensor map(Fn fn, Tensors operands, DType result_type) {
  const Tensor& x = operands.front();
  if (fn == Fn::Cast) return cast(x, result_type);
  if (fn == Fn::Select) return select(x, operands[1], operands[2]);
  if (fn == Fn::MulAdd)
    return x.dtype() == DType::F32 ? fused_multiply_add<float>(operands) : fused_multiply_add<double>(operands);
  if (fn == Fn::Quantize) return quantize(x, operands[1], operands[2]);
  if (fn == Fn::Dequantize) return dequantize(x, operands[1], operands[2]);
  Tensor result(result_type, x.sizes());
  if (fn == Fn::Not && x.dtype() == DType::Bool) {
    apply<uint8_t, uint8_t>(operands, result, [](uint8_t a, uint8_t) { return a == 0; });
  } else {
    with_type(x.dtype(), [&]<class T>(T) { map_as<T>(fn, operands, result); });
  }
  return result;
}

Tensor lookup(const Tensor& x, const Tensor& table) {
  Tensor result(table.dtype(), x.sizes());
  with_type(table.dtype(), [&]<class T>(T) {
    apply<T, uint8_t>({&x, 1}, result, [entries = table.elements<T>()](uint8_t a, uint8_t) { return entries[a]; });
  });
  return result;
}

}  // namespace ingot::reference

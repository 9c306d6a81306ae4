// Vector transcendentals for float and double, within a few units in the last place.
#pragma once

#include "kernels/angle_reduction.h"
#include "kernels/elementwise.h"
#include "kernels/piecewise.h"

namespace ingot::kernels {

// With INGOT_PORTABLE_MATH, these functions give the same bits on every target: no FMA and no ISA-specific method.
#ifdef INGOT_PORTABLE_MATH
#pragma clang fp contract(off)
using MathIsa = GenericIsa;
#else
using MathIsa = Isa;
#endif

// Coefficients from the constant term up. They are taken in pairs, which halves the chain of dependent operations.
template <class T, int N, class... Rest>
INGOT_INLINE Vec<T, N> polynomial(Vec<T, N> x, double first, double second, Rest... rest) {
  const Vec<T, N> pair = x * T(second) + T(first);
  if constexpr (sizeof...(Rest) == 0) {
    return pair;
  } else if constexpr (sizeof...(Rest) == 1) {
    return x * x * T(rest...) + pair;
  } else {
    return polynomial(x, rest...) * (x * x) + pair;
  }
}

// The same in the fewest operations, for work that has other vectors to go on with.
template <class T, int N, class... Rest>
INGOT_INLINE Vec<T, N> horner(Vec<T, N> x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return T(first);
  } else {
    return horner(x, rest...) * x + T(first);
  }
}

// The sum of coefficient(i) * x^i for i from First to Last.
template <int Last, int First = 0, class T, int N, class Coefficient>
INGOT_INLINE Vec<T, N> series(Vec<T, N> x, Coefficient coefficient) {
  constexpr T kTerm = Coefficient{}(First);
  if constexpr (First == Last) {
    return kTerm;
  } else {
    return series<Last, First + 1>(x, coefficient) * x + kTerm;
  }
}

constexpr double inverse_factorial(int n) { return n < 2 ? 1 : inverse_factorial(n - 1) / n; }
constexpr auto kOddReciprocals = [](int i) { return 1.0 / (2 * i + 1); };
constexpr double kLn2 = 0.693147180559945309417;
constexpr double kHalfPi = 1.57079632679489661923;

// Adding this to a float leaves the nearest whole number, as a biased exponent, in the low bits.
constexpr float kLeavesExponent = 0x1.8p23F + 127;

struct PowersOfTwo {
  alignas(64) float powers[32] = {};
  constexpr PowersOfTwo() {
    for (int i = 0; i < 32; ++i) powers[i] = static_cast<float>(exact_exp(kLn2 * i / 32));
  }
};

// x must be within 1.2 times the logarithm of the type's range, or NaN. If the result `IsNormal`, this is quicker.
template <bool IsNormal = false, class Set = MathIsa, class T, int N>
INGOT_INLINE Vec<T, N> exp_of_bounded(Vec<T, N> x) {
  // With a table, n is a multiple of 1/32, and a short polynomial does for the rest.
  constexpr bool kUsesTable = sizeof(T) == 4 && Set::kSplitsFloats;
  constexpr T kDropsFraction = kUsesTable ? 0x1.8p18 : sizeof(T) == 4 ? kLeavesExponent : 0x1.8p52;
  constexpr T kLn2High = sizeof(T) == 4 ? 0x1.62ep-1 : 0x1.62e42feep-1;  // Short, so that n times it is exact.
  constexpr T kLn2Low = sizeof(T) == 4 ? kLn2 - 0x1.62ep-1 : 0x1.a39ef35793c76p-33;
  const Vec<T, N> biased = x * T(1 / kLn2) + kDropsFraction;
  const Vec<T, N> n = biased - kDropsFraction;
  const Vec<T, N> r = (x - n * kLn2High) - n * kLn2Low;
  if constexpr (kUsesTable) {
    static constexpr PowersOfTwo kTable;
    const Vec<T, N> power = Set::pick_of_32(kTable.powers, bitcast<int32_t>(biased));
    return Set::scale_by_power_of_two(power * horner(r, 1.0, 1.0000147, 0.5), n);
  } else if constexpr (sizeof(T) == 4) {
    // Minimax on |r| <= ln(2) / 2, to 1e-7.
    const Vec<T, N> rest = horner(r, 1.0, 0.999999707, 0.499991493, 0.166676365, 0.0418979672, 0.00829030781);
    if constexpr (IsNormal) return rest * bitcast<float>(bitcast<uint32_t>(biased) << 23);
    return MathIsa::scale_by_power_of_two(rest, n);
  } else {
    return MathIsa::scale_by_power_of_two(series<13>(r, [](int i) { return inverse_factorial(i); }), n);
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> exp(Vec<T, N> x) {
  constexpr T kPastRange = sizeof(T) == 4 ? 105 : 750;
  // Masked attention scores take the short way: an underflowing multiply is slow on some processors.
  const auto vanishes = is_less(x, splat<N>(-kPastRange));
  const Vec<T, N> result = exp_of_bounded(vanishes ? splat<N>(T(0)) : min(x, splat<N>(kPastRange)));
  return vanishes ? splat<N>(T(0)) : result;
}

// 2^x, for x from -126 to 127 or NaN. The polynomials are minimax to 1e-7.
template <int N, class Set = MathIsa>
INGOT_INLINE Vec<float, N> exp2_of_bounded(Vec<float, N> x) {
  if constexpr (Set::kSplitsFloats) {
    return Set::scale_by_power_of_two(horner(Set::template fraction<false>(x), 1.0, 0.693151312, 0.24016445,
                                             0.0557999139, 0.00901702925, 0.00186713057),
                                      x);
  } else {
    const Vec<float, N> biased = x + kLeavesExponent;
    return bitcast<float>(bitcast<uint32_t>(biased) << 23) * horner(x - (biased - kLeavesExponent), 1.0, 0.693146978,
                                                                    0.240222421, 0.0555073374, 0.00967151281,
                                                                    0.00132647272);
  }
}

// Of a difference from a maximum, as in a softmax. Scaling it rounds no worse than the subtraction did.
template <class T, int N>
INGOT_INLINE Vec<T, N> exp_of_deficit(Vec<T, N> x) {
  if constexpr (sizeof(T) == 4) {
    const Vec<T, N> power = x * T(1 / kLn2);
    return is_less(power, splat<N>(T(-126))) ? splat<N>(T(0)) : exp2_of_bounded(max(power, splat<N>(T(-126))));
  } else {
    return exp(x);
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> sigmoid(Vec<T, N> x) {
  constexpr T kLargest = sizeof(T) == 4 ? 87 : 708;  // Its exponential has a normal reciprocal.
  const Vec<T, N> result = MathIsa::reciprocal(exp_of_bounded<true>(-min(x, splat<N>(kLargest))) + T(1));
  return is_less(x, splat<N>(-kLargest)) ? splat<N>(T(0)) : result;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> tanh(Vec<T, N> x) {
  if constexpr (sizeof(T) == 4 && MathIsa::kSplitsFloats) {
    return piecewise<TanhCurve>(x);
  } else {
    const Vec<T, N> size = min(abs(x), splat<N>(T(20)));
    const Vec<T, N> large = T(1) - T(2) * MathIsa::reciprocal(exp_of_bounded<true>(size + size) + T(1));
    const Vec<T, N> small = x * polynomial(x * x, 1.0, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835);
    return size < T(sizeof(T) == 4 ? 0.3 : 0.04) ? small : copy_sign(large, x);
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> erf(Vec<T, N> x) {
  const Vec<T, N> size = min(abs(x), splat<N>(T(sizeof(T) == 4 ? 4 : 6)));
  const Vec<T, N> square = size * size;
  if constexpr (sizeof(T) == 4 && MathIsa::kSplitsFloats) {
    return piecewise<ErfCurve>(x);
  } else if constexpr (sizeof(T) == 4) {
    // A minimax fit of log2(1 - erf), since GELU of a negative number needs that difference to the last bit.
    const Vec<T, N> rest = exp2_of_bounded(size * horner(size, -1.62791041, -0.918358517, -0.148913449, 0.029507096,
                                                         -0.00247573251, -0.000343003054, 7.58219228e-05));
    return copy_sign(size < T(0.0625) ? size * horner(square, kErfSlope, -kErfSlope / 3) : T(1) - rest, x);
  } else {
    Vec<T, N> term = size;
    Vec<T, N> result = size;
    for (int n = 1; n < 120; ++n) {
      term *= square * (T(2) / T(2 * n + 1));
      result += term;
    }
    return copy_sign(size >= T(6) ? splat<N>(T(1)) : result * exp(-square) * T(kErfSlope), x);
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> log(Vec<T, N> x) {
  using Bits = Signed<sizeof(T)>;
  constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
  const auto tiny = x < T(0x1p-100);  // Scaled up, in case it is subnormal.
  const auto bits = bitcast<Bits>(tiny ? x * T(0x1p64) : x);
  // x = m * 2^n, with m in [sqrt(1/2), sqrt(2)).
  const auto n = (bits - __builtin_bit_cast(Bits, T(0.70710678118654752))) >> kFractionBits;
  const Vec<T, N> m = bitcast<T>(bits - (n << kFractionBits));
  const Vec<T, N> s = (m - T(1)) / (m + T(1));
  const Vec<T, N> power = convert<T>(convert<int32_t>(tiny ? n - 64 : n));
  const Vec<T, N> result = power * T(kLn2) + (s + s) * series<sizeof(T) == 4 ? 4 : 10>(s * s, kOddReciprocals);
  const Vec<T, N> special = x == T(0) ? splat<N>(lowest<T>()) : (x < T(0) ? splat<N>(T(__builtin_nanf(""))) : x);
  return x > T(0) && x < highest<T>() ? result : special;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> pow(Vec<T, N> base, Vec<T, N> exponent) {
  const Vec<T, N> one = T(1);
  Vec<T, N> result = convert<T>(exp(convert<double>(exponent) * log(convert<double>(abs(base)))));
  result = abs(base) == one && !is_nan(exponent) ? one : result;
  const auto whole = round(exponent) == exponent;
  result = whole && round(exponent * T(0.5)) != exponent * T(0.5) ? copy_sign(result, base) : result;
  result = base < T(0) && base > lowest<T>() && !whole ? splat<N>(T(__builtin_nanf(""))) : result;
  return exponent == T(0) || base == one ? one : result;
}

// sin(angle + Quarters * pi / 2), computed in double.
template <int Quarters, class Narrow, int N>
INGOT_INLINE Vec<Narrow, N> shifted_sin(Vec<Narrow, N> angle) {
  using T = double;
  const Vec<T, N> x = convert<T>(angle);
  Vec<T, N> n = round(x * (1 / kHalfPi));
  // Pi / 2 in parts short enough that n times each of the first two is exact, for angles below kLargeAngle.
  constexpr T kHigh = 0x1.921fb5p0;
  constexpr T kMiddle = 0x1.110b46p-26;
  constexpr T kLow = (kHalfPi - kHigh - kMiddle) + 6.123233995736766e-17;
  constexpr Narrow kLargeAngle = 0x1p27;
  Vec<T, N> r = ((x - n * kHigh) - n * kMiddle) - n * kLow;
  if (__builtin_expect(__builtin_reduce_or(abs(angle) >= kLargeAngle) != 0, 0)) {
#pragma clang loop unroll(disable)
    for (int lane = 0; lane < N; ++lane) {
      if (const Narrow magnitude = abs(angle)[lane]; !(magnitude >= kLargeAngle && magnitude < highest<Narrow>()))
        continue;
      const ReducedAngle reduced = reduce_large_angle(x[lane]);
      r[lane] = reduced.fraction * kHalfPi;
      n[lane] = reduced.quadrant;
    }
  }
  constexpr int kTerms = sizeof(Narrow) == 4 ? 5 : 8;
  const Vec<T, N> sine = r * series<kTerms>(-r * r, [](int i) { return inverse_factorial(2 * i + 1); });
  const Vec<T, N> cosine = series<kTerms>(-r * r, [](int i) { return inverse_factorial(2 * i); });
  const Vec<T, N> turns = (n + T(Quarters)) * T(0.25);
  const Vec<T, N> phase = turns - floor(turns);
  const Vec<T, N> size = phase == T(0.25) || phase == T(0.75) ? cosine : sine;
  return convert<Narrow>(phase >= T(0.5) ? -size : size);
}
template <class T, int N>
INGOT_INLINE Vec<T, N> sin(Vec<T, N> x) {
  return shifted_sin<0>(x);
}
template <class T, int N>
INGOT_INLINE Vec<T, N> cos(Vec<T, N> x) {
  return shifted_sin<1>(x);
}

template <class T, int N>
INGOT_INLINE Vec<T, N> atan(Vec<T, N> x) {
  const auto steep = abs(x) > T(1);
  Vec<T, N> slope = steep ? T(1) / abs(x) : abs(x);
  for (int halving = 0; halving < 2; ++halving) slope /= T(1) + sqrt(T(1) + slope * slope);
  const Vec<T, N> angle = T(4) * slope * series<sizeof(T) == 4 ? 5 : 11>(-slope * slope, kOddReciprocals);
  return copy_sign(steep ? T(kHalfPi) - angle : angle, x);
}

#pragma clang fp contract(on)

}  // namespace ingot::kernels

// The element-wise primitives (see Fn), but for the transcendental ones. Bool is a byte of 0 or 1.
#pragma once

#include "kernels/isa.h"

namespace ingot::kernels {

template <class T, int N>
INGOT_INLINE Vec<T, N> add(Vec<T, N> a, Vec<T, N> b) {
  return a + b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> sub(Vec<T, N> a, Vec<T, N> b) {
  return a - b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> mul(Vec<T, N> a, Vec<T, N> b) {
  return a * b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> mul_add(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
  return __builtin_elementwise_fma(a, b, c);
}
template <class T, int N>
INGOT_INLINE Vec<T, N> neg(Vec<T, N> x) {
  return -x;
}

// x, or NaN where b is one. A select would be merged with the comparison before it, into a slower chain.
template <class T, int N>
INGOT_INLINE Vec<T, N> with_nans_of(Vec<T, N> b, Vec<T, N> x) {
  using Bits = Signed<sizeof(T)>;
  return bitcast<T>(bitcast<Bits>(x) | convert<Bits>(is_nan(b)));
}

// One instruction where b is a constant.
template <class T, int N, class Set = Isa>
INGOT_INLINE Vec<T, N> min(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (requires { Set::min(a, b); }) return Set::min(a, b);
  return with_nans_of(b, is_less(b, a) ? b : a);
}
template <class T, int N, class Set = Isa>
INGOT_INLINE Vec<T, N> max(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (requires { Set::max(a, b); }) return Set::max(a, b);
  return with_nans_of(b, is_less(a, b) ? b : a);
}
template <class T, int N>
INGOT_INLINE Vec<T, N> clamp(Vec<T, N> x, T low, T high) {
  return min(max(x, splat<N>(low)), splat<N>(high));
}

template <class T, int N>
INGOT_INLINE Vec<T, N> abs(Vec<T, N> x) {
  if constexpr (is_signed<T>) {
    return __builtin_elementwise_abs(x);
  } else {
    return x;
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> copy_sign(Vec<T, N> magnitude, Vec<T, N> sign) {
  using Bits = Signed<sizeof(T)>;
  return bitcast<T>(bitcast<Bits>(abs(magnitude)) | (bitcast<Bits>(sign) & lowest<Bits>()));
}

// Keeps the two cases that trap, a zero divisor and lowest / -1, from the divider.
template <class T, int N>
INGOT_INLINE Vec<T, N> safe_divisor(Vec<T, N> b) {
  return b == T(0) || b == T(is_signed<T> ? -1 : 0) ? splat<N>(T(1)) : b;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> div(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (is_float<T>) {
    return a / b;
  } else {
    const Vec<T, N> divisor = safe_divisor(b);
    return divisor == b ? a / divisor : a * b;
  }
}

// Long division, in which every subtraction is exact.
template <class T>
T float_remainder(T a, T b) {
  T rest = a < 0 ? -a : a;
  const T unit = b < 0 ? -b : b;
  if (!(rest < highest<T>()) || !(unit > 0)) return __builtin_nanf("");
  if (rest < unit) return a;
  T multiple = unit;
  while (multiple * 2 <= rest) multiple *= 2;
  for (; rest >= unit; multiple *= T(0.5)) {
    if (rest >= multiple) rest -= multiple;
  }
  return a < 0 ? -rest : rest;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> rem(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (is_float<T>) {
    for (int lane = 0; lane < N; ++lane) a[lane] = float_remainder<T>(a[lane], b[lane]);
    return a;
  } else {
    return a % safe_divisor(b);
  }
}

template <class T, int N>
INGOT_INLINE Vec<T, N> sqrt(Vec<T, N> x) {
  return __builtin_elementwise_sqrt(x);
}

template <class T, int N>
INGOT_INLINE Vec<T, N> round(Vec<T, N> x) {
  if constexpr (Isa::kRoundsFloats) {
    return __builtin_elementwise_roundeven(x);
  } else {
    constexpr T kWhole = sizeof(T) == 4 ? 0x1p23 : 0x1p52;  // From here on, every float is.
    return abs(x) < kWhole ? copy_sign((abs(x) + kWhole) - kWhole, x) : x;
  }
}
template <class T, int N>
INGOT_INLINE Vec<T, N> floor(Vec<T, N> x) {
  const Vec<T, N> nearest = round(x);
  return nearest > x ? nearest - T(1) : nearest;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> ceil(Vec<T, N> x) {
  return -floor(-x);
}

template <class T, int N>
INGOT_INLINE Vec<T, N> bit_not(Vec<T, N> x) {
  return ~x;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> bit_and(Vec<T, N> a, Vec<T, N> b) {
  return a & b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> bit_or(Vec<T, N> a, Vec<T, N> b) {
  return a | b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> bit_xor(Vec<T, N> a, Vec<T, N> b) {
  return a ^ b;
}
template <class T, int N>
INGOT_INLINE Vec<T, N> shift_left(Vec<T, N> a, Vec<T, N> b) {
  return a << (b & T(8 * sizeof(T) - 1));
}
template <class T, int N>
INGOT_INLINE Vec<T, N> shift_right(Vec<T, N> a, Vec<T, N> b) {
  return a >> (b & T(8 * sizeof(T) - 1));
}

template <class T, int N>
INGOT_INLINE Vec<T, N> leading_zeros(Vec<T, N> x) {
  for (int lane = 0; lane < N; ++lane) x[lane] = __builtin_clzg(Unsigned<sizeof(T)>(x[lane]), int{8 * sizeof(T)});
  return x;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
  return Isa::mul_high(a, b);
}

template <class T, int N, class Set = Isa>
INGOT_INLINE Vec<T, N> rounding_shift(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (requires { Set::rounding_shift(a, b); }) return Set::rounding_shift(a, b);
  const Vec<T, N> dropped = shift_left(splat<N>(T(1)), b) - T(1);
  const Vec<T, N> half = (dropped >> 1) - (a >> (8 * sizeof(T) - 1));
  const Vec<T, N> down = shift_right(a, b);
  return (a & dropped) > half ? down + T(1) : down;
}

// For multipliers of at least 2^30.
template <int N, class Set = Isa>
INGOT_INLINE Vec<int32_t, N> mul_high_normal(Vec<int32_t, N> x, Vec<int32_t, N> multiplier) {
  if constexpr (requires { Set::mul_high_normal(x, multiplier); }) {
    return Set::mul_high_normal(x, multiplier);
  } else {
    return mul_high(x, multiplier);
  }
}

// x / 2^shift + offset with ties rounded up, for shifts of at least one.
template <int N, class Set = Isa>
INGOT_INLINE Vec<int32_t, N> shift_up_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
  if constexpr (requires { Set::shift_and_add(x, shift, offset); }) {
    return Set::shift_and_add(x, shift, offset);
  } else {
    return (x >> shift) + (x >> (shift - 1) & 1) + offset;
  }
}

// rounding_shift(x, shift) + offset, for shifts of at least one and an x above the lowest integer.
template <int N>
INGOT_INLINE Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
  return shift_up_and_add(x + (x >> 31), shift, offset);
}

// The larger of that and a floor, which is no lower than the offset and so hides how negative ties round.
template <int N>
INGOT_INLINE Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset, int32_t floor) {
  return max(shift_up_and_add(x, shift, offset), splat<N>(floor));
}

template <class Mask, int N>
INGOT_INLINE Vec<uint8_t, N> to_bool(Vec<Mask, N> mask) {
  return convert<uint8_t>(mask) & uint8_t{1};
}
template <class T, int N>
INGOT_INLINE Vec<uint8_t, N> nonzero(Vec<T, N> x) {
  return to_bool(x != T(0));
}
template <class T, int N>
INGOT_INLINE Vec<uint8_t, N> equal(Vec<T, N> a, Vec<T, N> b) {
  return to_bool(is_equal(a, b));
}
template <class T, int N>
INGOT_INLINE Vec<uint8_t, N> less(Vec<T, N> a, Vec<T, N> b) {
  return to_bool(is_less(a, b));
}
template <class T, int N>
INGOT_INLINE Vec<uint8_t, N> less_equal(Vec<T, N> a, Vec<T, N> b) {
  return to_bool(is_less_equal(a, b));
}
template <class T, int N>
INGOT_INLINE Vec<T, N> select(Vec<uint8_t, N> condition, Vec<T, N> a, Vec<T, N> b) {
  return convert<Signed<sizeof(T)>>(condition) != 0 ? a : b;
}

template <class To, class T, int N>
INGOT_INLINE Vec<To, N> cast(Vec<T, N> x) {
  if constexpr (is_float<T> && !is_float<To>) {
    constexpr T kPastHighest = T(highest<To>() / 2 + 1) * 2;
    const auto too_high = x >= kPastHighest;
    const Vec<T, N> safe = too_high || is_nan(x) ? splat<N>(T(0)) : max(x, splat<N>(T(lowest<To>())));
    return convert<Signed<sizeof(To)>>(too_high) ? splat<N>(highest<To>()) : convert<To>(safe);
  } else {
    return convert<To>(x);
  }
}

// x + offset, saturated to To. The offset lies in To's range, and the sum does not wrap.
template <class To, int N>
INGOT_INLINE Vec<To, N> narrow(Vec<int32_t, N> x, int32_t offset = 0) {
  return Isa::narrow<To>(x, offset);
}

template <class To, int Zero, int Low, int High, int N>
INGOT_INLINE Vec<To, N> narrow_within(Vec<int32_t, N> x) {
  return clamp(narrow<To>(x, Zero), To{Low}, To{High});
}

// Isa::requantize of mul_high_normal(x, multiplier), for shifts of at least two and a Low no less than Zero.
template <class To, int Zero, int Low, int High, int N, int M, class Set = Isa>
INGOT_INLINE Vec<To, N> requantize_product(Vec<int32_t, N> x, Vec<int32_t, N> multiplier, Vec<int32_t, M> shift) {
  if constexpr (requires { Set::template requantize_product<To, Zero, Low, High>(x, x, x); }) {
    return Set::template requantize_product<To, Zero, Low, High>(x, multiplier,
                                                                 shuffle<N>(shift, shift, [](int i) { return i % M; }));
  } else {
    return Set::template requantize<To, Zero, Low, High>(mul_high_normal(x, multiplier), shift);
  }
}

// Rounds a quotient that is known to be a number within 2^30.
template <class To, int N, int M>
INGOT_INLINE Vec<To, N> quantize_bounded(Vec<float, N> x, Vec<float, N> scale, Vec<To, M> zero) {
  const Vec<int32_t, N> whole = Isa::round_to_int(x / scale);
  if constexpr (M == 1) {
    return narrow<To>(whole, zero[0]);
  } else {
    return narrow<To>(whole + convert<int32_t>(zero));
  }
}

template <class To, int N, int M>
INGOT_INLINE Vec<To, N> quantize(Vec<float, N> x, Vec<float, N> scale, Vec<To, M> zero) {
  constexpr float kFar = 0x1p20F;
  x = x / scale;
  x = x > -kFar ? x : -kFar;  // NaN too.
  return quantize_bounded(x < kFar ? x : kFar, splat<N>(1.0F), zero);
}

template <class T, int N>
INGOT_INLINE Vec<float, N> dequantize(Vec<T, N> q, Vec<float, N> scale, Vec<T, N> zero) {
  using Wide = Either<sizeof(T) < 4, int32_t, int64_t>;
  return convert<float>(convert<Wide>(q) - convert<Wide>(zero)) * scale;
}

template <class T, class Byte, int N>
INGOT_INLINE Vec<T, N> lookup(const T* table, Vec<Byte, N> index) {
  return Isa::lookup(table, bitcast<uint8_t>(index));
}

}  // namespace ingot::kernels

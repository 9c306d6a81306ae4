// The thin vector layer that every kernel is written over. A scalar is a vector of one lane.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma clang diagnostic ignored "-Wpsabi"  // Vectors wider than a register cross only inlined calls.

// Kernels inline whole into their step, where shapes and strides are constants.
#define INGOT_INLINE [[gnu::always_inline]] inline
#define INGOT_LAMBDA __attribute__((always_inline))

namespace ingot::kernels {

// N is a power of two.
template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));

template <int N>
struct Constant {
  static constexpr int value = N;
};

// Stands for a size that is known only at run time, where a template asks for one.
constexpr int kDynamic = -1;

template <class T>
constexpr bool is_float = T(0.5) != T(0);
template <class T>
constexpr bool is_signed = T(-1) < T(0);
template <class A, class B>
constexpr bool is_same = __is_same(A, B);

template <bool First, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool First, class A, class B>
using Either = typename Choice<First, A, B>::Type;

template <int Bytes>
using Signed = Either<Bytes == 1, int8_t, Either<Bytes == 2, int16_t, Either<Bytes == 4, int32_t, int64_t>>>;
template <int Bytes>
using Unsigned = Either<Bytes == 1, uint8_t, Either<Bytes == 2, uint16_t, Either<Bytes == 4, uint32_t, uint64_t>>>;

// The infinities for floats.
template <class T>
constexpr T highest() {
  if constexpr (is_float<T>) {
    return __builtin_inff();
  } else {
    return T(~uint64_t{0} >> (64 - 8 * sizeof(T) + is_signed<T>));
  }
}
template <class T>
constexpr T lowest() {
  if constexpr (is_float<T>) {
    return -highest<T>();
  } else {
    return T(~highest<T>());
  }
}

constexpr int least(int a, int b) { return a < b ? a : b; }
constexpr int greatest(int a, int b) { return a < b ? b : a; }
constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
constexpr int floor_div(int a, int b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)); }
constexpr int power_of_two_from(int n) { return n <= 1 ? 1 : 2 * power_of_two_from((n + 1) / 2); }

// Calls f(Constant<0>) to f(Constant<Count - 1>).
template <int Count, class F, int... I>
INGOT_INLINE void unroll(const F& f) {
  if constexpr (sizeof...(I) == Count) {
    (f(Constant<I>{}), ...);
  } else {
    unroll<Count, F, I..., sizeof...(I)>(f);
  }
}

template <int N, class T>
INGOT_INLINE Vec<T, N> splat(T x) {
  return x;
}

// The same bytes as lanes of another type.
template <class To, class T, int N>
INGOT_INLINE auto bitcast(Vec<T, N> x) {
  return __builtin_bit_cast(Vec<To, N * sizeof(T) / sizeof(To)>, x);
}

template <class T, T... I>
struct Sequence {};

template <class Pick, class T, int N, int... I>
INGOT_INLINE Vec<T, sizeof...(I)> shuffle_lanes(Vec<T, N> a, Vec<T, N> b, Sequence<int, I...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Pick{}(I)...);
}

// M lanes, where lane i is lane pick(i) of a and b laid end to end; -1 leaves it undefined.
template <int M, class Pick, class T, int N>
INGOT_INLINE Vec<T, M> shuffle(Vec<T, N> a, Vec<T, N> b, Pick /*pick*/) {
  return shuffle_lanes<Pick>(a, b, __make_integer_seq<Sequence, int, M>{});
}

// Lanes [First, First + M); those past the end are undefined.
template <int First, int M, class T, int N>
INGOT_INLINE Vec<T, M> lanes_of(Vec<T, N> x) {
  return shuffle<M>(x, x, [](int i) { return First + i < N ? First + i : -1; });
}
template <class T, int N>
INGOT_INLINE Vec<T, N / 2> low_half(Vec<T, N> x) {
  return lanes_of<0, N / 2>(x);
}
template <class T, int N>
INGOT_INLINE Vec<T, N / 2> high_half(Vec<T, N> x) {
  return lanes_of<N / 2, N / 2>(x);
}
template <class T, int N>
INGOT_INLINE Vec<T, 2 * N> join(Vec<T, N> low, Vec<T, N> high) {
  return shuffle<2 * N>(low, high, [](int i) { return i; });
}

// Takes `Run` lanes from a and b in turn.
template <int Run = 1, class T, int N>
INGOT_INLINE Vec<T, 2 * N> zip(Vec<T, N> a, Vec<T, N> b) {
  return shuffle<2 * N>(a, b, [](int i) { return i / Run % 2 * N + i / (2 * Run) * Run + i % Run; });
}

// The sums of each `Count` lanes of as many vectors laid end to end, which `vector(index)` gives.
template <int Count, int First = 0, class Vector>
INGOT_INLINE auto add_neighbours(const Vector& vector) {
  if constexpr (Count == 1) {
    return vector(First);
  } else {
    const auto low = add_neighbours<Count / 2, First>(vector);
    const auto high = add_neighbours<Count / 2, First + Count / 2>(vector);
    constexpr int kLanes = sizeof low / sizeof low[0];
    return shuffle<kLanes>(low, high, [](int i) { return 2 * i; }) +
           shuffle<kLanes>(low, high, [](int i) { return 2 * i + 1; });
  }
}

// Whole vectors, at any alignment that suits their elements.
template <int N, class T>
INGOT_INLINE Vec<T, N> load(const T* source) {
  Vec<T, N> x;
  __builtin_memcpy(&x, source, sizeof x);
  return x;
}
template <class T, int N>
INGOT_INLINE void store(T* target, Vec<T, N> x) {
  __builtin_memcpy(target, &x, sizeof x);
}

// Applies f, which takes vectors of `Native` lanes, to a vector of any width.
template <int Native, class T, int N, class F, class... Rest>
INGOT_INLINE auto by_register(const F& f, Vec<T, N> x, Rest... rest) {
  if constexpr (N > Native) {
    return join(by_register<Native>(f, low_half(x), low_half(rest)...),
                by_register<Native>(f, high_half(x), high_half(rest)...));
  } else {
    return lanes_of<0, N>(f(lanes_of<0, Native>(x), lanes_of<0, Native>(rest)...));
  }
}

// On Helium, hides where a vector comes from, to avoid these miscompilations in clang 22:
// - A conversion between floats and integers and a multiplication by a power of two merge into a fixed-point VCVT,
//   which may get the wrong fraction bit count.
// - An ordered float comparison with a splat becomes VCMP.LT or VCMP.LE, which are true for NaN. So does x == x.
// - {0, 1, 2, ...} <= splat becomes VCTP, which tests for <.
template <class T, int N>
INGOT_INLINE Vec<T, N> make_opaque(Vec<T, N> x) {
#ifdef __ARM_FEATURE_MVE
  if constexpr (N > 1) {
    return by_register<16 / sizeof(T)>(
        [](Vec<T, 16 / sizeof(T)> part) INGOT_LAMBDA {
          asm("" : "+w"(part));
          return part;
        },
        x);
  } else if constexpr (is_same<T, float>) {
    float scalar = x[0];
    asm("" : "+t"(scalar));
    return scalar;
  }
#endif
  return x;
}

template <class T, int N>
INGOT_INLINE Vec<T, N> make_floats_opaque(Vec<T, N> x) {
  return is_same<T, float> ? make_opaque(x) : x;
}

template <class T, int... I>
INGOT_INLINE Vec<T, sizeof...(I)> numbered_lanes(Sequence<int, I...> /*lanes*/) {
  return Vec<T, sizeof...(I)>{T(I)...};
}
// 0, 1, 2, ...
template <class T, int N>
INGOT_INLINE Vec<T, N> lane_numbers() {
  return make_opaque(numbered_lanes<T>(__make_integer_seq<Sequence, int, N>{}));
}

template <class To, class T, int N>
INGOT_INLINE Vec<To, N> convert(Vec<T, N> x) {
  if constexpr (is_float<To> == is_float<T>) {
    return __builtin_convertvector(x, Vec<To, N>);
  } else {
    return make_floats_opaque(__builtin_convertvector(make_floats_opaque(x), Vec<To, N>));
  }
}

// Comparisons for operands that may be NaN. Each returns a mask.
template <class T, int N>
INGOT_INLINE auto is_less(Vec<T, N> a, Vec<T, N> b) {
  return N == 1 ? a < b : make_floats_opaque(a) < make_floats_opaque(b);
}
template <class T, int N>
INGOT_INLINE auto is_less_equal(Vec<T, N> a, Vec<T, N> b) {
  return N == 1 ? a <= b : make_floats_opaque(a) <= make_floats_opaque(b);
}
template <class T, int N>
INGOT_INLINE auto is_equal(Vec<T, N> a, Vec<T, N> b) {
  return a == (N == 1 || __builtin_constant_p(b[0]) ? b : make_floats_opaque(b));
}
template <class T, int N>
INGOT_INLINE auto is_nan(Vec<T, N> x) {
  return !is_equal(x, x);
}

// Covers [begin, end) with calls f(Constant<lanes>, first, count), where count is less than the lanes only at the end.
// `end` is `begin` plus a multiple of `Lanes`, or else `Size`; any end will do if that is kDynamic.
template <int Lanes, int Size, class F>
INGOT_INLINE void for_lanes(int begin, int end, const F& f) {
  int first = begin;
  if constexpr (Size == kDynamic || Size >= Lanes) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (; first + Lanes <= end; first += Lanes) f(Constant<Lanes>{}, first, Lanes);
  }
  if constexpr (Size == kDynamic && Lanes > 1) {
    if (first < end) f(Constant<Lanes>{}, first, end - first);
  } else if constexpr (Size % Lanes > 0) {
    if (first < end) f(Constant<power_of_two_from(Size % Lanes)>{}, Size / Lanes * Lanes, Size % Lanes);
  }
}

}  // namespace ingot::kernels

// Reductions and running reductions.
#pragma once

#include "kernels/elementwise.h"
#include "kernels/memory.h"
#include "kernels/summation.h"

namespace ingot::kernels {

enum class Combine : int32_t { Sum, Product, Min, Max, Replace };

template <Combine How, class T>
constexpr T identity() {
  if (How == Combine::Min) return highest<T>();
  return How == Combine::Max ? lowest<T>() : T(How == Combine::Product);
}

template <Combine How, class T, int N>
INGOT_INLINE Vec<T, N> combine(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (How == Combine::Sum) return a + b;
  if constexpr (How == Combine::Product) return a * b;
  if constexpr (How == Combine::Min) return min(a, b);
  if constexpr (How == Combine::Max) return max(a, b);
  return b;
}

// Takes in the first `count` lanes of x.
template <Combine How, class T, int N, int M>
INGOT_INLINE void accumulate(Vec<T, N>& total, Vec<T, M> x, int count) {
  using Lane = Unsigned<sizeof(T)>;  // Bytes come in up to 256 lanes.
  const Vec<T, N> wide = lanes_of<0, N>(x);
  total =
      combine<How>(total, count == N ? wide : (lane_numbers<Lane, N>() <= Lane(count - 1) ? wide : identity<How, T>()));
}

template <Combine How, bool WithoutNan = false, class T, int N>
INGOT_INLINE Vec<T, 1> combine_lanes(Vec<T, N> x) {
  if constexpr (N == 1) {
    return x;
  } else if constexpr (is_float<T> && (How == Combine::Min || How == Combine::Max) && !WithoutNan) {
    // One test for NaN beside the comparisons is quicker than one within each.
    return __builtin_reduce_or(is_nan(x)) != 0 ? splat<1>(T(__builtin_nanf(""))) : combine_lanes<How, true>(x);
  } else {
    const auto pair = []<int M>(Vec<T, M> a, Vec<T, M> b) INGOT_LAMBDA {
      if constexpr (WithoutNan) return (How == Combine::Min ? b < a : b > a) ? b : a;
      return combine<How>(a, b);
    };
    if constexpr (N == 4 && sizeof(T) == 4 && !Isa::kSmallCore) {
      // Narrower vectors would pass through integer registers.
      x = pair(x, shuffle<4>(x, x, [](int i) { return i ^ 2; }));
      return lanes_of<0, 1>(pair(x, shuffle<4>(x, x, [](int i) { return i ^ 1; })));
    } else {
      return combine_lanes<How, WithoutNan>(pair(low_half(x), high_half(x)));
    }
  }
}

// Whether a quarter of the lanes, or fewer, hold all but a trace of the sum of `squares`.
template <int N>
INGOT_INLINE bool is_dominated_by_few_lanes(Vec<float, N> squares) {
  const float threshold = combine_lanes<Combine::Sum>(squares)[0] * 0x1p-12F;
  return threshold > 0 && -__builtin_reduce_add(squares > threshold) <= N / 4;
}

template <Combine How, class T>
void cumulate(const T* row, int size, T* out) {
  if constexpr (is_float<T> && How == Combine::Sum) {
    CompensatedSum<T, 1> total;
    for (int i = 0; i < size; ++i) {
      total.add(load<1>(row + i));
      out[i] = total.get_sum()[0];
    }
  } else {
    Vec<T, 1> total = identity<How, T>();
    for (int i = 0; i < size; ++i) {
      total = combine<How>(total, load<1>(row + i));
      out[i] = total[0];
    }
  }
}

}  // namespace ingot::kernels

// Loads and stores of the first `count` lanes of a vector. They touch no byte outside those lanes' span.
#pragma once

#include "kernels/isa.h"

namespace ingot::kernels {

template <int N, class T>
INGOT_INLINE Vec<T, N> load(const T* source, int count) {
  return count == N && N * sizeof(T) >= Isa::kLeastPlainBytes ? load<N>(source) : Isa::load_part<N>(source, count);
}

template <class T, int N>
INGOT_INLINE void store(T* target, Vec<T, N> x, int count) {
  count == N && N * sizeof(T) >= Isa::kLeastPlainBytes ? store(target, x) : Isa::store_part(target, x, count);
}

// A vector as single lanes are best reached: in its registers, or in memory.
template <class T, int N>
struct LanesInMemory {
  alignas(Vec<T, N>) T lanes[N];
  INGOT_INLINE T& operator[](int lane) { return lanes[lane]; }
};
template <class T, int N>
using LaneArray = Either<Isa::kReachesLanes, Vec<T, N>, LanesInMemory<T, N>>;

// Lane i is source[offset(i)].
template <int N, class T, class Offset>
INGOT_INLINE Vec<T, N> gather(const T* source, int count, const Offset& offset) {
  LaneArray<T, N> x{};
#pragma clang loop unroll_count(16) vectorize(disable)
  for (int lane = 0; lane < count; ++lane) x[lane] = source[offset(lane)];
  return __builtin_bit_cast(Vec<T, N>, x);
}

template <int N, class T>
INGOT_INLINE Vec<T, N> load_strided(const T* source, int stride, int count) {
  return gather<N>(source, count, [&](int lane) INGOT_LAMBDA { return static_cast<ptrdiff_t>(lane) * stride; });
}

// For a small stride, where reading the gaps too is quicker.
template <int N, int Stride, class T>
INGOT_INLINE Vec<T, N> load_every(const T* source, int count) {
  const auto span = load<N * power_of_two_from(Stride)>(source, (count - 1) * Stride + 1);
  return shuffle<N>(span, span, [](int i) { return i * Stride; });
}

template <class T, int N>
INGOT_INLINE void store_strided(T* target, int stride, Vec<T, N> vector, int count) {
  auto x = __builtin_bit_cast(LaneArray<T, N>, vector);
#pragma clang loop unroll_count(16) vectorize(disable)
  for (int lane = 0; lane < count; ++lane) target[static_cast<ptrdiff_t>(lane) * stride] = x[lane];
}

// Stores lane 0 of each of up to four parts, then lane 1 of each, and so on.
template <int Parts, class T, int N>
INGOT_INLINE void store_interleaved(T* target, const Vec<T, N> (&parts)[Parts], int count) {
  const auto get_part = [&](int index) INGOT_LAMBDA { return Isa::copy_shuffle_operand(parts[index % Parts]); };
  const auto mixed =
      shuffle<N * power_of_two_from(Parts)>(join(get_part(0), get_part(1)), join(get_part(2), get_part(3)),
                                            [](int i) { return i < N * Parts ? i % Parts * N + i / Parts : -1; });
  store(target, mixed, count * Parts);
}

// `size` is `Size` unless that is kDynamic.
template <int Lanes, int Size, class To, class From>
INGOT_INLINE void copy(To* target, const From* source, int size) {
  if constexpr (is_same<To, From> && Size > 0 && Size * sizeof(To) <= Isa::kInlineCopyBytes) {
    return __builtin_memcpy_inline(target, source, Size * sizeof(To));
  }
  for_lanes<Lanes, Size>(0, size, [&]<int N>(Constant<N>, int first, int count) INGOT_LAMBDA {
    store(target + first, convert<To>(load<N>(source + first, count)), count);
  });
}

template <int Lanes, int Size, class T>
INGOT_INLINE void fill(T* target, T value, int size) {
  for_lanes<Lanes, Size>(0, size, [&]<int N>(Constant<N>, int first, int count) INGOT_LAMBDA {
    store(target + first, splat<N>(value), count);
  });
}

// Each round zips rows half the square apart, which moves one bit of the row's number into the lane's.
template <class T, int N>
INGOT_INLINE void transpose(Vec<T, N> (&rows)[N]) {
#pragma unroll
  for (int round = 1; round < N; round *= 2) {
    Vec<T, 2 * N> zipped[ceil_div(N, 2)];
#pragma unroll
    for (int i = 0; i < N / 2; ++i) zipped[i] = zip(rows[i], rows[i + N / 2]);
#pragma unroll
    for (int i = 0; i < N; ++i) rows[i] = i % 2 == 0 ? low_half(zipped[i / 2]) : high_half(zipped[i / 2]);
  }
}

// Stores `height` rows of `width` elements, whose columns are given.
template <class T, int N>
INGOT_INLINE void store_transposed(T* target, ptrdiff_t pitch, Vec<T, N> (&columns)[N], int width, int height) {
  transpose(columns);
#pragma unroll
  for (int row = 0; row < N; ++row) {
    if (row < height) store(target + row * pitch, columns[row], width);
  }
}

// The columns of `height` rows of `Width` elements, of which part(row, left, count) gives a vector.
template <class T, int N, int Width, class Part>
INGOT_INLINE void make_columns(Vec<T, N> (&columns)[Width], int height, const Part& part) {
#pragma unroll
  for (int left = 0; left < Width; left += N) {
    Vec<T, N> square[N];
#pragma unroll
    for (int row = 0; row < N; ++row) {
      square[row] = row < height ? part(row, left, least(N, Width - left)) : Vec<T, N>{};
    }
    transpose(square);
#pragma unroll
    for (int i = 0; i < least(N, Width - left); ++i) columns[left + i] = square[i];
  }
}

template <class T, int N, int Width>
INGOT_INLINE void store_columns(T* target, ptrdiff_t pitch, const Vec<T, N> (&columns)[Width], int height) {
  if constexpr (Width > 1 && Width <= 4) {
    if (pitch == Width) return store_interleaved(target, columns, height);
  }
#pragma unroll
  for (int left = 0; left < Width; left += N) {
    Vec<T, N> square[N];
#pragma unroll
    for (int i = 0; i < N; ++i) square[i] = columns[least(left + i, Width - 1)];
    store_transposed(target + left, pitch, square, least(N, Width - left), height);
  }
}

// A value for each column, as a wrapping epilogue reads it.
template <class T, int Columns, int Lanes>
class Cycle {
 public:
  INGOT_INLINE explicit Cycle(const T* values) {
#pragma clang loop unroll(disable)
    for (int first = 0; first < Columns + Lanes; first += Columns)
      copy<Lanes, Columns>(values_ + first, values, Columns);
  }

  template <int N>
  INGOT_INLINE Vec<T, N> at(unsigned column) const {
    return lanes_of<0, N>(load<Lanes>(values_ + column % Columns));
  }

 private:
  alignas(128) T values_[2 * Columns + Lanes];
};

}  // namespace ingot::kernels

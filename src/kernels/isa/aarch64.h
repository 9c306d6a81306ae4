// AArch64: NEON, and the dot-product and 8-bit matrix extensions.
#pragma once

#include <arm_neon.h>

#include "kernels/isa/generic.h"

namespace ingot::kernels {

// clang does not inline an intrinsic that is passed by its address.
#define INGOT_NEON(intrinsic) [](auto... operands) INGOT_LAMBDA { return intrinsic(operands...); }

// Applies f, which takes and gives NEON's own types, to each register of the vectors.
template <class To, class T, int N, class F, class... Rest>
INGOT_INLINE Vec<To, N> by_neon(const F& f, Vec<T, N> x, Rest... rest) {
  constexpr int kLanes = 16 / sizeof(T);
  return by_register<kLanes>([&](auto... parts) INGOT_LAMBDA { return Vec<To, kLanes>(f(parts...)); }, x, rest...);
}

struct Isa : GenericIsa {
  static constexpr bool kRoundsFloats = true;
  static constexpr bool kStoresInterleaved = true;
  static constexpr int kStackAlignment = 16;

  // FMIN and FMAX pass NaN on.
  template <int N>
  INGOT_INLINE static Vec<float, N> min(Vec<float, N> a, Vec<float, N> b) {
    return by_neon<float>(INGOT_NEON(vminq_f32), a, b);
  }
  template <int N>
  INGOT_INLINE static Vec<float, N> max(Vec<float, N> a, Vec<float, N> b) {
    return by_neon<float>(INGOT_NEON(vmaxq_f32), a, b);
  }

  template <int N>
  INGOT_INLINE static Vec<int32_t, N> round_to_int(Vec<float, N> x) {
    return by_neon<int32_t>(INGOT_NEON(vcvtnq_s32_f32), x);
  }

  template <class To, int N>
  INGOT_INLINE static Vec<To, N> narrow(Vec<int32_t, N> x, int32_t offset) {
    if constexpr (sizeof(To) > 2) {
      return GenericIsa::narrow<To>(x, offset);
    } else if constexpr (sizeof(To) == 2) {
      return is_signed<To> ? by_neon<To>(INGOT_NEON(vqmovn_s32), x + offset)
                           : by_neon<To>(INGOT_NEON(vqmovun_s32), x + offset);
    } else {
      const auto words =
          __builtin_elementwise_add_sat(by_neon<int16_t>(INGOT_NEON(vqmovn_s32), x), splat<N>(int16_t(offset)));
      return is_signed<To> ? by_neon<To>(INGOT_NEON(vqmovn_s16), words) : by_neon<To>(INGOT_NEON(vqmovun_s16), words);
    }
  }

  // Four look-ups of 64 entries each. An index outside a look-up's entries leaves its lane as it was.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> lookup(const T* table, Vec<uint8_t, N> index) {
    if constexpr (sizeof(T) > 1 || N < 4) {
      return GenericIsa::lookup(table, index);
    } else {
      const auto quarter = [&](int first) INGOT_LAMBDA {
        const auto* entries = reinterpret_cast<const uint8_t*>(table) + first;
        return uint8x16x4_t{load<16>(entries), load<16>(entries + 16), load<16>(entries + 32), load<16>(entries + 48)};
      };
      return by_neon<T>(
          [&](Vec<uint8_t, 16> part) INGOT_LAMBDA {
            uint8x16_t found = vqtbl4q_u8(quarter(0), part);
#pragma unroll
            for (int first = 64; first < 256; first += 64)
              found = vqtbx4q_u8(found, quarter(first), part ^ uint8_t(first));
            return found;
          },
          index);
    }
  }

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (sizeof(T) == 2) {
      return by_neon<T>(INGOT_NEON(vqrdmulhq_s16), a, b);
    } else {
      return by_neon<T>(INGOT_NEON(vqrdmulhq_s32), a, b);
    }
  }

  // SRSHL rounds ties up, so a negative number that is shifted at all is first made one less.
  template <int N>
  INGOT_INLINE static Vec<int32_t, N> rounding_shift(Vec<int32_t, N> x, Vec<int32_t, N> shift) {
    return shift_and_add(__builtin_elementwise_add_sat(x, (x & -shift) >> 31), shift, 0);
  }

  template <int N>
  INGOT_INLINE static Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
    return by_neon<int32_t>(INGOT_NEON(vrshlq_s32), x, -shift) + offset;
  }

  // clamp(rounding_shift(x, shift) + Zero, Low, High) as bytes, for shifts of at least one.
  template <class To, int Zero, int Low, int High, int N, int M>
  INGOT_INLINE static Vec<To, N> requantize(Vec<int32_t, N> x, Vec<int32_t, M> shift) {
    // How ties round matters only where negative results survive.
    if constexpr (Low < Zero) x = __builtin_elementwise_add_sat(x, x >> 31);
    const auto shifts = shuffle<N>(shift, shift, [](int i) { return i % M; });
    const Vec<To, N> bytes = narrow<To>(shift_and_add(x, shifts, 0), Zero);
    return __builtin_elementwise_min(__builtin_elementwise_max(bytes, splat<N>(To{Low})), splat<N>(To{High}));
  }
};

// The base of a form that loads several steps of each row at once, and multiplies by the lanes of that register.
// `Dot::multiply<Rows, Vectors, Steps>` takes `Steps` steps, which is 1 or `Run`.
template <class Dot, class A, class B, int Lanes, int Depth, int Run>
struct ByLaneDot : RegisterDot<Dot, A, B, Lanes, Depth> {
  using Sum = typename ByLaneDot::RegisterDot::Sum;
  using Sums = Vec<Sum, Lanes>;

  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<Dot>& in, Sum* out) {
    Sums sums[Rows][Vectors];
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = load<Lanes>(in.initial + i % Vectors * Lanes);
    }
    for_runs<Vectors>(in, [&]<int Steps>(Constant<Steps>, const A* a, const B* b) INGOT_LAMBDA {
      decltype(Dot::widened(load<Steps * Depth>(a))) rows[Rows];
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        rows[row] = Dot::widened(load<Steps * Depth>(a + static_cast<ptrdiff_t>(row) * in.a_pitch));
      }
      unroll<Steps>([&]<int Step>(Constant<Step>) INGOT_LAMBDA {
#pragma unroll
        for (int v = 0; v < Vectors; ++v) {
          const auto columns = Dot::widened(load<Lanes * Depth>(b + (Step * Vectors + v) * Lanes * Depth));
#pragma unroll
          for (int row = 0; row < Rows; ++row) {
            sums[row][v] = Dot::mac(sums[row][v], repeat_step<Step>(rows[row]), columns);
          }
        }
      });
    });
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) store(out + i * Lanes, sums[i / Vectors][i % Vectors]);
  }

  template <class V>
  INGOT_INLINE static V widened(V x) {
    return x;
  }

 protected:
  // Calls f(Constant<steps>, a, b) for each whole run of steps, and then for each step that is left.
  template <int Vectors, class F>
  INGOT_INLINE static void for_runs(const TileOperands<Dot>& in, const F& f) {
    const A* a = in.a;
    const B* b = in.b;
    const char* ahead = in.ahead;
#pragma clang loop unroll(disable)
    for (unsigned left = unsigned(in.steps) / Run; left > 0;
         --left, a += Run * Depth, b += Run * Vectors * Lanes * Depth) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += Run * in.ahead_stride;
      f(Constant<Run>{}, a, b);
    }
#pragma clang loop unroll(disable)
    for (unsigned left = unsigned(in.steps) % Run; left > 0; --left, a += Depth, b += Vectors * Lanes * Depth) {
      f(Constant<1>{}, a, b);
    }
  }

 private:
  // clang folds this into the multiply.
  template <int Step, class T, int N>
  INGOT_INLINE static auto repeat_step(Vec<T, N> row) {
    const auto groups = bitcast<Either<Depth == 1, T, Unsigned<Depth * sizeof(T)>>>(row);
    return bitcast<T>(shuffle<Lanes>(groups, groups, [](int) { return Step; }));
  }
};

struct FloatDot : ByLaneDot<FloatDot, float, float, 4, 1, 4> {
  INGOT_INLINE static Sums mac(Sums sums, As a, Bs b) { return __builtin_elementwise_fma(a, b, sums); }
};

// SMLAL and SMLAL2. Bytes stay bytes in memory, and are widened in registers.
template <class T>
struct WideningDot : ByLaneDot<WideningDot<T>, T, T, 8, 1, 8> {
  template <int N>
  INGOT_INLINE static Vec<int16_t, N> widened(Vec<T, N> x) {
    return convert<int16_t>(x);
  }
  template <class Narrow>
  INGOT_INLINE static Vec<int32_t, 8> mac(Vec<int32_t, 8> sums, Vec<Narrow, 8> a, Vec<Narrow, 8> b) {
    return sums + by_register<4>([](auto x, auto y) INGOT_LAMBDA { return Vec<int32_t, 4>(vmull_s16(x, y)); },
                                 convert<int16_t>(a), convert<int16_t>(b));
  }
};

using WordDot = WideningDot<int16_t>;

#ifdef __ARM_FEATURE_DOTPROD
struct ByteDot : ByLaneDot<ByteDot, int8_t, int8_t, 4, 4, 4> {
  INGOT_INLINE static Sums mac(Sums sums, As a, Bs b) { return vdotq_s32(sums, b, a); }
};
#else
using ByteDot = WideningDot<int8_t>;
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8
// SMMLA multiplies eight bytes of two rows by eight of two columns, into a register of 2 x 2 sums.
struct MatrixDot : ByLaneDot<MatrixDot, int8_t, int8_t, 4, 8, 2> {
  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<MatrixDot>& in, Sum* out) {
    constexpr int kPairs = ceil_div(Rows, 2);
    constexpr int kSquares = 2 * Vectors;
    Sums sums[kPairs][kSquares];
#pragma unroll
    for (int i = 0; i < kPairs * kSquares; ++i) {
      const auto initial = load<2>(in.initial + i % kSquares * 2);
      sums[i / kSquares][i % kSquares] = join(initial, initial);
    }
    for_runs<Vectors>(in, [&]<int Steps>(Constant<Steps>, const A* a, const B* b) INGOT_LAMBDA {
      // An odd last row is paired with itself.
      const auto row = [&](int index) INGOT_LAMBDA {
        return bitcast<int64_t>(load<8 * Steps>(a + static_cast<ptrdiff_t>(least(index, Rows - 1)) * in.a_pitch));
      };
      Vec<int8_t, 16> pairs[Steps][kPairs];
#pragma unroll
      for (int pair = 0; pair < kPairs; ++pair) {
        const auto both = zip(row(2 * pair), row(2 * pair + 1));
        pairs[0][pair] = bitcast<int8_t>(lanes_of<0, 2>(both));
        pairs[Steps - 1][pair] = bitcast<int8_t>(lanes_of<2 * Steps - 2, 2>(both));
      }
#pragma unroll
      for (int i = 0; i < Steps * kSquares; ++i) {
        const auto columns = load<16>(b + i * 16);
#pragma unroll
        for (int pair = 0; pair < kPairs; ++pair) {
          sums[pair][i % kSquares] = vmmlaq_s32(sums[pair][i % kSquares], pairs[i / kSquares][pair], columns);
        }
      }
    });
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Sums* squares = &sums[i / Vectors / 2][i % Vectors * 2];
      const auto both = zip(bitcast<int64_t>(squares[0]), bitcast<int64_t>(squares[1]));
      store(out + i * kLanes, bitcast<Sum>(i / Vectors % 2 == 0 ? low_half(both) : high_half(both)));
    }
  }
};
#endif

}  // namespace ingot::kernels

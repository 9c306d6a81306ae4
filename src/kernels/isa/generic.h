// What an instruction set may replace. Its header defines `Isa`, derived from GenericIsa, and its dot forms.
#pragma once

#include "kernels/vector.h"

namespace ingot::kernels {

struct GenericIsa {
  static constexpr bool kRoundsFloats = false;  // Has instructions for floor, ceil and round.
  // Has `fraction` and `pick_of_32`, and `scale_by_power_of_two` rounds any power down.
  static constexpr bool kSplitsFloats = false;
  static constexpr int kInlineCopyBytes = 0;   // Up to this size, a few overlapping moves are the quickest copy.
  static constexpr int kLeastPlainBytes = 1;   // Shorter vectors are loaded and stored as parts, even when full.
  static constexpr bool kReachesLanes = true;  // Single lanes of a register can be read and set.
  static constexpr int kStackAlignment = 128;
  // Few registers and no cache: sums go straight to their epilogue.
  static constexpr bool kSmallCore = false;
  static constexpr bool kStoresInterleaved = false;  // One instruction stores the lanes of four vectors in turn.

  // The first `count` lanes only: no other byte is touched.
  template <int N, class T>
  INGOT_INLINE static Vec<T, N> load_part(const T* source, int count) {
    Vec<T, N> x{};
    __builtin_memcpy(&x, source, count * sizeof(T));
    return x;
  }
  template <class T, int N>
  INGOT_INLINE static void store_part(T* target, Vec<T, N> x, int count) {
    __builtin_memcpy(target, &x, count * sizeof(T));
  }

  // Returns x, as an operand of a shuffle whose other operands may be the same value.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> copy_shuffle_operand(Vec<T, N> x) {
    return x;
  }

  // To nearest, ties to even, for magnitudes up to 2^22. Larger ones below 2^31 stay that large and keep their sign.
  template <int N>
  INGOT_INLINE static Vec<int32_t, N> round_to_int(Vec<float, N> x) {
    constexpr float kDropsFraction = 0x1.8p23F;
    return convert<int32_t>((x + kDropsFraction) - kDropsFraction);
  }

  // x + offset, saturated to To. The offset lies in To's range, and the sum does not wrap.
  template <class To, int N>
  INGOT_INLINE static Vec<To, N> narrow(Vec<int32_t, N> x, int32_t offset) {
    x = __builtin_elementwise_max(x + offset, splat<N>(int32_t{lowest<To>()}));
    return convert<To>(__builtin_elementwise_min(x, splat<N>(int32_t{highest<To>()})));
  }

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> lookup(const T* table, Vec<uint8_t, N> index) {
    uint8_t places[N];
    T found[N];
    store(places, index);
#pragma clang loop unroll_count(8) vectorize(disable)
    for (int lane = 0; lane < N; ++lane) found[lane] = table[places[lane]];
    return load<N>(found);
  }

  // x * 2^n, for a whole n within twice the type's range of exponents.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> scale_by_power_of_two(Vec<T, N> x, Vec<T, N> n) {
    using Bits = Signed<sizeof(T)>;
    constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
    constexpr Bits kBias = sizeof(T) == 4 ? 127 : 1023;
    const auto whole = convert<Bits>(convert<int32_t>(n == n ? n : T(0)));
    const auto half = whole >> 1;
    return x * bitcast<T>((half + kBias) << kFractionBits) * bitcast<T>((whole - half + kBias) << kFractionBits);
  }

  // 1 / x within two units in the last place, for a normal x.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> reciprocal(Vec<T, N> x) {
    return T(1) / x;
  }

  // See Fn::MulHigh.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
    using Wide = Signed<2 * sizeof(T)>;
    constexpr int kShift = 8 * sizeof(T) - 1;
    const auto high = convert<T>((convert<Wide>(a) * convert<Wide>(b) + (Wide{1} << (kShift - 1))) >> kShift);
    return high == lowest<T>() ? splat<N>(highest<T>()) : high;  // Only lowest * lowest gives this, by overflow.
  }

  // Around all the steps of a network that uses the matrix unit.
  static void enter_matrix_unit() {}
  static void leave_matrix_unit() {}
};

// Where a tile finds its operands.
template <class Dot>
struct TileOperands {
  const typename Dot::A* a;  // Rows, `a_pitch` apart, of steps * depth elements.
  int a_pitch;
  const typename Dot::B* b;  // [steps][vectors][lanes][depth]
  int steps;
  const typename Dot::Sum* initial;  // [vectors][lanes]: what every row starts from.
  const char* ahead;                 // Worth prefetching, `ahead_stride` bytes further with each step.
  int ahead_stride;
};

// The base of a dot form (see DotForm) whose sums stay in vector registers. `Dot` supplies
// `mac(sums, a, b)`, which adds to each lane the products of its `Depth` elements of a and b.
// With a `Fold`, that many lanes of the sums share a column, and are added up at the end.
template <class Dot, class AType, class BType, int Lanes, int Depth, int Fold = 1>
struct RegisterDot {
  using A = AType;
  using B = BType;
  using Sum = Either<is_float<A>, Either<sizeof(A) == 8, double, float>, int32_t>;
  using Sums = Vec<Sum, Lanes * Fold>;
  using As = Vec<A, Lanes * Depth>;
  using Bs = Vec<B, Lanes * Depth>;
  static constexpr int kLanes = Lanes;
  static constexpr int kDepth = Depth;
  static constexpr bool kPrefetches = true;

  // The same `Depth` elements for every lane.
  INGOT_INLINE static As repeat(const A* a) {
    if constexpr (constexpr int kWords = Depth * sizeof(A) / 4; kWords > 2) {
      const auto words = bitcast<uint32_t>(load<Depth>(a));
      return bitcast<A>(shuffle<Lanes * kWords>(words, words, [](int i) { return i % kWords; }));
    } else {
      Unsigned<Depth * sizeof(A)> group;
      __builtin_memcpy(&group, a, sizeof group);
      return bitcast<A>(splat<Lanes>(group));
    }
  }

  // Writes [Rows][Vectors][lanes] sums.
  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<Dot>& in, Sum* out) {
    Sums sums[Rows][Vectors];
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] =
          shuffle<Lanes * Fold>(load<Lanes>(in.initial + i % Vectors * Lanes), Vec<Sum, Lanes>{},
                                [](int lane) { return lane % Fold == 0 ? lane / Fold : Lanes; });
    }
    const A* a = in.a;
    const B* b = in.b;
    const char* ahead = in.ahead;
    const auto step = [&]() INGOT_LAMBDA {
      Bs columns[Vectors];
#pragma unroll
      for (int v = 0; v < Vectors; ++v) columns[v] = load<Lanes * Depth>(b + v * Lanes * Depth);
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        const As repeated = Dot::repeat(a + static_cast<ptrdiff_t>(row) * in.a_pitch);
#pragma unroll
        for (int v = 0; v < Vectors; ++v) sums[row][v] = Dot::mac(sums[row][v], repeated, columns[v]);
      }
      a += Depth;
      b += Vectors * Lanes * Depth;
    };
    // With AVX2 a step is so short that the loop's own work would show.
    constexpr int kTogether = Dot::kPrefetches && sizeof(Bs) == 32 && Rows > 1 ? 4 : 1;
    int left = in.steps;
#pragma clang loop unroll(disable)
    for (; left >= kTogether; left -= kTogether, ahead += kTogether * in.ahead_stride) {
      if constexpr (Dot::kPrefetches) __builtin_prefetch(ahead, 0, 2);
#pragma unroll
      for (int i = 0; i < kTogether; ++i) step();
    }
#pragma clang loop unroll(disable)
    for (; kTogether > 1 && left > 0; --left) step();
#pragma unroll
    for (int i = 0; i < Rows * Vectors; i += Fold) {
      const Sums totals = add_neighbours<Fold>([&](int k) INGOT_LAMBDA {
        return i + k < Rows * Vectors ? sums[(i + k) / Vectors][(i + k) % Vectors] : Sums{};
      });
      if (i + Fold <= Rows * Vectors) {
        store(out + i * Lanes, totals);
      } else {
        __builtin_memcpy_inline(out + i * Lanes, &totals, Rows * Vectors % Fold * Lanes * sizeof(Sum));
      }
    }
  }
};

// A form with `Fold` times fewer columns to a register, and as many times the depth, for products of few columns.
template <class Dot, int Fold>
struct FoldedDot : RegisterDot<FoldedDot<Dot, Fold>, typename Dot::A, typename Dot::B, Dot::kLanes / Fold,
                               Dot::kDepth * Fold, Fold> {
  INGOT_INLINE static auto mac(typename Dot::Sums sums, typename Dot::As a, typename Dot::Bs b) {
    return Dot::mac(sums, a, b);
  }
};

template <class T, int Lanes>
struct MultiplyAddDot : RegisterDot<MultiplyAddDot<T, Lanes>, T, T, Lanes, 1> {
  INGOT_INLINE static Vec<T, Lanes> repeat(const T* a) { return *a; }
  INGOT_INLINE static Vec<T, Lanes> mac(Vec<T, Lanes> sums, Vec<T, Lanes> a, Vec<T, Lanes> b) { return sums + a * b; }
};

template <int Lanes>
struct PairDot : RegisterDot<PairDot<Lanes>, int16_t, int16_t, Lanes, 2> {
  INGOT_INLINE static Vec<int32_t, Lanes> mac(Vec<int32_t, Lanes> sums, Vec<int16_t, 2 * Lanes> a,
                                              Vec<int16_t, 2 * Lanes> b) {
    const auto products = convert<int32_t>(a) * convert<int32_t>(b);
    return sums + (shuffle<Lanes>(products, products, [](int i) { return 2 * i; }) +
                   shuffle<Lanes>(products, products, [](int i) { return 2 * i + 1; }));
  }
};

}  // namespace ingot::kernels

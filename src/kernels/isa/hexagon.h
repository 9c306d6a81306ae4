// Hexagon with 128-byte HVX, from v66 on. Vectors hold integers only.
#pragma once

#include "kernels/hexagon/byte_dot.h"
#include "kernels/hexagon/helpers.h"
#include "kernels/isa/generic.h"

namespace ingot::kernels {

struct Isa : GenericIsa {
  static constexpr int kLeastPlainBytes = hvx::kBytes;
  static constexpr bool kReachesLanes = false;

  template <int N, class T>
  INGOT_INLINE static Vec<T, N> load_part(const T* source, int count) {
    if constexpr (N * sizeof(T) > hvx::kBytes) {
      return join(load_some<N / 2>(source, count),
                  count > N / 2 ? load_some<N / 2>(source + N / 2, count - N / 2) : Vec<T, N / 2>{});
    } else if constexpr (is_scalar<T, N>) {
      return count == N ? load<N>(source) : GenericIsa::load_part<N>(source, count);
    } else {
      return hvx::cooked<T, N>(hvx::load_bytes(source, count * sizeof(T)));
    }
  }

  template <class T, int N>
  INGOT_INLINE static void store_part(T* target, Vec<T, N> x, int count) {
    if constexpr (N * sizeof(T) > hvx::kBytes) {
      if (count < N / 2) return store_part(target, low_half(x), count);
      store(target, low_half(x));
      if (count > N / 2) store_part(target + N / 2, high_half(x), count - N / 2);
    } else if constexpr (is_scalar<T, N>) {
      count == N ? store(target, x) : GenericIsa::store_part(target, x, count);
    } else {
      hvx::store_bytes(target, hvx::raw(x), count * sizeof(T));
    }
  }

  // clang turns a comparison and a select into sfmin or sfmax, which drop a NaN operand.
  template <class T, int N>
    requires(is_float<T>)
  INGOT_INLINE static Vec<T, N> min(Vec<T, N> a, Vec<T, N> b) {
    return a != a || b != b ? a + b : (b < a ? b : a);
  }
  template <class T, int N>
    requires(is_float<T>)
  INGOT_INLINE static Vec<T, N> max(Vec<T, N> a, Vec<T, N> b) {
    return a != a || b != b ? a + b : (b > a ? b : a);
  }

  // clang miscompiles a shuffle that repeats the lanes of half a register three times, so it must not see a repeat.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> copy_shuffle_operand(Vec<T, N> x) {
    if constexpr (is_scalar<T, N> || N * sizeof(T) >= hvx::kBytes) {
      return x;
    } else {
      HVX_Vector copy = hvx::raw(x);
      asm volatile("" : "+v"(copy));
      return hvx::cooked<T, N>(copy);
    }
  }

  // One instruction looks up 32 entries, in a table whose halves are interleaved.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> lookup(const T* table, Vec<uint8_t, N> index) {
    if constexpr (sizeof(T) > 1 || is_scalar<T, N>) {
      return GenericIsa::lookup(table, index);
    } else {
      HVX_Vector found = Q6_V_vzero();
      unroll<8>([&]<int Part>(Constant<Part>) INGOT_LAMBDA {
        const HVX_Vector entries = Q6_Vb_vshuff_Vb(hvx::raw(load<hvx::kBytes>(table + Part / 4 * hvx::kBytes)));
        found = Q6_Vb_vlut32or_VbVbVbI(found, hvx::raw(index), entries, Part);
      });
      return hvx::cooked<T, N>(found);
    }
  }

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (is_scalar<T, N>) {
      for (int lane = 0; lane < N; ++lane) {
        a[lane] = GenericIsa::mul_high(splat<1>(T{a[lane]}), splat<1>(T{b[lane]}))[0];
      }
      return a;
    } else {
      return by_register<hvx::kBytes / sizeof(T)>(
          [](auto x, auto y) INGOT_LAMBDA {
            const HVX_Vector u = hvx::raw(x);
            const HVX_Vector v = hvx::raw(y);
            if constexpr (sizeof(T) == 2) return hvx::cooked<T>(Q6_Vh_vmpy_VhVh_s1_rnd_sat(u, v));
            return hvx::cooked<T>(Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(u, v), u, v));
          },
          a, b);
    }
  }

  template <class To, int N>
  INGOT_INLINE static Vec<To, N> narrow(Vec<int32_t, N> x, int32_t offset) {
    if constexpr (sizeof(To) > 1 || is_scalar<int32_t, N>) {
      return GenericIsa::narrow<To>(x, offset);
    } else {
      const auto pack_words = [&](HVX_Vector high, HVX_Vector low) INGOT_LAMBDA {
        const HVX_Vector halves = Q6_Vh_vpack_VwVw_sat(high, low);
        return offset == 0 ? halves : Q6_Vh_vadd_VhVh_sat(halves, Q6_Vh_vsplat_R(offset));
      };
      const HVX_Vector low = pack_words(hvx::quarter<1>(x), hvx::quarter<0>(x));
      const HVX_Vector high = N > 2 * hvx::kWords ? pack_words(hvx::quarter<3>(x), hvx::quarter<2>(x)) : low;
      return hvx::cooked<To, N>(is_signed<To> ? Q6_Vb_vpack_VhVh_sat(high, low) : Q6_Vub_vpack_VhVh_sat(high, low));
    }
  }

  // clamp(rounding_shift(x, shift) + Zero, Low, High) as bytes, for shifts of at least one.
  template <class To, int Zero, int Low, int High, int N, int M>
  INGOT_INLINE static Vec<To, N> requantize(Vec<int32_t, N> x, Vec<int32_t, M> shift) {
    constexpr int kMostNarrowingShift = 15;
    // The instruction rounds ties up, which matters only where negative results survive.
    if constexpr (Low < Zero) {
      x = by_register<hvx::kWords>(
          [](auto part)
              INGOT_LAMBDA { return hvx::cooked<int32_t>(Q6_Vw_vadd_VwVw_sat(hvx::raw(part), hvx::raw(part >> 31))); },
          x);
    }
    const int last_shift = M == 1 ? least(shift[0], kMostNarrowingShift) : 1;
    if constexpr (M == 1) {
      x >>= shift[0] - last_shift;
    } else {
      x >>= shift - last_shift;
    }
    const auto halves = [&](HVX_Vector odd, HVX_Vector even) INGOT_LAMBDA {
      const HVX_Vector narrow = Q6_Vh_vasr_VwVwR_rnd_sat(odd, even, last_shift);
      return Zero == 0 ? narrow : Q6_Vh_vadd_VhVh_sat(narrow, Q6_Vh_vsplat_R(Zero));
    };
    const HVX_Vector first = halves(hvx::quarter<2>(x), hvx::quarter<0>(x));
    const HVX_Vector second = halves(hvx::quarter<3>(x), hvx::quarter<1>(x));
    auto bytes = hvx::cooked<To>(
        Q6_Vb_vdeal_Vb(is_signed<To> ? Q6_Vb_vpack_VhVh_sat(second, first) : Q6_Vub_vpack_VhVh_sat(second, first)));
    bytes = __builtin_elementwise_max(bytes, splat<hvx::kBytes>(To{Low}));
    return lanes_of<0, N>(__builtin_elementwise_min(bytes, splat<hvx::kBytes>(To{High})));
  }

 private:
  // Better kept in general registers.
  template <class T, int N>
  static constexpr bool is_scalar = N * sizeof(T) <= 4 || (is_float<T> && N < 4) || sizeof(T) == 8;

  template <int N, class T>
  INGOT_INLINE static Vec<T, N> load_some(const T* source, int count) {
    return count >= N ? load<N>(source) : load_part<N>(source, count);
  }
};

using FloatDot = MultiplyAddDot<float, 1>;
using WordDot = PairDot<1>;

}  // namespace ingot::kernels

// Cortex-M55 and M85: Helium, with eight 16-byte registers. Its dot products add into general registers.
#pragma once

#include <arm_mve.h>

#include "kernels/isa/thumb.h"

namespace ingot::kernels {

struct Isa : ThumbIsa {
  static constexpr bool kRoundsFloats = true;

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (sizeof(T) == 4 && N > 1) {
      return by_register<4>([](Words x, Words y) INGOT_LAMBDA { return Words(vqrdmulhq_s32(x, y)); }, a, b);
    } else {
      return ThumbIsa::mul_high(a, b);
    }
  }

  template <int N>
  INGOT_INLINE static Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
    return by_register<4>([](Words y, Words left) INGOT_LAMBDA { return Words(vrshlq_s32(y, left)); }, x, -shift) +
           offset;
  }

 private:
  using Words = Vec<int32_t, 4>;
};

// A register of one row against a register of one column. Only even general registers can take the sum, so the four
// columns of a vector are done in passes of six sums at most.
template <class AType, class BType>
struct AcrossDot {
  using A = AType;
  using B = BType;
  using Sum = int32_t;
  static constexpr int kLanes = 4;
  static constexpr int kDepth = 16 / sizeof(A);

  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<AcrossDot>& in, Sum* out) {
    static_assert(Vectors == 1 && Rows <= 3);
    // One move fills lanes i and i + 2, so those columns share a pass.
    constexpr int kPasses = Rows == 1 ? 1 : 2;
    constexpr int kColumns = kLanes / kPasses;
    Vec<Sum, kLanes> results[Rows] = {};
    asm volatile("" ::: "memory");  // The loads below may read what was just staged.
#pragma unroll
    for (int first = 0; first < kPasses; ++first) {
      Sum sums[Rows][kColumns] = {};
      const A* a[Rows];
#pragma unroll
      for (int row = 0; row < Rows; ++row) a[row] = in.a + row * in.a_pitch;
      const B* b = in.b + first * kDepth;
      if (in.steps > 0) {
        step<true>(a, b, sums);
        repeat_unrolled<4>(in.steps - 1, [&]() INGOT_LAMBDA { step<false>(a, b, sums); });
      }
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
#pragma unroll
        for (int c = 0; c < kColumns / 2; ++c) {
          set_lanes(results[row], first + c, sums[row][c], sums[row][c + kColumns / 2]);
        }
      }
    }
    asm volatile("" ::: "memory");
#pragma unroll
    for (int row = 0; row < Rows; ++row) store(out + row * kLanes, results[row] + load<kLanes>(in.initial));
  }

 private:
  // The instructions are pinned in order: left alone, clang overlaps the passes and spills their sums.
  static constexpr int kBits = 8 * sizeof(A);

  // Lanes `low` and `low` + 2. Lane 0 comes first, and leaves the others undefined.
  INGOT_INLINE static void set_lanes(Vec<Sum, kLanes>& x, int low, Sum first, Sum second) {
    if (low == 0) {
      asm volatile("vmov %q0[2], %q0[0], %1, %2" : "=w"(x) : "r"(first), "r"(second));
    } else {
      asm volatile("vmov %q0[3], %q0[1], %1, %2" : "+w"(x) : "r"(first), "r"(second));
    }
  }

  template <bool First, int Rows, int Columns>
  INGOT_INLINE static void step(const A* (&a)[Rows], const B*& b, Sum (&sums)[Rows][Columns]) {
    Vec<A, kDepth> columns[Columns];
#pragma unroll
    for (auto& column : columns) {
      asm volatile("vldrb.s%c2 %q0, [%1], %3" : "=w"(column), "+l"(b) : "i"(kBits), "i"(kLanes / Columns * kDepth));
    }
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      Vec<A, kDepth> x;
      asm volatile("vldrb.u8 %q0, [%1], #16" : "=w"(x), "+r"(a[row]));
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if constexpr (First) {
          asm volatile("vmladav.s%c3 %0, %q1, %q2" : "=Te"(sums[row][c]) : "w"(x), "w"(columns[c]), "i"(kBits));
        } else {
          asm volatile("vmladava.s%c3 %0, %q1, %q2" : "+Te"(sums[row][c]) : "w"(x), "w"(columns[c]), "i"(kBits));
        }
      }
    }
  }
};

using FloatDot = MultiplyAddDot<float, 4>;

}  // namespace ingot::kernels

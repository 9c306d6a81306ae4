// Cortex-M4, M7 and M33: the DSP extension, which multiplies pairs of 16-bit halves in general registers.
#pragma once

#include "kernels/isa/thumb.h"

namespace ingot::kernels {

struct Isa : ThumbIsa {
  template <int N>
  INGOT_INLINE static Vec<int32_t, N> mul_high_normal(Vec<int32_t, N> x, Vec<int32_t, N> multiplier) {
    // Twice the multiplier wraps to 2^32 less, and adding x makes up for that.
    for (int lane = 0; lane < N; ++lane) {
      int32_t product = 0;
      asm("smmlar %0, %1, %2, %1" : "=r"(product) : "r"(x[lane]), "r"(multiplier[lane] << 1));
      x[lane] = product;
    }
    return x;
  }

  template <int N>
  INGOT_INLINE static Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
    // The last bit to be shifted out lands in the carry.
    for (int lane = 0; lane < N; ++lane) {
      int32_t result = 0;
      asm("asrs %0, %1, %2\n adc %0, %0, %3" : "=r"(result) : "r"(x[lane]), "rM"(shift[lane]), "rI"(offset) : "cc");
      x[lane] = result;
    }
    return x;
  }
};

// One step of WideningDot's tile. Sums are in r0 to r5, r6 and r7 point at rows and weights, r8 and r9 hold a row, and
// r10 to lr the weights. `start` is the instruction for the first half of each sum's products.
// clang-format off
#define INGOT_SET(sum, factors) "smuad " sum ", " factors "\n"
#define INGOT_ADD(sum, factors) "smlad " sum ", " factors ", " sum "\n"
#define INGOT_ROW(start, row, left, right)                                \
  ".if %c[rows] > " #row "\n"                                             \
  "ldrd r8, r9, [r6], #(8 + (%c[rows] == " #row " + 1 && 1) * %c[skip])\n" \
  start(left, "r8, r10") start(right, "r8, r11")                          \
  INGOT_ADD(left, "r9, r12") INGOT_ADD(right, "r9, lr")                   \
  ".endif\n"
#define INGOT_STEP(start)                                                          \
  "ldrd r12, lr, [r7], #8\n sxtb16 r10, r12\n sxtb16 r11, lr\n"                    \
  ".if %c[paired] == 0\n sxtb16 r12, r12, ror #8\n sxtb16 lr, lr, ror #8\n .endif\n" \
  INGOT_ROW(start, 0, "r0", "r1") INGOT_ROW(start, 1, "r2", "r3") INGOT_ROW(start, 2, "r4", "r5")
// Clang cannot size a .rept, but counts the unused .space when it places branches.
#define INGOT_STEPS(start, mode)                                                                              \
  asm volatile(INGOT_STEP(start) ".rept %c[more]\n" INGOT_STEP(INGOT_ADD) ".endr\n .if 0\n .space 1280\n .endif" \
               : mode(s0), mode(s1), mode(s2), mode(s3), mode(s4), mode(s5), "+r"(rows), "+r"(weights)        \
               : [rows] "i"(Rows), [skip] "i"(8 * (StagedRows - Rows)), [paired] "i"(int{Paired}),            \
                 [more] "i"(steps - 1)                                                                        \
               : "r8", "r9", "r10", "r11", "r12", "lr", "memory")
// clang-format on

// Two columns of 8-bit weights times up to three rows that staging has widened. The rows lie as [steps][StagedRows][4].
//
// Each four elements are staged in the order 0, 2, 1, 3, which is how SXTB16 unpacks weights. If `Paired`, they are
// staged as codegen/select/paired_weights.h describes instead, which saves half of the unpacking.
template <int StagedRows, bool Paired = false>
struct WideningDot {
  using A = int16_t;
  using B = int8_t;
  using Sum = int32_t;
  static constexpr int kLanes = 1;
  static constexpr int kDepth = 4;
  static constexpr int kStepPitch = StagedRows * kDepth;

  template <int Size, class T>
  INGOT_INLINE static void stage(A* row, int offset, const T* source, int size) {
    if constexpr (is_same<T, int8_t> && Size > 0 && Size % kDepth == 0) {
      A* target = row + place_of(offset);
#pragma clang loop unroll_count(Size <= 48 ? 12 : 4)
      for (int i = 0; i < Size; i += kDepth, target += kStepPitch)
        widen(target, bitcast<uint32_t>(load<kDepth>(source + i))[0]);
    } else if constexpr (Size > 0 && Size <= 16) {
#pragma unroll
      for (int i = 0; i < Size; ++i) row[place_of(offset + i)] = source[i];
    } else {
      for (int i = 0; i < size; ++i) row[place_of(offset + i)] = source[i];
    }
  }

  template <int Size, class T>
  INGOT_INLINE static void stage_padding(A* row, int offset, T value, int size) {
    if constexpr (is_same<T, int8_t> && Size > 0 && Size % kDepth == 0) {
      A* target = row + place_of(offset);
#pragma clang loop unroll_count(2)
      for (int i = 0; i < Size; i += kDepth, target += kStepPitch)
        widen(target, static_cast<uint8_t>(value) * 0x01010101U);
    } else {
      for (int i = 0; i < size; ++i) row[place_of(offset + i)] = value;
    }
  }

  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<WideningDot>& in, Sum* out) {
    static_assert(Rows <= 3 && Vectors == 2);
    constexpr int kUnroll = 8;
    const A* a = in.a;
    const B* b = in.b;
    const int steps = in.steps;
    Sum sums[6] = {};
    if (!__builtin_constant_p(steps)) {
#pragma clang loop unroll(disable)
      for (int left = steps; left > 0; --left) run<Rows, false>(1, a, b, sums);
    } else if (steps > 0) {
      const int trips = steps <= 2 * kUnroll ? 0 : (steps - 1) / kUnroll;
      run<Rows, true>(steps - trips * kUnroll, a, b, sums);
#pragma clang loop unroll(disable)
      for (int left = trips; left > 0; --left) run<Rows, false>(kUnroll, a, b, sums);
    }
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) out[i] = in.initial[i % Vectors] + (sums[i] >> (Paired ? 8 : 0));
  }

 private:
  // Up to 16 steps, a constant. They take all 14 free registers, which clang does not manage without spills.
  template <int Rows, bool Starts>
  INGOT_INLINE static void run(int steps, const A*& a, const B*& b, Sum (&sums)[6]) {
    register Sum s0 asm("r0") = sums[0];
    register Sum s1 asm("r1") = sums[1];
    register Sum s2 asm("r2") = sums[2];
    register Sum s3 asm("r3") = sums[3];
    register Sum s4 asm("r4") = sums[4];
    register Sum s5 asm("r5") = sums[5];
    register const A* rows asm("r6") = a;
    register const B* weights asm("r7") = b;
    if constexpr (Starts) {
      INGOT_STEPS(INGOT_SET, "=r");
    } else {
      INGOT_STEPS(INGOT_ADD, "+r");
    }
    const Sum results[] = {s0, s1, s2, s3, s4, s5};
    __builtin_memcpy(sums, results, sizeof results);
    a = rows;
    b = weights;
  }

  static constexpr int place_of(unsigned k) { return k / kDepth * kStepPitch + k % 2 * 2 + k / 2 % 2; }

  INGOT_INLINE static void widen(A* target, uint32_t bytes) {
    auto* words = reinterpret_cast<uint32_t*>(target);
    if constexpr (Paired) {
      words[0] = bytes ^ 0x00800080;
      words[1] = ~words[0] & 0x00FF00FF;
    } else {
      asm("sxtb16 %0, %1" : "=r"(words[0]) : "r"(bytes));
      asm("sxtb16 %0, %1, ror #8" : "=r"(words[1]) : "r"(bytes));
    }
  }
};

using FloatDot = MultiplyAddDot<float, 1>;

}  // namespace ingot::kernels

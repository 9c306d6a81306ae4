// Products of bytes. vrmpy issues twice a packet only if one operand is a scalar register, and then wants its vector
// unsigned. So weights are unsigned and lie in vectors, and the tiles take their zero point off again.
#pragma once

#include "kernels/hexagon/hvx.h"
#include "kernels/isa/generic.h"

namespace ingot::kernels {

// What does not depend on the zero point, and so is shared by more steps.
struct ByteTiles : RegisterDot<ByteTiles, uint8_t, uint8_t, hvx::kWords, 4> {
  using Bytes = Vec<uint8_t, hvx::kBytes>;

  // The lanes of four rows in turn.
  INGOT_INLINE static Vec<uint8_t, 4 * hvx::kBytes> interleave(const Bytes (&rows)[4]) {
    using namespace hvx;
    const HVX_VectorPair upper = Q6_W_vshuff_VVR(raw(rows[1]), raw(rows[0]), -1);
    const HVX_VectorPair lower = Q6_W_vshuff_VVR(raw(rows[3]), raw(rows[2]), -1);
    const auto pair = [](HVX_VectorPair x) INGOT_LAMBDA { return __builtin_bit_cast(Vec<uint8_t, 2 * kBytes>, x); };
    return join(pair(Q6_W_vshuff_VVR(Q6_V_lo_W(lower), Q6_V_lo_W(upper), -2)),
                pair(Q6_W_vshuff_VVR(Q6_V_hi_W(lower), Q6_V_hi_W(upper), -2)));
  }

  // Lane i is byte places[i] of `source`, of which there are `size`, 32 at most; a place of 255 leaves `lanes` as it
  // is. The lanes that it sets must hold zero.
  INGOT_INLINE static Bytes pick(Bytes lanes, const uint8_t* source, int size, Bytes places) {
    using namespace hvx;
    return cooked<uint8_t>(
        Q6_Vb_vlut32or_VbVbVbI(raw(lanes), raw(places), Q6_Vb_vshuff_Vb(load_bytes(source, size)), 0));
  }

  // What each row adds to all of its sums. Reads up to a vector past the last row, and writes up to one past the last
  // term. `Steps` and `Pitch` may be kDynamic.
  template <int Steps, int Pitch>
  [[gnu::noinline]] static void row_terms(const uint8_t* a, int pitch, int steps, int rows, int zero,
                                          int32_t* __restrict terms) {
    using namespace hvx;
    constexpr int kRows = 8;
    if (Pitch != kDynamic) pitch = Pitch;
    if (Steps != kDynamic) steps = Steps;
    const int zeros = __builtin_HEXAGON_S2_vsplatrb(zero);
    int first = 0;
    if constexpr (Pitch == 4 * Steps && Steps < kWords && power_of_two_from(Steps) == Steps) {
#pragma clang loop unroll(disable)
      for (; first + kWords <= rows; first += kWords) {
        store(terms + first, -cooked<int32_t>(fold<Steps>([&](int i) INGOT_LAMBDA {
                return Q6_Vuw_vrmpy_VubRub(raw(load<kBytes>(a + first * Pitch + i * kBytes)), zeros);
              })));
      }
    }
    const int whole = steps / kWords;
    const auto in_row = lane_numbers<int32_t, kWords>() < steps % kWords;
#pragma clang loop unroll(disable)
    for (; first < rows; first += kRows) {
      HVX_Vector sums[kRows] = {};
      const auto add = [&](int vector, HVX_Vector mask) INGOT_LAMBDA {
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          const auto part = load<kBytes>(a + least(first + i, rows - 1) * pitch + vector * kBytes);
          sums[i] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[i], raw(part) & mask, zeros);
        }
      };
#pragma clang loop unroll(disable)
      for (int vector = 0; vector < whole; ++vector) add(vector, ~HVX_Vector{});
      if (steps % kWords != 0) add(whole, raw(in_row));
      const HVX_Vector quarters = fold<kRows>([&](int i) INGOT_LAMBDA { return sums[i]; });
      const HVX_Vector halves = add_neighbours(quarters, quarters);
      store(terms + first, -cooked<int32_t>(add_neighbours(halves, halves)));
    }
  }

  // Writes the first `Vectors` of a panel's `Width` vectors for each of `rows`, in ascending order, `OutPitch` apart.
  template <int Vectors, int Width, int Steps, int Pitch, int OutPitch>
  [[gnu::noinline]] static void multiply_rows(const TileOperands<ByteTiles>& operands, int rows, const int32_t* terms,
                                              int32_t* __restrict out) {
    constexpr bool kShort = is_short(Vectors, Steps);
    constexpr int kRows = kShort ? (Vectors == 1 ? 4 : 2) : least(24 / Vectors, 12);
    TileOperands<ByteTiles> in = operands;
    if (Pitch != kDynamic) in.a_pitch = Pitch;
    if (Steps != kDynamic) in.steps = Steps;
    const auto tile = [&]<int Rows>(Constant<Rows>) INGOT_LAMBDA {
      if (!kShort && in.ahead_stride != 0) hvx::prefetch(in.ahead, in.ahead_stride);
      multiply_tile<Rows, Vectors, Width, Steps, Pitch, OutPitch>(in, terms, out);
      in.a += Rows * in.a_pitch;
      in.ahead += in.ahead_stride;
      terms += Rows;
      out += Rows * OutPitch;
      rows -= Rows;
    };
#pragma clang loop unroll(disable)
    while (rows >= kRows) tile(Constant<kRows>{});
    if constexpr (kRows > 4) {
#pragma clang loop unroll(disable)
      while (rows >= 4) tile(Constant<4>{});
    }
#pragma clang loop unroll(disable)
    while (rows > 0) tile(Constant<1>{});
  }

 private:
  // The sums of pairs of words, first a's and then b's.
  INGOT_INLINE static HVX_Vector add_neighbours(HVX_Vector a, HVX_Vector b) {
    const HVX_VectorPair dealt = Q6_W_vdeal_VVR(b, a, -4);
    return Q6_Vw_vadd_VwVw(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
  }

  // The sums of each `Count` words of as many vectors laid end to end.
  template <int Count, int First = 0, class Vector>
  INGOT_INLINE static HVX_Vector fold(const Vector& vector) {
    if constexpr (Count == 1) {
      return vector(First);
    } else {
      return add_neighbours(fold<Count / 2, First>(vector), fold<Count / 2, First + Count / 2>(vector));
    }
  }

  // Whether all of a panel's weights stay in registers.
  static constexpr bool is_short(int vectors, int steps) { return steps != kDynamic && (steps + 3) * vectors <= 28; }

  // One or two groups of four bytes. Rows start at multiples of eight if their pitch is one.
  template <int Pitch>
  INGOT_INLINE static uint64_t groups(const uint8_t* a, int count) {
    if (Pitch % 8 == 0 && count > 1) return *reinterpret_cast<const uint64_t*>(a);
    const auto* words = reinterpret_cast<const uint32_t*>(a);
    return words[0] | (count > 1 ? uint64_t{words[1]} << 32 : 0);
  }

  template <int Rows, int Vectors, int Width, int Steps, int Pitch, int OutPitch>
  INGOT_INLINE static void multiply_tile(const TileOperands<ByteTiles>& in, const int32_t* terms, int32_t* out) {
    HVX_Vector sums[Rows][Vectors];
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) {
      const HVX_Vector initial = reinterpret_cast<const HVX_Vector*>(in.initial)[i % Vectors];
      sums[i / Vectors][i % Vectors] = initial + terms[i / Vectors];
    }
    const uint8_t* a = in.a;
    const auto* b = reinterpret_cast<const HVX_Vector*>(in.b);
    const auto advance = [&]<int Count>(Constant<Count>) INGOT_LAMBDA {
      uint64_t scalars[Rows];
#pragma unroll
      for (int row = 0; row < Rows; ++row) scalars[row] = groups<Pitch>(a + row * in.a_pitch, Count);
#pragma unroll
      for (int i = 0; i < Count * Vectors * Rows; ++i) {
        const int step = i / (Vectors * Rows);
        const int vector = i / Rows % Vectors;
        HVX_Vector& sum = sums[i % Rows][vector];
        sum = Q6_Vuw_vrmpyacc_VuwVubRub(sum, b[step * Width + vector], scalars[i % Rows] >> 32 * step);
      }
      a += 4 * Count;
      b += Count * Width;
    };
    if constexpr (is_short(Vectors, Steps)) {
#pragma unroll
      for (int pair = 0; pair < Steps / 2; ++pair) advance(Constant<2>{});
    } else {
#pragma clang loop unroll(disable)
      for (int pair = 0; pair < in.steps / 2; ++pair) advance(Constant<2>{});
    }
    if (in.steps % 2 != 0) advance(Constant<1>{});
    if (OutPitch % hvx::kWords == 0) out = hvx::aligned(out);
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(out + i / Vectors * OutPitch + i % Vectors * hvx::kWords,
            hvx::cooked<int32_t>(sums[i / Vectors][i % Vectors]));
    }
  }
};

// Multiplies by weights less `Zero`. Weights that only fill up the depth hold `Zero`.
template <int Zero>
struct OffsetByteDot : ByteTiles {
  static constexpr int kZero = Zero;

  // Lane by lane, for depthwise tiles. The taps that share an `a` share its correction.
  INGOT_INLINE static Sums mac(Sums sums, Bytes a, Bytes b) {
    using namespace hvx;
    if constexpr (Zero == 128) {
      return cooked<int32_t>(Q6_Vw_vrmpyacc_VwVubVb(raw(sums), raw(a), raw(b ^ uint8_t{0x80})));
    } else {
      if (Zero != 0) sums -= cooked<int32_t>(Q6_Vuw_vrmpy_VubRub(raw(a), Zero * 0x01010101U));
      return cooked<int32_t>(Q6_Vuw_vrmpyacc_VuwVubVub(raw(sums), raw(a), raw(b)));
    }
  }
};

}  // namespace ingot::kernels

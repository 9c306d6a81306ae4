// Intel AMX: products in tile registers. kernels/matrix_unit.h drives it.
#pragma once

#include "kernels/vector.h"

namespace ingot::kernels {

// Every tile register is 16 rows of 64 bytes. tmm0 to tmm3 hold 2 x 2 blocks of sums, tmm4 and tmm5 rows of the first
// operand, and tmm6 and tmm7 the second, each as [16 groups][16 lanes][4 bytes].
struct Amx {
  static constexpr int kLanes = 16;
  static constexpr int kUnitRows = 16;

  // For the calling thread, until release().
  static void configure() {
    struct Configuration {
      uint8_t palette;
      uint8_t start_row;
      uint8_t reserved[14];
      uint16_t row_bytes[16];  // Zero for the registers that palette 1 lacks,
      uint8_t rows[16];        // and here too.
    };
    static_assert(sizeof(Configuration) == 64);
    alignas(64) static constexpr Configuration kWhole{
        1, 0, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    asm volatile("ldtilecfg %0" : : "m"(kWhole));
  }

  // Spares the kernel from saving the tiles, and lets the core sleep deeply.
  static void release() { asm volatile("tilerelease"); }

  // Every row of a block starts from the same 16 sums.
  template <int Row, int Vector>
  INGOT_INLINE static void start(const void* initial) {
    load_tile<2 * Row + Vector>(initial, 0);
  }

  template <int Row, int Vector>
  INGOT_INLINE static void store_sums(void* sums, ptrdiff_t pitch) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,4)" : : "i"(2 * Row + Vector), "r"(sums), "r"(pitch) : "memory");
  }

 protected:
  // The clobber keeps stores to the rows from being dropped or moved past this.
  template <int Tile>
  INGOT_INLINE static void load_tile(const void* rows, ptrdiff_t pitch_bytes) {
    asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(Tile), "r"(rows), "r"(pitch_bytes) : "memory");
  }

  // Those that this block is the first to need.
  template <int Row, int Vector, class A>
  INGOT_INLINE static void load_operands(const A* a, ptrdiff_t pitch, const void* b) {
    if constexpr (Vector == 0) load_tile<4 + Row>(a, pitch * sizeof(A));
    if constexpr (Row == 0) load_tile<6 + Vector>(b, 64);
  }
};

// In AT&T's order: the second operand, the first, the sums.
#define INGOT_AMX_PRODUCT(name, row, vector) \
  asm volatile(#name " %%tmm%c0, %%tmm%c1, %%tmm%c2" : : "i"(6 + (vector)), "i"(4 + (row)), "i"(2 * (row) + (vector)))

// Each pass of a step calls multiply() for the blocks in row-major order, so the first to need an operand loads it.
struct AmxDot : Amx {
  using A = uint8_t;
  using B = int8_t;
  using Sum = int32_t;
  static constexpr int kDepth = 64;
  static constexpr int kPasses = 1;

  template <int Pass, int Row, int Vector>
  INGOT_INLINE static void multiply(const A* a, ptrdiff_t pitch, const B* b) {
    load_operands<Row, Vector>(a, pitch, b);
    INGOT_AMX_PRODUCT(tdpbusd, Row, Vector);
  }
};

// The weights are given as their bits.
struct BfloatAmxDot : Amx {
  using A = __bf16;
  using B = uint16_t;
  using Sum = float;
  static constexpr int kDepth = 32;
  static constexpr int kPasses = 1;

  template <int Pass, int Row, int Vector>
  INGOT_INLINE static void multiply(const A* a, ptrdiff_t pitch, const B* b) {
    load_operands<Row, Vector>(a, pitch, b);
    INGOT_AMX_PRODUCT(tdpbf16ps, Row, Vector);
  }
};

// For kernels/split.h. An element is a pair of bfloat16, and a step holds three parts of 32 terms, the largest first.
struct SplitAmxDot : Amx {
  using A = uint32_t;
  using B = uint32_t;
  using Sum = float;
  static constexpr int kDepth = 48;
  static constexpr int kPasses = 6;

  template <int Pass, int Row, int Vector>
  INGOT_INLINE static void multiply(const A* a, ptrdiff_t pitch, const B* b) {
    // Each pass keeps one operand of the last.
    constexpr int kFirst[] = {2, 1, 1, 0, 0, 0};
    constexpr int kSecond[] = {0, 0, 1, 1, 0, 2};
    constexpr auto changes = [](const int* parts) { return Pass == 0 || parts[Pass] != parts[Pass - 1]; };
    if constexpr (Vector == 0 && changes(kFirst)) load_tile<4 + Row>(a + 16 * kFirst[Pass], pitch * sizeof(A));
    if constexpr (Row == 0 && changes(kSecond)) load_tile<6 + Vector>(b + 16 * kLanes * kSecond[Pass], 64);
    INGOT_AMX_PRODUCT(tdpbf16ps, Row, Vector);
  }
};

}  // namespace ingot::kernels

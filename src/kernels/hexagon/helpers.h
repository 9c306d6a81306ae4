// What clang calls where Hexagon has no instruction. A network imports nothing, so it brings its own.
#pragma once

#include <stddef.h>

#include "kernels/soft_division.h"
#include "kernels/soft_float.h"

#define INGOT_HEXAGON_HELPER extern "C" [[gnu::weak]]

namespace ingot::kernels::soft {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)

// `mode` is GCC's name for the width.
#define INGOT_DIVISIONS(mode, S, U)                                                             \
  INGOT_HEXAGON_HELPER U __hexagon_udiv##mode##3(U a, U b) { return divide_unsigned(a, b)[0]; } \
  INGOT_HEXAGON_HELPER U __hexagon_umod##mode##3(U a, U b) { return divide_unsigned(a, b)[1]; } \
  INGOT_HEXAGON_HELPER S __hexagon_div##mode##3(S a, S b) { return divide_signed<U>(a, b)[0]; } \
  INGOT_HEXAGON_HELPER S __hexagon_mod##mode##3(S a, S b) { return divide_signed<U>(a, b)[1]; }

INGOT_DIVISIONS(si, int32_t, uint32_t)
INGOT_DIVISIONS(di, int64_t, uint64_t)

// Floats and integers share their registers, so these take and give bit patterns.
INGOT_HEXAGON_HELPER uint64_t __hexagon_muldf3(uint64_t a, uint64_t b) {
  return pack<uint64_t>(multiply(unpack(a), unpack(b)));
}
INGOT_HEXAGON_HELPER uint64_t __hexagon_divdf3(uint64_t a, uint64_t b) {
  return pack<uint64_t>(divide(unpack(a), unpack(b), kWorkingBits<uint64_t>));
}
INGOT_HEXAGON_HELPER uint32_t __hexagon_divsf3(uint32_t a, uint32_t b) {
  return pack<uint32_t>(divide(unpack(a), unpack(b), kWorkingBits<uint32_t>));
}
INGOT_HEXAGON_HELPER uint32_t __hexagon_sqrtf(uint32_t a) {
  return pack<uint32_t>(square_root(unpack(a), kWorkingBits<uint32_t>));
}
[[gnu::weak]] uint64_t library_root(uint64_t a) asm("sqrt");
uint64_t library_root(uint64_t a) { return pack<uint64_t>(square_root(unpack(a), kWorkingBits<uint64_t>)); }

INGOT_HEXAGON_HELPER void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(uint32_t* to, const uint32_t* from,
                                                                                size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % sizeof *to != 0) {
    __builtin_memcpy(static_cast<void*>(to), static_cast<const void*>(from), bytes);
    return;
  }
  for (size_t word = 0; word < bytes / sizeof *to; ++word) to[word] = from[word];
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)

}  // namespace ingot::kernels::soft

// The integer helpers of Arm's run-time ABI. Each is written without the operation that it stands for.
#pragma once

#include "kernels/arm/abi.h"
#include "kernels/soft_division.h"

namespace ingot::kernels::arm {

constexpr uint32_t low_word(uint64_t x) { return static_cast<uint32_t>(x); }
constexpr uint32_t high_word(uint64_t x) { return static_cast<uint32_t>(x >> 32); }
constexpr uint64_t from_words(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)
INGOT_ARM_HELPER Division<uint64_t> __aeabi_uldivmod(uint64_t a, uint64_t b) { return divide_unsigned(a, b); }
INGOT_ARM_HELPER Division<uint64_t> __aeabi_ldivmod(int64_t a, int64_t b) { return divide_signed<uint64_t>(a, b); }

INGOT_ARM_HELPER uint64_t __aeabi_llsl(uint64_t x, int count) {
  if (count >= 32) return from_words(low_word(x) << (count - 32), 0);
  return from_words(high_word(x) << count | low_word(x) >> 1 >> (31 - count), low_word(x) << count);
}
INGOT_ARM_HELPER uint64_t __aeabi_llsr(uint64_t x, int count) {
  if (count >= 32) return high_word(x) >> (count - 32);
  return from_words(high_word(x) >> count, low_word(x) >> count | high_word(x) << 1 << (31 - count));
}
INGOT_ARM_HELPER int64_t __aeabi_lasr(int64_t x, int count) { return __aeabi_llsr(x ^ x >> 63, count) ^ x >> 63; }

#if __ARM_ARCH_ISA_THUMB < 2
INGOT_ARM_HELPER Division<uint32_t> __aeabi_uidivmod(uint32_t a, uint32_t b) { return divide_unsigned(a, b); }
INGOT_ARM_HELPER Division<uint32_t> __aeabi_idivmod(int32_t a, int32_t b) { return divide_signed<uint32_t>(a, b); }
INGOT_ARM_HELPER uint32_t __aeabi_uidiv(uint32_t a, uint32_t b) { return divide_unsigned(a, b)[0]; }
INGOT_ARM_HELPER uint32_t __aeabi_idiv(int32_t a, int32_t b) { return divide_signed<uint32_t>(a, b)[0]; }

INGOT_ARM_HELPER uint64_t __aeabi_lmul(uint64_t a, uint64_t b) {
  const uint32_t a0 = low_word(a) & 0xFFFF;
  const uint32_t a1 = low_word(a) >> 16;
  const uint32_t b0 = low_word(b) & 0xFFFF;
  const uint32_t b1 = low_word(b) >> 16;
  const uint32_t high = a1 * b1 + high_word(a) * low_word(b) + low_word(a) * high_word(b);
  return from_words(high, a0 * b0) + ((from_words(0, a0 * b1) + from_words(0, a1 * b0)) << 16);
}

INGOT_ARM_HELPER int __clzsi2(uint32_t x) {
  int zeros = 0;
  for (int step = 16; step > 0; step /= 2) {
    if (x >> (32 - step) != 0) continue;
    zeros += step;
    x <<= step;
  }
  return zeros + (x == 0);
}
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)

}  // namespace ingot::kernels::arm

// The memory helpers of Arm's run-time ABI.
#pragma once

#include "kernels/arm/abi.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)
INGOT_ARM_HELPER void __aeabi_memcpy(uint8_t* to, const uint8_t* from, size_t bytes) {
#ifdef __ARM_FEATURE_UNALIGNED
#pragma clang loop unroll(disable) vectorize(disable)
  for (; bytes >= 4; bytes -= 4, to += 4, from += 4) __builtin_memcpy(to, from, 4);
#endif
#pragma clang loop unroll(disable) vectorize(disable)
  while (bytes-- > 0) *to++ = *from++;
}

INGOT_ARM_HELPER void __aeabi_memmove(uint8_t* to, const uint8_t* from, size_t bytes) {
  if (to < from) return __aeabi_memcpy(to, from, bytes);
#pragma clang loop unroll(disable) vectorize(disable)
  while (bytes-- > 0) to[bytes] = from[bytes];
}

INGOT_ARM_HELPER void __aeabi_memset(uint8_t* to, size_t bytes, int value) {
#ifdef __ARM_FEATURE_UNALIGNED
  const uint32_t word = static_cast<uint8_t>(value) * 0x01010101U;
#pragma clang loop unroll(disable) vectorize(disable)
  for (; bytes >= 4; bytes -= 4, to += 4) __builtin_memcpy(to, &word, 4);
#endif
#pragma clang loop unroll(disable) vectorize(disable)
  while (bytes-- > 0) *to++ = static_cast<uint8_t>(value);
}

INGOT_ARM_HELPER void __aeabi_memclr(uint8_t* to, size_t bytes) { __aeabi_memset(to, bytes, 0); }

// The ABI has variants of each for operands that are known to be aligned.
#define INGOT_ALIGNED_VARIANTS(name)                                  \
  extern "C" [[gnu::weak, gnu::alias(#name)]] decltype(name) name##4; \
  extern "C" [[gnu::weak, gnu::alias(#name)]] decltype(name) name##8;
INGOT_ALIGNED_VARIANTS(__aeabi_memcpy)
INGOT_ALIGNED_VARIANTS(__aeabi_memmove)
INGOT_ALIGNED_VARIANTS(__aeabi_memset)
INGOT_ALIGNED_VARIANTS(__aeabi_memclr)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)

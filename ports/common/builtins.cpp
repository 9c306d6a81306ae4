// What a compiler may call even in freestanding code.
#include <stddef.h>
#include <stdint.h>

#ifdef __hexagon__
#include "kernels/hexagon/helpers.h"
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* memcpy(void* __restrict to, const void* __restrict from, size_t bytes) {
  for (size_t at = 0; at < bytes; ++at) static_cast<uint8_t*>(to)[at] = static_cast<const uint8_t*>(from)[at];
  return to;
}

void* memmove(void* to, const void* from, size_t bytes) {
  auto* target = static_cast<uint8_t*>(to);
  const auto* source = static_cast<const uint8_t*>(from);
  if (target < source) {
    for (size_t at = 0; at < bytes; ++at) target[at] = source[at];
  } else {
    while (bytes-- > 0) target[bytes] = source[bytes];
  }
  return to;
}

void* memset(void* to, int value, size_t bytes) {
  for (size_t at = 0; at < bytes; ++at) static_cast<uint8_t*>(to)[at] = static_cast<uint8_t>(value);
  return to;
}

void __cxa_pure_virtual() { __builtin_trap(); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

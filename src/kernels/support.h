// The C library functions that clang may call from any code. A network binary imports nothing, so it brings its own.
#pragma once

#include <stddef.h>

// NOLINTBEGIN(misc-definitions-in-headers): weak, and included once
extern "C" {

[[gnu::weak, gnu::used, clang::no_builtin]] void* memcpy(void* __restrict target, const void* __restrict source,
                                                         size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) static_cast<char*>(target)[i] = static_cast<const char*>(source)[i];
  return target;
}

[[gnu::weak, gnu::used, clang::no_builtin]] void* memset(void* target, int value, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) static_cast<char*>(target)[i] = static_cast<char>(value);
  return target;
}
}
// NOLINTEND(misc-definitions-in-headers)

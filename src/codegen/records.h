#pragma once

#include <cstring>
#include <span>

#include "graph/error.h"

namespace ingot {

// Returns the record at `offset`. The caller has checked the size of `file`, unless clang or lld wrote it.
template <class T>
T read_at(std::span<const std::byte> file, size_t offset) {
  ensure(offset + sizeof(T) <= file.size(), "a record lies within its file");
  T value;
  std::memcpy(&value, file.data() + offset, sizeof(T));
  return value;
}

}  // namespace ingot

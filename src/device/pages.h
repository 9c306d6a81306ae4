#pragma once

#include <cstddef>
#include <memory>

#include "graph/error.h"
#include "ports/linux/system.h"

namespace ingot {

// os::map_pages() with an owner.
inline std::shared_ptr<std::byte> allocate_pages(size_t bytes, size_t alignment = 1) {
  auto* pages = reinterpret_cast<std::byte*>(os::map_pages(bytes, alignment));
  if (!pages) fail("this machine is out of memory: it has no room for {} bytes", bytes);
  return {pages, [bytes](std::byte* start) { os::unmap_pages(start, bytes); }};
}

}  // namespace ingot

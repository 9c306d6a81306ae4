#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ingot {

// First fit over one range of memory. The blocks in use form a list in the order of their addresses.
class Heap {
 public:
  Heap(uintptr_t start, size_t bytes) : head_{nullptr, start}, end_(start + bytes) {}

  // Null if there is no room. `alignment` is a power of two.
  uint8_t* allocate(size_t bytes, size_t alignment) {
    const uintptr_t mask = (alignment - 1) | (alignof(Header) - 1);
    for (Header* before = &head_; before; before = before->next) {
      const uintptr_t limit = before->next ? reinterpret_cast<uintptr_t>(before->next) : end_;
      const uintptr_t start = (before->end + sizeof(Header) + mask) & ~mask;
      if (start < before->end || start > limit || bytes > limit - start) continue;
      Header* const header = reinterpret_cast<Header*>(start) - 1;
      *header = {before->next, start + bytes};
      before->next = header;
      return reinterpret_cast<uint8_t*>(start);
    }
    return nullptr;
  }

  // False if no block starts there.
  bool release(const uint8_t* data) {
    Header* before = &head_;
    while (before->next && before->next + 1 != reinterpret_cast<const Header*>(data)) before = before->next;
    if (!before->next) return false;
    before->next = before->next->next;
    return true;
  }

 private:
  // Lies just before its block.
  struct Header {
    Header* next;
    uintptr_t end;
  };

  Header head_;
  uintptr_t end_;
};

}  // namespace ingot

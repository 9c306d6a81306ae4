#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ingot::hexagon {

// Hands out a DSP's VTCM in whole pages, first fit. Its records lie outside, so that all of the memory can be used.
class VtcmPool {
 public:
  static constexpr size_t kPageBytes = 2048;
  static constexpr size_t kMaxBytes = 16 << 20;

  VtcmPool() = default;
  // `start` is aligned to a page.
  VtcmPool(uint8_t* start, size_t bytes)
      : start_(start), pages_((bytes < kMaxBytes ? bytes : kMaxBytes) / kPageBytes) {}

  size_t bytes() const { return pages_ * kPageBytes; }

  // Zeros, or null if there is no room. `alignment` is a power of two.
  uint8_t* allocate(size_t bytes, size_t alignment) {
    const size_t wanted = pages_for(bytes);
    for (size_t page = 0, first = 0; page < pages_; ++page) {
      uint8_t* const data = start_ + first * kPageBytes;
      if (taken_[page] || (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) != 0) {
        first = page + 1;
      } else if (page + 1 - first == wanted) {
        __builtin_memset(taken_ + first, 1, wanted);
        __builtin_memset(data, 0, bytes);
        return data;
      }
    }
    return nullptr;
  }

  void release(const uint8_t* data, size_t bytes) {
    __builtin_memset(taken_ + (data - start_) / kPageBytes, 0, pages_for(bytes));
  }

 private:
  static size_t pages_for(size_t bytes) { return bytes == 0 ? 1 : (bytes - 1) / kPageBytes + 1; }

  uint8_t* start_ = nullptr;
  size_t pages_ = 0;
  bool taken_[kMaxBytes / kPageBytes] = {};
};

}  // namespace ingot::hexagon

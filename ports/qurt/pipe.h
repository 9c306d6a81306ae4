#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ports/fastrpc/interface.h"

namespace ingot::qurt {

// Bytes from one thread to one other. Neither end ever waits.
class Pipe {
 public:
  // Both return how many bytes they moved.
  size_t write(const uint8_t* from, size_t bytes) {
    bytes = within(written_, bytes, kBytes - size());
    __builtin_memcpy(data_ + written_ % kBytes, from, bytes);
    __atomic_store_n(&written_, written_ + bytes, __ATOMIC_SEQ_CST);
    return bytes;
  }

  size_t read(uint8_t* to, size_t bytes) {
    bytes = within(read_, bytes, size());
    __builtin_memcpy(to, data_ + read_ % kBytes, bytes);
    __atomic_store_n(&read_, read_ + bytes, __ATOMIC_SEQ_CST);
    return bytes;
  }

  size_t size() const {
    return __atomic_load_n(&written_, __ATOMIC_SEQ_CST) - __atomic_load_n(&read_, __ATOMIC_SEQ_CST);
  }

 private:
  static constexpr size_t kBytes = fastrpc::kMaxExchangeBytes;

  // As much as lies before the ring's end.
  static size_t within(size_t place, size_t wanted, size_t available) {
    const size_t most = available < kBytes - place % kBytes ? available : kBytes - place % kBytes;
    return wanted < most ? wanted : most;
  }

  size_t written_ = 0;
  size_t read_ = 0;
  uint8_t data_[kBytes];
};

}  // namespace ingot::qurt

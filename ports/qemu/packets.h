#pragma once

#include <stdint.h>

namespace ingot::qemu {

// Widens the 32-bit count of one thread's Hexagon packets, which QEMU keeps in c20. It is right as long as fewer than
// 2^32 packets lie between two readings.
class PacketCounter {
 public:
  uint64_t read() {
    register uint32_t low asm("r0");
    asm volatile(".word 0x6a14c000" : "=r"(low));  // r0 = c20, which the assembler refuses.
    return total_ += low - static_cast<uint32_t>(total_);
  }

 private:
  uint64_t total_ = 0;
};

}  // namespace ingot::qemu

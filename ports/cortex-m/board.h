// All that the agent needs from a Cortex-M board. A new board defines these three functions, and a memory map.
#pragma once

#include <stdint.h>

namespace ingot::board {

struct Facts {
  uint32_t core_hertz;
  // For networks and their buffers. The processor must be able to run code from it.
  uintptr_t memory;
  uint32_t memory_bytes;
};

// Called once, before the others: sets up clocks and the serial port.
Facts start();
// Both wait as long as it takes.
uint8_t read_byte();
void write_byte(uint8_t byte);

}  // namespace ingot::board

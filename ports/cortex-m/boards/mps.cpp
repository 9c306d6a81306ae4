// Arm's MPS2 with the AN386 image (Cortex-M4) and MPS3 with AN547 (Cortex-M55), as QEMU models them.
#include "ports/cortex-m/board.h"
#include "ports/cortex-m/core.h"

namespace ingot::board {
namespace {

struct Image {
  Facts facts;
  uintptr_t uart;
  uint32_t receive_line;
};

#ifdef __ARM_FEATURE_MVE
constexpr Image kImage{{32'000'000, 0x60000000, 256 << 20}, 0x49303000, 33};
#else
constexpr Image kImage{{25'000'000, 0x21000000, 16 << 20}, 0x40004000, 0};
#endif

// The CMSDK UART.
enum class Register : uint8_t { Data, State, Control, Interrupts, Divisor };
constexpr uint32_t kSendFull = 1;
constexpr uint32_t kReceived = 2;
constexpr uint32_t kSendReceiveAndInterrupt = 0b1011;
constexpr uint32_t kBaud = 115'200;

volatile uint32_t& uart(Register which) { return core::at(kImage.uart + 4 * static_cast<uintptr_t>(which)); }

}  // namespace

Facts start() {
  uart(Register::Divisor) = kImage.facts.core_hertz / kBaud;
  uart(Register::Control) = kSendReceiveAndInterrupt;
  return kImage.facts;
}

uint8_t read_byte() {
  while ((uart(Register::State) & kReceived) == 0) {
    core::await_interrupt(kImage.receive_line);
    uart(Register::Interrupts) = kReceived;
  }
  return static_cast<uint8_t>(uart(Register::Data));
}

void write_byte(uint8_t byte) {
  while ((uart(Register::State) & kSendFull) != 0) {
  }
  uart(Register::Data) = byte;
}

}  // namespace ingot::board

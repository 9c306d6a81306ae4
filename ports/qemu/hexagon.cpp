// The agent as a Hexagon DSP under qemu-user, with VTCM and with memory that it shares with the host.
#include "ports/qemu/hexagon.h"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "ports/linux/board.cpp"
#include "ports/linux/processor.cpp"
#include "ports/linux/start.cpp"
// NOLINTEND(bugprone-suspicious-include)
#include "ports/hexagon/vtcm.h"
#include "ports/qemu/packets.h"
#include "rpc/sources.h"

namespace ingot {
namespace {

class HexagonBoard final : public os::LinuxBoard {
 public:
  HexagonBoard() : LinuxBoard({.counter = rpc::Counter::Packets}) {}

  rpc::Hello describe() override {
    rpc::Hello hello = LinuxBoard::describe();
    if (hello.memory_bytes > SIZE_MAX) hello.memory_bytes = SIZE_MAX;
    hello.fast_bytes = vtcm_.bytes();
    return hello;
  }

  uint8_t* allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t token) override {
    if (scope == rpc::Scope::Fast) return vtcm_.allocate(bytes, alignment);
    if (scope == rpc::Scope::Shared) return os::map_shared(qemu::kSharedFile, token, bytes, alignment);
    return LinuxBoard::allocate(scope, bytes, alignment, token);
  }

  void release(const rpc::Block& block) override {
    block.scope == rpc::Scope::Fast ? vtcm_.release(block.data, block.bytes) : LinuxBoard::release(block);
  }

 private:
  hexagon::VtcmPool vtcm_{os::map_pages(qemu::kVtcmBytes), qemu::kVtcmBytes};
};

}  // namespace

uint64_t port::count(uint32_t worker) {
  static qemu::PacketCounter counters[kMaxWorkers];
  return counters[worker].read();
}

void os::main(char** /*arguments*/) { HexagonBoard().serve(); }

}  // namespace ingot

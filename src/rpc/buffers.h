// The agent's buffers. A handle is a table index and a count of that entry's uses, so a stale one is refused.
#pragma once

#include "rpc/board.h"

namespace ingot::rpc {

struct BufferEntry {
  Block block;  // No data: the entry is free.
  uint16_t uses;
  bool is_network;
};

// Where something is wrong, these fail the packet and return 0 or null.
class Buffers {
 public:
  static constexpr uint32_t kMaxEntries = 0xFFFF;

  // The entries start as zeros.
  Buffers(Board& board, Items<BufferEntry> entries) : board_(board), entries_(entries) {}

  uint32_t allocate(PacketReader& packet, uint64_t bytes, uint64_t alignment, uint64_t scope, uint64_t token);
  void release(BufferEntry& entry);
  void release_all();

  BufferEntry* find(PacketReader& packet, uint64_t handle) const;
  // Bytes of a buffer that is not a loaded network.
  uint8_t* locate(PacketReader& packet, const CopyRange& range, uint32_t alignment = 1) const;

 private:
  Board& board_;
  Items<BufferEntry> entries_;
};

}  // namespace ingot::rpc

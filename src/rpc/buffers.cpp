#include "rpc/buffers.h"

namespace ingot::rpc {

uint32_t Buffers::allocate(PacketReader& packet, uint64_t bytes, uint64_t alignment, uint64_t scope, uint64_t token) {
  packet.require(bytes <= SIZE_MAX / 2 && alignment <= SIZE_MAX / 8, "the size does not fit the address space");
  packet.require(alignment != 0 && (alignment & (alignment - 1)) == 0, "an alignment is not a power of two");
  packet.require(scope <= static_cast<uint64_t>(Scope::Shared), "there is no such memory scope");
  uint32_t index = 0;
  while (index < entries_.size && entries_[index].block.data) ++index;
  packet.require(index < entries_.size, "the agent's table of buffers is full");
  if (packet.error()) return 0;

  BufferEntry& entry = entries_[index];
  const auto where = static_cast<Scope>(scope);
  entry.block = {board_.allocate(where, bytes, alignment, token), static_cast<size_t>(bytes), where};
  entry.is_network = false;
  if (!packet.require(entry.block.data != nullptr, "out of memory")) return 0;
  return static_cast<uint32_t>(++entry.uses) << 16 | (index + 1);
}

void Buffers::release(BufferEntry& entry) {
  if (!entry.block.data) return;
  board_.release(entry.block);
  entry.block.data = nullptr;
}

void Buffers::release_all() {
  for (BufferEntry& entry : entries_) release(entry);
}

BufferEntry* Buffers::find(PacketReader& packet, uint64_t handle) const {
  const uint32_t index = static_cast<uint32_t>(handle & 0xFFFF) - 1;
  packet.require(index < entries_.size && entries_[index].block.data && entries_[index].uses == handle >> 16,
                 "a buffer's handle is unknown or stale");
  return packet.error() ? nullptr : &entries_[index];
}

uint8_t* Buffers::locate(PacketReader& packet, const CopyRange& range, uint32_t alignment) const {
  const BufferEntry* entry = find(packet, range.buffer);
  if (!entry) return nullptr;
  const Block& block = entry->block;
  packet.require(!entry->is_network, "a loaded network cannot be used as data");
  packet.require(range.offset <= block.bytes && range.bytes <= block.bytes - range.offset, "a buffer is too small");
  packet.require(((reinterpret_cast<uintptr_t>(block.data) + range.offset) & (alignment - 1)) == 0,
                 "a buffer is not aligned for its use");
  return packet.error() ? nullptr : block.data + range.offset;
}

}  // namespace ingot::rpc

// The device's end of the protocol. Like the runtime, it needs no heap, libc or system.
#pragma once

#include "rpc/buffers.h"
#include "rpc/tasks.h"

namespace ingot::rpc {

class Agent {
 public:
  // `team` is a team of one, which the first Hello may enlarge. `entries` limits the number of buffers.
  Agent(Board& board, Team& team, Items<BufferEntry> entries)
      : board_(board), team_(team), buffers_(board, entries), tasks_(board, buffers_, team) {}

  // Answers one request. A bad one gets an Exception. False after a Shutdown, or when the host is gone.
  bool serve_one();
  void release_all();

  // May be called from a fault handler or another thread, while the board is told that a task runs.
  ReportPacket report(Crash crash = Crash::None) const { return {.report = tasks_.report(crash)}; }
  // Where a report's call lies, for a host that can read the agent's memory after a crash.
  const volatile uint32_t* call_word() const { return tasks_.call_word(); }

 private:
  // Each replies, unless it fails the packet.
  void serve(PacketReader& packet);
  void serve_copy(PacketReader& packet);
  void serve_lookup(PacketReader& packet);
  void serve_call(PacketReader& packet);
  void hello(PacketReader& packet, uint64_t version, uint64_t threads);

  void copy(PacketReader& packet, const CopyRange& from, const CopyRange& to) const;
  // Returns why it could not, or null.
  const char* load(BufferEntry& entry);

  Board& board_;
  Team& team_;
  Buffers buffers_;
  TaskRunner tasks_;
};

}  // namespace ingot::rpc

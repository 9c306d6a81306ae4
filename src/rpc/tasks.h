// The agent's side of Function::Trigger.
#pragma once

#include "rpc/buffers.h"
#include "runtime/team.h"

namespace ingot::rpc {

class TaskRunner {
 public:
  TaskRunner(Board& board, const Buffers& buffers, Team& team) : board_(board), buffers_(buffers), team_(team) {}

  // Reads a whole task, runs it and replies. If the packet fails, it does neither.
  void trigger(PacketReader& packet);
  void release_room();

  Report report(Crash crash) const { return {call_, team_.step(), crash}; }
  const volatile uint32_t* call_word() const { return &call_; }

 private:
  struct Call {
    Run run;
    const bool* travels;
  };

  // What is left of the room, as calls take their shares.
  struct Shares {
    Items<void*> tensors;
    Items<int32_t> extents;
    bool* travels;
  };

  Items<Call> make_room(PacketReader& packet, const Task& task, Shares& shares);
  void read_call(PacketReader& packet, const Task& task, Shares& shares, Call& call) const;
  uint8_t* region(PacketReader& packet, uint32_t buffer, uint64_t bytes) const;
  Sample* samples(PacketReader& packet, uint32_t buffer, uint32_t count) const;
  TaskResult run(const Task& task, Items<Call> calls, Sample* run_samples);
  uint64_t results_of(Items<Call> calls, Stream* to) const;

  Board& board_;
  const Buffers& buffers_;
  Team& team_;
  Block room_{};  // Holds the calls of a task, and is kept for the next.
  volatile uint32_t call_ = 0;
};

}  // namespace ingot::rpc

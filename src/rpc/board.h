// What the agent asks of the machine that it runs on, beside runtime/port.h.
#pragma once

#include "rpc/wire.h"
#include "runtime/frame.h"
#include "runtime/network.h"

namespace ingot::rpc {

struct Block {
  uint8_t* data;
  size_t bytes;
  Scope scope;
};

class Board : public Stream {
 public:
  // `threads` is how many workers to use if the host does not say. The agent fills in `pointer_bits`.
  virtual Hello describe() = 0;

  // Zeros, or null if there is no room. `alignment` is a power of two; `token` is for Scope::Shared.
  virtual uint8_t* allocate(Scope scope, size_t bytes, size_t alignment, uint64_t token) = 0;
  virtual void release(const Block& block) = 0;
  // The network fills a block of Scope::Global that was allocated at its load_alignment.
  virtual bool make_executable(const Network& network) = 0;
  // For a board whose loader has put the code elsewhere; else null.
  virtual Entry entry_of(const Network& /*network*/) { return nullptr; }
  // Called before and after the agent works in memory that may be shared.
  virtual void synchronize_caches() {}

  // A board with storage keeps binaries, so that they need not be sent again. The agent checks what it gets back.
  virtual void keep(const ContentHash& /*hash*/, const Network& /*network*/) {}
  virtual bool recall(const ContentHash& /*hash*/, const Block& /*into*/) { return false; }

  // From true to false the agent leaves the stream alone, and the board may send Agent::report() on it.
  virtual void set_running(bool /*running*/) {}

 protected:
  ~Board() = default;
};

}  // namespace ingot::rpc

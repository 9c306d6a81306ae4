// A strict model of AMX for a processor that lacks it. Each tile instruction traps, and is decoded from its bytes and
// carried out as Intel's manual describes, so what is tested is the very code that users get.
#pragma once

#include <csignal>
#include <cstddef>
#include <span>
#include <vector>

namespace ingot {

// While it lives, the process aborts with a reason on whatever would fault on hardware, and also when a tile is used
// before it is loaded, or moved to or from memory outside `memory` and the thread's stack.
class AmxModel {
 public:
  explicit AmxModel(std::vector<std::span<const std::byte>> memory);
  AmxModel(const AmxModel&) = delete;
  AmxModel& operator=(const AmxModel&) = delete;
  ~AmxModel();

  // Threads that have configured their tiles and not released them.
  static int configured_threads();

 private:
  struct sigaction outer_{};
};

}  // namespace ingot

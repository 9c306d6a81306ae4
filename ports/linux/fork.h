// Support for fork() in a multithreaded process. Requires libc, but not the C++ library.
#pragma once

#include <stdint.h>

namespace ingot::os {

// Returns a number that is constant within a process, and greater in a forked child than in its parent.
uint32_t get_fork_generation();

// Delays fork() in other threads while it exists, so that a child never sees a partial update. Guards may nest.
// The holder must not lock a mutex or call user code: either may be waiting for the thread that forks.
class ForkGuard {
 public:
  ForkGuard() { acquire(); }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { release(); }

  static void acquire();
  static void release();
};

}  // namespace ingot::os

// Objects that a forked child must not inherit: mutexes, threads, and what they protect.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "ports/linux/fork.h"

namespace ingot {

// Holds one default-constructed T for each process. A forked child neither uses nor destroys its parent's instance,
// which threads that no longer exist may have left locked or inconsistent.
template <class T>
class ProcessLocal {
 public:
  ProcessLocal() = default;
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;
  ~ProcessLocal() {
    if (is_current(slot_)) delete slot_.load();
  }

  T& operator*() const {
    Slot* slot = slot_.load(std::memory_order_acquire);
    if (is_current(slot)) return slot->value;
    auto created = std::make_unique<Slot>();
    return slot_.compare_exchange_strong(slot, created.get()) ? created.release()->value : slot->value;
  }
  T* operator->() const { return &**this; }

 private:
  struct Slot {
    uint32_t fork_generation = os::get_fork_generation();
    T value{};
  };

  static bool is_current(const Slot* slot) { return slot->fork_generation == os::get_fork_generation(); }

  mutable std::atomic<Slot*> slot_ = new Slot;
};

// Unlocked in a forked child. Write the data that it protects under an os::ForkGuard, since the child inherits that.
using ProcessLocalMutex = ProcessLocal<std::mutex>;

}  // namespace ingot

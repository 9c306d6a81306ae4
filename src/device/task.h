// The inside of an Executable, and the running of several as one task.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "device/driver.h"

namespace ingot {

// Never changed once shared, so a task holds on to bindings without copying them.
using Bindings = std::shared_ptr<const std::vector<Binding>>;

struct Executable::State {
  // Refuses a stale executable or unfit tensors. Fills the extents of inputs.
  Call prepare(std::span<const Binding> tensors, std::span<int32_t> call_extents) const;
  // After a success: gives tensors on the device their true sizes.
  void finish(const Call& call) const;
  // Writes the capture, if one is wanted, and throws.
  [[noreturn]] void report(const Call& call, const Outcome& outcome, const RunOptions& options) const;
  // All of the above, for one call. The caller holds `running`.
  void run_alone(std::span<const Binding> tensors, std::span<int32_t> call_extents, Request request,
                 const RunOptions& options) const;

  Bindings current_bindings();
  void bind(size_t place, Binding tensor);

  Device device;  // First, as all that follows may need its driver to the last.
  uint32_t generation;
  std::shared_ptr<const Binary> binary;
  std::shared_ptr<const Description> description;
  MemoryUse use;
  InstanceMemory memory;
  std::unique_ptr<Instance> instance;

  ProcessLocalMutex binding;  // Guards the next, and is never held for long.
  Bindings bindings;
  ProcessLocalMutex running;     // Guards the instance and the next.
  std::vector<int32_t> extents;  // Of the last trigger.
};

// Checked, and cut to what fits the wire.
std::chrono::milliseconds deadline_of(const RunOptions& options);

// Executables with the bindings that they had when this was made.
class Task {
 public:
  explicit Task(std::span<const Executable> queue);

  void run(const RunOptions& options);

 private:
  struct Turn {
    std::shared_ptr<Executable::State> executable;
    Bindings bindings;
    std::vector<int32_t> extents;
  };

  static bool can_share_trip(const Turn& earlier, const Turn& later);
  static size_t run_trip(std::span<Turn> waiting, const Request& request, const RunOptions& options);

  std::vector<Turn> turns_;
};

}  // namespace ingot

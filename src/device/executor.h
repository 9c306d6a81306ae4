// A queue of executables that runs as one task on a device.
#pragma once

#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "device/executable.h"

namespace ingot {

// For callers that cannot take an exception.
std::string message_of(const std::exception_ptr& error);

// Executables that are queued together, in order.
using Group = std::vector<Executable>;

// A handle: copies are the same executor. Safe to use from several threads.
class Executor {
 public:
  // Gets null after a success. Runs on the executor's own thread before the future is ready, and must not
  // throw or synchronize the device.
  using Callback = std::function<void(std::exception_ptr)>;

  explicit Executor(const Device& device);

  const Device& device() const;
  Executable load(std::shared_ptr<const Binary> binary, const Regions& regions = {}) const;

  // Each verifies its executables first. A `reference` that is not queued is an Error; one queued twice means its last.
  void submit(const Group& group) const;
  void submit_before(const Group& group, const Executable& reference) const;
  void submit_after(const Group& group, const Executable& reference) const;
  size_t queued() const;

  // Empties the queue and runs it in order, after this executor's earlier tasks, up to the first failure.
  void trigger(const RunOptions& options = {}) const;
  // The same without waiting. The task keeps the bindings that it was triggered with.
  std::shared_future<void> trigger_async(const RunOptions& options = {}, Callback callback = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ingot

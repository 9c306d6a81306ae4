// A session's recurrent and random state, which follows its runs from one compiled network to another.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/process_local.h"
#include "device/executable.h"

namespace ingot {

// One tensor in a network's state region.
struct StateSlot {
  std::string name;  // The same in every network of one model.
  DType dtype;
  Ints sizes;
  int64_t offset;  // In bytes.
};

using StateLayout = std::vector<StateSlot>;
// By StateSlot::name. A tensor that is missing, or all zero bytes, has its initial value.
using StateValues = std::map<std::string, Tensor>;

// Returns the layout of the state region of `graph` when it is compiled for `target`.
StateLayout compute_state_layout(const Graph& graph, const Target& target);

// An executable with a state region.
class StatefulNetwork {
 public:
  // A network binary does not describe its state. `compute_layout` is called when the layout is first needed.
  StatefulNetwork(Executable executable, std::function<StateLayout()> compute_layout)
      : executable_(std::move(executable)), compute_layout_(std::move(compute_layout)) {}

  const Executable& executable() const { return executable_; }
  // Sets this network's tensors in `values`, and leaves the others.
  void read_state(StateValues& values);
  // Throws, and writes nothing, if a tensor that is not at its initial value has another type or shape here.
  void write_state(const StateValues& values);

 private:
  const StateLayout& get_layout();

  Executable executable_;
  std::function<StateLayout()> compute_layout_;
  std::optional<StateLayout> layout_;
};

// Thread-safe. The state stays in the network that ran last, and is copied only when another network runs.
class SessionState {
 public:
  std::vector<Tensor> run(const std::shared_ptr<StatefulNetwork>& network, std::span<const Tensor> inputs,
                          const RunOptions& options);
  void reset();

 private:
  // The caller holds `mutex_`.
  void replace(std::shared_ptr<StatefulNetwork> owner, StateValues values);

  ProcessLocalMutex mutex_;
  std::shared_ptr<StatefulNetwork> owner_;  // Holds the current value of each of its tensors; may be null.
  StateValues saved_values_;                // Current for the tensors that `owner_` does not have.
};

}  // namespace ingot

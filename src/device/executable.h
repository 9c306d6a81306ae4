// A network loaded on a device, with its own activations, state and bindings.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "device/binary.h"
#include "device/device.h"
#include "graph/error.h"
#include "runtime/run.h"

namespace ingot {

class Instance;
struct Request;

// A host Tensor is used in place by `cpu`, and travels with the task to any other device.
// A DeviceTensor stays on the device, so one executable's output can be the next one's input.
using Binding = std::variant<std::monostate, Tensor, DeviceTensor>;

// Copies only a tensor that lies on a device.
Tensor content_of(const Binding& tensor);

// Memory that the caller supplies in place of the device's own. Executables that never run at once may share all three.
struct Regions {
  std::optional<Buffer> activations;
  std::optional<Buffer> scratch;
  std::optional<Buffer> fast;
};

struct RunOptions {
  std::chrono::milliseconds deadline{0};  // From the start of the task; 0 for none.
  // Where a failed task leaves its capture, in a new folder that the Error names. If empty, $INGOT_CAPTURE_DIR, if set.
  std::string capture_dir;
};

// A run met sizes that its network was not compiled for.
class SizeFault : public Error {
 public:
  SizeFault(const std::string& message, bool over_bound) : Error(message), over_bound(over_bound) {}
  bool over_bound;  // Else two sizes differed that were assumed equal.
};

// A handle: copies are the same executable. Calls from several threads take turns.
class Executable {
 public:
  // Executables of one Binary on one device share its code and weights.
  Executable(const Device& device, std::shared_ptr<const Binary> binary, const Regions& regions = {});
  // Another kind of executable, which `instance` runs.
  Executable(const Device& device, Description description, std::unique_ptr<Instance> instance);

  const Device& device() const;
  const Description& description() const;
  // Null for another kind of executable.
  const std::shared_ptr<const Binary>& binary() const;
  MemoryUse memory() const;

  // An unknown name is an Error that lists the known ones.
  int input_index(std::string_view name) const;
  int output_index(std::string_view name) const;

  // Runs once on all `inputs`, in order, and returns new outputs. Neither uses nor changes the bindings.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options = {}) const;
  // One sample for each of `repeats` runs on `inputs`, which cross the link once.
  std::vector<Sample> measure(std::span<const Tensor> inputs, int repeats, const RunOptions& options = {}) const;
  // One sample for each step of one run.
  std::vector<Sample> profile(std::span<const Tensor> inputs, const RunOptions& options = {}) const;

  // A binding lasts until the next. An output needs room for its bounds.
  void bind_input(int index, Binding tensor) const;
  void bind_output(int index, Binding tensor) const;
  // Tensors on the device, at their bounds, which it also binds.
  DeviceTensor allocate_input(int index) const;
  DeviceTensor allocate_output(int index) const;
  // Refuses bindings that are incomplete, do not fit each other or overlap.
  void verify() const;
  // Runs once on the bindings. Allocates nothing on `cpu`.
  void trigger(const RunOptions& options = {}) const;
  // The same, `repeats` times over, with one sample for each.
  std::vector<Sample> measure_trigger(int repeats) const;
  // What the last trigger left in a bound output, at its true sizes. Copied only if it lies on the device.
  Tensor output(int index) const;

  // Returns a recurrent network to its initial state.
  void reset_state() const;
  // Copy the whole state region from and to the device.
  std::vector<std::byte> read_state() const;
  void write_state(std::span<const std::byte> bytes) const;

  friend bool operator==(const Executable&, const Executable&) = default;

 private:
  friend class Task;
  struct State;

  Executable(const Device& device, std::shared_ptr<const Description> description);
  std::vector<Tensor> run_on(std::span<const Tensor> inputs, const Request& request, const RunOptions& options) const;

  std::shared_ptr<State> state_;
};

}  // namespace ingot

// The interface of TVM's graph executor, over any kind of Executable.
#pragma once

#include "device/executable.h"
#include "tvm/params.h"

namespace ingot::tvm {

// Keeps a tensor on the device for each input and output. Indices and names are checked.
class GraphExecutor {
 public:
  explicit GraphExecutor(Executable executable);

  const Executable& executable() const { return executable_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  std::optional<int> find_input(std::string_view name) const;

  // The very tensors that a run reads and writes.
  const DeviceTensor& input(int index) const;
  const DeviceTensor& output(int index) const;

  void set_input(int index, const DeviceTensor& from);
  void copy_output(int index, const DeviceTensor& to) const;
  // From now on runs use the caller's tensor; an input, until the next set_input().
  void set_input_zero_copy(int index, const DeviceTensor& tensor);
  void set_output_zero_copy(int index, const DeviceTensor& tensor);

  // Both pass over names that are no inputs, as TVM does: a network binary holds its own weights.
  void load_params(const Parameters& parameters);
  void share_params(const GraphExecutor& owner, const Parameters& parameters);

  void run() const { executable_.trigger(); }

 private:
  const DeviceTensor& own_input(int index);

  Executable executable_;
  std::vector<DeviceTensor> inputs_;
  std::vector<bool> borrowed_;  // For each input.
  std::vector<DeviceTensor> outputs_;
};

}  // namespace ingot::tvm

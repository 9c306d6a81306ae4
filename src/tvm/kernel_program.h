// Calls to a library's kernels, which run one after another on a device as one task.
#pragma once

#include "device/driver.h"
#include "ports/tvm/plan.h"
#include "tvm/library.h"

namespace ingot::tvm {

struct TensorArgument {
  int32_t place;  // Among the program's tensors, or kInArena or kInLibrary.
  int64_t offset;
  DType dtype;
  Ints sizes;
  int32_t device_type;

  friend bool operator==(const TensorArgument&, const TensorArgument&) = default;
};

using KernelArgument = std::variant<std::monostate, int64_t, double, TensorArgument>;

struct KernelCall {
  std::string function;  // Empty to copy the first argument to the second.
  std::vector<KernelArgument> arguments;
};

// A tensor with constant sizes.
ProgramTensor fixed_tensor(std::string name, DType dtype, const Ints& sizes);

// One thread uses it at a time.
class KernelProgram {
 public:
  // Refuses a library for another processor, a function that it lacks, and an import that the device lacks.
  // Of `operands`, it takes the inputs, the outputs and the size of the activations.
  KernelProgram(const Device& device, const LibraryPointer& library, const std::vector<KernelCall>& calls,
                const Description& operands = {});

  // Whether kernels, which use aligned vectors, can work on the tensor where it lies.
  bool is_aligned(const Binding& tensor) const;

  // Inputs, then outputs. Kernels may also write to inputs that lie on the device.
  Outcome run(std::span<const Binding> tensors, const Request& request);
  // The same, with failure as an Error.
  void run_or_fail(std::span<const Binding> tensors, const Request& request = {});
  // Of the last run.
  CallResult result_of(size_t call) const;

 private:
  DeviceTensor borrow_pool(size_t pool);

  Device device_;
  std::vector<std::string> functions_;
  InstanceMemory memory_;
  std::unique_ptr<Instance> instance_;
  Tensor ending_;
  DeviceTensor no_pool_;
  int32_t pool_bytes_[kPools] = {};  // What could be had the last time.
};

}  // namespace ingot::tvm

// Host tensors as DLPack's.
#pragma once

#include <dlpack/dlpack.h>

#include <memory>

#include "graph/tensor.h"

namespace ingot {

// Both refuse a type that the other side lacks.
DType dtype_of(DLDataType type);
DLDataType dlpack_type_of(DType type);

// Shares the memory, and holds `owner` while it does. Refuses a tensor that is not dense, row-major and on the CPU.
Tensor from_dlpack(const DLTensor& tensor, const std::shared_ptr<const void>& owner = {});

struct CallDeleter {
  void operator()(DLManagedTensor* tensor) const {
    if (tensor->deleter) tensor->deleter(tensor);
  }
};
using ManagedTensor = std::unique_ptr<DLManagedTensor, CallDeleter>;

// Shares the memory.
ManagedTensor to_dlpack(Tensor tensor);

}  // namespace ingot

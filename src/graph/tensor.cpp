#include "graph/tensor.h"

#include <cstdlib>
#include <new>

namespace ingot {

Tensor::Tensor(DType dtype, Ints sizes) : Tensor(dtype, std::move(sizes), nullptr) {
  data_.reset(static_cast<std::byte*>(std::calloc(count_ + 1, size_of(dtype))), std::free);
  if (!data_) throw std::bad_alloc();
}

Tensor::Tensor(DType dtype, Ints sizes, std::shared_ptr<std::byte> data)
    : dtype_(dtype), sizes_(std::move(sizes)), count_(count_of(sizes_)), data_(std::move(data)) {}

}  // namespace ingot

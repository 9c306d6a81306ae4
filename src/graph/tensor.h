#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "graph/dim.h"
#include "graph/dtype.h"

namespace ingot {

// Dense row-major data on the host. Copies share their bytes, so write only to a tensor that you have just made.
class Tensor {
 public:
  Tensor() = default;
  // Filled with zeros.
  Tensor(DType dtype, Ints sizes);
  // Over bytes that `data` keeps alive, aligned for the element type.
  Tensor(DType dtype, Ints sizes, std::shared_ptr<std::byte> data);

  // Converts each of `values` as static_cast does. One value fills the tensor.
  template <class T>
  static Tensor of(DType dtype, Ints sizes, const std::vector<T>& values) {
    Tensor result(dtype, std::move(sizes));
    with_type(dtype, [&]<class Element>(Element) {
      size_t next = 0;
      for (Element& element : result.elements<Element>()) {
        element = static_cast<Element>(values.at(values.size() == 1 ? 0 : next++));
      }
    });
    return result;
  }

  DType dtype() const { return dtype_; }
  const Ints& sizes() const { return sizes_; }
  int rank() const { return static_cast<int>(sizes_.size()); }
  int64_t count() const { return count_; }
  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(count_ * size_of(dtype_))}; }

  // T must have the element type's size.
  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), static_cast<size_t>(count_)};
  }

  // Every element, converted as static_cast does.
  template <class T>
  std::vector<T> to_vector() const {
    return with_type(dtype_, [&]<class Element>(Element) {
      const auto source = elements<Element>();
      return std::vector<T>(source.begin(), source.end());
    });
  }

  // The same bytes under another type or shape of the same byte count.
  Tensor viewed_as(DType dtype, Ints sizes) const { return {dtype, std::move(sizes), data_}; }

 private:
  DType dtype_ = DType::F32;
  Ints sizes_;
  int64_t count_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace ingot

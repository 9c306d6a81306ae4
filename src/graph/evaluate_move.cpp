#include <cstdlib>
#include <utility>

#include "graph/error.h"
#include "graph/evaluate_parts.h"

namespace ingot::reference {
namespace {

// Walks a shape in row-major order, keeping the offset that `strides` give.
class Walk {
 public:
  Walk(Ints sizes, Ints strides) : sizes_(std::move(sizes)), strides_(std::move(strides)), index_(sizes_.size()) {}

  int64_t offset() const { return offset_; }
  void advance() {
    for (size_t axis = sizes_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++index_[axis] < sizes_[axis]) return;
      offset_ -= strides_[axis] * sizes_[axis];
      index_[axis] = 0;
    }
  }

 private:
  Ints sizes_;
  Ints strides_;
  Ints index_;
  int64_t offset_ = 0;
};

// The dense tensor whose element i is x's element `start + i . strides`.
Tensor strided_copy(const Tensor& x, int64_t start, const Ints& strides, const Ints& sizes) {
  Ints outer_sizes;
  Ints outer_strides;
  int64_t width = 1;
  int64_t step = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (width > 1 && step != strides[axis] * sizes[axis]) {
      outer_sizes.push_back(std::exchange(width, 1));
      outer_strides.push_back(step);
    }
    width *= sizes[axis];
    step = strides[axis];
  }
  if (width == x.count() && step == 1 && outer_sizes.empty()) return x.viewed_as(x.dtype(), sizes);

  Tensor result(x.dtype(), sizes);
  if (result.count() == 0) return result;
  // A transposition goes through in bands of columns, so that the lines it reads stay in the cache.
  const int64_t band = std::abs(step) > 1 ? 32 : width;
  const int64_t rows = result.count() / width;
  with_type(x.dtype(), [&]<class T>(T) {
    for (int64_t column = 0; column < width; column += band) {
      const int64_t count = std::min(band, width - column);
      Walk walk(outer_sizes, outer_strides);
      for (int64_t row = 0; row < rows; ++row, walk.advance()) {
        const T* from = x.elements<T>().data() + start + walk.offset() + column * step;
        T* to = result.elements<T>().data() + row * width + column;
        for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
      }
    }
  });
  return result;
}

// For each position of `sizes`, the element of the data that a gather or scatter touches.
Ints indexed_offsets(const Ints& data, const std::vector<int>& follows, Tensors indices, const Ints& sizes) {
  const Ints data_strides = row_major_strides(data);
  Ints offsets(count_of(sizes));
  Ints strides(sizes.size());
  size_t next = 0;
  for (size_t axis = 0; axis < data.size(); ++axis) {
    if (follows[axis] != op::kIndexed) {
      strides[follows[axis]] += data_strides[axis];
      continue;
    }
    const Tensor wide = cast(indices[next++], DType::I64);
    for (size_t i = 0; i < offsets.size(); ++i) {
      const int64_t index = wide.elements<int64_t>()[i];
      if (index < -data[axis] || index >= data[axis]) {
        fail("index {} is out of range for an axis of size {}", index, data[axis]);
      }
      offsets[i] += (index < 0 ? index + data[axis] : index) * data_strides[axis];
    }
  }
  Walk walk(sizes, strides);
  for (int64_t& offset : offsets) {
    offset += walk.offset();
    walk.advance();
  }
  return offsets;
}

}  // namespace

Tensor iota(const Ints& sizes, int axis) {
  Ints line_sizes(sizes.size(), 1);
  line_sizes[axis] = sizes[axis];
  const Tensor line(DType::I64, line_sizes);
  for (int64_t i = 0; i < line.count(); ++i) line.elements<int64_t>()[i] = i;
  return broadcast(line, sizes);
}

Tensor broadcast(const Tensor& x, const Ints& sizes) {
  Ints strides = row_major_strides(x.sizes());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.sizes()[axis] == 1) strides[axis] = 0;
  }
  return strided_copy(x, 0, strides, sizes);
}

Tensor transpose(const Tensor& x, const std::vector<int>& order) {
  return strided_copy(x, 0, permuted(row_major_strides(x.sizes()), order), permuted(x.sizes(), order));
}

Tensor slice(const Tensor& x, const Ints& start, const Ints& step, const Ints& sizes) {
  if (count_of(sizes) == 0) return {x.dtype(), sizes};
  Ints strides = row_major_strides(x.sizes());
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t last = start[axis] + (sizes[axis] - 1) * step[axis];
    if (std::min(start[axis], last) < 0 || std::max(start[axis], last) >= x.sizes()[axis]) {
      fail("a slice from {} to {} is out of range for an axis of size {}", start[axis], last, x.sizes()[axis]);
    }
    offset += start[axis] * strides[axis];
    if (sizes[axis] > 1) strides[axis] *= step[axis];
  }
  return strided_copy(x, offset, strides, sizes);
}

Tensor concat(Tensors parts, int axis, const Ints& sizes) {
  Tensor result(parts.front().dtype(), sizes);
  const int64_t rows = count_of(std::span(sizes).first(axis));
  std::byte* to = result.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const size_t length = part.bytes().size() / rows;
      to = std::copy_n(part.bytes().data() + row * length, length, to);
    }
  }
  return result;
}

Tensor gather(const Tensor& data, const std::vector<int>& follows, Tensors indices, const Ints& sizes) {
  const Ints offsets = indexed_offsets(data.sizes(), follows, indices, sizes);
  Tensor result(data.dtype(), sizes);
  with_type(data.dtype(), [&]<class T>(T) {
    for (size_t i = 0; i < offsets.size(); ++i) result.elements<T>()[i] = data.elements<T>()[offsets[i]];
  });
  return result;
}

Tensor scatter(const Tensor& data, const Tensor& updates, const op::Scatter& how, Tensors indices) {
  const Ints offsets = indexed_offsets(data.sizes(), how.follows, indices, updates.sizes());
  Tensor result(data.dtype(), data.sizes());
  std::ranges::copy(data.bytes(), result.bytes().begin());
  with_type(data.dtype(), [&]<class T>(T) {
    for (size_t i = 0; i < offsets.size(); ++i) {
      T& target = result.elements<T>()[offsets[i]];
      target = combined(how.combine, target, updates.elements<T>()[i]);
    }
  });
  return result;
}

}  // namespace ingot::reference

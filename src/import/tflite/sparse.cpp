#include "import/tflite/sparse.h"

#include <algorithm>

namespace ingot::tfl {
namespace {

void require(bool holds) {
  if (!holds) fail("the description of a sparse tensor does not fit its shape or its data");
}

Ints indices_of(Indices type, const void* table) {
  require(table != nullptr);
  if (type == Indices::Int32s) return list_of<int64_t>(static_cast<const Int32s*>(table)->values());
  if (type == Indices::Uint16s) return list_of<int64_t>(static_cast<const Uint16s*>(table)->values());
  require(type == Indices::Uint8s);
  return list_of<int64_t>(static_cast<const Uint8s*>(table)->values());
}

// The dense offsets of the next level's entries, from those of this level's.
Ints descend(const Ints& offsets, const SparseLevel& level, int64_t size, int64_t stride) {
  Ints children;
  if (!level.compressed()) {
    for (const int64_t offset : offsets) {
      for (int64_t index = 0; index < size; ++index) children.push_back(offset + index * stride);
    }
    return children;
  }
  const Ints segments = indices_of(level.segments_type(), level.segments());
  const Ints indices = indices_of(level.indices_type(), level.indices());
  require(segments.size() > offsets.size() && segments.front() == 0 && std::ranges::is_sorted(segments) &&
          segments.back() <= std::ssize(indices));
  for (size_t parent = 0; parent < offsets.size(); ++parent) {
    require(segments[parent + 1] - segments[parent] <= size);
    for (int64_t entry = segments[parent]; entry < segments[parent + 1]; ++entry) {
      require(indices[entry] >= 0 && indices[entry] < size);
      children.push_back(offsets[parent] + indices[entry] * stride);
    }
  }
  return children;
}

}  // namespace

Tensor densify(const Tensor& stored, const Sparsity& sparsity, const Ints& sizes) {
  const Ints order = list_of<int64_t>(sparsity.traversal_order());
  const Ints blocked_axes = list_of<int64_t>(sparsity.block_map());
  const auto level = [&](int64_t index) -> auto& { return entry_of(sparsity.levels(), index, "sparse level"); };

  // Each blocked axis splits in two: the block's number, and a new last axis for the place in the block.
  Ints split_sizes = sizes;
  Ints strides = row_major_strides(sizes);
  for (const int64_t axis : blocked_axes) {
    const int64_t block = level(std::ranges::find(order, std::ssize(split_sizes)) - order.begin()).dense_size();
    require(axis >= 0 && axis < std::ssize(sizes) && block > 0 && split_sizes[axis] % block == 0);
    split_sizes.push_back(block);
    strides.push_back(strides[axis]);
    split_sizes[axis] /= block;
    strides[axis] *= block;
  }

  require(order.size() == split_sizes.size());
  Ints offsets{0};
  for (int64_t index = 0; index < std::ssize(order); ++index) {
    const int64_t axis = order[index];
    require(axis >= 0 && axis < std::ssize(order) && std::ranges::count(order, axis) == 1);
    offsets = descend(offsets, level(index), split_sizes[axis], strides[axis]);
  }

  require(std::ssize(offsets) <= stored.count());
  Tensor dense(stored.dtype(), sizes);
  const int width = size_of(stored.dtype());
  for (size_t index = 0; index < offsets.size(); ++index) {
    std::copy_n(&stored.bytes()[index * width], width, &dense.bytes()[offsets[index] * width]);
  }
  return dense;
}

}  // namespace ingot::tfl

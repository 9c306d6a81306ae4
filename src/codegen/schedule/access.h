// Where a value's elements lie.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace ingot {

// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ... in the buffer, counted in elements.
struct Access {
  // No memory: that sum is the element's value.
  static constexpr int kComputed = -1;

  int buffer;
  Dim offset;
  Shape strides;  // 0 for an axis of size 1.

  bool operator==(const Access&) const = default;
};

Shape dense_strides(const Shape& shape);
bool is_dense(const Access& access, const Shape& shape);
// Whether neighbours along the last axis are neighbours in memory.
bool has_adjacent_columns(const Access& access, const Shape& shape);

// The same elements under another shape, if strides can say so.
std::optional<Access> reshaped(const Access& access, const Shape& from, const Shape& to);

// The access of a view, given its operand's. Only a reshape may have none.
std::optional<Access> through_view(const Node& view, const Access& operand);

// The access that a reshape's or transpose's operand must have for the view to have `result`.
std::optional<Access> before_view(const Node& view, const Access& result);

}  // namespace ingot

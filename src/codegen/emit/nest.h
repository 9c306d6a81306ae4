// The loops of a step: its space, with neighbouring axes merged wherever every access allows.
#pragma once

#include "codegen/schedule/schedule.h"

namespace ingot {

class Nest {
 public:
  enum class Order : uint8_t {
    Free,          // Follows the target's memory; in a chain, rows stay an axis of their own.
    RowAndColumn,  // Row-major, and the last axis stays as it is.
  };
  Nest(const Step& step, Order order);

  // Strides over the step's space, as strides over the nest's axes.
  Shape along_axes(Shape strides) const {
    strides.emplace_back(0);
    return permuted(strides, innermost_);
  }

  // Outermost first, with no axis of size 1 unless it would be the only one.
  Shape sizes;
  std::vector<bool> reduced;

 private:
  std::vector<int> innermost_;  // For each axis, the innermost axis of the space within it; or one past the last.
};

// The strides over a step's space of what a gather reads or a scatter writes, leaving out the indexed axes.
Shape followed_strides(const std::vector<int>& follows, const Access& data, size_t rank);

}  // namespace ingot

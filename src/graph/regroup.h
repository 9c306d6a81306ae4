// Which axes a reshape splits and merges.
#pragma once

#include <vector>

#include "graph/dim.h"

namespace ingot {

// Axes of two shapes that cover the same elements. Axes of size 1 are in no group.
struct AxisGroup {
  std::vector<int> from;
  std::vector<int> to;
};

// The smallest groups, outermost first, for shapes with the same number of elements.
std::vector<AxisGroup> regroup(const Shape& from, const Shape& to);

}  // namespace ingot

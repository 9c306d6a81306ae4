#include "graph/regroup.h"

namespace ingot {

std::vector<AxisGroup> regroup(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  Dim from_count = 1;
  Dim to_count = 1;
  for (int next_from = 0, next_to = 0; next_from < std::ssize(from) || next_to < std::ssize(to);) {
    const bool take_from =
        next_to == std::ssize(to) || (next_from < std::ssize(from) && from_count.bound() <= to_count.bound());
    const int axis = take_from ? next_from++ : next_to++;
    const Dim& size = (take_from ? from : to)[axis];
    if (size == 1) continue;
    if (groups.empty() || from_count == to_count) groups.emplace_back();
    (take_from ? groups.back().from : groups.back().to).push_back(axis);
    Dim& count = take_from ? from_count : to_count;
    count = count * size;
  }
  return groups;
}

}  // namespace ingot

#include "codegen/emit/nest.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

std::vector<Shape> strides_in(const Step& step) {
  const size_t rank = step.group.space.size();
  const auto* scatter = step.group.members.empty() ? nullptr : step.root->as<op::Scatter>();
  std::vector<Shape> all{scatter ? followed_strides(scatter->follows, step.target, rank) : step.target.strides};
  if (step.group.members.empty()) all.push_back(step.access_of(step.root).strides);
  for (const Value& member : step.group.members) {
    if (const auto* gather = member->as<op::Gather>()) {
      all.push_back(followed_strides(gather->follows, step.access_of(member->inputs[0]), rank));
    }
    for (size_t index = 0; index < member->inputs.size(); ++index) {
      const auto found = step.operands.find(member->inputs[index]->serial);
      if (found != step.operands.end() && reads_in_registers(*member, index)) all.push_back(found->second.strides);
    }
  }
  return all;
}

}  // namespace

Shape followed_strides(const std::vector<int>& follows, const Access& data, size_t rank) {
  Shape strides(rank, 0);
  for (size_t axis = 0; axis < follows.size(); ++axis) {
    if (follows[axis] != op::kIndexed) strides[follows[axis]] = strides[follows[axis]] + data.strides[axis];
  }
  return strides;
}

Nest::Nest(const Step& step, Order order) {
  const Shape& space = step.group.space;
  const int rank = static_cast<int>(space.size());
  const std::vector<Shape> all = strides_in(step);
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  const bool scatters = !step.group.members.empty() && step.root->as<op::Scatter>();
  if (order == Order::Free && step.group.reduced.empty() && !scatters && !step.strip) {
    std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return all[0][axis].bound(); });
  }
  const auto stands_alone = [&](int axis) {
    return order == Order::RowAndColumn ? axis == rank - 1 : step.strip && axis == step.strip->axis;
  };
  for (const int axis : axes) {
    if ((space[axis] == 1 && !stands_alone(axis)) || (step.strip && axis < step.strip->axis)) continue;
    const bool reduces = std::ranges::binary_search(step.group.reduced, axis);
    const auto continues = [&](const Shape& strides) {
      return strides[innermost_.back()] == strides[axis] * space[axis];
    };
    if (!sizes.empty() && reduced.back() == reduces && !stands_alone(axis) && !stands_alone(innermost_.back()) &&
        std::ranges::all_of(all, continues)) {
      sizes.back() = sizes.back() * space[axis];
      innermost_.back() = axis;
    } else {
      sizes.push_back(space[axis]);
      reduced.push_back(reduces);
      innermost_.push_back(axis);
    }
  }
  if (sizes.empty()) {
    sizes = {1};
    reduced = {false};
    innermost_ = {rank};
  }
}

}  // namespace ingot

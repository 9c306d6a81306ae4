#include "codegen/schedule/access.h"

#include "graph/regroup.h"

namespace ingot {
namespace {

Shape without_unit_axes(Shape strides, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace

Shape dense_strides(const Shape& shape) { return without_unit_axes(row_major_strides(shape), shape); }

bool is_dense(const Access& access, const Shape& shape) {
  return without_unit_axes(access.strides, shape) == dense_strides(shape);
}

bool has_adjacent_columns(const Access& access, const Shape& shape) {
  return shape.empty() || shape.back() == 1 || access.strides.back() == 1;
}

std::optional<Access> reshaped(const Access& access, const Shape& from, const Shape& to) {
  Access result{access.buffer, access.offset, Shape(to.size(), 0)};
  for (const AxisGroup& group : regroup(from, to)) {
    for (size_t i = 1; i < group.from.size(); ++i) {
      const int inner = group.from[i];
      if (access.strides[group.from[i - 1]] != access.strides[inner] * from[inner]) return std::nullopt;
    }
    Dim stride = group.from.empty() ? 0 : access.strides[group.from.back()];
    for (size_t i = group.to.size(); i-- > 0; stride = stride * to[group.to[i]]) result.strides[group.to[i]] = stride;
  }
  return result;
}

std::optional<Access> through_view(const Node& view, const Access& operand) {
  if (view.as<op::Reshape>()) return reshaped(operand, view.inputs[0]->shape, view.shape);
  Access result = operand;
  if (const auto* transpose = view.as<op::Transpose>()) result.strides = permuted(operand.strides, transpose->order);
  if (const auto* slice = view.as<op::Slice>()) {
    for (int axis = 0; axis < view.rank(); ++axis) {
      result.offset = result.offset + slice->start[axis] * operand.strides[axis];
      result.strides[axis] = operand.strides[axis] * slice->step[axis];
    }
  }
  result.strides = without_unit_axes(result.strides, view.shape);
  return result;
}

std::optional<Access> before_view(const Node& view, const Access& result) {
  if (view.as<op::Reshape>()) return reshaped(result, view.shape, view.inputs[0]->shape);
  const auto* transpose = view.as<op::Transpose>();
  if (!transpose) return std::nullopt;
  Access operand = result;
  for (int axis = 0; axis < view.rank(); ++axis) operand.strides[transpose->order[axis]] = result.strides[axis];
  return operand;
}

}  // namespace ingot

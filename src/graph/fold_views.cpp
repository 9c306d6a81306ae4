#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "graph/regroup.h"

namespace ingot {
namespace {

// The shape of what is repeated after reshaping a broadcast, unless the reshape mixes repeated axes with others.
std::optional<Shape> compact_reshaped(const Value& x, const Shape& shape) {
  const Value& source = unbroadcast(x);
  Shape compact = shape;
  for (const AxisGroup& group : regroup(x->shape, shape)) {
    const auto repeated = std::ranges::count_if(group.from, [&](int axis) { return source->dim(axis) == 1; });
    if (repeated == 0) continue;
    if (repeated != std::ssize(group.from)) return std::nullopt;
    for (const int axis : group.to) compact[axis] = 1;
  }
  return compact;
}

Value fold_reshape(const Value& x, const Shape& shape) {
  if (x->shape == shape) return x;
  if (x->as<op::Reshape>()) return reshape(x->inputs[0], shape);
  if (!x->as<op::Broadcast>()) return nullptr;
  const auto compact = compact_reshaped(x, shape);
  return compact ? broadcast(reshape(x->inputs[0], *compact), shape) : nullptr;
}

Value fold_transpose(const Value& x, const std::vector<int>& order, const Shape& shape) {
  std::vector<int> moved = order;
  std::erase_if(moved, [&](int axis) { return x->dim(axis) == 1; });
  if (std::ranges::is_sorted(moved)) return reshape(x, shape);
  if (const auto* inner = x->as<op::Transpose>()) return transpose(x->inputs[0], permuted(inner->order, order));
  return x->as<op::Broadcast>() ? broadcast(transpose(x->inputs[0], order), shape) : nullptr;
}

Value fold_slice(const Value& x, op::Slice slice, const Shape& shape) {
  const auto is_zero = [](const Dim& start) { return start == 0; };
  if (x->shape == shape && std::ranges::all_of(slice.start, is_zero)) return x;
  if (const auto* inner = x->as<op::Slice>()) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      slice.start[axis] = inner->start[axis] + slice.start[axis] * inner->step[axis];
      slice.step[axis] *= inner->step[axis];
    }
    return make(slice, x->inputs, x->dtype, shape);
  }
  if (!x->as<op::Broadcast>()) return nullptr;
  Shape compact = shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (x->inputs[0]->dim(axis) != 1) continue;
    slice.start[axis] = 0;
    compact[axis] = 1;
  }
  return broadcast(make(slice, x->inputs, x->dtype, compact), shape);
}

// Computes on what the operands repeat, and repeats the result.
Value fold_elementwise(const Node& node) {
  if (const Value& x = node.inputs[0]; node.is(Fn::Cast) || node.is(Fn::Bitcast)) {
    if (x->dtype == node.dtype) return x;
    if (node.is(Fn::Bitcast) && x->is(Fn::Bitcast)) return bitcast(x->inputs[0], node.dtype);
  }
  Shape compact;
  for (const Value& operand : node.inputs) compact = broadcast_shapes(compact, unbroadcast(operand)->shape);
  if (compact == node.shape) return nullptr;
  Values operands;
  for (const Value& operand : node.inputs) operands.push_back(broadcast(unbroadcast(operand), compact));
  return broadcast(make(node.op, operands, node.dtype, compact), node.shape);
}

// Moves the integers and dequantises afterwards, so that the products behind find their operands quantised.
Value move_integers(const Node& node) {
  if (!node.inputs[0]->is(Fn::Dequantize)) return nullptr;
  Values moved;
  for (const Value& operand : node.inputs[0]->inputs) {
    Values inputs = node.inputs;
    inputs[0] = operand;
    moved.push_back(make(node.op, inputs, operand->dtype, node.shape));
  }
  return map(Fn::Dequantize, moved);
}

Value fold_view(const Node& node) {
  const Value& x = node.inputs[0];
  if (node.as<op::Broadcast>()) {
    if (x->shape == node.shape) return x;
    return x->as<op::Broadcast>() ? broadcast(x->inputs[0], node.shape) : nullptr;
  }
  Value folded;
  if (node.as<op::Reshape>()) folded = fold_reshape(x, node.shape);
  if (const auto* transpose = node.as<op::Transpose>()) folded = fold_transpose(x, transpose->order, node.shape);
  if (const auto* slice = node.as<op::Slice>()) folded = fold_slice(x, *slice, node.shape);
  return folded ? folded : move_integers(node);
}

}  // namespace

bool reshapes_compactly(const Value& x, const Shape& shape) {
  return !x->as<op::Broadcast>() || compact_reshaped(x, shape);
}

Value fold_views(const Node& node) {
  if (node.is_view()) return fold_view(node);
  if (node.as<op::Gather>() && node.known) return move_integers(node);
  if (node.is_elementwise()) return fold_elementwise(node);
  if (node.as<op::Concat>() && node.inputs.size() == 1) return node.inputs[0];
  if (node.as<op::Reduce>() && node.inputs[0]->shape == node.shape) return node.inputs[0];
  return nullptr;
}

}  // namespace ingot

#include <algorithm>
#include <numeric>

#include "graph/build.h"
#include "graph/fold.h"
#include "graph/regroup.h"
#include "passes/passes.h"

namespace ingot {
namespace {

using Order = std::vector<int>;

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

// `make` keeps Dequantize outside views, so the view that x ends in may lie just below it.
const Value& outer_view(const Value& x) { return x->is(Fn::Dequantize) ? x->inputs[0] : x; }

const Order* pending_order(std::span<const Value> operands) {
  for (const Value& operand : operands) {
    if (const auto* transpose = outer_view(operand)->as<op::Transpose>()) return &transpose->order;
  }
  return nullptr;
}

Value sink(const Op& op, const Values& inputs, DType dtype, const Shape& shape);

Value sink_reshape(const Value& x, const Shape& shape, const Order& order) {
  // Each group of axes goes where its innermost member lies in memory. Nothing moves unless a group is out of order.
  std::vector<AxisGroup> groups = regroup(x->shape, shape);
  const auto depth = [&](const AxisGroup& group) {
    return group.from.empty() ? 0 : std::ranges::max(permuted(order, group.from));
  };
  std::ranges::stable_sort(groups, {}, depth);
  Order from;
  Order to;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) == 1) from.push_back(axis);
  }
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) to.push_back(axis);
  }
  for (const AxisGroup& group : groups) {
    from.insert(from.end(), group.from.begin(), group.from.end());
    to.insert(to.end(), group.to.begin(), group.to.end());
  }
  return transpose(reshape(transpose(x, from), permuted(shape, to)), inverse_of(to));
}

// The same operation on operands whose axes are in `inverse` order; nothing if it cannot be said so.
std::optional<Op> reordered(Op op, const Order& order, const Order& inverse) {
  if (auto* concat = std::get_if<op::Concat>(&op)) {
    concat->axis = order[concat->axis];
  } else if (auto* slice = std::get_if<op::Slice>(&op)) {
    *slice = {permuted(slice->start, inverse), permuted(slice->step, inverse)};
  } else if (auto* reduce = std::get_if<op::Reduce>(&op)) {
    reduce->axes = permuted(order, reduce->axes);
    std::ranges::sort(reduce->axes);
  } else if (!std::holds_alternative<op::Map>(op) && !std::holds_alternative<op::Lookup>(op)) {
    return std::nullopt;
  }
  return op;
}

Value sink_through_gather(const op::Gather& old, const Values& inputs, const Shape& shape, const Order& order) {
  const Order inverse = inverse_of(order);
  std::vector<int> follows;
  Values indices;
  for (const int axis : inverse) {
    const int source = old.follows[axis];
    follows.push_back(source == op::kIndexed ? source : order[source]);
    if (source != op::kIndexed) continue;
    const auto earlier = std::count(old.follows.begin(), old.follows.begin() + axis, op::kIndexed);
    indices.push_back(transpose(inputs[1 + earlier], inverse));
  }
  return transpose(gather(transpose(inputs[0], inverse), follows, indices, permuted(shape, inverse)), order);
}

Value sink_transpose(const Op& op, const Values& inputs, DType dtype, const Shape& shape) {
  const auto* gather = std::get_if<op::Gather>(&op);
  const Order* order = pending_order(std::span(inputs).first(gather ? 1 : inputs.size()));
  // Repeated elements, as in an upsampled image, keep the order of what they repeat.
  if (!order && std::holds_alternative<op::Reshape>(op))
    order = pending_order({&unbroadcast(outer_view(inputs[0])), 1});
  if (!order) return nullptr;
  if (std::holds_alternative<op::Reshape>(op)) return sink_reshape(inputs[0], shape, *order);
  if (order->size() != shape.size()) return nullptr;
  if (gather) return sink_through_gather(*gather, inputs, shape, *order);
  const Order inverse = inverse_of(*order);
  const auto inner = reordered(op, *order, inverse);
  if (!inner) return nullptr;
  Values operands;
  for (const Value& operand : inputs) operands.push_back(transpose(operand, inverse));
  // Other operands may now be transposed in turn, so only reshapes are sunk further.
  return transpose(sink(*inner, operands, dtype, permuted(shape, inverse)), *order);
}

// Lets element-wise work join the product before a reshape, and row reductions stay with that work.
Value sink_through_reshape(const Op& op, const Values& inputs, DType dtype, const Shape& shape) {
  const auto reshaped = std::ranges::find_if(inputs, [](const Value& x) { return outer_view(x)->as<op::Reshape>(); });
  if (reshaped == inputs.end()) return nullptr;
  const Value& source = outer_view(*reshaped)->inputs[0];
  if (const auto* reduce = std::get_if<op::Reduce>(&op)) {
    std::vector<int> axes;
    for (const AxisGroup& group : regroup(source->shape, inputs[0]->shape)) {
      const auto reduced = std::ranges::count_if(group.to, [&](int axis) { return shape[axis] == 1; });
      if (reduced == 0) continue;
      if (reduced != std::ssize(group.to)) return nullptr;
      axes.insert(axes.end(), group.from.begin(), group.from.end());
    }
    return reshape(ingot::reduce(reshape(inputs[0], source->shape), reduce->combine, axes), shape);
  }
  if (!std::holds_alternative<op::Map>(op) && !std::holds_alternative<op::Lookup>(op)) return nullptr;
  Values operands;
  for (const Value& operand : inputs) {
    if (!reshapes_compactly(operand, source->shape)) return nullptr;
    operands.push_back(reshape(operand, source->shape));
  }
  return reshape(make(op, operands, dtype, source->shape), shape);
}

Value sink(const Op& op, const Values& inputs, DType dtype, const Shape& shape) {
  Value sunk = sink_through_reshape(op, inputs, dtype, shape);
  return sunk ? sunk : make(op, inputs, dtype, shape);
}

}  // namespace

Graph sink_views(const Graph& graph) {
  return rewrite(graph, [](const Value& old, const Values& inputs) {
    if (inputs.empty() || old->known || old->is(Fn::Dequantize)) return with_inputs(old, inputs);
    Value sunk = sink_transpose(old->op, inputs, old->dtype, old->shape);
    return sunk ? sunk : sink(old->op, inputs, old->dtype, old->shape);
  });
}

}  // namespace ingot

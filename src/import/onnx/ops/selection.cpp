// Operators that choose elements, most of them in numbers that depend on the data.
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/lower/suppress.h"
#include "import/lower/unique.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

// A count from an input, which is planned at `bound` if only a run can tell it.
Dim count_from(const Call& c, size_t index, const Dim& bound) {
  return c.depends_on_data(index)
             ? define_extent(c.context().graph(), minimum(reshape(c[index], {}), dim_value(bound)), bound.bound())
             : c.dim(index);
}

Values top_k(const Call& c) {
  const int axis = c.axis(c[0], -1);
  const Value rows = move_axis(c[0], axis, -1);
  const Dim k = c.has(1) ? count_from(c, 1, rows->dim(-1)) : c.integer("k");
  if ((k - rows->dim(-1)).low() > 0)
    fail("k is {}, but the axis has size {}", describe({k}), describe({rows->dim(-1)}));
  const Value order = argsort(rows, min(k, rows->dim(-1)), c.flag("largest", true));
  return {move_axis(take_along_axis(rows, order, -1), -1, axis), move_axis(order, -1, axis)};
}

Value non_zero(const Call& c) {
  const Value positions = true_positions(c.context().graph(), cast(flatten(c[0]), DType::Bool));
  return c[0]->rank() == 0 ? full(DType::I64, {0, positions->dim(0)}, 0) : stack(unravelled(positions, c[0]->shape), 0);
}

Value compress(const Call& c) {
  const Value x = c.has("axis") ? c[0] : flatten(c[0]);
  const int axis = c.axis(x, 0);
  return take(x, true_positions(c.context().graph(), slice(c[1], 0, 0, min(c[1]->dim(0), x->dim(axis)))), axis);
}

Value non_max_suppression(const Call& c) {
  const Value scores = c[1];
  Value boxes = unsqueeze(c[0], 1);
  if (c.flag("center_point_box")) {
    const Values halves = split(boxes, -1, 2);
    boxes = concat({halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, -1);
  }
  const auto setting = [&](size_t index, DType dtype) {
    return c.has(index) ? reshape(c[index], {}) : scalar(dtype, 0);
  };
  const Value most = setting(2, DType::I64);
  const auto known = dims_of(most);
  const Dim limit = known ? max(min(known->front(), scores->dim(2)), 0) : scores->dim(2);
  const Value eligible = c.has(4) ? less(setting(4, scores->dtype), scores) : full(DType::Bool, scores->shape, 1);
  const Value kept = suppress_overlaps(boxes, scores, eligible, setting(3, scores->dtype), limit);
  const Value chosen = both(less_equal(0, kept), less(iota({limit}, 0), most));
  const Value positions = true_positions(c.context().graph(), flatten(chosen));
  Values columns = unravelled(positions, kept->shape);
  columns.back() = take(flatten(kept), positions, 0);
  return stack(columns, 1);
}

Values unique(const Call& c) {
  const Value x = c.has("axis") ? c[0] : flatten(c[0]);
  const int axis = c.axis(x, 0);
  const Value rows = merge_axes(move_axis(x, axis, 0), 1, x->rank());
  const auto [firsts, places, counts] = distinct_rows(c.context().graph(), rows, c.flag("sorted", true));
  return {take(x, firsts, axis), firsts, places, counts};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress}, {"NonMaxSuppression", non_max_suppression}, {"NonZero", non_zero}, {"TopK", top_k},
      {"Unique", unique},
  };
}

}  // namespace ingot::onnx

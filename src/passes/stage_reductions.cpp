#include "graph/build.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

constexpr int64_t kLargeReduction = 1 << 14;

Value staged(const Value& x, Combine combine, std::vector<int> axes, bool is_stored = false) {
  std::erase_if(axes, [&](int axis) { return x->dim(axis) == 1; });
  if (axes.size() < 2 || count_of(bounds_of(x->shape)) < kLargeReduction) return reduce(x, combine, axes);
  // Rows are costly to finish, so a reduction of everything takes few long ones.
  constexpr int64_t kRows = 8;
  if (const Dim count = count_of(x->shape);
      x->dim(axes[0]) % kRows == 0 && is_stored && count_of(permuted(x->shape, axes)) == count) {
    return reshape(reduce(reduce(reshape(x, {kRows, count / kRows}), combine, {1}), combine, {0}), Shape(x->rank(), 1));
  }
  return reduce(reduce(x, combine, {axes.begin() + 1, axes.end()}), combine, {axes[0]});
}

bool covers_image(const Window& window, const Value& x) {
  return !window.is_padded() && x->dim(1) == window.size[0] && x->dim(2) == window.size[1];
}

// The most updates that a Scatter can combine into one element.
int64_t count_colliding_updates(const op::Scatter& scatter, const Value& updates) {
  Ints sizes = bounds_of(updates->shape);
  for (const int axis : scatter.follows) {
    if (axis != op::kIndexed) sizes[axis] = 1;
  }
  return count_of(sizes);
}

// A Scatter adds in sequence, so a long float32 sum accumulates in float64.
Value widen_long_scatter(const Value& old, Values inputs) {
  constexpr int64_t kMaxSequentialUpdates = 4096;
  const auto& scatter = *old->as<op::Scatter>();
  if (old->dtype != DType::F32 || scatter.combine != Combine::Sum ||
      count_colliding_updates(scatter, inputs[1]) <= kMaxSequentialUpdates) {
    return with_inputs(old, inputs);
  }
  for (const int index : {0, 1}) inputs[index] = cast(inputs[index], DType::F64);
  return cast(make(scatter, inputs, DType::F64, old->shape), DType::F32);
}

}  // namespace

Graph stage_reductions(const Graph& graph) {
  const Uses uses(graph);
  return rewrite(graph, [&](const Value& old, const Values& inputs) {
    if (const auto* pool = old->as<op::Pool>(); pool && covers_image(pool->window, inputs[0])) {
      return staged(inputs[0], pool->combine, {1, 2});
    }
    if (old->as<op::Scatter>()) return widen_long_scatter(old, inputs);
    const auto* reduction = old->as<op::Reduce>();
    return reduction ? staged(inputs[0], reduction->combine, reduction->axes, !uses.only_consumer(old->inputs[0]))
                     : with_inputs(old, inputs);
  });
}

}  // namespace ingot

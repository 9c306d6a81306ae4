#include "graph/build.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// Takes borders of `fill` off x's height and width, and adds them to the window's padding.
Value strip_borders(Value x, double fill, Window& window) {
  while (const auto* concat = x->as<op::Concat>()) {
    if (concat->axis != 1 && concat->axis != 2) break;
    std::span<const Value> parts = x->inputs;
    const auto thickness = [&](const Value& part) {
      const Dim& size = part->dim(concat->axis);
      return size.is_static() && uniform_of(part) == fill ? size.value() : 0;
    };
    const int64_t before = thickness(parts.front());
    const int64_t after = thickness(parts.back());
    if (std::ssize(parts) != 1 + (before > 0) + (after > 0)) break;
    window.pad_before[concat->axis - 1] += before;
    window.pad_after[concat->axis - 1] += after;
    x = Value(parts[before > 0 ? 1 : 0]);
  }
  return x;
}

}  // namespace

Graph fold_padding(const Graph& graph) {
  return rewrite(graph, [](const Value& old, Values inputs) {
    Op op = old->op;
    if (auto* conv = std::get_if<op::Conv>(&op)) {
      const auto fill = is_float(old->dtype) ? 0 : uniform_of(inputs[2]);
      if (fill) inputs[0] = strip_borders(inputs[0], *fill, conv->window);
    } else if (auto* pool = std::get_if<op::Pool>(&op); pool && pool->combine != Combine::Min) {
      inputs[0] = strip_borders(inputs[0], pool->combine == Combine::Sum ? 0 : lowest_of(old->dtype), pool->window);
    } else {
      return with_inputs(old, inputs);
    }
    return make(op, inputs, old->dtype, old->shape);
  });
}

}  // namespace ingot

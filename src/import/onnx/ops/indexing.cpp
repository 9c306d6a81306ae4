// Slices, gathers and scatters.
#include <algorithm>

#include "graph/validate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

// Models write "to the end" as the largest integer, which would overflow.
int64_t tamed(int64_t position) { return std::clamp(position, -2 * kMaxElements, 2 * kMaxElements); }

// A slice's start or end, in [-1, size]. It counts from the end if it is negative.
Dim slice_position(const Call& c, size_t input, std::string_view attribute, size_t index, const Dim& size) {
  if (c.has(input) && c.depends_on_data(input)) {
    const Value given = cast(pick(flatten(c[input]), 0, static_cast<int64_t>(index)), DType::I64);
    const Value position = clamp(select(less(given, 0), given + dim_value(size), given), -1, dim_value(size));
    return define_extent(c.context().graph(), position + 1, size.bound() + 1) - 1;
  }
  Dim given = c.has(input) ? c.dims(input).at(index) : c.ints(attribute).at(index);
  if (given.is_static()) given = tamed(given.value());
  const Dim is_negative = min(max(given * -1, 0), 1);
  return min(max(given + is_negative * size, -1), size);
}

Value slice_node(const Call& c) {
  Value x = c[0];
  const int64_t count = c.has(1) ? count_of(c[1]->shape).value() : std::ssize(c.ints("starts"));
  const Ints given_axes = c.ints_from("axes", 3);
  const std::vector<int> axes =
      given_axes.empty() ? axis_range(0, static_cast<int>(count)) : normalize_axes(given_axes, x->rank());
  const Ints steps = c.has(4) ? c.known_ints(4) : Ints(axes.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t step = tamed(steps.at(i));
    if (step == 0) fail("a step is 0");
    const Dim size = x->dim(axes[i]);
    const Dim last = step > 0 ? size : size - 1;
    const Dim start = min(max(slice_position(c, 1, "starts", i, size), 0), last);
    const Dim end = min(max(slice_position(c, 2, "ends", i, size), step > 0 ? 0 : -1), last);
    const Dim distance = step > 0 ? end - start : start - end;
    x = slice(x, axes[i], start, max((distance + (std::abs(step) - 1)) / std::abs(step), 0), step);
  }
  return x;
}

// `put(data, updates, combine)` does the scattering.
template <class Put>
Value scatter_with_reduction(const Call& c, Put put) {
  const auto combine = c.choice<std::optional<Combine>>("reduction", {{"none", Combine::Replace},
                                                                      {"add", Combine::Sum},
                                                                      {"mul", Combine::Product},
                                                                      {"max", Combine::Max},
                                                                      {"min", Combine::Min},
                                                                      {"mean", std::nullopt}});
  const DType dtype = c[0]->dtype;
  if (combine && dtype == DType::Bool)
    return cast(put(cast(c[0], DType::I32), cast(c[2], DType::I32), *combine), dtype);
  if (combine) return put(c[0], c[2], *combine);
  const DType wide = is_float(dtype) || dtype == DType::U64 ? dtype : DType::I64;
  const Value counts = put(full(wide, c[0]->shape, 1), full(wide, c[2]->shape, 1), Combine::Sum);
  const Value totals = put(cast(c[0], wide), cast(c[2], wide), Combine::Sum);
  return cast(is_float(dtype) ? totals / counts : floor_div(totals, counts), dtype);
}

Value scatter_elements(const Call& c) {
  return scatter_with_reduction(c, [&](const Value& data, const Value& updates, Combine combine) {
    return put_along_axis(data, c[1], updates, c.axis(data, 0), combine);
  });
}

Value scatter_tuples(const Call& c) {
  return scatter_with_reduction(c, [&](const Value& data, const Value& updates, Combine combine) {
    return scatter_nd(data, c[1], updates, combine);
  });
}

Value tensor_scatter(const Call& c) {
  const int axis = c.axis(c[0], -2);
  Value places = positions_along(c[1]->shape, axis);
  if (c.has(2)) places = places + along_axis(c[2], 0, c[0]->rank());
  if (c.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = fold_into_range(places, c[0]->dim(axis), Border::Wrap);
  }
  return put_along_axis(c[0], places, c[1], axis, Combine::Replace);
}

Item one_hot(const Call& c) {
  const Dim depth = c.dim(1);
  const int rank = c[0]->rank() + 1;
  const int axis = normalize_axis(c.integer("axis", -1), rank);
  Value hot = unsqueeze(cast(c[0], DType::I64), axis);
  if (c.opset() >= 11) hot = select(less(hot, 0), hot + dim_value(depth), hot);
  return {select(equal(hot, along_axis(iota({depth}, 0), axis, rank)), pick(c[2], 0, 1), pick(c[2], 0, 0)), c.type(2)};
}

Value reverse_sequence(const Call& c) {
  const int rank = c[0]->rank();
  return reverse_sequences(c[0], c[1], normalize_axis(c.integer("time_axis", 0), rank),
                           normalize_axis(c.integer("batch_axis", 1), rank));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", [](const Call& c) { return take(c[0], c[1], c.axis(c[0], 0)); }},
      {"GatherElements", [](const Call& c) { return take_along_axis(c[0], c[1], c.axis(c[0], 0)); }},
      {"GatherND",
       [](const Call& c) { return gather_nd(c[0], c[1], normalize_axis(c.integer("batch_dims", 0), c[0]->rank())); }},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_tuples},
      {"Slice", slice_node},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace ingot::onnx

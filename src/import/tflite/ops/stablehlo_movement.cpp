// StableHLO's operators that rearrange, gather and scatter elements.
#include <algorithm>

#include "import/lower/movement.h"
#include "import/lower/sizes.h"
#include "import/tflite/ops/stablehlo.h"

namespace ingot::tfl {
namespace {

Value lower_broadcast_in_dim(const Layer& layer) {
  const Value x = layer.input(0);
  const Shape shape = to_shape(layer.declared_output_sizes());
  const int rank = static_cast<int>(shape.size());
  std::vector<int> result_axes = read_axes(
      layer.get_required_options<HloBroadcastInDimOptions>().broadcast_dimensions(), "broadcast_dimensions", rank);
  if (std::ssize(result_axes) != x->rank()) {
    fail("expected {} elements in broadcast_dimensions, found {}", x->rank(), result_axes.size());
  }
  std::vector<int> order = lower::axis_range(0, x->rank());
  std::ranges::sort(order, {}, [&](int axis) { return result_axes[axis]; });
  Shape unit_shape(rank, 1);
  for (int axis = 0; axis < x->rank(); ++axis) unit_shape[result_axes[axis]] = x->dim(axis);
  return broadcast(reshape(transpose(x, order), unit_shape), shape);
}

Value lower_slice(const Layer& layer) {
  const auto& options = layer.get_required_options<HloSliceOptions>();
  Value x = layer.input(0);
  const Ints starts = read_attribute(options.start_indices(), "start_indices", x->rank());
  const Ints limits = read_attribute(options.limit_indices(), "limit_indices", x->rank());
  const Ints strides = read_attribute(options.strides(), "strides", x->rank(), 1);
  for (int axis = 0; axis < x->rank(); ++axis) {
    x = slice(x, axis, starts[axis], ceil_div(limits[axis] - starts[axis], positive(strides[axis], "stride")),
              strides[axis]);
  }
  return x;
}

// Moves `start` so that a window of `window_size` elements lies inside an axis of `axis_size` elements.
Value clamp_start(const Value& start, const Dim& window_size, const Dim& axis_size) {
  if (window_size.low() > axis_size.bound()) {
    fail("a slice of size {} does not fit an axis of size {}", describe({window_size}), describe({axis_size}));
  }
  return clamp(cast(start, DType::I64), 0.0, dim_value(axis_size - window_size));
}

Value lower_dynamic_slice(const Layer& layer) {
  Value x = layer.input(0);
  const Ints sizes =
      read_attribute(layer.get_required_options<HloDynamicSliceOptions>().slice_sizes(), "slice_sizes", x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) == sizes[axis]) continue;
    const Value start = clamp_start(reshape(layer.input(1 + axis), {}), sizes[axis], x->dim(axis));
    x = take(x, iota({sizes[axis]}, 0) + start, axis);
  }
  return x;
}

Value update_slice(const Layer& layer, const std::function<Value(int axis)>& get_start) {
  const Value x = layer.input(0);
  const Value update = with_rank(layer.input(1), x->rank());
  std::vector<int> axis_map = lower::axis_range(0, x->rank());
  Values indices;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (update->dim(axis) == x->dim(axis)) continue;
    axis_map[axis] = op::kIndexed;
    indices.push_back(iota(update->shape, axis) + clamp_start(get_start(axis), update->dim(axis), x->dim(axis)));
  }
  return indices.empty() ? update : scatter(x, update, axis_map, indices, Combine::Replace);
}

Value lower_pad(const Layer& layer) {
  const auto& options = layer.get_required_options<HloPadOptions>();
  Value x = layer.input(0);
  const Ints before = read_attribute(options.edge_padding_low(), "edge_padding_low", x->rank());
  const Ints after = read_attribute(options.edge_padding_high(), "edge_padding_high", x->rank());
  const Ints interior = read_attribute(options.interior_padding(), "interior_padding", x->rank(), 0);
  for (int axis = 0; axis < x->rank(); ++axis) {
    x = pad(dilate_axis(x, axis, interior[axis] + 1, layer.input(1)), axis, before[axis], after[axis], layer.input(1));
  }
  return x;
}

Value lower_dilate(const Layer& layer) {
  Value x = layer.input(0);
  const Ints dilations = layer.ints(1, x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) x = dilate_axis(x, axis, dilations[axis], layer.input(2));
  return x;
}

Value lower_iota(const Layer& layer) {
  const Shape shape = to_shape(layer.declared_output_sizes());
  const int axis = normalize_axis(layer.get_required_options<HloIotaOptions>().dimension(), std::ssize(shape));
  return cast(iota(shape, axis), layer.output().dtype);
}

Value lower_transpose(const Layer& layer) {
  const Value x = layer.input(0);
  return transpose(
      x, read_axes(layer.get_required_options<HloTransposeOptions>().permutation(), "permutation", x->rank()));
}

Value lower_concatenate(const Layer& layer) {
  const int64_t axis = layer.get_required_options<HloConcatenateOptions>().dimension();
  return concat(layer.inputs(), normalize_axis(axis, layer.input(0)->rank()));
}

// The indexing that gather and scatter share. The "windowed" tensor is gather's result or scatter's updates. Its
// window axes hold offsets from a start position in the operand, and its other axes select the start position.
class WindowIndexing {
 public:
  using Axes = const flatbuffers::Vector<int64_t>*;

  WindowIndexing(const Value& operand, Value start_indices, int64_t index_vector_axis, Axes window_axes,
                 Axes collapsed_axes, Axes start_axes)
      : window_axes_(operand->rank(), -1), starts_(operand->rank()) {
    if (index_vector_axis == start_indices->rank()) start_indices = unsqueeze(start_indices, start_indices->rank());
    start_indices = move_axis(start_indices, normalize_axis(index_vector_axis, start_indices->rank()), -1);
    const std::vector<int> kept_axes =
        list_other_axes(operand->rank(), read_axes(collapsed_axes, "the collapsed axes", operand->rank()));
    const int rank = start_indices->rank() - 1 + static_cast<int>(kept_axes.size());
    const std::vector<int> axes = read_axes(window_axes, "the window axes", rank);
    if (axes.size() != kept_axes.size() || !std::ranges::is_sorted(axes)) {
      fail("expected {} ascending window axes, found {}", kept_axes.size(), describe({axes.begin(), axes.end()}));
    }
    for (size_t index = 0; index < axes.size(); ++index) {
      window_axes_[kept_axes[index]] = axes[index];
      start_indices = unsqueeze(start_indices, axes[index]);
    }
    batch_shape = lower::part(start_indices->shape, 0, rank);

    const std::vector<int> indexed_axes = read_axes(start_axes, "the start index map", operand->rank());
    if (start_indices->dim(-1) != std::ssize(indexed_axes)) {
      fail("expected index vectors of size {}, found {}", indexed_axes.size(), describe({start_indices->dim(-1)}));
    }
    for (int index = 0; index < std::ssize(indexed_axes); ++index) {
      starts_[indexed_axes[index]] = cast(lower::pick(start_indices, -1, index), DType::I64);
    }
  }

  // The axis of the windowed tensor that holds offsets along `operand_axis`, or -1 if that is collapsed.
  int get_window_axis(int operand_axis) const { return window_axes_[operand_axis]; }
  // Both return I64 values that broadcast to the windowed tensor's `shape`.
  Value get_start(int operand_axis) const {
    return starts_[operand_axis] ? starts_[operand_axis] : scalar(DType::I64, 0);
  }
  Value get_offset(int operand_axis, const Shape& shape) const {
    const int axis = get_window_axis(operand_axis);
    return axis < 0 ? scalar(DType::I64, 0) : lower::positions_along(shape, axis);
  }

  Shape batch_shape;  // The windowed tensor's shape, with size 1 on the window axes.

 private:
  std::vector<int> window_axes_;
  Values starts_;  // Null for an operand axis that always starts at 0.
};

Value lower_gather(const Layer& layer) {
  const auto& options = layer.get_required_options<HloGatherOptions>();
  const Value x = layer.input(0);
  const WindowIndexing indexing(x, layer.input(1), options.index_vector_dim(), options.offset_dims(),
                                options.collapsed_slice_dims(), options.start_index_map());
  const Ints sizes = read_attribute(options.slice_sizes(), "slice_sizes", x->rank());
  Shape shape = indexing.batch_shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (indexing.get_window_axis(axis) >= 0) shape[indexing.get_window_axis(axis)] = sizes[axis];
  }
  std::vector<int> axis_map;
  Values indices;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const bool is_whole_axis = indexing.get_window_axis(axis) >= 0 && x->dim(axis) == sizes[axis];
    axis_map.push_back(is_whole_axis ? indexing.get_window_axis(axis) : op::kIndexed);
    if (is_whole_axis) continue;
    indices.push_back(clamp_start(indexing.get_start(axis), sizes[axis], x->dim(axis)) +
                      indexing.get_offset(axis, shape));
  }
  if (!indices.empty()) return gather(x, axis_map, indices, shape);
  Shape unit_shape(shape.size(), 1);
  for (int axis = 0; axis < x->rank(); ++axis) unit_shape[axis_map[axis]] = x->dim(axis);
  return broadcast(reshape(x, unit_shape), shape);
}

// An update that is out of bounds goes to an extra element after the flattened operand, which is then dropped.
Value lower_scatter(const Layer& layer) {
  const auto& options = layer.get_required_options<HloScatterOptions>();
  if (layer.input_count() != 3)
    fail("expected one operand, its indices and its updates; found {} inputs", layer.input_count());
  const Value x = layer.input(0);
  const WindowIndexing indexing(x, layer.input(1), options.index_vector_dim(), options.update_window_dims(),
                                options.inserted_window_dims(), options.scatter_dims_to_operand_dims());
  const Value updates = with_rank(layer.input(2), static_cast<int>(indexing.batch_shape.size()));
  Value flat_index = scalar(DType::I64, 0);
  Value is_in_bounds = scalar(DType::Bool, 1);
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Value size = dim_value(x->dim(axis));
    const Value index = indexing.get_start(axis) + indexing.get_offset(axis, updates->shape);
    is_in_bounds = lower::both(is_in_bounds, lower::both(less_equal(0, index), less(index, size)));
    flat_index = flat_index * size + index;
  }
  const Dim element_count = count_of(x->shape);
  const Value scattered =
      scatter(lower::with_size(lower::flatten(widen_bool(x)), 0, element_count + 1), widen_bool(updates),
              {op::kIndexed}, {select(is_in_bounds, flat_index, dim_value(element_count))},
              identify_combiner(layer, options.body_subgraph(), x->dtype));
  return cast(reshape(slice(scattered, 0, 0, element_count), x->shape), x->dtype);
}

}  // namespace

Lowerings get_stablehlo_movement_lowerings() {
  using L = const Layer&;
  return {
      {"STABLEHLO_RESHAPE", [](L layer) { return reshape(layer.input(0), to_shape(layer.declared_output_sizes())); }},
      {"STABLEHLO_BROADCAST_IN_DIM", lower_broadcast_in_dim},
      {"STABLEHLO_CONCATENATE", lower_concatenate},
      {"STABLEHLO_TRANSPOSE", lower_transpose},
      {"STABLEHLO_SLICE", lower_slice},
      {"STABLEHLO_DYNAMIC_SLICE", lower_dynamic_slice},
      {"STABLEHLO_DYNAMIC_UPDATE_SLICE",
       [](L layer) { return update_slice(layer, [&](int axis) { return reshape(layer.input(2 + axis), {}); }); }},
      {"DYNAMIC_UPDATE_SLICE",
       [](L layer) { return update_slice(layer, [&](int axis) { return lower::element_at(layer.input(2), axis); }); }},
      {"STABLEHLO_PAD", lower_pad},
      {"DILATE", lower_dilate},
      {"STABLEHLO_IOTA", lower_iota},
      {"STABLEHLO_GATHER", lower_gather},
      {"STABLEHLO_SCATTER", lower_scatter},
  };
}

}  // namespace ingot::tfl

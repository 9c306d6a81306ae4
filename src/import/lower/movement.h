// Reshaping, padding and indexing, in terms of the primitives. Negative axes count from the end.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

// shape[first, end)
Shape part(const Shape& shape, int first, int end);
Shape joined(std::initializer_list<Shape> parts);

Value flatten(const Value& x);
// One axis as several, and the axes [first, end) as one.
Value split_axis(const Value& x, int axis, const Shape& sizes);
Value merge_axes(const Value& x, int first, int end);
// Drops these axes, which have size 1.
Value without_axes(const Value& x, const std::vector<int>& axes);
// A scalar or vector, shaped to broadcast along one axis of a tensor of this rank.
Value along_axis(const Value& x, int axis, int rank);
// I64: 0, 1, 2, ... along one axis, shaped to broadcast to `shape`.
Value positions_along(const Shape& shape, int axis);

// x[..., index, ...] without that axis.
Value pick(const Value& x, int axis, const Dim& index);
Value stack(const Values& parts, int axis);
// Into equal parts.
Values split(const Value& x, int axis, int64_t parts);
Value flip(const Value& x, int axis);
Value tile(const Value& x, const std::vector<Dim>& repeats);
// Each element `count` times over.
Value repeat(const Value& x, int axis, const Dim& count);

// Cuts the end of an axis, or pads it with zeros.
Value with_size(const Value& x, int axis, const Dim& size);

// Reflect leaves the edge element out of the mirror image; Symmetric repeats it.
enum class Border : uint8_t { Edge, Reflect, Symmetric, Wrap };
// Maps any integer positions into [0, size).
Value fold_into_range(const Value& positions, const Dim& size, Border border);
// A negative amount cuts.
Value pad_border(const Value& x, int axis, const Dim& before, const Dim& after, Border border);

// The result has the indices' shape.
Value take_along_axis(const Value& data, const Value& indices, int axis);
Value put_along_axis(const Value& data, const Value& indices, const Value& updates, int axis, Combine combine);
// The last axis of `indices` holds coordinates in the data's leading axes, after any batch axes.
Value gather_nd(const Value& data, const Value& indices, int batch_axes = 0);
Value scatter_nd(const Value& data, const Value& indices, const Value& updates, Combine combine);
// Reverses the first lengths[b] steps of each batch entry b.
Value reverse_sequences(const Value& x, const Value& lengths, int time_axis, int batch_axis);
// The coordinates of flat positions in `shape`, one tensor for each axis.
Values unravelled(const Value& positions, const Shape& shape);
// I64: where a Bool vector is true. The length is a new run-time extent, unless the mask is constant.
Value true_positions(Graph& graph, const Value& mask);

}  // namespace ingot::lower

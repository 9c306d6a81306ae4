#include "import/lower/movement.h"

#include <algorithm>

#include "graph/size_conflict.h"
#include "import/lower/math.h"

namespace ingot::lower {
namespace {

std::vector<int> follows_all_but(int axis, int rank) {
  std::vector<int> follows = axis_range(0, rank);
  follows[normalize_axis(axis, rank)] = op::kIndexed;
  return follows;
}

// The operands of a gather or scatter by coordinate tuples.
struct Coordinates {
  std::vector<int> follows;
  Values indices;
  Shape shape;

  Coordinates(const Value& data, const Value& tuples, int batch_axes) {
    const int outer = normalize_axis(-1, tuples->rank());
    const int64_t depth = tuples->dim(outer).value();
    if (batch_axes < 0 || batch_axes > outer || batch_axes + depth > data->rank()) {
      fail("indices of shape {} with {} batch axes do not fit data of shape {}", describe(tuples->shape), batch_axes,
           describe(data->shape));
    }
    const Shape leading = part(tuples->shape, 0, outer);
    const Shape trailing = part(data->shape, batch_axes + static_cast<int>(depth), data->rank());
    shape = joined({leading, trailing});
    follows = axis_range(0, batch_axes);
    for (int64_t i = 0; i < depth; ++i) {
      follows.push_back(op::kIndexed);
      indices.push_back(reshape(slice(tuples, outer, i, 1), joined({leading, Shape(trailing.size(), 1)})));
    }
    for (int axis = outer; axis < std::ssize(shape); ++axis) follows.push_back(axis);
  }
};

}  // namespace

Shape part(const Shape& shape, int first, int end) {
  if (first < 0 || first > end || end > std::ssize(shape))
    fail("a tensor of shape {} has too few axes", describe(shape));
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& next : parts) shape.insert(shape.end(), next.begin(), next.end());
  return shape;
}

Value flatten(const Value& x) { return merge_axes(x, 0, x->rank()); }

Value split_axis(const Value& x, int axis, const Shape& sizes) {
  axis = normalize_axis(axis, x->rank());
  return reshape(x, joined({part(x->shape, 0, axis), sizes, part(x->shape, axis + 1, x->rank())}));
}

Value merge_axes(const Value& x, int first, int end) {
  const Dim merged = count_of(part(x->shape, first, end));
  return reshape(x, joined({part(x->shape, 0, first), {merged}, part(x->shape, end, x->rank())}));
}

Value without_axes(const Value& x, const std::vector<int>& axes) {
  std::vector<bool> dropped(x->rank());
  for (const int axis : axes) dropped[normalize_axis(axis, x->rank())] = true;
  Shape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (!dropped[axis]) {
      shape.push_back(x->dim(axis));
    } else if (x->dim(axis) != 1) {
      refuse_sizes(x->dim(axis), 1,
                   fmt::format("cannot drop axis {} of shape {}: its size is not 1", axis, describe(x->shape)));
    }
  }
  return reshape(x, shape);
}

Value along_axis(const Value& x, int axis, int rank) {
  Shape shape(rank, 1);
  const Dim count = count_of(x->shape);
  if (count != 1) shape[normalize_axis(axis, rank)] = count;
  return reshape(x, shape);
}

Value positions_along(const Shape& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  return along_axis(iota({shape[normalize_axis(axis, rank)]}, 0), axis, rank);
}

Value pick(const Value& x, int axis, const Dim& index) { return squeeze(slice(x, axis, index, 1), axis); }

Value stack(const Values& parts, int axis) {
  Values layers;
  for (const Value& layer : parts) layers.push_back(unsqueeze(layer, axis));
  return concat(layers, axis);
}

Values split(const Value& x, int axis, int64_t parts) {
  const Dim length = x->dim(normalize_axis(axis, x->rank()));
  if (parts < 1) fail("cannot split an axis into {} parts", parts);
  if (length % parts != 0) {
    refuse_sizes(length, length / parts * parts,
                 fmt::format("cannot split an axis of size {} into {} equal parts", describe({length}), parts));
  }
  Values pieces;
  for (int64_t i = 0; i < parts; ++i) pieces.push_back(slice(x, axis, length / parts * i, length / parts));
  return pieces;
}

Value flip(const Value& x, int axis) {
  const Dim length = x->dim(normalize_axis(axis, x->rank()));
  return length.bound() <= 1 ? x : slice(x, axis, length - 1, length, -1);
}

Value tile(const Value& x, const std::vector<Dim>& repeats) {
  if (repeats.size() != x->shape.size()) fail("expected {} repeat counts, found {}", x->rank(), repeats.size());
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x->dim(axis));
    repeated.push_back(x->dim(axis));
    merged.push_back(repeats[axis] * x->dim(axis));
  }
  return reshape(broadcast(reshape(x, spaced), repeated), merged);
}

Value repeat(const Value& x, int axis, const Dim& count) {
  axis = normalize_axis(axis, x->rank());
  if (count == 1) return x;
  Shape shape = x->shape;
  shape.insert(shape.begin() + axis + 1, count);
  return merge_axes(broadcast(unsqueeze(x, axis + 1), shape), axis, axis + 2);
}

Value with_size(const Value& x, int axis, const Dim& size) {
  return pad(x, axis, 0, size - x->dim(axis), scalar(x->dtype, 0));
}

Value fold_into_range(const Value& positions, const Dim& size, Border border) {
  const auto as_index = [&](const Dim& dim) { return number(positions->dtype, dim); };
  if (border == Border::Edge) return clamp(positions, 0.0, as_index(size - 1));
  if (border == Border::Wrap) return floor_mod(positions, as_index(size));
  const Dim period = border == Border::Reflect ? max(size * 2 - 2, 1) : size * 2;
  const Value phase = floor_mod(positions, as_index(period));
  return minimum(phase, as_index(border == Border::Reflect ? period : period - 1) - phase);
}

Value pad_border(const Value& x, int axis, const Dim& before, const Dim& after, Border border) {
  const Value kept = pad(x, axis, min(before, 0), min(after, 0), scalar(x->dtype, 0));
  const Dim size = kept->dim(axis);
  const auto margin = [&](const Dim& start, const Dim& count) {
    return take(kept, fold_into_range(iota({count}, 0) + dim_value(start), size, border), axis);
  };
  Values parts{kept};
  if (before.bound() > 0) parts.insert(parts.begin(), margin(max(before, 0) * -1, max(before, 0)));
  if (after.bound() > 0) parts.push_back(margin(size, max(after, 0)));
  return concat(parts, axis);
}

Value take_along_axis(const Value& data, const Value& indices, int axis) {
  return gather(data, follows_all_but(axis, data->rank()), {indices}, indices->shape);
}

Value put_along_axis(const Value& data, const Value& indices, const Value& updates, int axis, Combine combine) {
  return scatter(data, updates, follows_all_but(axis, data->rank()), {indices}, combine);
}

Value gather_nd(const Value& data, const Value& indices, int batch_axes) {
  const Coordinates at(data, indices, batch_axes);
  return gather(data, at.follows, at.indices, at.shape);
}

Value scatter_nd(const Value& data, const Value& indices, const Value& updates, Combine combine) {
  const Coordinates at(data, indices, 0);
  return scatter(data,
                 updates->shape.size() == at.shape.size() ? broadcast(updates, at.shape) : reshape(updates, at.shape),
                 at.follows, at.indices, combine);
}

Value reverse_sequences(const Value& x, const Value& lengths, int time_axis, int batch_axis) {
  const Value time = positions_along(x->shape, time_axis);
  const Value length = along_axis(cast(lengths, DType::I64), batch_axis, x->rank());
  return take_along_axis(x, broadcast(select(less(time, length), length - 1 - time, time), x->shape), time_axis);
}

Values unravelled(const Value& positions, const Shape& shape) {
  const Shape strides = row_major_strides(shape);
  Values coordinates;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    coordinates.push_back(binary(Fn::Rem, positions / dim_value(strides[axis]), dim_value(shape[axis])));
  }
  return coordinates;
}

Value true_positions(Graph& graph, const Value& mask) {
  const Dim length = mask->dim(0);
  const Value ones = cast(mask, DType::I32);
  const Value total = cast(reshape(sum(ones, {0}), {}), DType::I64);
  const std::optional<std::vector<Dim>> known = dims_of(total);
  const Dim count = known ? known->front() : define_extent(graph, total, length.bound());
  // Slot 0 takes the positions that are false.
  const Value slots = cumulate(ones, Combine::Sum) * ones;
  const Value packed = put_along_axis(full(DType::I64, {length + 1}, 0), slots, iota({length}, 0), 0, Combine::Replace);
  return slice(packed, 0, 1, count);
}

}  // namespace ingot::lower

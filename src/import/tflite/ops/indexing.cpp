// Operators that pick or place elements by their indices.
#include "import/lower/movement.h"
#include "import/lower/sizes.h"
#include "import/tflite/layer.h"

namespace ingot::tfl {
namespace {

// Element `index` of an integer vector, as an I64 scalar.
Value element(const Value& vector, int index) { return cast(lower::element_at(vector, index), DType::I64); }

// Sizes that a run computes are cut to the axis, and constant ones that pass it are refused.
Value slice_within(const Value& x, int axis, const Dim& first, const Dim& count) {
  if (first.is_static() && count.is_static()) return slice(x, axis, first, count);
  const Dim start = min(max(first, 0), x->dim(axis));
  return slice(x, axis, start, max(min(count, x->dim(axis) - start), 0));
}

Value slice_layer(const Layer& layer) {
  Value x = layer.input(0);
  const Value begin = with_rank(layer.input(1), 1);
  const std::vector<Dim> sizes = layer.dims(2, x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Value start = element(begin, axis);
    if (dims_of(start) || sizes[axis] == -1) {
      const Dim first = layer.dims_in(start, 1).at(0);
      x = slice_within(x, axis, first, sizes[axis] == -1 ? x->dim(axis) - first : sizes[axis]);
    } else {
      x = take(x, iota({sizes[axis]}, 0) + start, axis);
    }
  }
  return x;
}

// Python's x[begin:end:step] along one axis, where an absent end is open. With `is_end_relative`, `end` counts from
// the first element.
Value slice_between(const Value& x, int axis, std::optional<Dim> begin, std::optional<Dim> end, int64_t step,
                    bool is_end_relative = false) {
  if (step == 0) fail("a stride is zero");
  const Dim size = x->dim(axis);
  const Dim low = step > 0 ? 0 : -1;
  const Dim high = step > 0 ? size : size - 1;
  const auto place = [&](const Dim& index) {
    const Dim is_negative = min(max(index * -1, 0), 1);
    return min(max(index + is_negative * size, low), high);
  };
  const Dim first = begin ? place(*begin) : step > 0 ? low : high;
  const Dim last = end ? place(is_end_relative ? *end + first : *end) : step > 0 ? high : low;
  const Dim distance = step > 0 ? last - first : first - last;
  return slice(x, axis, first, max((distance + (std::abs(step) - 1)) / std::abs(step), 0), step);
}

Value strided_slice(const Layer& layer) {
  const auto& options = layer.options<StridedSliceOptions>();
  const Ints steps = layer.ints(3);
  const int entries = static_cast<int>(steps.size());
  if (entries > 31) fail("expected at most 31 indices, found {}", entries);
  const auto bound = [&](int input, int entry) {
    return layer.dims_in(element(layer.input(input), entry), input).at(0);
  };
  Value x = layer.input(0);
  int axis = 0;
  for (int entry = 0; entry < entries; ++entry) {
    const auto in = [entry](int32_t mask) { return ((mask >> entry) & 1) != 0; };
    if (in(options.ellipsis_mask())) {
      axis = x->rank();
      for (int later = entry + 1; later < entries; ++later) axis -= 1 - ((options.new_axis_mask() >> later) & 1);
    } else if (in(options.new_axis_mask())) {
      x = unsqueeze(x, axis++);
    } else if (in(options.shrink_axis_mask())) {
      const Value index = in(options.begin_mask()) ? scalar(DType::I64, 0) : element(layer.input(1), entry);
      const auto known = dims_of(index);
      x = known ? squeeze(slice_between(slice_between(x, axis, known->at(0), {}, 1), axis, 0, 1, 1), axis)
                : take(x, index, axis);
    } else {
      std::optional<Dim> begin;
      std::optional<Dim> end;
      if (!in(options.begin_mask())) begin = bound(1, entry);
      if (!in(options.end_mask())) end = bound(2, entry);
      x = slice_between(x, normalize_axis(axis, x->rank()), begin, end, steps[entry], options.offset());
      ++axis;
    }
  }
  return x;
}

Value reverse(const Layer& layer) {
  Value x = layer.input(0);
  for (const int64_t axis : layer.ints(1)) x = lower::flip(x, normalize_axis(axis, x->rank()));
  return x;
}

Value with_trailing_axes(Value x, int rank) {
  while (x->rank() < rank) x = unsqueeze(x, x->rank());
  return x;
}

Value reverse_sequence(const Layer& layer) {
  const auto& options = layer.options<ReverseSequenceOptions>();
  return lower::reverse_sequences(layer.input(0), layer.input(1), options.sequence_axis(), options.batch_axis());
}

Value gather_layer(const Layer& layer) {
  const auto& options = layer.options<GatherOptions>();
  const Value x = layer.input(0);
  Value indices = layer.input(1);
  const int axis = normalize_axis(options.axis(), x->rank());
  const int batch = options.batch_dims() < 0 ? options.batch_dims() + indices->rank() : options.batch_dims();
  if (batch == 0) return take(x, indices, axis);
  if (batch < 0 || batch > axis || batch > indices->rank()) fail("{} batch axes do not fit the operands", batch);

  Shape shape(x->shape.begin(), x->shape.begin() + axis);
  shape.insert(shape.end(), indices->shape.begin() + batch, indices->shape.end());
  std::vector<int> follows = lower::axis_range(0, axis);
  follows.push_back(op::kIndexed);
  for (int later = axis + 1; later < x->rank(); ++later) {
    follows.push_back(static_cast<int>(shape.size()));
    shape.push_back(x->dim(later));
  }
  for (int between = batch; between < axis; ++between) indices = unsqueeze(indices, batch);
  return gather(x, follows, {with_trailing_axes(indices, static_cast<int>(shape.size()))}, shape);
}

Value scatter_nd(const Layer& layer) {
  const auto sum_updates = [&](const Value& terms) {
    return lower::scatter_nd(full(terms->dtype, layer.dims(2), 0), layer.input(0), terms, Combine::Sum);
  };
  const Encoded updates = layer.encoded(1);
  if (updates.dtype == DType::Bool) return cast(sum_updates(cast(updates.value, DType::I32)), DType::Bool);
  if (!updates.is_narrow_quantized()) return sum_updates(updates.value);
  const Value sums = sum_updates(updates.centered());
  const Encoding result = layer.output();
  return updates.scale() == result.scale() ? encode(sums, result)
                                           : encode_real(cast(sums, DType::F32) * updates.scale(), result);
}

Value sparse_to_dense(const Layer& layer) {
  const Value background = broadcast(reshape(layer.input(3), {}), layer.dims(1));
  const Value indices = with_trailing_axes(layer.input(0), 2);
  return lower::scatter_nd(background, indices, broadcast(layer.input(2), {indices->dim(0)}), Combine::Replace);
}

Value one_hot(const Layer& layer) {
  const int axis = normalize_axis(layer.options<OneHotOptions>().axis(), layer.input(0)->rank() + 1);
  const Value indices = unsqueeze(cast(layer.input(0), DType::I64), axis);
  Shape shape = indices->shape;
  shape[axis] = layer.dims(1, 1)[0];
  return select(equal(iota(shape, axis), indices), reshape(layer.input(2), {}), reshape(layer.input(3), {}));
}

}  // namespace

Lowerings indexing_lowerings() {
  return {{"SLICE", slice_layer},
          {"STRIDED_SLICE", strided_slice},
          {"REVERSE_V2", reverse},
          {"REVERSE_SEQUENCE", reverse_sequence},
          {"GATHER", gather_layer},
          {"GATHER_ND", [](const Layer& layer) { return lower::gather_nd(layer.input(0), layer.input(1)); }},
          {"SCATTER_ND", scatter_nd},
          {"SPARSE_TO_DENSE", sparse_to_dense},
          {"ONE_HOT", one_hot}};
}

}  // namespace ingot::tfl

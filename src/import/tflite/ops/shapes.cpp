// Operators that make, join, split and rearrange tensors.
#include <algorithm>
#include <numeric>

#include "import/lower/movement.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

Value reshape_layer(const Layer& layer) {
  const Value x = layer.input(0);
  const auto* listed = layer.options<ReshapeOptions>().new_shape();
  Shape shape = to_shape(layer.declared_output_sizes());
  if (layer.has(1) && layer.input(1)->rank() == 1) {
    shape = layer.dims(1);
  } else if (listed) {
    shape = to_shape(list_of<int64_t>(listed));
    // Old converters spell a scalar so.
    if (shape == Shape{0} && count_of(x->shape) == 1) shape.clear();
  }
  return layer.scope.state.sizes.reshaped(x, shape);
}

Value squeeze_layer(const Layer& layer) {
  Value x = layer.input(0);
  std::vector<int> axes = list_of<int>(layer.options<SqueezeOptions>().axes());
  for (int& axis : axes) axis = normalize_axis(axis, x->rank());
  for (int axis = x->rank(); axis-- > 0;) {
    const Dim size = x->dim(axis);
    if (axes.empty() ? size == 1 : std::ranges::count(axes, axis) > 0) {
      x = squeeze(x, axis);
    } else if (axes.empty() && size.low() <= 1 && size.bound() >= 1) {
      // The rank is fixed while compiling, so a run in which this size is 1 must fail.
      layer.scope.state.sizes.assume_equal(min(max(size - 1, Dim(1) - size), 1), 1);
    }
  }
  return x;
}

Value transpose_layer(const Layer& layer) {
  std::vector<int> order;
  for (const int64_t axis : layer.ints(1)) order.push_back(normalize_axis(axis, layer.input(0)->rank()));
  return transpose(layer.input(0), order);
}

// LiteRT rescales uint8 parts with a formula of its own.
Values parts_on_result_scale(const Layer& layer) {
  const Encoding result = layer.output();
  Values parts = layer.inputs();
  if (parts.empty()) fail("expected at least one input");
  for (int index = 0; index < layer.input_count(); ++index) {
    const Encoded part = layer.encoded(index);
    if (result.dtype != DType::U8 || !result.is_quantized() || !part.is_quantized() || part == result) {
      parts[index] = requantize(part, result);
      continue;
    }
    const float ratio = part.scale() * (1 / result.scale());
    parts[index] = tabulated(part, [&](const Encoded& x) {
      return round_and_encode(cast(x.value, DType::F32) * ratio + static_cast<float>(-x.zero()) * ratio, result);
    });
  }
  return parts;
}

Value concatenation(const Layer& layer) {
  const auto& options = layer.options<ConcatenationOptions>();
  const Value joined = concat(parts_on_result_scale(layer), options.axis());
  return layer.output().is_quantized() ? limit(joined, layer.output(), options.activation())
                                       : activate(joined, options.activation());
}

Values cut(const Value& x, int axis, const std::vector<Dim>& sizes) {
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  if (start.is_static() && start != x->dim(axis)) {
    fail("axis {} of {} does not split into {}", axis, describe(x->shape), describe(sizes));
  }
  return parts;
}

Values unpack(const Layer& layer) {
  const int axis = normalize_axis(layer.options<UnpackOptions>().axis(), layer.input(0)->rank());
  Values parts = cut(layer.input(0), axis, std::vector<Dim>(layer.output_count(), 1));
  for (Value& part : parts) part = squeeze(part, axis);
  return parts;
}

Values split_evenly(const Layer& layer) {
  const Value x = layer.input(1);
  return lower::split(x, layer.axis(0, x->rank()), positive(layer.output_count(), "number of outputs"));
}

Values split_by_sizes(const Layer& layer) {
  const Value x = layer.input(0);
  const int axis = layer.axis(2, x->rank());
  std::vector<Dim> sizes = layer.dims(1);
  if (const auto free = std::ranges::find(sizes, Dim(-1)); free != sizes.end()) {
    *free = x->dim(axis) - std::accumulate(sizes.begin(), sizes.end(), Dim(1));
  }
  return cut(x, axis, sizes);
}

Value pad_layer(const Layer& layer) {
  Value x = layer.input(0);
  const std::vector<Dim> amounts = layer.dims(1, 2 * x->shape.size());
  const Value fill = layer.has(2) ? reshape(layer.input(2), {}) : make_zeros(layer.output(), {});
  for (size_t axis = 0; axis < x->shape.size(); ++axis) {
    x = pad(x, static_cast<int>(axis), amounts[2 * axis], amounts[2 * axis + 1], fill);
  }
  return x;
}

Value mirror_pad(const Layer& layer) {
  Value x = layer.input(0);
  const std::vector<Dim> amounts = layer.dims(1, 2 * x->shape.size());
  const auto border = layer.options<MirrorPadOptions>().symmetric() ? lower::Border::Symmetric : lower::Border::Reflect;
  for (size_t axis = 0; axis < x->shape.size(); ++axis) {
    x = lower::pad_border(x, static_cast<int>(axis), amounts[2 * axis], amounts[2 * axis + 1], border);
  }
  return x;
}

Value depth_to_space(const Layer& layer) {
  const int64_t block = positive(layer.options<DepthToSpaceOptions>().block_size(), "block size");
  const Value x = with_rank(layer.input(0), 4);
  const Dim depth = x->dim(3) / (block * block);
  const Value blocks = reshape(x, {x->dim(0), x->dim(1), x->dim(2), block, block, depth});
  return reshape(move_axis(blocks, 3, 2), {x->dim(0), x->dim(1) * block, x->dim(2) * block, depth});
}

Value space_to_depth(const Layer& layer) {
  const int64_t block = positive(layer.options<SpaceToDepthOptions>().block_size(), "block size");
  const Value x = with_rank(layer.input(0), 4);
  const Dim height = x->dim(1) / block;
  const Dim width = x->dim(2) / block;
  const Value blocks = reshape(x, {x->dim(0), height, block, width, block, x->dim(3)});
  return reshape(move_axis(blocks, 2, 3), {x->dim(0), height, width, x->dim(3) * (block * block)});
}

// A block size for each axis between the batch and the channels, and two margins.
struct Blocks {
  explicit Blocks(const Layer& layer) : sizes(layer.ints(1)), margins(layer.dims(2, 2 * sizes.size())) {
    with_rank(layer.input(0), static_cast<int>(sizes.size()) + 2);
    for (const int64_t size : sizes) positive(size, "block size");
  }
  const Dim& before(int axis) const { return margins[2 * axis - 2]; }
  const Dim& after(int axis) const { return margins[2 * axis - 1]; }

  Ints sizes;
  std::vector<Dim> margins;
};

Value space_to_batch(const Layer& layer) {
  const Blocks blocks(layer);
  Value x = layer.input(0);
  for (int axis = x->rank() - 2; axis >= 1; --axis) {
    const int64_t block = blocks.sizes[axis - 1];
    x = pad(x, axis, blocks.before(axis), blocks.after(axis), make_zeros(layer.output(), {}));
    Shape joined = x->shape;
    joined[axis] = joined[axis] / block;
    Shape split = joined;
    split.insert(split.begin() + axis + 1, block);
    joined[0] = joined[0] * block;
    x = reshape(move_axis(reshape(x, split), axis + 1, 0), joined);
  }
  return x;
}

Value batch_to_space(const Layer& layer) {
  const Blocks blocks(layer);
  Value x = layer.input(0);
  for (int axis = 1; axis + 1 < x->rank(); ++axis) {
    const int64_t block = blocks.sizes[axis - 1];
    Shape joined = x->shape;
    joined[0] = joined[0] / block;
    Shape split = joined;
    split.insert(split.begin(), block);
    joined[axis] = joined[axis] * block;
    x = reshape(move_axis(reshape(x, split), 0, axis + 1), joined);
    x = slice(x, axis, blocks.before(axis), x->dim(axis) - blocks.before(axis) - blocks.after(axis));
  }
  return x;
}

Value range(const Layer& layer) {
  const Value start = reshape(layer.input(0), {});
  const Value step = reshape(layer.input(2), {});
  const auto step_size = uniform_of(step);
  if (!step_size) throw UnknownOperand(2, step);
  if (*step_size == 0) fail("the step is zero");
  Dim count;
  if (is_float(start->dtype)) {
    const Value steps = map(Fn::Ceil, {(layer.input(1) - start) / step});
    count = layer.dims_in(cast(maximum(steps, 0), DType::I64), 1).at(0);
  } else {
    const auto stride = static_cast<int64_t>(std::abs(*step_size));
    count = ((layer.dims(1, 1)[0] - layer.dims(0, 1)[0]) * (*step_size < 0 ? -1 : 1) + (stride - 1)) / stride;
  }
  return cast(iota({max(count, 0)}, 0), start->dtype) * step + start;
}

}  // namespace

Lowerings shape_lowerings() {
  using L = const Layer&;
  return {
      {"RESHAPE", reshape_layer},
      {"SQUEEZE", squeeze_layer},
      {"EXPAND_DIMS", [](L layer) { return unsqueeze(layer.input(0), layer.axis(1, layer.input(0)->rank() + 1)); }},
      {"TRANSPOSE", transpose_layer},
      {"CONCATENATION", concatenation},
      {"PACK", [](L layer) { return lower::stack(layer.inputs(), layer.options<PackOptions>().axis()); }},
      {"UNPACK", unpack},
      {"SPLIT", split_evenly},
      {"SPLIT_V", split_by_sizes},
      {"PAD", pad_layer},
      {"PADV2", pad_layer},
      {"MIRROR_PAD", mirror_pad},
      {"TILE", [](L layer) { return lower::tile(layer.input(0), layer.dims(1, layer.input(0)->rank())); }},
      {"DEPTH_TO_SPACE", depth_to_space},
      {"SPACE_TO_DEPTH", space_to_depth},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"RANGE", range},
      {"FILL", [](L layer) { return broadcast(reshape(layer.input(1), {}), layer.dims(0)); }},
      {"ZEROS_LIKE", [](L layer) { return make_zeros(layer.output(), layer.input(0)->shape); }},
      {"BROADCAST_TO", [](L layer) { return broadcast(layer.input(0), layer.dims(1)); }},
      {"BROADCAST_ARGS",
       [](L layer) { return cast(dims_value(broadcast_shapes(layer.dims(0), layer.dims(1))), layer.output().dtype); }},
      {"SHAPE", [](L layer) { return cast(dims_value(layer.input(0)->shape), layer.output().dtype); }},
      {"RANK", [](L layer) { return scalar(DType::I32, layer.input(0)->rank()); }},
  };
}

}  // namespace ingot::tfl

// Constants, shapes and rearrangements.
#include <algorithm>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Item constant_node(const Call& c) {
  const auto list = [](DType dtype, const auto& values) { return Tensor::of(dtype, {std::ssize(values)}, values); };
  if (c.has("value_int")) return {dim_value(c.integer("value_int"))};
  if (c.has("value_float")) return Item::of(scalar(DType::F32, c.real("value_float")));
  if (c.has("value_ints")) return Item::of(constant(list(DType::I64, c.ints("value_ints"))));
  if (c.has("value_floats")) return Item::of(constant(list(DType::F32, c.reals("value_floats"))));
  if (c.has("value_string") || c.has("value_strings")) fail("strings are not supported");
  return Item::of(constant(c.tensor(c.has("sparse_value") ? "sparse_value" : "value")));
}

Item constant_of_shape(const Call& c) {
  const Item fill = Item::of(c.has("value") ? reshape(constant(c.tensor("value")), {}) : scalar(DType::F32, 0));
  return {broadcast(fill.value, c.dims(0)), fill.type};
}

Value range(const Call& c) {
  const DType dtype = c[0]->dtype;
  Dim count;
  if (is_float(dtype)) {
    const auto term = [&](size_t index) { return cast(reshape(c[index], {}), DType::F64); };
    const bool counts_up =
        uniform_of(c[0]) == 0 && uniform_of(c[2]) == 1 && c[1]->is(Fn::Cast) && is_integer(c[1]->inputs[0]->dtype);
    const Value steps = counts_up ? c[1]->inputs[0] : cast(relu(ceil((term(1) - term(0)) / term(2))), DType::I64);
    count = max(c.dims_in(steps, "its length").at(0), 0);
  } else {
    const int64_t delta = c.known_int(2);
    if (delta == 0) fail("the step is 0");
    const Dim direction = delta > 0 ? 1 : -1;
    count = max(((c.dim(1) - c.dim(0) + delta) * direction - 1) / (direction * delta), 0);
  }
  return cast(iota({count}, 0), dtype) * flatten(c[2]) + flatten(c[0]);
}

Value shape_of(const Call& c) {
  const int64_t rank = c[0]->rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound(c.integer("start", 0));
  return dims_value(part(c[0]->shape, start, std::max(start, bound(c.integer("end", rank)))));
}

Value reshape_node(const Call& c) {
  Shape shape = c.dims(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !c.flag("allowzero")) shape[axis] = c[0]->shape.at(axis);
  }
  return c.context().sizes().reshaped(c[0], shape);
}

Value flatten_node(const Call& c) {
  const Shape shape = c[0]->shape;
  const int rank = c[0]->rank();
  const int axis = c.integer("axis", 1) == rank ? rank : c.axis(c[0], 1);
  return reshape(c[0], {count_of(part(shape, 0, axis)), count_of(part(shape, axis, rank))});
}

Value squeeze_node(const Call& c) {
  const Ints axes = c.ints_from("axes", 1);
  if (!axes.empty()) return without_axes(c[0], normalize_axes(axes, c[0]->rank()));
  // The rank is fixed while compiling, so the run checks that no dynamic dimension is 1.
  Shape shape = c[0]->shape;
  std::erase(shape, Dim(1));
  for (const Dim& size : shape) c.context().sizes().assume_different(size, 1);
  return reshape(c[0], shape);
}

Value unsqueeze_node(const Call& c) {
  const Ints given = c.ints_from("axes", 1);
  std::vector<int> axes = normalize_axes(given, c[0]->rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Shape shape = c[0]->shape;
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(c[0], shape);
}

Value transpose_node(const Call& c) {
  if (c.has("perm")) return transpose(c[0], normalize_axes(c.ints("perm"), c[0]->rank()));
  std::vector<int> order = axis_range(0, c[0]->rank());
  std::ranges::reverse(order);
  return transpose(c[0], order);
}

Values split_node(const Call& c) {
  const int axis = c.axis(c[0], 0);
  const Dim length = c[0]->dim(axis);
  const auto parts = static_cast<int64_t>(c.output_count());
  if (c.integer("num_outputs", parts) != parts) {
    fail("num_outputs is {}, but the node has {} outputs", c.integer("num_outputs"), parts);
  }
  Shape sizes = c.has(1) ? c.dims(1) : to_shape(c.ints("split", {}));
  if (sizes.empty()) {
    if (!c.has("num_outputs")) return split(c[0], axis, parts);
    const Dim chunk = (length + (parts - 1)) / parts;
    for (int64_t i = 0; i < parts; ++i) sizes.push_back(max(min(chunk, length - chunk * i), 0));
  }
  Values pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    pieces.push_back(slice(c[0], axis, start, size));
    start = start + size;
  }
  if (start != length) {
    refuse_sizes(
        start, length,
        fmt::format("parts that total {} do not fit an axis of size {}", describe({start}), describe({length})));
  }
  return pieces;
}

Value pad_node(const Call& c) {
  Value x = c[0];
  const Shape pads = c.has(1) ? c.dims(1) : to_shape(c.ints("pads"));
  const std::vector<int> axes = axes_or_all(c.ints_from("axes", 3), x->rank());
  if (pads.size() != 2 * axes.size()) fail("expected {} pads, found {}", 2 * axes.size(), pads.size());
  const auto border = c.choice<std::optional<Border>>(
      "mode",
      {{"constant", std::nullopt}, {"reflect", Border::Reflect}, {"edge", Border::Edge}, {"wrap", Border::Wrap}});
  const Value fill = c.has(2) && count_of(c[2]->shape) != 0 ? c[2] : scalar(x->dtype, c.real("value", 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& after = pads[i + axes.size()];
    x = border ? pad_border(x, axes[i], pads[i], after, *border) : pad(x, axes[i], pads[i], after, fill);
  }
  return x;
}

Value center_crop_pad(const Call& c) {
  Value x = c[0];
  const Shape sizes = c.dims(1);
  const std::vector<int> axes = axes_or_all(c.ints("axes", {}), x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes.at(i) - x->dim(axes[i]);
    const Dim before = max(growth, 0) / 2 - max(growth * -1, 0) / 2;
    x = pad(x, axes[i], before, growth - before, scalar(x->dtype, 0));
  }
  return x;
}

bool blocks_lead(const Call& c) { return c.choice<bool>("mode", {{"DCR", true}, {"CRD", false}}); }

Value depth_to_space(const Call& c) {
  const Value x = c[0];
  const Dim block = c.integer("blocksize");
  const Dim depth = x->dim(1) / (block * block);
  const Value blocks = blocks_lead(c) ? transpose(split_axis(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
                                      : transpose(split_axis(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return merge_axes(merge_axes(blocks, 4, 6), 2, 4);
}

Value space_to_depth(const Call& c) {
  const Value x = c[0];
  const Dim block = c.integer("blocksize");
  const Value blocks = split_axis(split_axis(x, 3, {x->dim(3) / block, block}), 2, {x->dim(2) / block, block});
  return merge_axes(blocks_lead(c) ? transpose(blocks, {0, 3, 5, 1, 2, 4}) : transpose(blocks, {0, 1, 3, 5, 2, 4}), 1,
                    4);
}

// Which diagonal each element of a matrix lies on.
Value diagonals(const Value& x) { return iota({x->dim(-1)}, 0) - iota({x->dim(-2), 1}, 0); }

Item eye_like(const Call& c) {
  return Item::converted(equal(diagonals(c[0]), dim_value(c.integer("k", 0))), c.dtype("dtype", c.type(0)));
}

Value trilu(const Call& c) {
  const Value k = c.has(1) ? reshape(c[1], {}) : dim_value(0);
  return select(c.flag("upper", true) ? less_equal(k, diagonals(c[0])) : less_equal(diagonals(c[0]), k), c[0], 0);
}

}  // namespace

Operators shape_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", [](const Call& c) { return concat(values_of(c.items()), c.axis(c[0], 1)); }},
      {"Constant", constant_node},
      {"ConstantOfShape", constant_of_shape},
      {"DepthToSpace", depth_to_space},
      {"Expand", [](const Call& c) { return broadcast(c[0], broadcast_shapes(c[0]->shape, c.dims(1))); }},
      {"EyeLike", eye_like},
      {"Flatten", flatten_node},
      {"Identity", [](const Call& c) { return c.items().at(0); }},
      {"Pad", pad_node},
      {"Range", range},
      {"Reshape", reshape_node},
      {"Shape", shape_of},
      {"Size", [](const Call& c) { return dim_value(count_of(c[0]->shape)); }},
      {"SpaceToDepth", space_to_depth},
      {"Split", split_node},
      {"Squeeze", squeeze_node},
      {"Tile", [](const Call& c) { return tile(c[0], c.dims(1)); }},
      {"Transpose", transpose_node},
      {"Trilu", trilu},
      {"Unsqueeze", unsqueeze_node},
  };
}

}  // namespace ingot::onnx

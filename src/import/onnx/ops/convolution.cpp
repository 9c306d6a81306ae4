// Convolution and pooling. The primitives are channels-last, and a pass removes the transposes around them.
#include "import/onnx/ops/convolution.h"

#include <algorithm>

#include "graph/validate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

AutoPad auto_pad(const Call& c) {
  return c.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::NotSet},
                                        {"", AutoPad::NotSet},
                                        {"VALID", AutoPad::Valid},
                                        {"SAME_UPPER", AutoPad::SameUpper},
                                        {"SAME_LOWER", AutoPad::SameLower}});
}

Value channels_last(const Value& x) { return move_axis(x, 1, -1); }
Value channels_first(const Value& x) { return move_axis(x, -1, 1); }
Value biased(const Value& y, const Value& bias) { return bias ? y + bias : y; }

// As the attributes give it, before auto_pad and ceil_mode.
Sliding explicit_window(const Call& c, const Ints& kernel, size_t rank) {
  const auto checked = [](Ints values, std::string_view name, size_t count, int64_t least) {
    if (values.empty() && name != "kernel_shape") values.assign(count, least);
    if (values.size() != count) fail("expected {} values of {}, found {}", count, name, values.size());
    for (const int64_t value : values) {
      if (value < least || value > kMaxElements)
        fail("{} must lie in {}..{}, but has {}", name, least, kMaxElements, value);
    }
    return values;
  };
  const Ints sizes = checked(kernel, "kernel_shape", rank, 1);
  if (const Ints declared = c.ints("kernel_shape", {}); !declared.empty() && declared != sizes) {
    fail("kernel_shape is {}, but the weights have a kernel of {}", describe(to_shape(declared)),
         describe(to_shape(sizes)));
  }
  const Ints strides = checked(c.ints("strides", {}), "strides", rank, 1);
  const Ints dilations = checked(c.ints("dilations", {}), "dilations", rank, 1);
  const Ints pads = checked(auto_pad(c) == AutoPad::NotSet ? c.ints("pads", {}) : Ints(), "pads", 2 * rank, 0);
  Sliding window;
  for (size_t axis = 0; axis < rank; ++axis) {
    window.push_back({sizes[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]});
  }
  return window;
}

// Some exporters write both attributes, with `pads` all zeros or equal to what auto_pad gives.
void check_pads_match_auto_pad(const Call& call, const Sliding& window, const Shape& spatial) {
  const Ints pads = call.ints("pads", {});
  if (std::ranges::all_of(pads, [](int64_t pad) { return pad == 0; })) return;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const auto [before, after] = window[axis].padding(spatial[axis]);
    if (before != pads.at(axis) || after != pads.at(window.size() + axis)) {
      fail("the attribute 'pads' contradicts auto_pad '{}' on spatial axis {}", call.text("auto_pad"), axis);
    }
  }
}

// Rounds the number of windows up, though none may start beyond the input.
int64_t ceil_overhang(const WindowAxis& axis, const Dim& input) {
  WindowAxis widest = axis;
  widest.overhang = std::max<int64_t>(std::min(axis.stride, axis.span() - axis.pad_after) - 1, 0);
  if (!input.is_static()) return widest.overhang;
  const int64_t reach = (widest.positions(input).value() - 1) * axis.stride + axis.span();
  return std::max<int64_t>(reach - input.value() - axis.pad_before - axis.pad_after, 0);
}

// The size that a window's positions came from, less its padding.
Dim unwindowed(const WindowAxis& axis, const Dim& positions) {
  return (positions - 1) * axis.stride + axis.span() - axis.pad_before - axis.pad_after;
}

Value transposed_convolution(const Call& c) {
  const Shape input = spatial_sizes(c[0]);
  const size_t rank = input.size();
  Sliding window = explicit_window(c, static_sizes(spatial_sizes(c[1])), rank);
  const Ints output_padding = c.ints("output_padding", Ints(rank));
  const Ints wanted = c.ints("output_shape", {});
  const AutoPad mode = auto_pad(c);
  Shape output;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window[i];
    output.push_back(unwindowed(axis, input[i]) + output_padding.at(i));
    if (wanted.empty() && mode < AutoPad::SameUpper) continue;
    const Dim size = wanted.empty() ? input[i] * axis.stride : wanted.at(wanted.size() - rank + i);
    const int64_t excess = std::max<int64_t>((output[i] + axis.pad_before + axis.pad_after - size).value(), 0);
    axis.pad_before = mode == AutoPad::SameUpper ? excess / 2 : excess - excess / 2;
    output[i] = size;
  }
  // [groups * inputs, outputs, window...] to [window..., inputs, groups * outputs]
  const int64_t groups = c.integer("group", 1);
  std::vector<int> order = axis_range(3, static_cast<int>(rank) + 3);
  order.insert(order.end(), {1, 0, 2});
  const Value sorted = transpose(split_axis(c[1], 0, {groups, c[1]->dim(0) / groups}), order);
  const Value weights = merge_axes(sorted, sorted->rank() - 2, sorted->rank());
  return channels_first(biased(conv_transpose(channels_last(c[0]), weights, window, output, groups), c.optional(2)));
}

Values causal_convolution(const Call& c) {
  const Value x = c[0];
  const int64_t dilation = c.integer("dilation", 1);
  const Dim history = (c[1]->dim(2) - 1) * dilation;
  const Value samples = concat({c.has(3) ? c[3] : full(x->dtype, {x->dim(0), x->dim(1), history}, 0), x}, 2);
  const Call depthwise = c.with("group", x->dim(1).value()).with("dilations", Ints{dilation});
  const Value y = x->dim(2) == 0 ? x : convolve(depthwise, samples, c[1], c.optional(2));
  const bool gated = c.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return {gated ? swish(y) : y, slice(samples, 2, x->dim(2), history)};
}

Sliding pool_window(const Call& c) { return window_of(c, c.ints("kernel_shape"), spatial_sizes(c[0])); }

// I64 [taps, positions]: flat input positions, or -1 in the padding.
Value flat_taps(const Sliding& window, const Shape& spatial, const Shape& strides) {
  const Values coordinates = tap_coordinates(window, spatial);
  Value flat = dim_value(0);
  Value inside = scalar(DType::Bool, 1);
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    flat = flat + coordinates[axis] * dim_value(strides[axis]);
    inside = both(inside, both(less_equal(0, coordinates[axis]), less(coordinates[axis], dim_value(spatial[axis]))));
  }
  return select(inside, flat, -1);
}

Values max_pool(const Call& c) {
  const Value x = c[0];
  const Sliding window = pool_window(c);
  const Value y = channels_first(pool_nd(channels_last(x), window, Combine::Max));
  if (!c.wants(1)) return {y};

  const Shape spatial = spatial_sizes(x);
  const Value taps = flat_taps(window, spatial, row_major_strides(spatial));
  const Value samples = take(merge_axes(x, 2, x->rank()), taps, 2);
  const Value is_top = either(equal(samples, unsqueeze(merge_axes(y, 2, y->rank()), 2)), is_nan(samples));
  const Value winner = arg_extreme(both(is_top, less_equal(0, taps)), Combine::Max, 2);
  const Shape backwards = row_major_strides(Shape(spatial.rbegin(), spatial.rend()));
  const Value numbers =
      c.flag("storage_order") ? flat_taps(window, spatial, {backwards.rbegin(), backwards.rend()}) : taps;
  const Value plane = reshape(iota({x->dim(0) * x->dim(1)}, 0), {x->dim(0), x->dim(1), 1, 1});
  const Value within = take_along_axis(broadcast(numbers, samples->shape), winner, 2);
  return {y, reshape(plane * dim_value(count_of(spatial)) + within, y->shape)};
}

Value max_unpool(const Call& c) {
  Shape shape = c[0]->shape;
  const Sliding window = pool_window(c);
  for (size_t axis = 0; axis < window.size(); ++axis) shape[axis + 2] = unwindowed(window[axis], shape[axis + 2]);
  if (c.has(2)) shape = c.dims(2);
  const Value zeros = full(c[0]->dtype, {count_of(shape)}, 0);
  return reshape(put_along_axis(zeros, flatten(c[1]), flatten(c[0]), 0, Combine::Replace), shape);
}

Value column_to_image(const Call& c) {
  const Shape image = c.dims(1);
  const Value taps = flat_taps(window_of(c, c.known_ints(2), image), image, row_major_strides(image));
  const Shape planes{c[0]->dim(0), c[0]->dim(1) / taps->dim(0)};
  // One more element, at index -1, takes what falls in the padding.
  const Value zeros = full(c[0]->dtype, joined({planes, {count_of(image) + 1}}), 0);
  const Value sums =
      scatter(zeros, reshape(c[0], joined({planes, taps->shape})), {0, 1, op::kIndexed}, {taps}, Combine::Sum);
  return reshape(slice(sums, 2, 0, count_of(image)), joined({planes, image}));
}

template <class Sum>
Value lp_norm(const Call& c, Sum total) {
  const auto p = static_cast<double>(c.integer("p", 2));
  return power(total(power(abs(c[0]), scalar(DType::F64, p))), scalar(DType::F64, 1 / p));
}

Value lp_pool(const Call& c) {
  return lp_norm(
      c, [&](const Value& x) { return channels_first(pool_nd(channels_last(x), pool_window(c), Combine::Sum)); });
}

Value average_pool_node(const Call& c) {
  const Sliding window = pool_window(c);
  const bool count_padding = c.flag("count_include_pad");
  const auto is_disputed = [](const WindowAxis& axis) { return axis.dilation > 1 && axis.overhang > 0; };
  if (count_padding && !c.has("pads") && std::ranges::any_of(window, is_disputed)) {
    fail(
        "ONNX's tests and runtimes disagree on whether a dilated window counts what ceil_mode adds; give `pads` to "
        "leave it out");
  }
  return channels_first(average_pool(channels_last(c[0]), window, count_padding));
}

std::vector<int> spatial_axes(const Call& c) { return axis_range(2, c[0]->rank()); }

}  // namespace

Shape spatial_sizes(const Value& x) { return part(x->shape, 2, x->rank()); }

Sliding window_of(const Call& c, const Ints& kernel, const Shape& spatial) {
  Sliding window = explicit_window(c, kernel, spatial.size());
  const AutoPad mode = auto_pad(c);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    if (mode >= AutoPad::SameUpper) window[axis].pad_same(spatial[axis], mode == AutoPad::SameUpper);
    if (mode == AutoPad::NotSet && c.flag("ceil_mode"))
      window[axis].overhang = ceil_overhang(window[axis], spatial[axis]);
  }
  if (mode != AutoPad::NotSet) check_pads_match_auto_pad(c, window, spatial);
  return window;
}

Values tap_coordinates(const Sliding& window, const Shape& spatial) {
  const int rank = static_cast<int>(window.size());
  Shape grid;
  for (const WindowAxis& axis : window) grid.emplace_back(axis.size);
  for (int axis = 0; axis < rank; ++axis) grid.push_back(window[axis].positions(spatial[axis]));
  Values coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& along = window[axis];
    const Value place =
        iota(grid, rank + axis) * dim_value(along.stride) + iota(grid, axis) * dim_value(along.dilation);
    coordinates.push_back(
        merge_axes(merge_axes(place - dim_value(along.padding(spatial[axis]).first), rank, 2 * rank), 0, rank));
  }
  return coordinates;
}

Value convolve(const Call& c, const Value& x, const Value& weights, const Value& bias, const ZeroPoints& zeros) {
  const Sliding window = window_of(c, static_sizes(spatial_sizes(weights)), spatial_sizes(x));
  std::vector<int> order = axis_range(2, weights->rank());
  order.insert(order.end(), {1, 0});
  return channels_first(
      biased(conv_nd(channels_last(x), transpose(weights, order), window, c.integer("group", 1), zeros), bias));
}

Operators convolution_operators() {
  return {
      {"AveragePool", average_pool_node,
       "With dilations, ceil_mode and count_include_pad together, `pads` must be given"},
      {"CausalConvWithState", causal_convolution},
      {"Col2Im", column_to_image},
      {"Conv", [](const Call& c) { return convolve(c, c[0], c[1], c.optional(2)); }},
      {"ConvTranspose", transposed_convolution},
      {"GlobalAveragePool", [](const Call& c) { return mean(c[0], spatial_axes(c)); }},
      {"GlobalLpPool",
       [](const Call& c) { return lp_norm(c, [&](const Value& x) { return sum(x, spatial_axes(c)); }); }},
      {"GlobalMaxPool", [](const Call& c) { return reduce(c[0], Combine::Max, spatial_axes(c)); }},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace ingot::onnx

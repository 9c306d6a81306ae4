// Resizing, and sampling at computed coordinates.
#include <algorithm>
#include <cmath>

#include "graph/validate.h"
#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/lower/resize.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/convolution.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Interpolation interpolation_of(const Call& c, Interpolation fallback) {
  using enum Interpolation;
  if (!c.has("mode")) return fallback;
  return c.choice<Interpolation>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}, {"bicubic", Cubic}});
}

// With fewer channels, a vector's lanes are better spent on neighbouring positions.
constexpr int64_t kLeastChannelsForLanes = 8;

ResizedAxis scaled_axis(const Call& c, int axis, double scale, double rounding = 0) {
  constexpr int64_t kSixteenths = 16;
  if (!(scale > 0 && scale <= kMaxElements)) fail("a scale is {}", scale);
  const Dim& input = c[0]->dim(axis);
  if (const double steps = scale * kSixteenths; steps == std::floor(steps) && rounding == 0) {
    return {axis, input * static_cast<int64_t>(steps) / kSixteenths, scale};
  }
  // In float32, where a scale such as 0.7 gives the size that its author meant.
  return {axis, c.dims_in(cast(number(DType::F32, input) * scale + rounding, DType::I64), "a size").at(0), scale};
}

// Works on an image with its channels last, as the convolutions around it do, so that whole vectors are gathered.
Value resize_image(const Value& x, std::vector<ResizedAxis> axes, const Resampling& how) {
  const auto changes_channels = [&](const ResizedAxis& axis) { return axis.axis == 1 && axis.size != x->dim(1); };
  if (x->rank() < 3 || x->dim(1).low() < kLeastChannelsForLanes || std::ranges::any_of(axes, changes_channels)) {
    return resize(x, axes, how);
  }
  for (ResizedAxis& axis : axes) axis.axis = axis.axis == 1 ? x->rank() - 1 : std::max(axis.axis - 1, 0);
  return move_axis(resize(move_axis(x, 1, -1), axes, how), -1, 1);
}

// Upsample, and Resize in opset 10.
Value upsample(const Call& c) {
  const std::vector<double> scales = c.has(1) ? c.known_reals(1) : c.reals("scales");
  Value x = c[0];
  if (std::ssize(scales) != x->rank()) fail("expected {} scales, got {}", x->rank(), scales.size());
  for (int axis = x->rank() - 1; axis >= 0; --axis) {
    const Resampling how{interpolation_of(c, Interpolation::Nearest), Coordinates::Asymmetric,
                         scales.at(axis) < 1 ? NearestRounding::Ceil : NearestRounding::Floor};
    x = resize_image(x, {scaled_axis(c, axis, scales[axis])}, how);
  }
  return x;
}

std::vector<ResizedAxis> resized_axes(const Call& c, const std::vector<int>& axes) {
  const Value x = c[0];
  std::vector<ResizedAxis> resized;
  if (c.has(2) && count_of(c[2]->shape) != 0) {
    if (c.has(3) && count_of(c[3]->shape) != 0) fail("only one of the inputs scales and sizes may be given");
    const std::vector<double> scales = c.known_reals(2);
    if (scales.size() != axes.size()) fail("expected {} scales, got {}", axes.size(), scales.size());
    for (size_t i = 0; i < axes.size(); ++i) resized.push_back(scaled_axis(c, axes[i], scales.at(i)));
    return resized;
  }
  const Shape sizes = c.dims(3);
  if (sizes.size() != axes.size()) fail("expected {} sizes, got {}", axes.size(), sizes.size());
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back({axes[i], sizes.at(i)});
  const auto fit = c.choice<std::optional<Combine>>(
      "keep_aspect_ratio_policy",
      {{"stretch", std::nullopt}, {"not_larger", Combine::Min}, {"not_smaller", Combine::Max}});
  if (!fit) return resized;
  double scale = fit == Combine::Min ? INFINITY : 0;
  for (const ResizedAxis& axis : resized) {
    const double ratio = static_cast<double>(axis.size.value()) / static_cast<double>(x->dim(axis.axis).value());
    scale = fit == Combine::Min ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  for (ResizedAxis& axis : resized) axis = scaled_axis(c, axis.axis, scale, 0.5);
  return resized;
}

Value resize_node(const Call& c) {
  if (c.opset() < 11) return upsample(c);
  using enum Coordinates;
  using enum NearestRounding;
  const Resampling how{
      interpolation_of(c, Interpolation::Nearest),
      c.choice<Coordinates>("coordinate_transformation_mode", {{"half_pixel", HalfPixel},
                                                               {"half_pixel_symmetric", HalfPixelSymmetric},
                                                               {"pytorch_half_pixel", PytorchHalfPixel},
                                                               {"align_corners", AlignCorners},
                                                               {"asymmetric", Asymmetric},
                                                               {"tf_half_pixel_for_nn", TfHalfPixelForNearest},
                                                               {"tf_crop_and_resize", TfCropAndResize}}),
      c.choice<NearestRounding>(
          "nearest_mode",
          {{"round_prefer_floor", PreferFloor}, {"round_prefer_ceil", PreferCeil}, {"floor", Floor}, {"ceil", Ceil}}),
      c.real("cubic_coeff_a", -0.75),
      c.flag("antialias"),
      c.flag("exclude_outside"),
      c.real("extrapolation_value", 0)};
  std::vector<ResizedAxis> axes = resized_axes(c, axes_or_all(c.ints("axes", {}), c[0]->rank()));
  for (int64_t i = 0; how.coordinates == TfCropAndResize && i < std::ssize(axes); ++i) {
    axes[i].crop = slice(c[1], 0, i, 2, std::ssize(axes));
  }
  return resize_image(c[0], axes, how);
}

// Reads [batch, channels, spatial...] between its elements.
struct Sampler {
  Value x;
  Interpolation interpolation = Interpolation::Linear;
  std::optional<Border> border;    // Zeros lie outside if there is none.
  Combine combine = Combine::Sum;  // Of the weighted neighbours.

  // [entries, channels, points], from [entries] batch indices and [entries, points] coordinates for each axis.
  Value operator()(const Value& batch, const Values& coordinates) const {
    const Value samples =
        neighbours({along_axis(batch, 0, 3)}, scalar(x->dtype, 1), scalar(DType::Bool, 1), coordinates);
    return move_axis(samples, channel_axis(), 1);
  }

  // Of the samples, while they are computed.
  int channel_axis() const { return x->dim(1).low() >= kLeastChannelsForLanes ? 2 : 1; }

  // Over the neighbours along the axes that `indices` does not reach yet.
  Value neighbours(const Values& indices, const Value& weight, const Value& inside, const Values& coordinates) const {
    const size_t axis = indices.size() - 1;
    if (axis == coordinates.size()) {
      std::vector<int> follows(x->rank(), op::kIndexed);
      const int channels = channel_axis() == 1 ? 1 : x->rank() - 1;
      follows.at(channels) = channel_axis();
      Shape shape = coordinates.at(0)->shape;
      shape.insert(shape.begin() + channel_axis(), x->dim(1));
      const Value samples = gather(move_axis(x, 1, channels), follows, indices, shape) * weight;
      return border ? samples : select(inside, samples, 0);
    }
    Value place = unsqueeze(coordinates[axis], channel_axis());
    if (border.value_or(Border::Edge) == Border::Edge) {
      // No tap reaches the input from further out, and at huge coordinates the taps would coincide.
      constexpr int64_t kMargin = 3;
      place = clamp(place, -kMargin, number(place->dtype, x->dim(static_cast<int>(axis) + 2) + kMargin));
    }
    const int taps = interpolation == Interpolation::Nearest ? 1 : (interpolation == Interpolation::Linear ? 2 : 4);
    Value total;
    for (int tap = 0; tap < taps; ++tap) {
      const int offset = tap + 1 - taps / 2;
      const Value position = taps == 1 ? round(place) : floor(place) + offset;
      const Value index = cast(position, DType::I32);
      Values further = indices;
      further.push_back(fold_into_range(index, x->dim(static_cast<int>(axis) + 2), border.value_or(Border::Edge)));
      const Value share = taps == 1 ? weight : weight * filter_weight(position - place, interpolation, -0.75);
      const Value term = neighbours(further, share, both(inside, equal(index, further.back())), coordinates);
      total = total ? binary(combine == Combine::Sum ? Fn::Add : Fn::Max, total, term) : term;
    }
    return total;
  }
};

Value grid_sample(const Call& c) {
  const Value x = is_float(c[0]->dtype) ? c[0] : cast(c[0], c[1]->dtype);
  const int rank = x->rank() - 2;
  const bool corners = c.flag("align_corners");
  const Value points = merge_axes(cast(c[1], x->dtype), 1, rank + 1);
  Values coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const Value fraction = (pick(points, 2, rank - 1 - axis) + 1) * 0.5;
    const Value size = number(x->dtype, x->dim(axis + 2));
    coordinates.push_back(corners ? fraction * (size - 1) : fraction * size - 0.5);
  }
  const auto border =
      c.choice<std::optional<Border>>("padding_mode", {{"zeros", std::nullopt},
                                                       {"border", Border::Edge},
                                                       {"reflection", corners ? Border::Reflect : Border::Symmetric}});
  const Value y = Sampler{x, interpolation_of(c, Interpolation::Linear), border}(iota({x->dim(0)}, 0), coordinates);
  return cast(split_axis(y, 2, part(c[1]->shape, 1, rank + 1)), c[0]->dtype);
}

Value affine_grid(const Call& c) {
  const Value theta = c[0];
  const Shape sizes = c.dims(1);
  const Shape spatial = part(sizes, 2, static_cast<int>(sizes.size()));
  Values point{full(theta->dtype, spatial, 1)};
  for (int axis = 0; axis < std::ssize(spatial); ++axis) {
    const Value i = cast(iota(spatial, axis), theta->dtype);
    const Value size = number(theta->dtype, spatial[axis]);
    point.insert(point.begin(), (c.flag("align_corners") ? i * 2 / maximum(size - 1, 1) : (i * 2 + 1) / size) - 1);
  }
  const Value points = merge_axes(stack(point, -1), 0, static_cast<int>(spatial.size()));
  return split_axis(matmul(points, transpose(theta, {0, 2, 1})), 1, spatial);
}

Value deformable_convolution(const Call& c) {
  const Value x = c[0];
  const Dim batch = x->dim(0);
  const Dim sets = c.integer("offset_group", 1);
  const Dim groups = c.integer("group", 1);
  const Shape spatial = spatial_sizes(x);
  Values coordinates = tap_coordinates(window_of(c, static_sizes(spatial_sizes(c[1])), spatial), spatial);
  const Dim taps = coordinates.at(0)->dim(0);
  const Dim positions = coordinates[0]->dim(1);
  const Value offsets = reshape(c[2], {batch * sets, taps, std::ssize(spatial), positions});
  for (int64_t axis = 0; axis < std::ssize(spatial); ++axis) {
    coordinates[axis] = merge_axes(cast(coordinates[axis], x->dtype) + pick(offsets, 2, axis), 1, 3);
  }
  const Value planes = reshape(x, joined({{batch * sets, x->dim(1) / sets}, spatial}));
  Value columns = Sampler{planes}(iota({batch * sets}, 0), coordinates);
  if (c.has(4)) columns = columns * reshape(c[4], {batch * sets, 1, taps * positions});
  const Dim depth = c[1]->dim(1) * taps;
  const Value product = matmul(reshape(c[1], {groups, c[1]->dim(0) / groups, depth}),
                               reshape(columns, {batch, groups, depth, positions}));
  Value y = reshape(product, joined({{batch, c[1]->dim(0)}, spatial_sizes(c[2])}));
  return c.has(3) ? y + along_axis(c[3], 1, y->rank()) : y;
}

// One axis of the regions: [regions, 1] each.
struct Bins {
  Value start;
  Value size;
  Value samples;

  Bins(const Call& c, int corner, const Dim& count) {
    const bool half_pixel = c.opset() >= 16 && c.choice<bool>("coordinate_transformation_mode",
                                                              {{"half_pixel", true}, {"output_half_pixel", false}});
    const auto edge = [&](int index) {
      return slice(c[1], 1, index, 1) * c.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
    };
    start = edge(corner);
    const Value length = edge(corner + 2) - start;
    size = (half_pixel ? length : maximum(length, 1)) / number(start->dtype, count);
    const auto ratio = static_cast<double>(c.integer("sampling_ratio", 0));
    samples = ratio > 0 ? full(size->dtype, size->shape, ratio) : relu(ceil(size));
  }
};

// Each trip takes one more sample in every bin, since regions differ in how many they need.
Value roi_align(const Call& c) {
  constexpr int64_t kMaxSamples = 1 << 20;
  const Value x = c[0];
  const Shape grid{c.integer("output_height", 1), c.integer("output_width", 1)};
  const std::array bins{Bins(c, 1, grid[0]), Bins(c, 0, grid[1])};
  const Value samples = bins[0].samples * bins[1].samples;
  const auto combine = c.choice<Combine>("mode", {{"avg", Combine::Sum}, {"max", Combine::Max}});
  const Sampler sampler{x, Interpolation::Linear, Border::Edge, combine};

  const Values start{scalar(DType::Bool, 1), full(x->dtype, {c[1]->dim(0), x->dim(1), count_of(grid)}, 0)};
  const Values results = loop(kMaxSamples, start, [&](const Value& trip, const Values& state) -> Values {
    const Value sample = cast(trip, x->dtype);
    const Value row = floor(sample / bins[1].samples);
    Values coordinates;
    Value inside = scalar(DType::Bool, 1);
    for (int axis = 0; axis < 2; ++axis) {
      const Value offset =
          ((axis == 0 ? row : sample - row * bins[1].samples) + 0.5) * bins[axis].size / bins[axis].samples;
      const Value place = bins[axis].start + cast(flatten(iota(grid, axis)), x->dtype) * bins[axis].size + offset;
      const Value size = number(x->dtype, x->dim(axis + 2));
      inside = both(inside, both(less_equal(-1, place), less_equal(place, size)));
      coordinates.push_back(clamp(place, 0.0, size - 1));
    }
    const Value value = select(unsqueeze(inside, 1), sampler(c[2], coordinates), 0);
    const Value next =
        combine == Combine::Sum ? state[1] + value : select(equal(trip, 0), value, maximum(state[1], value));
    return {less(sample + 1, reshape(reduce(samples, Combine::Max, {0}), {})),
            select(less(sample, unsqueeze(samples, 1)), next, state[1])};
  });
  return split_axis(combine == Combine::Sum ? results[1] / unsqueeze(maximum(samples, 1), 1) : results[1], 2, grid);
}

// Bool [bins, size]: the indices along one axis that each bin of `region` (batch index, x1, y1, x2, y2) covers.
Value compute_bin_masks(const Call& call, const Value& region, int axis) {
  const Dim bin_count = call.ints("pooled_shape").at(axis);
  const auto round_corner = [&](int index) {
    const Value corner = pick(region, 0, index - axis) * call.real("spatial_scale", 1);
    const Value magnitude = floor(abs(corner));
    return sign(corner) * select(less(abs(corner) - magnitude, 0.5), magnitude, magnitude + 1);
  };
  const Value start = round_corner(2);
  const Value bin_size = maximum(round_corner(4) - start + 1, 1) / number(region->dtype, bin_count);
  const Value bins = cast(iota({bin_count, 1}, 0), region->dtype);
  const Value offsets = cast(iota({call[0]->dim(axis + 2)}, 0), region->dtype) - start;
  return both(less_equal(floor(bins * bin_size), offsets), less(offsets, ceil((bins + 1) * bin_size)));
}

// An empty bin gives 0.
Value lower_max_roi_pool(const Call& call) {
  if (call[0]->rank() != 4 || call[1]->rank() != 2 || call[1]->dim(1) != 5) {
    fail("expected inputs of shapes NxCxHxW and Rx5, got {} and {}", describe(call[0]->shape),
         describe(call[1]->shape));
  }
  return iterate(call[1]->dim(0), {}, [&](const Value& index, const Values&) -> Values {
    const Value region = step_of(call[1], index);
    Value pooled = take(call[0], cast(pick(region, 0, 0), DType::I64), 0);
    Value is_filled = scalar(DType::Bool, 1);
    for (const int axis : {1, 0}) {
      const Value masks = compute_bin_masks(call, region, axis);
      const Value rows = unsqueeze(move_axis(pooled, axis + 1, 2), 2);
      pooled = move_axis(squeeze(reduce(select(masks, rows, -INFINITY), Combine::Max, {3}), 3), 2, axis + 1);
      is_filled = both(is_filled, along_axis(less(0, sum(cast(masks, DType::I32), {1})), axis, 2));
    }
    return {select(is_filled, pooled, 0)};
  })[0];
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", affine_grid}, {"DeformConv", deformable_convolution},
      {"GridSample", grid_sample}, {"MaxRoiPool", lower_max_roi_pool},
      {"Resize", resize_node},     {"RoiAlign", roi_align},
      {"Upsample", upsample},
  };
}

}  // namespace ingot::onnx

// Image resizing. Integer results depend on how TFLite rounds positions, so those are worked out here as it does.
#include "import/lower/resize.h"

#include <algorithm>
#include <cmath>

#include "import/lower/movement.h"
#include "import/tflite/layer.h"

namespace ingot::tfl {
namespace {

constexpr int kPositionBits = 10;

struct Axis {
  template <class Table>
  Axis(const Layer& layer, const Table& options, int index)
      : index(index),
        input(positive(with_rank(layer.input(0), 4)->dim(index).value(), "input size")),
        output(positive(layer.ints(1, 2)[index - 1], "output size")),
        corners(options.align_corners() && output > 1 ? 1 : 0),
        half_pixel(options.half_pixel_centers()) {
    if (output > kMaxSize) fail("an output size is {}; the limit is {}", output, kMaxSize);
  }

  float step() const { return static_cast<float>(input - corners) / static_cast<float>(output - corners); }
  Value pick(const Value& x, Ints places) const {
    for (int64_t& place : places) place = std::clamp<int64_t>(place, 0, input - 1);
    return take(x, constant(Tensor::of(DType::I32, {output}, places)), index);
  }

  static constexpr int64_t kMaxSize = 1 << 20;
  int index;
  int64_t input;
  int64_t output;
  int corners;
  bool half_pixel;
};

Value resize_nearest(const Layer& layer) {
  const auto& options = layer.options<ResizeNearestNeighborOptions>();
  Value x = layer.input(0);
  for (const Axis& axis : {Axis(layer, options, 2), Axis(layer, options, 1)}) {
    const int64_t copies = std::max<int64_t>(axis.output / axis.input, 1);
    bool repeats = axis.output % axis.input == 0;
    Ints places;
    for (int64_t place = 0; place < axis.output; ++place) {
      const float position = (static_cast<float>(place) + (axis.half_pixel ? 0.5F : 0)) * axis.step();
      places.push_back(options.align_corners() ? std::lround(position) : static_cast<int64_t>(position));
      repeats = repeats && places.back() == place / copies;
    }
    x = repeats ? lower::repeat(x, axis.index, copies) : axis.pick(x, places);
  }
  return x;
}

// Each output lies `fractions` of the way from the input at `below` to the one at `above`.
struct Taps {
  Taps(const Axis& axis, bool fixed_point) : axis(axis) {
    const int64_t divisor = axis.output - axis.corners;
    const int64_t step = (((axis.input - axis.corners) << kPositionBits) + divisor / 2) / divisor;
    for (int64_t place = 0; place < axis.output; ++place) {
      const int64_t scaled = place * step + (axis.half_pixel ? step / 2 - (1 << (kPositionBits - 1)) : 0);
      const float offset = axis.half_pixel ? 0.5F : 0;
      const float stretched = (static_cast<float>(place) + offset) * axis.step();
      const double position = fixed_point ? std::ldexp(scaled, -kPositionBits) : stretched - offset;
      below.push_back(std::max<int64_t>(static_cast<int64_t>(position), 0));
      above.push_back(static_cast<int64_t>(std::ceil(position)));
      fractions.push_back(position - static_cast<double>(below.back()));
      while (std::fmod(std::ldexp(fractions.back(), bits), 1) != 0) ++bits;
    }
  }

  Value weights() const {
    return lower::along_axis(constant(Tensor::of(DType::F64, {axis.output}, fractions)), axis.index, 4);
  }

  // Exact, and scaled by 2^bits.
  Value blend(const Value& x, DType wide) const {
    const Value first = cast(axis.pick(x, below), wide);
    if (bits == 0) return first;
    return shift_left(first, bits) + (cast(axis.pick(x, above), wide) - first) * cast(weights() * (1 << bits), wide);
  }

  Axis axis;
  Ints below;
  Ints above;
  std::vector<double> fractions;
  int bits = 0;  // That the fractions need.
};

// LiteRT's uint8 kernel, operation for operation.
Value blend_in_floats(const Value& x, const Taps& rows, const Taps& columns) {
  const Value down = cast(rows.weights(), DType::F32);
  const Value right = cast(columns.weights(), DType::F32);
  const auto corner = [&](const Ints& row, const Ints& column) {
    return cast(rows.axis.pick(columns.axis.pick(x, column), row), DType::F32);
  };
  const Value sum = corner(rows.below, columns.below) * (1 - down) * (1 - right) +
                    corner(rows.above, columns.below) * down * (1 - right) +
                    corner(rows.below, columns.above) * (1 - down) * right +
                    corner(rows.above, columns.above) * down * right;
  return cast(sum + 0.5, x->dtype);
}

Value resize_bilinear(const Layer& layer) {
  const auto& options = layer.options<ResizeBilinearOptions>();
  if (options.align_corners() && options.half_pixel_centers()) fail("corners and pixel centres cannot both be aligned");
  const Value x = with_rank(layer.input(0), 4);
  if (is_float(x->dtype)) {
    using enum lower::Coordinates;
    const std::vector<Dim> sizes = layer.dims(1, 2);
    const auto coordinates = options.align_corners()        ? AlignCorners
                             : options.half_pixel_centers() ? HalfPixel
                                                            : Asymmetric;
    return lower::resize(x, {{1, sizes[0]}, {2, sizes[1]}}, {lower::Interpolation::Linear, coordinates});
  }
  const Taps rows(Axis(layer, options, 1), x->dtype != DType::U8);
  const Taps columns(Axis(layer, options, 2), x->dtype != DType::U8);
  const int bits = rows.bits + columns.bits;
  // With up to 14 fractional bits nothing is rounded in float32, so integers give the same.
  if (x->dtype == DType::U8 && bits > 14) return blend_in_floats(x, rows, columns);
  const DType wide = 8 * size_of(x->dtype) + bits < 31 ? DType::I32 : DType::I64;
  return cast(rounding_shift(rows.blend(columns.blend(x, wide), wide), bits), x->dtype);
}

}  // namespace

Lowerings resize_lowerings() {
  return {{"RESIZE_BILINEAR", resize_bilinear}, {"RESIZE_NEAREST_NEIGHBOR", resize_nearest}};
}

}  // namespace ingot::tfl

// Resampling along axes, one at a time, by tables of indices and weights.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };
// Where output position i lies in the input, under the names of ONNX's Resize.
enum class Coordinates : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixelForNearest,
  TfCropAndResize,
};
enum class NearestRounding : uint8_t { PreferFloor, PreferCeil, Floor, Ceil };

struct Resampling {
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  NearestRounding rounding = NearestRounding::PreferFloor;
  double cubic_coefficient = -0.75;
  bool antialias = false;
  bool exclude_outside = false;
  double extrapolation = 0;  // TfCropAndResize only.
};

struct ResizedAxis {
  int axis;
  Dim size;
  std::optional<double> scale;  // Output over input, if not the ratio of the sizes.
  Value crop;                   // TfCropAndResize only: start and end, as fractions of the input.
};

// Integers are interpolated in F32 and rounded.
Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resampling& how);

// The weight of a sample at this distance.
Value filter_weight(const Value& distance, Interpolation interpolation, double cubic_coefficient);

}  // namespace ingot::lower

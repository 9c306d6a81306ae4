#include "import/lower/resize.h"

#include <algorithm>
#include <cmath>

#include "graph/error.h"
#include "graph/validate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

// Rounds a finite F64 to the nearest float32, ties to even, and keeps the type. After one F64 operation on such values,
// it gives that operation's float32 result. Integer arithmetic is immune to FMA contraction and to reassociation.
Value round_to_float32(const Value& x) {
  constexpr int kDroppedBitCount = 29;
  constexpr double kUnit = 1 << kDroppedBitCount;
  const Value bits = bitcast(x, DType::I64);
  const Value is_odd = both(shift_right(bits, kDroppedBitCount), 1);
  return bitcast(both(bits + is_odd + (kUnit / 2 - 1), -kUnit), DType::F64);
}

// Coordinates are computed in the graph, where they fold to tables unless a size is known only at run time.
class AxisResizer {
 public:
  AxisResizer(Value x, const ResizedAxis& target, const Resampling& how)
      : x_(std::move(x)), target_(target), how_(how), axis_(normalize_axis(target.axis, x_->rank())) {}

  Value result() const {
    if (const std::optional<int64_t> factor = repeat_factor()) return repeat(x_, axis_, *factor);
    // Which element a coordinate selects depends on its last bit. Exporters and their runtimes compute it in float32,
    // where 3 / float(1 / 3) is 9 and not just below.
    const Value source = compute_coordinates(round_to_float32);
    Value resized = how_.interpolation == Interpolation::Nearest ? samples(nearest(source))
                                                                 : interpolated(compute_coordinates(std::identity()));
    if (how_.coordinates != Coordinates::TfCropAndResize) return resized;
    return select(spread(either(less(source, 0), less(real(input() - 1), source))), how_.extrapolation, resized);
  }

 private:
  static Value real(const Dim& dim) { return number(DType::F64, dim); }
  const Dim& input() const { return x_->dim(axis_); }
  Value spread(const Value& line) const { return along_axis(line, axis_, x_->rank()); }

  // Set where each element is merely repeated, which needs no table.
  std::optional<int64_t> repeat_factor() const {
    const int64_t factor = target_.size.bound() / std::max<int64_t>(input().bound(), 1);
    if (target_.size != input() * factor || target_.scale.value_or(factor) != factor) return std::nullopt;
    if (how_.coordinates == Coordinates::TfCropAndResize) return std::nullopt;
    if (factor == 1 && how_.coordinates != Coordinates::TfHalfPixelForNearest) return 1;
    const bool floors = how_.rounding == NearestRounding::Floor;
    const bool from_corner =
        how_.coordinates == Coordinates::Asymmetric || how_.coordinates == Coordinates::TfHalfPixelForNearest;
    const bool centred = how_.coordinates <= Coordinates::PytorchHalfPixel && how_.rounding < NearestRounding::Floor;
    if (how_.interpolation == Interpolation::Nearest && ((floors && from_corner) || centred)) return factor;
    return std::nullopt;
  }

  // F64: each output index's coordinate in the input. `round_result` is applied to each inexact operation.
  Value compute_coordinates(const std::function<Value(const Value&)>& round_result) const {
    const Value i = cast(iota({target_.size}, 0), DType::F64);
    const Value input_size = real(input());
    const Value last = real(input() - 1);
    const Value length = real(target_.size);
    const Value several = less(1, length);
    const Value scale = round_result(target_.scale ? scalar(DType::F64, *target_.scale) : length / input_size);
    const Value center = round_result((i + 0.5) / scale);
    switch (how_.coordinates) {
      case Coordinates::HalfPixel:
        return round_result(center - 0.5);
      case Coordinates::HalfPixelSymmetric: {
        const Value adjustment = round_result(length / round_result(scale * input_size));
        const Value offset = round_result(input_size * 0.5 * round_result(1 - adjustment));
        return round_result(offset + (i + 0.5) / scale - 0.5);
      }
      case Coordinates::PytorchHalfPixel:
        return select(several, round_result(center - 0.5), 0);
      case Coordinates::AlignCorners:
        return select(several, round_result(round_result(i * last) / (length - 1)), 0);
      case Coordinates::Asymmetric:
        return round_result(i / scale);
      case Coordinates::TfHalfPixelForNearest:
        return center;
      case Coordinates::TfCropAndResize:
        break;
    }
    if (!target_.crop) fail("cropping needs a region of interest");
    const Value start = cast(pick(target_.crop, 0, 0), DType::F64);
    const Value end = cast(pick(target_.crop, 0, 1), DType::F64);
    const Value distance =
        round_result(round_result(round_result(i * round_result(end - start)) * last) / (length - 1));
    return round_result(select(several, round_result(start * last) + distance, round_result(start + end) * last * 0.5));
  }

  Value nearest(const Value& source) const {
    // As in ONNX Runtime, a coordinate this close to a half counts as a tie.
    constexpr double kTieTolerance = 1e-6F;
    switch (how_.rounding) {
      case NearestRounding::PreferFloor:
        return ceil(source - (0.5 + kTieTolerance));
      case NearestRounding::PreferCeil:
        return floor(source + (0.5 + kTieTolerance));
      case NearestRounding::Floor:
        return floor(source);
      case NearestRounding::Ceil:
        break;
    }
    return ceil(source);
  }

  Value samples(const Value& positions) const {
    return take(x_, fold_into_range(cast(positions, DType::I32), input(), Border::Edge), axis_);
  }

  Value interpolated(const Value& source) const {
    double narrowing = 1;
    if (how_.antialias) {
      const double ratio = static_cast<double>(target_.size.value()) / static_cast<double>(input().value());
      narrowing = std::min(target_.scale.value_or(ratio), 1.0);
      if (!(narrowing * kMaxElements >= 1)) fail("cannot antialias at a scale of {}", narrowing);
    }
    const auto reach =
        static_cast<int64_t>(std::ceil((how_.interpolation == Interpolation::Cubic ? 2 : 1) / narrowing));
    const Value offsets = cast(iota({2 * reach, 1}, 0), DType::F64) - static_cast<double>(reach - 1);
    const Value positions = floor(source) + offsets;
    Value weights = filter_weight((positions - source) * narrowing, how_.interpolation, how_.cubic_coefficient);
    if (how_.exclude_outside)
      weights = select(both(less_equal(0, positions), less(positions, real(input()))), weights, 0);
    if (how_.exclude_outside || how_.antialias) weights = weights / sum(weights, {0});
    weights = cast(weights, x_->dtype);

    constexpr int64_t kMostUnrolledReach = 2;
    if (reach > kMostUnrolledReach) {
      const Shape aligned = joined({weights->shape, Shape(x_->rank() - axis_ - 1, 1)});
      return squeeze(sum(samples(positions) * reshape(weights, aligned), {axis_}), axis_);
    }
    Value total;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      const Value term = samples(pick(positions, 0, tap)) * spread(pick(weights, 0, tap));
      total = total ? total + term : term;
    }
    return total;
  }

  Value x_;
  const ResizedAxis& target_;
  const Resampling& how_;
  int axis_;
};

}  // namespace

Value filter_weight(const Value& distance, Interpolation interpolation, double cubic_coefficient) {
  const Value d = abs(distance);
  if (interpolation == Interpolation::Linear) return maximum(1 - d, 0);
  const double a = cubic_coefficient;
  const Value outer = select(less(d, 2), (((d - 5) * d + 8) * d - 4) * a, 0);
  return select(less_equal(d, 1), (d * (a + 2) - (a + 3)) * d * d + 1, outer);
}

Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resampling& how) {
  const bool through_float = !is_float(x->dtype) && how.interpolation != Interpolation::Nearest;
  Value result = through_float ? cast(x, DType::F32) : x;
  // Inner axes first: they are the slower to gather along, and the tensor is usually still small.
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) result = AxisResizer(result, *axis, how).result();
  return through_float ? cast(round(result), x->dtype) : result;
}

}  // namespace ingot::lower

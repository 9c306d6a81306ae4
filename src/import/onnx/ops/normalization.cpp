#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/lower/window.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

struct Moments {
  Value average;
  Value centred;
  Value variance;

  Moments(const Value& x, const std::vector<int>& axes)
      : average(mean(x, axes)), centred(x - average), variance(mean(centred * centred, axes)) {}
};

Value inverse_deviation(const Call& c, const Value& variance) { return 1 / sqrt(variance + c.real("epsilon", 1e-5F)); }

Value standardized(const Call& c, const Value& x, int first_axis) {
  const Moments moments(x, axis_range(first_axis, x->rank()));
  return moments.centred * inverse_deviation(c, moments.variance);
}

// An input that starts at x's channel axis.
Value per_channel(const Call& c, size_t index, const Value& x) {
  const int trailing = std::max(x->rank() - 1 - c[index]->rank(), 0);
  return reshape(cast(c[index], x->dtype), joined({c[index]->shape, Shape(trailing, 1)}));
}

Values batch_normalization(const Call& c) {
  const Value x = c[0];
  const auto normalized = [&](const Value& average, const Value& variance) {
    const Value scale = per_channel(c, 1, x) * inverse_deviation(c, variance);
    return x * scale + (per_channel(c, 2, x) - average * scale);
  };
  if (!c.flag("training_mode")) return {normalized(per_channel(c, 3, x), per_channel(c, 4, x))};
  std::vector<int> axes = axis_range(0, x->rank());
  std::erase(axes, 1);
  const Moments moments(x, axes);
  const double momentum = c.real("momentum", 0.9F);
  const auto updated = [&](const Value& old, const Value& now) {
    return old * momentum + cast(flatten(now), old->dtype) * (1 - momentum);
  };
  return {normalized(moments.average, moments.variance), updated(c[3], moments.average),
          updated(c[4], moments.variance)};
}

Value group_normalization(const Call& c) {
  const Value x = c[0];
  const Dim groups = c.integer("num_groups");
  const Value grouped = standardized(c, split_axis(x, 1, {groups, x->dim(1) / groups}), 2);
  // Opset 18 has a scale and a bias for each group; later ones, for each channel.
  const Value y = c[1]->dim(0) == x->dim(1) ? reshape(grouped, x->shape) : grouped;
  return reshape(y * per_channel(c, 1, y) + per_channel(c, 2, y), x->shape);
}

Items layer_normalization(const Call& c) {
  const Moments moments(c[0], axis_range(c.axis(c[0], -1), c[0]->rank()));
  const Value inverse = inverse_deviation(c, moments.variance);
  const Value scaled = moments.centred * inverse * c[1];
  const DType stash = c.dtype("stash_type", DType::F32);
  return {
      {c.has(2) ? scaled + c[2] : scaled}, Item::converted(moments.average, stash), Item::converted(inverse, stash)};
}

Items rms_normalization(const Call& c) {
  const Value inverse = inverse_deviation(c, mean(c[0] * c[0], axis_range(c.axis(c[0], -1), c[0]->rank())));
  return {{cast(c[0] * inverse, c[1]->dtype) * c[1], c.type(1)}, Item::of(inverse)};
}

Value lp_normalization(const Call& c) {
  const int64_t p = c.integer("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, but is {}", p);
  const std::vector axes{c.axis(c[0], -1)};
  // Scaled first, so that the sum neither overflows nor vanishes.
  const Value top = reduce(abs(c[0]), Combine::Max, axes);
  const Value x = c[0] / select(is_infinite(top), 1, top);
  return select(equal(top, 0), 0, x / (p == 1 ? sum(abs(x), axes) : sqrt(sum(x * x, axes))));
}

Value local_response_normalization(const Call& c) {
  const Value x = c[0];
  const int64_t size = c.integer("size");
  const Value squares = reshape(x * x, {x->dim(0), x->dim(1), count_of(part(x->shape, 2, x->rank()))});
  const Value near =
      pool_nd(squares, {{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2}}, Combine::Sum);
  const Value base = reshape(near, x->shape) * (c.real("alpha", 1e-4F) / static_cast<double>(size)) + c.real("bias", 1);
  const double beta = c.real("beta", 0.75);
  return x / (beta == 0.75 ? sqrt(base) * sqrt(sqrt(base)) : power(base, scalar(x->dtype, beta)));
}

Value mean_variance_normalization(const Call& c) {
  if (c.opset() < 9) {
    const Moments moments(c[0], c.flag("across_channels") ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3});
    return c.flag("normalize_variance", true) ? moments.centred / sqrt(moments.variance) : moments.centred;
  }
  const Moments moments(c[0], axes_or_all(c.ints("axes", {0, 2, 3}), c[0]->rank()));
  return moments.centred / (sqrt(moments.variance) + c.real("epsilon", 1e-9F));
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization",
       [](const Call& c) { return standardized(c, c[0], 2) * per_channel(c, 1, c[0]) + per_channel(c, 2, c[0]); }},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization, "ONNX Runtime's name for RMSNormalization"},
  };
}

}  // namespace ingot::onnx

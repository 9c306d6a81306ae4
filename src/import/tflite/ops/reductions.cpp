// Reductions, pooling and ordering.
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "import/lower/iterate.h"
#include "import/lower/movement.h"
#include "import/tflite/conversion.h"
#include "import/tflite/ops/products.h"

namespace ingot::tfl {
namespace {

std::vector<int> reduced_axes(const Layer& layer) {
  std::set<int> axes;
  const int rank = layer.input(0)->rank();
  if (rank == 0) return {};
  for (const int64_t axis : layer.ints(1)) axes.insert(normalize_axis(axis, rank));
  return {axes.begin(), axes.end()};
}

Dim reduced_count(const Layer& layer) {
  Dim count = 1;
  for (const int axis : reduced_axes(layer)) count = count * layer.input(0)->dim(axis);
  return count;
}

Value reduced(const Layer& layer, const Value& x, Combine combine) {
  const std::vector<int> axes = reduced_axes(layer);
  const Value result = reduce(x, combine, axes);
  return layer.options<ReducerOptions>().keep_dims() ? result : lower::without_axes(result, axes);
}

Value quantized_sum(const Layer& layer, int64_t divisor) {
  const Encoded x = layer.encoded(0);
  Multiplier ratio = scale_ratio(x.scale(), layer.output().scale());
  const int shift = std::min(static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor))) - 1, 31 + ratio.exponent);
  ratio.fraction = static_cast<int32_t>((int64_t{ratio.fraction} << shift) / divisor);
  ratio.exponent -= shift;
  if (std::ldexp(reduced_count(layer).bound(), x.bit_count) > 0x1p31) {
    // TFLite's 32-bit sum may overflow. Where it does, the result comes from the exact sum.
    const Value sums = reduced(layer, cast(x.centered(), DType::I64), Combine::Sum);
    const Value narrow_sums = cast(sums, DType::I32);
    return select(equal(cast(narrow_sums, DType::I64), sums), encode(rescale(narrow_sums, ratio), layer.output()),
                  encode_real(cast(sums, DType::F32) * (x.scale() / static_cast<double>(divisor)), layer.output()));
  }
  const Value offset = cast(dim_value(reduced_count(layer) * -x.zero()), DType::I32);
  return encode(rescale(reduced(layer, cast(x.value, DType::I32), Combine::Sum) + offset, ratio), layer.output());
}

Value sum(const Layer& layer) {
  return layer.encoded(0).is_quantized() ? quantized_sum(layer, 1) : reduced(layer, layer.input(0), Combine::Sum);
}

Value mean(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  if (x.is_quantized()) return quantized_sum(layer, std::max<int64_t>(reduced_count(layer).value(), 1));
  const DType wide = is_float(x.dtype) ? x.dtype : DType::I64;
  return cast(reduced(layer, cast(x.value, wide), Combine::Sum) / cast(dim_value(reduced_count(layer)), wide), x.dtype);
}

// LiteRT rescales after each factor, by the input's scale over the n-th root of the output's.
Value product(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  if (!x.is_narrow_quantized()) return reduced(layer, x.value, Combine::Product);
  const int64_t factor_count = reduced_count(layer).value();
  const double ratio =
      x.scale() / std::pow(static_cast<double>(layer.output().scale()), 1.0 / static_cast<double>(factor_count));
  constexpr double kMaxRatio = 128;  // LiteRT's 64-bit rescaling is defined below it.
  if (x.dtype == DType::U8 || factor_count == 0 || !(ratio < kMaxRatio)) return lower_in_float(layer).at(0);

  const std::vector<int> axes = reduced_axes(layer);
  Value factors = x.centered();
  for (int index = 0; index < std::ssize(axes); ++index) factors = move_axis(factors, axes[index], index);
  factors = lower::merge_axes(factors, 0, static_cast<int>(axes.size()));
  const auto rescale_product = [&](const Value& wide) { return rescale_wide(wide, {Multiplier(ratio)}); };
  Value result = lower::pick(factors, 0, 0);
  if (factor_count > 1) {
    result = lower::iterate(factor_count - 1, {result}, [&](const Value& iteration, const Values& carried) {
               return Values{
                   rescale_product(cast(carried[0], DType::I64) * cast(take(factors, iteration + 1, 0), DType::I64))};
             }).at(0);
  }
  result = encode(rescale_product(cast(result, DType::I64)), layer.output());
  if (layer.options<ReducerOptions>().keep_dims()) {
    for (const int axis : axes) result = unsqueeze(result, axis);
  }
  return result;
}

auto extreme(Combine combine) {
  return [combine](const Layer& layer) {
    const Value x = layer.input(0);
    if (x->dtype != DType::Bool) return reduced(layer, x, combine);
    return cast(minimum(reduced(layer, cast(x, DType::U8), combine), 1), DType::Bool);
  };
}

auto place_of_extreme(Combine combine) {
  return [combine](const Layer& layer) {
    const int axis = layer.axis(1, layer.input(0)->rank());
    return cast(squeeze(lower::arg_extreme(layer.input(0), combine, axis), axis), layer.output().dtype);
  };
}

Values top_k(const Layer& layer) {
  const Value x = layer.input(0);
  const Value places = argsort(x, layer.dims(1, 1)[0], true);
  return {lower::take_along_axis(x, places, -1), cast(places, layer.output(1).dtype)};
}

Value cumulative_sum(const Layer& layer) {
  const auto& options = layer.options<CumsumOptions>();
  const Encoded x = layer.encoded(0);
  const int axis = layer.axis(1, x.value->rank());
  const Value sums = lower::running(x.is_narrow_quantized() ? x.centered() : x.value, Combine::Sum, axis,
                                    options.exclusive(), options.reverse());
  return x.is_narrow_quantized() ? rescale_sum(sums, x.value->dim(axis).bound(), x, layer.output()) : sums;
}

Value pooled(const Layer& layer, const Value& x, Combine combine) {
  const auto& options = layer.options<Pool2DOptions>();
  const lower::Sliding window{{options.height(), options.stride_h()}, {options.width(), options.stride_w()}};
  return lower::pool_nd(x, padded(window, options.padding(), x->shape), combine);
}

// Padding is not counted. Integers round to nearest, ties away from zero.
Value window_mean(const Layer& layer, const Value& x) {
  const auto& options = layer.options<Pool2DOptions>();
  const Value total = pooled(layer, x, Combine::Sum);
  const Value count = options.padding() == Padding::VALID
                          ? scalar(x->dtype, static_cast<double>(options.height()) * options.width())
                          : pooled(layer, full(x->dtype, {1, x->dim(1), x->dim(2), 1}, 1), Combine::Sum);
  if (is_float(x->dtype)) return total / count;
  return select(less(0, total), total + count / 2, total - count / 2) / count;
}

Value activated(const Layer& layer, const Value& x) {
  const Activation activation = layer.options<Pool2DOptions>().activation();
  const Encoding result = layer.output();
  return result.is_quantized() ? limit(cast(x, result.dtype), result, activation) : activate(x, activation);
}

Value average_pool(const Layer& layer) {
  const Value x = layer.input(0);
  return activated(layer, window_mean(layer, is_float(x->dtype) ? x : cast(x, DType::I32)));
}

Value l2_pool(const Layer& layer) {
  return activated(layer, map(Fn::Sqrt, {window_mean(layer, layer.input(0) * layer.input(0))}));
}

}  // namespace

Lowerings reduction_lowerings() {
  return {
      {"SUM", sum},
      {"MEAN", mean},
      {"REDUCE_PROD", product},
      {"REDUCE_MAX", extreme(Combine::Max)},
      {"REDUCE_MIN", extreme(Combine::Min)},
      {"REDUCE_ANY", extreme(Combine::Max)},
      {"REDUCE_ALL", extreme(Combine::Min)},
      {"ARG_MAX", place_of_extreme(Combine::Max)},
      {"ARG_MIN", place_of_extreme(Combine::Min)},
      {"TOPK_V2", top_k},
      {"CUMSUM", cumulative_sum},
      {"AVERAGE_POOL_2D", average_pool},
      {"L2_POOL_2D", l2_pool},
      {"MAX_POOL_2D", [](const Layer& layer) { return activated(layer, pooled(layer, layer.input(0), Combine::Max)); }},
  };
}

}  // namespace ingot::tfl

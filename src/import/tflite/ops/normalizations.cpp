// Operators that scale each row of the last axis.
#include <cmath>
#include <tuple>

#include "import/tflite/conversion.h"

namespace ingot::tfl {
namespace {

constexpr int kDifferenceBits = 5;  // Differences from a row's largest element are Q5.
constexpr int kSumBits = 12;        // The sum of their exponentials is Q12.

std::vector<int> last_axis(const Value& x) { return {normalize_axis(-1, x->rank())}; }
Value row_reduce(const Value& x, Combine combine) { return reduce(x, combine, last_axis(x)); }

// Returns the I32 row sums of `terms`, each at most `max_term`, and a mask of the rows that overflow (null if none
// can).
std::pair<Value, Value> sum_rows(const Value& terms, int64_t max_term) {
  if (terms->dim(-1).bound() * max_term <= INT32_MAX) return {row_reduce(terms, Combine::Sum), nullptr};
  const Value sums = row_reduce(cast(terms, DType::I64), Combine::Sum);
  return {cast(minimum(sums, INT32_MAX), DType::I32), less(INT32_MAX, sums)};
}

Value replace_overflowed_rows(const Layer& layer, const Value& is_overflowed, const Value& result) {
  return is_overflowed ? select(is_overflowed, lower_in_float(layer).at(0), result) : result;
}

// What the 8-bit softmax and its logarithm share.
struct ByteExponentials {
  ByteExponentials(const Encoded& x, double beta)
      : to_q5(std::fmin(std::ldexp(beta * x.scale(), 31 - kDifferenceBits), INT32_MAX)),
        radius(std::floor(std::ldexp((1 << kDifferenceBits) - 1, 31 - kDifferenceBits - to_q5.exponent))),
        distance(cast(row_reduce(x.value, Combine::Max) - x.value, DType::U8)) {
    values = tabulated({{DType::U8, 1, 0}, distance}, [&](const Encoded& below) {
      const Value value = fixed_exp(rescale(0 - below.centered(), to_q5), kDifferenceBits);
      return select(less_equal(below.centered(), radius), value, 0);
    });
    std::tie(sum, is_overflowed) = sum_rows(rounding_shift(values, kSumBits), 1 << (31 - kSumBits));
  }

  Multiplier to_q5;
  double radius;   // Elements further below the largest count as zero.
  Value distance;  // U8, below the row's largest.
  Value values;    // Q0.
  Value sum;
  Value is_overflowed;
};

// TFLite's kernels need a multiplier to Q5 above 1.
bool fits_exponential_table(const Encoded& x, double beta) {
  return std::ldexp(beta * x.scale(), 31 - kDifferenceBits) > 1;
}

Value byte_softmax(const Layer& layer, const Encoded& x, double beta, DType result) {
  const ByteExponentials exponentials(x, beta);
  const Scaled inverse = fixed_reciprocal(exponentials.sum, kSumBits);
  const Value steps = rescale(exponentials.values, inverse.fraction, inverse.exponent + (8 * size_of(result) - 31));
  return replace_overflowed_rows(layer, exponentials.is_overflowed,
                                 encode(steps, {result, 1, static_cast<int32_t>(lowest_of(result))}));
}

Value word_softmax(const Layer& layer, const Encoded& x, double beta) {
  constexpr float kRange = UINT16_MAX;
  const Encoding unit(DType::I16, 2 / kRange, 0);
  const auto word = [](const Value& v) { return cast(clamp(v, INT16_MIN, INT16_MAX), DType::I16); };

  // The table of exponentials covers [-10, 0].
  const Value difference = x.centered() - row_reduce(x.centered(), Combine::Max);
  const Value place = word(rescale(difference, Multiplier(x.scale() * beta / (10.0 / kRange))) + INT16_MAX);
  const Value values = cast(
      sampled({{DType::I16, 10 / kRange, INT16_MAX}, place}, unit, [](float v) { return std::exp(v); }), DType::I32);

  // The sum, normalised to 1 + f with f in [0, 1], selects from a table of 1 / (1 + f).
  const auto [sum, is_overflowed] = sum_rows(values, INT16_MAX);
  const Value zeros = leading_zeros(sum);
  const Value fraction = word(rounding_shift(shift_left(sum, zeros - 1), 14) - (3 << 15));
  const Value inverse =
      sampled({{DType::I16, 1 / kRange, INT16_MIN}, fraction}, unit, [](float f) { return 1 / (1 + f); });
  return replace_overflowed_rows(layer, is_overflowed,
                                 word(rounding_shift(values * cast(inverse, DType::I32), 31 - zeros)));
}

Value softmax_layer(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  const float beta = layer.options<SoftmaxOptions>().beta();
  if (!x.is_quantized()) return lower::softmax(beta == 1 ? x.value : x.value * beta, last_axis(x.value));
  const Encoding result = layer.output();
  if (x.dtype == DType::I16 && beta > 0 && is_fixed_encoding(result, {DType::I16, 0x1p-15F, 0}))
    return word_softmax(layer, x, beta);
  if (is_byte(x.dtype) && result.is_narrow_quantized() && fits_exponential_table(x, beta)) {
    const Encoding fixed(result.dtype, std::ldexp(1.0F, -8 * size_of(result.dtype)),
                         static_cast<int32_t>(lowest_of(result.dtype)));
    if (is_fixed_encoding(result, fixed)) return byte_softmax(layer, x, beta, result.dtype);
  }
  return lower_in_float(layer).at(0);
}

Value log_softmax_layer(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  if (!x.is_quantized()) return lower::log_softmax(x.value, last_axis(x.value));
  if (!is_byte(x.dtype) || !fits_exponential_table(x, 1) ||
      !is_fixed_encoding(layer.output(), {x.dtype, 0x1p-4F, static_cast<int32_t>(highest_of(x.dtype))})) {
    return lower_in_float(layer).at(0);
  }
  const ByteExponentials exponentials(x, 1);
  const Multiplier& to_q5 = exponentials.to_q5;
  const Value log_sum = fixed_log(exponentials.sum);
  const Value difference = 0 - cast(exponentials.distance, DType::I32);
  // At or below this, taking off the logarithm would leave Q5.
  const Multiplier from_q5(std::ldexp(1, 31 - to_q5.exponent) / to_q5.fraction);
  const Value least = maximum(rescale(log_sum + INT32_MIN, from_q5), -exponentials.radius - 1);
  // The result's scale is 1/16.
  const Value steps = rounding_shift(rescale(difference, to_q5) - log_sum, 31 - kDifferenceBits - 4);
  const Value result =
      encode(select(less(least, difference), steps, -256), {x.dtype, 1, static_cast<int32_t>(highest_of(x.dtype))});
  return replace_overflowed_rows(layer, exponentials.is_overflowed, result);
}

Value l2_normalization(const Layer& layer) {
  const Encoded x = layer.encoded(0);
  const Activation activation = layer.options<L2NormOptions>().activation();
  if (!x.is_quantized()) {
    return activate(x.value / maximum(lower::sqrt(row_reduce(x.value * x.value, Combine::Sum)), 1e-6), activation);
  }
  if (!is_byte(x.dtype) || activation != Activation::NONE ||
      !is_fixed_encoding(layer.output(), {x.dtype, 0x1p-7F, x.dtype == DType::U8 ? 128 : 0})) {
    return lower_in_float(layer).at(0);
  }
  const Scaled inverse = fixed_inverse_sqrt(row_reduce(x.centered() * x.centered(), Combine::Sum));
  // The result's scale is 1/128, and the two types round in different places.
  if (x.dtype == DType::I8)
    return encode(rescale(x.centered(), inverse.fraction, inverse.exponent + 7), {DType::I8, 1, 0});
  return encode(rescale(x.centered() * 128, inverse.fraction, inverse.exponent), {DType::U8, 1, 128});
}

Value local_response_normalization(const Layer& layer) {
  const auto& options = layer.options<LocalResponseNormalizationOptions>();
  const Value x = with_rank(layer.input(0), 4);
  const int64_t radius = std::min<int64_t>(options.radius(), x->dim(3).bound());
  const Window window{.size = {1, 2 * radius + 1}, .pad_before = {0, radius}, .pad_after = {0, radius}};
  const Value rows = reshape(x * x, {x->dim(0), x->dim(1) * x->dim(2), x->dim(3), 1});
  const Value sums = reshape(pool(rows, window, Combine::Sum), x->shape);
  return x * binary(Fn::Pow, sums * options.alpha() + options.bias(), -options.beta());
}

}  // namespace

Lowerings normalization_lowerings() {
  return {{"SOFTMAX", softmax_layer},
          {"LOG_SOFTMAX", log_softmax_layer},
          {"L2_NORMALIZATION", l2_normalization},
          {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization}};
}

}  // namespace ingot::tfl

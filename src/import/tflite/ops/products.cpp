#include "import/tflite/ops/products.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "import/lower/movement.h"
#include "import/tflite/conversion.h"
#include "import/tflite/ops/quantization_spec.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

// A product of two bytes is below 2^16.
constexpr int64_t kMaxSplitDepth = 1 << 15;

// In smaller hybrid layers, rounding the activations would cost about what the integer product saves.
constexpr int64_t kLeastHybridWeights = 1 << 14;

// Whether the sum with the bias stays in I32 for every 16-bit input.
bool fits_32_bits(const Value& weights, const Value& bias) {
  const auto data = constant_of(weights);
  const auto offsets = bias ? constant_of(bias) : Tensor(DType::I64, {1});
  if (!data || !offsets) return false;
  const auto elements = data->to_vector<int32_t>();
  std::vector<double> worst = offsets->to_vector<double>();
  worst.resize(data->sizes().back(), worst.at(0));
  for (double& sum : worst) sum = std::abs(sum);
  for (size_t index = 0; index < elements.size(); ++index)
    worst[index % worst.size()] += std::abs(elements[index]) * 0x1p15;
  return std::ranges::all_of(worst, [](double sum) { return sum <= INT32_MAX; });
}

// An I64 product from those of the operands' bytes.
Value split_product(const Multiply& multiply, const Value& a, const Value& b) {
  const auto high = [](const Value& x) { return cast(shift_right(x, 8), DType::I8); };
  const auto low = [](const Value& x) { return cast(x, DType::U8); };
  if (a->dtype == DType::I16) return split_product(multiply, high(a), b) * 256 + split_product(multiply, low(a), b);
  if (b->dtype == DType::I16) return split_product(multiply, a, high(b)) * 256 + split_product(multiply, a, low(b));
  return cast(multiply(a, b, {}), DType::I64);
}

// How an operator uses its operands.
struct Weighting {
  int data = 0;
  int weights = 1;
  int bias = 2;
  int channel_axis = 0;                        // Of the weights as stored.
  std::function<Value(const Value&)> arrange;  // To the layout that `multiply` takes.
  Multiply multiply;
  std::function<Value(const Value& x, const Value& weights)> hybrid;  // In integers, if the operator can.
  Activation activation = Activation::NONE;
  TensorType bias_type = TensorType::FLOAT32;  // Decides the width of 16-bit sums where there is no bias.
  bool scales_in_float64 = false;              // As LiteRT's FULLY_CONNECTED does, which defines uint8.
};

std::vector<Multiplier> multipliers_of(const Encoded& x, const Encoded& weights, const Encoding& result) {
  std::vector<Multiplier> multipliers;
  for (const float scale : weights.scales) {
    // LiteRT, which defines uint8, rounds the product of the scales to float32.
    multipliers.push_back(x.dtype == DType::U8 ? scale_ratio(x.scale() * scale, result.scale())
                                               : scale_ratio(x.scale(), scale, result.scale()));
  }
  return multipliers;
}

// Returns the bias as a vector in the accumulator's units, x.scale() * weights.scales; null if there is none.
Value read_integer_bias(const Layer& layer, int index, const Encoded& x, const Encoded& weights) {
  constexpr double kScaleTolerance = 1e-3;  // Converters round the product of the scales.
  if (!layer.has(index)) return nullptr;
  const Encoded bias = layer.encoded(index);
  const Value stored = lower::flatten(bias.value);
  if (bias.scales.empty()) return stored;
  const auto get_element = [](const auto& values, size_t channel) {
    return values.at(values.size() == 1 ? 0 : channel);
  };
  std::vector<double> ratios;
  for (size_t channel = 0; channel < std::max(bias.scales.size(), weights.scales.size()); ++channel) {
    const double ratio =
        static_cast<double>(get_element(bias.scales, channel)) / x.scale() / get_element(weights.scales, channel);
    ratios.push_back(std::isnormal(ratio) && std::abs(ratio - 1) > kScaleTolerance ? ratio : 1);
  }
  if (!bias.has_zero_point() && std::ranges::count(ratios, 1) == std::ssize(ratios)) return stored;
  const Value centered =
      cast(stored, DType::F64) - constant(Tensor::of(DType::F64, {std::ssize(bias.zeros)}, bias.zeros));
  return cast(lower::round(centered * constant(Tensor::of(DType::F64, {std::ssize(ratios)}, ratios))), bias.dtype);
}

Value lower_float_product(const Layer& layer, const Weighting& how) {
  const Value x = layer.encoded(how.data).real();
  const Encoded weights = layer.get_hybrid_weights(how.weights);
  const Value arranged = how.arrange(weights.real());
  // Weights that come from a DEQUANTIZE are floats to this operator, so its activations are not rounded.
  const bool is_hybrid = how.hybrid && weights.is_quantized() && lower::has_byte_columns(arranged) &&
                         count_of(arranged->shape).value() >= kLeastHybridWeights;
  const Value sum = is_hybrid ? how.hybrid(x, arranged) : how.multiply(x, arranged, {});
  if (!layer.has(how.bias)) return activate(sum, how.activation);
  const Encoded bias = layer.encoded(how.bias);
  if (is_integer(bias.dtype) && !bias.is_quantized()) fail("the {} bias has no scale", name_of(bias.dtype));
  return activate(sum + bias.real(), how.activation);
}

bool has_integer_kernel(const Layer& layer, const Weighting& how) {
  const Encoded x = layer.encoded(how.data);
  const Encoded weights = layer.encoded(how.weights);
  const bool has_channel_scales =
      weights.is_per_tensor() || (weights.is_per_channel() && weights.axis == how.channel_axis);
  const bool has_int16_zero_point = x.dtype == DType::I16 && (x.has_zero_point() || weights.has_zero_point());
  return x.is_per_tensor() && has_channel_scales && layer.output().is_per_tensor() && !has_int16_zero_point &&
         size_of(weights.dtype) <= size_of(x.dtype) && how.activation != Activation::TANH &&
         (!layer.has(how.bias) || is_integer(layer.encoded(how.bias).dtype));
}

Value weighted(const Layer& layer, const Weighting& how) {
  const Encoded x = layer.encoded(how.data);
  const Encoded weights = layer.encoded(how.weights);
  if (!x.is_quantized()) {
    if (!is_integer(x.dtype)) return lower_float_product(layer, how);
    // Plain integers have a product, as in a BATCH_MATMUL of int8 with an int32 result.
    if (weights.is_quantized() || layer.has(how.bias)) fail("the {} input has no scale", name_of(x.dtype));
    return activate(how.multiply(x.value, how.arrange(weights.value), {}), how.activation);
  }
  if (!weights.is_quantized() && is_integer(weights.dtype)) fail("the input is quantised, but the weights are not");
  if (layer.output().dtype == DType::I32 && !layer.output().is_quantized()) {
    const Value bias = read_integer_bias(layer, how.bias, x, weights);
    return activate(IntegerProduct{how.multiply, how.arrange(weights.value), weights.zeros, bias, {}, false}.sums(x),
                    how.activation);
  }
  if (!has_integer_kernel(layer, how)) return lower_in_float(layer, OperandMode::WideDequantized).at(0);
  const Value bias = read_integer_bias(layer, how.bias, x, weights);
  const bool has_int32_bias = bias ? bias->dtype == DType::I32 : how.bias_type == TensorType::INT32;
  const bool wide = x.dtype == DType::I16 && (!has_int32_bias || weights.dtype == DType::I16);
  const IntegerProduct product{
      how.multiply, how.arrange(weights.value), weights.zeros, bias, multipliers_of(x, weights, layer.output()), wide};
  if (how.scales_in_float64 && weights.is_per_tensor()) {
    const double ratio = static_cast<double>(x.scale()) * weights.scale() / layer.output().scale();
    const Value steps = clamp(cast(product.sums(x), DType::F64) * ratio, INT16_MIN, INT16_MAX);
    return encode(round_away(steps), layer.output(), how.activation);
  }
  return encode(product(x), layer.output(), how.activation);
}

Value channels_last(const Value& weights) { return move_axis(with_rank(weights, 4), 0, 3); }

template <class Table>
Multiply convolver(const Table& options) {
  return [&options](const Value& x, const Value& weights, const ZeroPoints& zeros) {
    const lower::Sliding window{{weights->dim(0).value(), options.stride_h(), options.dilation_h()},
                                {weights->dim(1).value(), options.stride_w(), options.dilation_w()}};
    const int64_t groups = with_rank(x, 4)->dim(3).value() / positive(weights->dim(2).value(), "filter depth");
    return lower::conv_nd(x, weights, padded(window, options.padding(), x->shape), groups, zeros);
  };
}

Value conv_2d(const Layer& layer) {
  const auto& options = layer.options<Conv2DOptions>();
  // The entries of a batch must not share a range.
  const auto hybrid = [&](const Value& x, const Value& weights) {
    const Multiply multiply = convolver(options);
    return x->dim(0) == 1 ? lower::hybrid_product(multiply, x, weights) : multiply(x, weights, {});
  };
  return weighted(layer, {.arrange = channels_last,
                          .multiply = convolver(options),
                          .hybrid = hybrid,
                          .activation = options.activation(),
                          .bias_type = options.bias_type()});
}

Value depthwise_conv_2d(const Layer& layer) {
  const auto& options = layer.options<DepthwiseConv2DOptions>();
  return weighted(layer, {.channel_axis = 3,
                          .arrange = [](const Value& weights) { return move_axis(with_rank(weights, 4), 0, 2); },
                          .multiply = convolver(options),
                          .activation = options.activation()});
}

// The gradient of the convolution that would take `output` to x.
Multiply deconvolver(Padding padding, std::array<int64_t, 2> stride, const Shape& output) {
  return [=](const Value& x, const Value& weights, const ZeroPoints& zeros) {
    const lower::Sliding window{{weights->dim(0).value(), stride[0]}, {weights->dim(1).value(), stride[1]}};
    const lower::Sliding cropped = padded(window, padding, output);
    return lower::conv_transpose(with_rank(x, 4), weights, cropped, {output[1], output[2]}, 1, zeros);
  };
}

Value transpose_conv(const Layer& layer) {
  const auto& options = layer.options<TransposeConvOptions>();
  const Multiply multiply = deconvolver(options.padding(), {options.stride_h(), options.stride_w()}, layer.dims(0, 4));
  return weighted(layer, {.data = 2,
                          .bias = 3,
                          .arrange = channels_last,
                          .multiply = multiply,
                          .activation = options.activation(),
                          .bias_type = options.bias_type()});
}

// For weights of [depth, height, width, ...], between an input of that shape and its windows.
lower::Sliding volume_window(const Conv3DOptions& options, const Value& weights, const Shape& input) {
  const Ints sizes = static_sizes(with_rank(weights, 5)->shape);
  return padded({{sizes[0], options.stride_d(), options.dilation_d()},
                 {sizes[1], options.stride_h(), options.dilation_h()},
                 {sizes[2], options.stride_w(), options.dilation_w()}},
                options.padding(), input);
}

Value conv_3d(const Layer& layer) {
  const auto& options = layer.options<Conv3DOptions>();
  const auto multiply = [&](const Value& x, const Value& weights, const ZeroPoints& zeros) {
    return lower::conv_nd(x, weights, volume_window(options, weights, x->shape), 1, zeros);
  };
  return weighted(
      layer, {.channel_axis = 4, .arrange = std::identity(), .multiply = multiply, .activation = options.activation()});
}

Value conv_3d_transpose(const Layer& layer) {
  const auto& options = layer.options<Conv3DOptions>();
  const Shape output = layer.dims(0, 5);
  const auto multiply = [&](const Value& x, const Value& weights, const ZeroPoints& zeros) {
    return lower::conv_transpose(x, weights, volume_window(options, weights, output), {output[1], output[2], output[3]},
                                 1, zeros);
  };
  return weighted(layer, {.data = 2,
                          .bias = 3,
                          .channel_axis = 3,
                          .arrange = [](const Value& weights) { return move_axis(with_rank(weights, 5), 3, 4); },
                          .multiply = multiply,
                          .activation = options.activation()});
}

// MediaPipe's operator. Its options are three 32-bit integers: padding (1 is SAME), then the strides, width first.
Value transpose_conv_with_bias(const Layer& layer) {
  std::array<int32_t, 3> options{};
  const auto bytes = layer.scope.state.file.read_custom_options(layer.op);
  if (bytes.size() < sizeof options) fail("expected {} bytes of options, found {}", sizeof options, bytes.size());
  std::memcpy(options.data(), bytes.data(), sizeof options);
  const Padding padding = options[0] == 1 ? Padding::SAME : Padding::VALID;
  const Shape output = to_shape(layer.declared_output_sizes());
  const Shape declared_input = to_shape(sizes_of(layer.scope.tensor(layer.input_tensor(0))));
  if (lower::part(layer.input(0)->shape, 1, 3) != lower::part(declared_input, 1, 3)) {
    fail("the output size is fixed for an input of shape {}, but the input has {}", describe(declared_input),
         describe(layer.input(0)->shape));
  }
  return weighted(layer,
                  {.arrange = channels_last, .multiply = deconvolver(padding, {options[2], options[1]}, output)});
}

Value fully_connected(const Layer& layer) {
  const auto& options = layer.options<FullyConnectedOptions>();
  if (options.weights_format() != 0)
    fail("weights_format {} (shuffled weights) is not supported", options.weights_format());
  const auto spec = list_of<uint8_t>(options.quantization_spec());
  if (!spec.empty() && layer.input(0)->dtype != DType::F32) fail("quant_spec needs a float32 input");
  const auto rows_for = [](const Value& x, const Value& weights) {
    const int64_t depth = positive(weights->dim(0).value(), "number of weights a unit");
    return reshape(x, {count_of(x->shape) / depth, depth});
  };
  const auto multiply = [&](const Value& x, const Value& weights, const ZeroPoints& zeros) {
    return spec.empty() ? matmul(rows_for(x, weights), weights, zeros)
                        : multiply_by_quantization_spec(spec, rows_for(x, weights), layer.encoded(1));
  };
  const auto hybrid = [&](const Value& x, const Value& weights) {
    return spec.empty() ? lower::hybrid_matmul(rows_for(x, weights), weights) : multiply(x, weights, {});
  };
  const Value rows = weighted(layer, {.arrange = [](const Value& weights) { return transpose(weights, {1, 0}); },
                                      .multiply = multiply,
                                      .hybrid = hybrid,
                                      .activation = options.activation(),
                                      .bias_type = options.bias_type(),
                                      .scales_in_float64 = layer.input(0)->dtype == DType::U8});
  Shape shape = layer.input(0)->shape;
  if (!options.keep_num_dims() || shape.empty()) return rows;
  shape.back() = rows->dim(-1);
  return reshape(rows, shape);
}

Value batch_matmul(const Layer& layer) {
  const auto& options = layer.options<BatchMatMulOptions>();
  const auto swapped = [](const Value& x, bool swap) { return swap ? move_axis(x, -1, -2) : x; };
  const auto multiply = [&](const Value& x, const Value& other, const ZeroPoints& zeros) {
    return matmul(swapped(x, options.transpose_first()), other, zeros);
  };
  return weighted(layer, {.channel_axis = layer.input(1)->rank() - (options.transpose_second() ? 2 : 1),
                          .arrange = [&](const Value& other) { return swapped(other, options.transpose_second()); },
                          .multiply = multiply});
}

}  // namespace

Value IntegerProduct::sums(const Encoded& x) const {
  const bool symmetric_weights = std::ranges::all_of(weight_zeros, [](int64_t zero) { return zero == 0; });
  const auto biased = [&](const Value& sum) { return bias ? sum + cast(bias, sum->dtype) : sum; };
  if (!wide) {
    ZeroPoints zeros{scalar(DType::I32, x.zero())};
    if (!symmetric_weights) zeros.second = constant(Tensor::of(DType::I32, {weights->dim(-1).value()}, weight_zeros));
    return biased(multiply(x.value, weights, zeros));
  }
  if (x.zero() != 0 || !symmetric_weights) fail("16-bit products need zero points of 0");
  if (fits_32_bits(weights, bias)) return biased(multiply(x.value, weights, {}));
  const int64_t depth =
      is_constant(weights) ? count_of(bounds_of(weights->shape)) / weights->dim(-1).bound() : weights->dim(-2).bound();
  if (depth > kMaxSplitDepth) fail("a 16-bit product sums {} terms; the limit is {}", depth, kMaxSplitDepth);
  return biased(split_product(multiply, x.value, weights));
}

lower::Sliding padded(lower::Sliding window, Padding padding, const Shape& input) {
  if (input.size() != window.size() + 2)
    fail("expected a tensor with {} axes, found {}", window.size() + 2, describe(input));
  if (padding != Padding::SAME && padding != Padding::VALID)
    fail("the padding mode {} is unknown", static_cast<int>(padding));
  for (size_t axis = 0; axis < window.size(); ++axis) {
    positive(window[axis].stride, "stride");
    if (padding == Padding::SAME) window[axis].pad_same(input[axis + 1]);
  }
  return window;
}

Lowerings product_lowerings() {
  return {{"CONV_2D", conv_2d},
          {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
          {"CONV_3D", conv_3d},
          {"CONV_3D_TRANSPOSE", conv_3d_transpose},
          {"TRANSPOSE_CONV", transpose_conv},
          {"Convolution2DTransposeBias", transpose_conv_with_bias},
          {"FULLY_CONNECTED", fully_connected},
          {"BATCH_MATMUL", batch_matmul}};
}

}  // namespace ingot::tfl

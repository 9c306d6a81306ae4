// The com.microsoft operators that ONNX Runtime's quantisers emit.
#include <algorithm>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/linear.h"
#include "import/onnx/ops/quantization.h"

namespace ingot::onnx {
namespace {

using namespace lower;

// (x, its scale and zero point, the result's scale and zero point)
Value on_one(std::string_view name, const Call& c) {
  const bool channels_last = c.flag("channels_last");
  const Value x = dequantized(c, 0);
  const Value y = lower_as(name, c.with({channels_last ? move_axis(x, -1, 1) : x}));
  return quantized(c, channels_last ? move_axis(y, 1, -1) : y, 3, c[0]->dtype);
}

template <Fn fn>
Value on_two(const Call& c) {
  return quantized(c, binary(fn, dequantized(c, 0), dequantized(c, 3)), 6, c[0]->dtype);
}

Value concatenation(const Call& c) {
  Values parts;
  for (size_t i = 2; i < c.items().size(); i += 3) parts.push_back(dequantized(c, i));
  return quantized(c, lower_as("Concat", c.with(parts)), 0, c[2]->dtype);
}

Value convolution(const Call& c) {
  if (!c.flag("channels_last")) return lower_as("QLinearConv", c);
  Values inputs;
  for (size_t i = 0; i < c.items().size(); ++i) inputs.push_back(i == 0 ? move_axis(c[0], -1, 1) : c.optional(i));
  return move_axis(lower_as("QLinearConv", c.with(inputs)), 1, -1);
}

Value gemm(const Call& c) {
  const Values inputs{dequantized(c, 0), dequantized(c, 3, c.flag("transB") ? 0 : 1),
                      dequantized_bias(c.optional(6), c[1], c[4])};
  const Value y = lower_as("Gemm", c.with(inputs).with("beta", c.real("alpha", 1)));
  return c.has(7) ? quantized(c, y, 7, c[0]->dtype) : y;
}

// (a, b, their scales, their zero points, bias)
Value matmul_to_float(const Call& c) {
  const Value y = cast(integer_matmul(c[0], c[1], c.optional(4), c.optional(5)), DType::F32) * (c[2] * c[3]);
  return c.has(6) ? y + c[6] : y;
}

Value dynamic_matmul(const Call& c) {
  const Values a = quantize_dynamically(c[0]);
  return matmul_to_float(c.with({a[0], c[1], a[1], c[2], a[2], c.optional(3), c.optional(4)}));
}

Items dynamic_lstm(const Call& c) {
  Values inputs;
  for (size_t i = 0; i < 8; ++i) inputs.push_back(c.optional(i));
  for (const size_t i : {1, 2}) {
    const auto aligned = [&](size_t index) {
      return reshape(c[index], {c[i]->dim(0), 1, count_of(c[index]->shape) / c[i]->dim(0)});
    };
    inputs[i] = transposed_if(true, map(Fn::Dequantize, {c[i], aligned(6 + 2 * i), aligned(7 + 2 * i)}));
  }
  return operator_table().at("LSTM")(c.with(inputs).with("quantize_activations", int64_t{1}));
}

int packed_bits(const Call& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("bits must be 2, 4 or 8, but is {}", bits);
  return static_cast<int>(bits);
}

// MatMulNBits's operands, by column of the result and block of its sum.
struct BlockWeights {
  int bits;
  Dim block_size;
  Value packed;  // U8 [columns, blocks, bytes]
  Value scales;  // [columns, blocks]
  Value zeros;   // Likewise, or a scalar.

  // [columns, blocks * block_size]
  Value expanded() const {
    const auto spread = [](const Value& x) { return unsqueeze(x, x->rank()); };
    const Value steps = reshape(bit_fields(packed, bits), joined({scales->shape, {block_size}}));
    return merge_axes((cast(steps, DType::F32) - spread(zeros)) * spread(scales), 1, 3);
  }

  // One row's product is bound by reading the weights, so it unpacks them as it goes, a tile of columns at a time.
  Value times_row(const Value& row) const {
    constexpr int64_t kTile = 64;
    const Dim columns = scales->dim(0);
    const Dim tiles = (columns + (kTile - 1)) / kTile;
    // From [columns, blocks, n] to [tiles, blocks, n, 1, kTile].
    const auto tiled = [&](const Value& x) {
      return unsqueeze(move_axis(split_axis(with_size(x, 0, tiles * kTile), 0, {tiles, kTile}), 1, 3), 3);
    };
    const Tensor bytes = constant_of(packed).value();
    Tensor words(DType::I32, {bytes.sizes()[0], bytes.sizes()[1], bytes.sizes()[2] / 4});
    std::ranges::copy(bytes.bytes(), words.bytes().begin());
    const Value shifts = cast(iota({32 / bits, 1}, 0) * bits, DType::I32);
    const Value steps = cast(both(shift_right(tiled(constant(words)), shifts), (1 << bits) - 1), DType::F32);
    const Value weights =
        (steps - (zeros->rank() == 0 ? zeros : tiled(unsqueeze(zeros, 2)))) * tiled(unsqueeze(scales, 2));
    const Shape layout = joined({part(weights->shape, 1, 4), {1}});
    const Value terms = weights * reshape(with_size(row, 0, count_of(layout)), layout);
    return slice(flatten(sum(terms, {1, 2, 3})), 0, 0, columns);
  }
};

Value matmul_n_bits(const Call& c) {
  if (c.has(4)) fail("g_idx is not supported");
  if (c.integer("weight_prepacked", 0) != 0)
    fail("weight_prepacked {} is not supported", c.integer("weight_prepacked"));
  const int bits = packed_bits(c);
  const Dim columns = c.integer("N");
  const Dim depth = c.integer("K");
  const Dim block_size = c.integer("block_size");
  const Dim blocks = count_of(c[2]->shape) / columns;
  const auto by_column = [&](const Value& x) { return reshape(x, {columns, count_of(x->shape) / columns}); };
  Value zeros = scalar(DType::F32, 1 << (bits - 1));
  if (c.has(3)) {
    zeros = is_float(c[3]->dtype) ? by_column(c[3]) : slice(bit_fields(by_column(c[3]), bits), 1, 0, blocks);
  }
  const BlockWeights weights{bits, block_size, reshape(c[1], {columns, blocks, block_size * bits / 8}), by_column(c[2]),
                             cast(zeros, DType::F32)};
  const Value x = c[0];
  const bool is_one_row =
      count_of(x->shape) == depth && x->dim(-1) == depth && (blocks * block_size - depth).low() >= 0;
  const bool has_words = bits < 8 && c[1]->dtype == DType::U8 && is_constant(c[1]) && block_size * bits % 32 == 0;
  const Value y = is_one_row && has_words
                      ? reshape(weights.times_row(flatten(x)), joined({part(x->shape, 0, x->rank() - 1), {columns}}))
                      : numpy_matmul(x, transposed_if(true, slice(weights.expanded(), 1, 0, depth)));
  return c.has(5) ? y + c[5] : y;
}

// The numbers that bitsandbytes's 4-bit codes stand for, in units of a block's largest magnitude.
std::vector<double> four_bit_levels(int64_t type) {
  if (type == 1) {
    // NormalFloat: quantiles of the normal distribution.
    return {-1,           -0.6961928010, -0.5250730515, -0.3949174881, -0.2844413817, -0.1847734302, -0.0910500363, 0,
            0.0795802996, 0.1609302014,  0.2461123019,  0.3379152417,  0.4407098293,  0.5626170039,  0.7229568362,  1};
  }
  if (type != 0) fail("quant_type must be 0 or 1, but is {}", type);
  std::vector<double> levels;
  for (const int sign : {1, -1}) {
    for (const double twelfths : {0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) levels.push_back(sign * twelfths / 12);
  }
  return levels;
}

Value matmul_bitsandbytes(const Call& c) {
  const Shape shape{c.integer("N"), c.integer("K")};
  const Shape blocks{count_of(c[2]->shape), c.integer("block_size")};
  // The first code of a byte is in its high bits.
  const Value codes = flatten(flip(bit_fields(unsqueeze(flatten(c[1]), 1), 4), 1));
  const Value levels = constant(Tensor::of(c[2]->dtype, {16}, four_bit_levels(c.integer("quant_type"))));
  const Value scaled = take(levels, reshape(with_size(codes, 0, count_of(blocks)), blocks), 0) * along_axis(c[2], 0, 2);
  const Value weights = reshape(slice(flatten(scaled), 0, 0, count_of(shape)), shape);
  return numpy_matmul(c[0], transposed_if(c.flag("transB", true), weights));
}

Value gather_blocks(const Call& c) {
  const bool packed = c.type(0) == DType::U8;
  const int bits = packed_bits(c);
  const Value data = packed ? bit_fields(c[0], bits) : c[0];
  Value zeros = scalar(data->dtype, packed ? 1 << (bits - 1) : 0);
  if (c.has(3)) zeros = packed ? slice(bit_fields(c[3], bits), -1, 0, c[2]->dim(-1)) : c[3];
  const int axis = normalize_axis(c.integer("gather_axis", 0), data->rank());
  const int blocked = normalize_axis(c.integer("quantize_axis", 1), data->rank());
  const int64_t block = c.integer("block_size", 128);
  const Value rows = take(data, c[1], axis);
  const Value indices = floor_mod(cast(c[1], DType::I64), dim_value(data->dim(axis)));
  const auto gathered = [&](const Value& parameter) {
    if (count_of(parameter->shape) == 1) return reshape(parameter, {});
    if (blocked == axis) return take(parameter, indices / dim_value(block), axis);
    return spread_parameter(take(parameter, c[1], axis), rows, blocked < axis ? blocked : blocked - data->rank(),
                            block);
  };
  return map(Fn::Dequantize, {rows, gathered(c[2]), gathered(zeros)});
}

}  // namespace

Operators microsoft_quantized_operators() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.GatherBlockQuantized", gather_blocks},
      {"com.microsoft.MatMulBnb4", matmul_bitsandbytes, "Weights are expanded to float32"},
      {"com.microsoft.MatMulIntegerToFloat", matmul_to_float},
      {"com.microsoft.MatMulNBits", matmul_n_bits,
       "Weights are expanded to float32, unless they have 2 or 4 bits and meet one row. No g_idx"},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.QLinearAdd", on_two<Fn::Add>},
      {"com.microsoft.QLinearAveragePool", [](const Call& c) { return on_one("AveragePool", c); }},
      {"com.microsoft.QLinearConcat", concatenation},
      {"com.microsoft.QLinearConv", convolution},
      {"com.microsoft.QLinearGlobalAveragePool", [](const Call& c) { return on_one("GlobalAveragePool", c); }},
      {"com.microsoft.QLinearLeakyRelu", [](const Call& c) { return on_one("LeakyRelu", c); }},
      {"com.microsoft.QLinearMul", on_two<Fn::Mul>},
      {"com.microsoft.QLinearSigmoid", [](const Call& c) { return on_one("Sigmoid", c); }},
      {"com.microsoft.QLinearSoftmax",
       [](const Call& c) {
         return on_one("Softmax", c.at_opset(c.integer("opset")).with("axis", c.integer("axis", -1)));
       }},
      {"com.microsoft.QLinearWhere",
       [](const Call& c) { return quantized(c, select(c[0], dequantized(c, 1), dequantized(c, 4)), 7, c[1]->dtype); }},
  };
}

}  // namespace ingot::onnx

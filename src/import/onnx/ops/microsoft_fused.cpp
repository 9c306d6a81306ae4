// The com.microsoft operators that ONNX Runtime's optimisers fuse from standard ones.
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/linear.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Value plus(const Value& x, const Value& optional) { return optional ? x + optional : x; }

// By activation: the attributes that FusedConv lists in activation_params. FusedGemm prefixes them with "activation_".
Names get_activation_parameters(const Call& call) {
  return call.choice<Names>("activation", {{"Relu", {}},
                                           {"Sigmoid", {}},
                                           {"Tanh", {}},
                                           {"HardSwish", {}},
                                           {"Softplus", {}},
                                           {"Softsign", {}},
                                           {"Elu", {"alpha"}},
                                           {"LeakyRelu", {"alpha"}},
                                           {"ThresholdedRelu", {"alpha"}},
                                           {"HardSigmoid", {"alpha", "beta"}},
                                           {"Selu", {"alpha", "gamma"}},
                                           {"Clip", {"min", "max"}}});
}

Value fused_convolution(const Call& c) {
  Value y = plus(lower_as("Conv", c), c.optional(3));
  if (!c.has("activation")) return y;
  const Names names = get_activation_parameters(c);
  const std::vector<double> values = names.empty() ? std::vector<double>() : c.reals("activation_params");
  if (values.size() != names.size())
    fail("activation_params must have {} values, but has {}", names.size(), values.size());
  Call activation = c.without_attributes().with({y});
  for (size_t index = 0; index < names.size(); ++index) activation = activation.with(names[index], values[index]);
  return lower_as(c.text("activation"), activation);
}

Value fused_gemm(const Call& c) {
  Value y = lower_as("Gemm", c);
  if (!c.has("activation")) return y;
  Call activation = c.without_attributes().with({y});
  for (const std::string& name : get_activation_parameters(c)) {
    if (c.has("activation_" + name)) activation = activation.with(name, c.real("activation_" + name));
  }
  return lower_as(c.text("activation"), activation);
}

Value lower_nhwc_convolution(const Call& call) {
  const Value residual = call.has(3) ? move_axis(call[3], -1, 1) : nullptr;
  return move_axis(fused_convolution(call.with({move_axis(call[0], -1, 1), call[1], call.optional(2), residual})), 1,
                   -1);
}

Value lower_nhwc_max_pool(const Call& call) {
  return move_axis(lower_as("MaxPool", call.with({move_axis(call[0], -1, 1)})), 1, -1);
}

Value fused_matmul(const Call& c) {
  const auto operand = [&](size_t index, const std::string& name) {
    return transposed_if(c.flag("trans" + name), c.flag("transBatch" + name) ? move_axis(c[index], 0, -2) : c[index]);
  };
  const Value y = numpy_matmul(operand(0, "A"), operand(1, "B"));
  return c.real("alpha", 1) == 1 ? y : y * c.real("alpha");
}

Items normalized(std::string_view name, const Call& c, const Values& inputs) {
  return operator_table().at(name)(c.with(inputs).with("epsilon", c.real("epsilon", 1e-12F)));
}

Values skip_layer_normalization(const Call& c) {
  const Value total = plus(c[0], c.optional(4)) + c[1];
  Values outputs = values_of(normalized("LayerNormalization", c, {total, c[2], c.optional(3)}));
  outputs.push_back(total);
  return outputs;
}

Values skip_rms_normalization(const Call& c) {
  const Value total = plus(c[0], c.optional(3)) + c[1];
  const Values outputs = values_of(normalized("RMSNormalization", c, {total, c[2]}));
  return {outputs[0], full(DType::F32, outputs[1]->shape, 0), outputs[1], total};
}

// `parameter(i, rows)` gives those rows of input i as floats, or all of it if `rows` is null.
template <class Parameter>
Values embed(const Call& c, const Value& positions, Parameter parameter) {
  const Value tokens = c[0];
  Value total = parameter(2, tokens) + parameter(3, positions ? positions : iota({tokens->dim(1)}, 0));
  if (c.has(1)) total = total + parameter(4, c[1]);
  const Value y = normalized("LayerNormalization", c, {total, parameter(5, nullptr), parameter(6, nullptr)})[0].value;
  const Value lengths =
      c.has(7) ? squeeze(sum(cast(equal(c[7], 1), DType::I32), {1}), 1) : full(DType::I32, {tokens->dim(0)}, 0);
  return {y, lengths, total};
}

Value rows_of(const Value& table, const Value& rows) { return rows ? take(table, rows, 0) : table; }

Values embed_floats(const Call& c) {
  return embed(c, c.optional(8), [&](size_t index, const Value& rows) { return rows_of(c[index], rows); });
}

Values embed_quantized(const Call& c) {
  return embed(c, nullptr, [&](size_t index, const Value& rows) {
    return map(Fn::Dequantize, {rows_of(c[index], rows), c[index + 6], c[index + 11]});
  });
}

}  // namespace

Operators microsoft_fused_operators() {
  return {
      {"com.microsoft.BiasGelu", [](const Call& c) { return gelu(c[0] + c[1], false); }},
      {"com.microsoft.EmbedLayerNormalization", embed_floats},
      {"com.microsoft.FastGelu", [](const Call& c) { return gelu(plus(c[0], c.optional(1)), true); }},
      {"com.microsoft.FusedConv", fused_convolution},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Gelu", [](const Call& c) { return gelu(c[0], false); }},
      {"com.microsoft.NhwcFusedConv", lower_nhwc_convolution},
      {"com.microsoft.NhwcMaxPool", lower_nhwc_max_pool},
      {"com.microsoft.QEmbedLayerNormalization", embed_quantized},
      {"com.microsoft.QuickGelu", [](const Call& c) { return swish(c[0], c.real("alpha", 1.702F)); }},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization},
      {"com.microsoft.TransposeMatMul", fused_matmul},
  };
}

}  // namespace ingot::onnx

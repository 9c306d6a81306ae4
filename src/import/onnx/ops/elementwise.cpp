// Arithmetic, logic, activations and casts.
#include <cmath>
#include <numbers>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

template <Fn fn>
Value unary(const Call& c) {
  return map(fn, {c[0]});
}

template <Value (*function)(const Value&)>
Value of_input(const Call& c) {
  return function(c[0]);
}

// Over any number of inputs.
template <Fn fn>
Value chain(const Call& c) {
  Value result = c[0];
  for (size_t i = 1; i < c.items().size(); ++i) result = binary(fn, result, c[i]);
  return result;
}

template <Fn fn>
Value reversed(const Call& c) {
  return chain<fn>(c.with({c[1], c[0]}));
}

// Rounding leaves integers as they are.
template <Fn fn>
Value rounding(const Call& c) {
  return is_float(c[0]->dtype) ? unary<fn>(c) : c[0];
}

// A log-softmax that is spelled out gets the accuracy of the operator.
Value logarithm(const Call& c) {
  const Value x = c[0];
  const auto* total = x->as<op::Reduce>();
  const bool of_exponentials = total != nullptr && total->combine == Combine::Sum && x->inputs[0]->is(Fn::Exp);
  return of_exponentials ? log_of_sum(x->inputs[0], total->axes) : log(x);
}

Value arcsine(const Value& x) { return map(Fn::Atan, {x / sqrt((1 - x) * (1 + x))}); }

Value arccosine(const Value& x) { return map(Fn::Atan, {sqrt((1 - x) / (1 + x))}) * 2; }

Value area_sine(const Value& x) {
  const Value size = abs(x);
  const Value moderate = log1p(size + x * x / (sqrt(x * x + 1) + 1));
  return sign(x) * select(less(size, 1e9), moderate, log(size) + std::numbers::ln2);
}

Value bit_shift(const Call& c) {
  const Value x = c[0];
  const int width = bit_width(x->dtype);
  const Value in_range = both(less_equal(0, c[1]), less(c[1], width));
  if (c.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}})) return select(in_range, shift_left(x, c[1]), 0);
  return select(in_range, shift_right(x, c[1]), is_unsigned(x->dtype) ? Operand(0.0) : shift_right(x, width - 1));
}

Value clip(const Call& c) {
  Value x = c[0];
  if (c.has(1) || c.has("min")) x = maximum(x, c.has(1) ? Operand(c[1]) : c.real("min"));
  if (c.has(2) || c.has("max")) x = minimum(x, c.has(2) ? Operand(c[2]) : c.real("max"));
  return x;
}

Value is_inf(const Call& c) {
  const auto detected = [&](std::string_view side, double infinity) {
    return c.flag(side, true) ? equal(c[0], infinity) : full(DType::Bool, c[0]->shape, 0);
  };
  return either(detected("detect_positive", INFINITY), detected("detect_negative", -INFINITY));
}

Value shrink(const Call& c) {
  const Value x = is_float(c[0]->dtype) ? c[0] : cast(c[0], DType::F64);
  const double limit = c.real("lambd", 0.5);
  const double bias = c.real("bias", 0);
  return cast(select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0)), c[0]->dtype);
}

Value gelu_of(const Call& c) { return gelu(c[0], c.choice<bool>("approximate", {{"none", false}, {"tanh", true}})); }

Values dropout(const Call& c) {
  if (c.has(2) && c.known_int(2) != 0 && (!c.has(1) || c.known_reals(1).at(0) != 0)) {
    fail("random dropping, as in training, is not supported");
  }
  return {c[0], full(c.opset() < 10 ? c[0]->dtype : DType::Bool, c[0]->shape, 1)};
}

Item cast_to(const Call& c, DType to) {
  if (c.type(0) == to) return c.item(0);
  const auto rounding = c.choice<PowerRounding>(
      "round_mode", {{"up", PowerRounding::Up}, {"down", PowerRounding::Down}, {"nearest", PowerRounding::Nearest}});
  return Item::converted(c[0], to, {c.flag("saturate", true), rounding});
}

Item bit_cast(const Call& c) {
  const DType to = dtype_numbered(c.integer("to"));
  if (bit_width(to) != bit_width(c.type(0))) fail("{} and {} differ in width", name_of(c.type(0)), name_of(to));
  const Value bits = c.item(0).as_stored();
  return Item::of(to == DType::Bool ? cast(bitcast(bits, DType::U8), to) : bitcast(bits, to));
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", unary<Fn::Abs>},
      {"Acos", of_input<arccosine>},
      {"Acosh", [](const Call& c) { return log1p(c[0] - 1 + sqrt(c[0] - 1) * sqrt(c[0] + 1)); }},
      {"Add", chain<Fn::Add>},
      {"And", chain<Fn::And>},
      {"Asin", of_input<arcsine>},
      {"Asinh", of_input<area_sine>},
      {"Atan", unary<Fn::Atan>},
      {"Atanh", [](const Call& c) { return (log1p(c[0]) - log1p(negate(c[0]))) * 0.5; }},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", chain<Fn::And>},
      {"BitwiseNot", unary<Fn::Not>},
      {"BitwiseOr", chain<Fn::Or>},
      {"BitwiseXor", chain<Fn::Xor>},
      {"Cast", [](const Call& c) { return cast_to(c, dtype_numbered(c.integer("to"))); }},
      {"CastLike", [](const Call& c) { return cast_to(c, c.type(1)); }},
      {"Ceil", rounding<Fn::Ceil>},
      {"Celu",
       [](const Call& c) {
         return select(less(c[0], 0), expm1(c[0] / c.real("alpha", 1)) * c.real("alpha", 1), c[0]);
       }},
      {"Clip", clip},
      {"Cos", unary<Fn::Cos>},
      {"Cosh", [](const Call& c) { return (exp(c[0]) + exp(negate(c[0]))) * 0.5; }},
      {"Div", chain<Fn::Div>},
      {"Dropout", dropout, "Not in training mode, unless the ratio is 0"},
      {"Elu", [](const Call& c) { return elu(c[0], c.real("alpha", 1)); }},
      {"Equal", chain<Fn::Equal>},
      {"Erf", unary<Fn::Erf>},
      {"Exp", unary<Fn::Exp>},
      {"Expm1", of_input<expm1>},
      {"Floor", rounding<Fn::Floor>},
      {"GeGLU", [](const Call& c) { return gelu_of(c) * c[1]; }},
      {"Gelu", gelu_of},
      {"Greater", reversed<Fn::Less>},
      {"GreaterOrEqual", reversed<Fn::LessEqual>},
      {"HardSigmoid", [](const Call& c) { return hard_sigmoid(c[0], c.real("alpha", 0.2F), c.real("beta", 0.5)); }},
      {"HardSwish", of_input<hard_swish>},
      {"IsInf", is_inf},
      {"IsNaN", of_input<is_nan>},
      {"LeakyRelu", [](const Call& c) { return leaky_relu(c[0], c.real("alpha", 0.01F)); }},
      {"Less", chain<Fn::Less>},
      {"LessOrEqual", chain<Fn::LessEqual>},
      {"Log", logarithm},
      {"Log1p", of_input<log1p>},
      {"Max", chain<Fn::Max>},
      {"Mean", [](const Call& c) { return chain<Fn::Add>(c) / static_cast<double>(c.items().size()); }},
      {"Min", chain<Fn::Min>},
      {"Mish", [](const Call& c) { return c[0] * tanh(softplus(c[0])); }},
      {"Mod", [](const Call& c) { return c.flag("fmod") ? chain<Fn::Rem>(c) : floor_mod(c[0], c[1]); }},
      {"Mul", chain<Fn::Mul>},
      {"Neg", unary<Fn::Neg>},
      {"Not", unary<Fn::Not>},
      {"Or", chain<Fn::Or>},
      {"PRelu",
       [](const Call& c) {
         return c.opset() < 7 ? leaky_relu(c[0], along_axis(c[1], 1, c[0]->rank())) : leaky_relu(c[0], c[1]);
       }},
      {"Pow", [](const Call& c) { return power(c[0], c[1]); }},
      {"Reciprocal", [](const Call& c) { return 1 / c[0]; }},
      {"Relu", of_input<relu>},
      {"Round", rounding<Fn::Round>},
      {"Selu", [](const Call& c) { return elu(c[0], c.real("alpha", 1.67326319F)) * c.real("gamma", 1.05070102F); }},
      {"Shrink", shrink},
      {"Sigmoid", unary<Fn::Sigmoid>},
      {"Sign", of_input<sign>},
      {"Sin", unary<Fn::Sin>},
      {"Sinh", [](const Call& c) { return (expm1(c[0]) - expm1(negate(c[0]))) * 0.5; }},
      {"Softplus", of_input<softplus>},
      {"Softsign", [](const Call& c) { return c[0] / (abs(c[0]) + 1); }},
      {"Sqrt", unary<Fn::Sqrt>},
      {"Sub", chain<Fn::Sub>},
      {"Sum", chain<Fn::Add>},
      {"SwiGLU", [](const Call& c) { return swish(c[0], c.real("alpha", 1)) * c[1]; }},
      {"Swish", [](const Call& c) { return swish(c[0], c.real("alpha", 1)); }},
      {"Tan", [](const Call& c) { return unary<Fn::Sin>(c) / unary<Fn::Cos>(c); }},
      {"Tanh", unary<Fn::Tanh>},
      {"ThresholdedRelu", [](const Call& c) { return select(less(c.real("alpha", 1), c[0]), c[0], 0); }},
      {"Where", [](const Call& c) { return select(c[0], c[1], c[2]); }},
      {"Xor", chain<Fn::Xor>},
  };
}

}  // namespace ingot::onnx

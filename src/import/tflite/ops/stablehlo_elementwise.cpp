// StableHLO's element-wise operators.
#include "import/tflite/layer.h"

namespace ingot::tfl {
namespace {

auto make_unary_lowering(Fn fn) {
  return [fn](const Layer& layer) { return map(fn, {layer.input(0)}); };
}

auto make_binary_lowering(Fn fn, std::optional<Fn> fn_for_bool = std::nullopt) {
  return [=](const Layer& layer) {
    return binary(layer.input(0)->dtype == DType::Bool ? fn_for_bool.value_or(fn) : fn, layer.input(0), layer.input(1));
  };
}

Value lower_cube_root(const Layer& layer) {
  const Value x = layer.input(0);
  return lower::sign(x) * binary(Fn::Pow, lower::abs(x), 1.0 / 3);
}

// A count outside [0, bit width) gives 0.
Value lower_shift_left(const Layer& layer) {
  const Value count = layer.input(1);
  const Value is_in_range = lower::both(less_equal(0, count), less(count, 8 * size_of(count->dtype)));
  return select(is_in_range, shift_left(layer.input(0), count), 0);
}

// Returns integers that order the floats `x` as IEEE 754's totalOrder does.
Value compute_total_order_keys(const Value& x) {
  const Value bits = bitcast(x, x->dtype == DType::F64 ? DType::I64 : DType::I32);
  return select(less(bits, 0), lower::invert(bits - lowest_of(bits->dtype)), bits);
}

Value lower_compare(const Layer& layer) {
  const auto& options = layer.get_required_options<HloCompareOptions>();
  const auto get_keys = [&](int index) {
    const Value x = layer.input(index);
    return is_float(x->dtype) && options.type() == ComparisonType::TOTALORDER ? compute_total_order_keys(x) : x;
  };
  const Value a = get_keys(0);
  const Value b = get_keys(1);
  switch (options.direction()) {
    case ComparisonDirection::EQ:
      return equal(a, b);
    case ComparisonDirection::NE:
      return lower::invert(equal(a, b));
    case ComparisonDirection::GE:
      return less_equal(b, a);
    case ComparisonDirection::GT:
      return less(b, a);
    case ComparisonDirection::LE:
      return less_equal(a, b);
    case ComparisonDirection::LT:
      return less(a, b);
  }
  fail("the comparison direction {} is unknown", static_cast<uint32_t>(options.direction()));
}

}  // namespace

Lowerings get_stablehlo_elementwise_lowerings() {
  using L = const Layer&;
  return {
      {"STABLEHLO_ABS", make_unary_lowering(Fn::Abs)},
      {"STABLEHLO_COSINE", make_unary_lowering(Fn::Cos)},
      {"STABLEHLO_EXPONENTIAL", make_unary_lowering(Fn::Exp)},
      {"STABLEHLO_FLOOR", make_unary_lowering(Fn::Floor)},
      {"STABLEHLO_LOG", make_unary_lowering(Fn::Log)},
      {"STABLEHLO_LOGISTIC", make_unary_lowering(Fn::Sigmoid)},
      {"STABLEHLO_NEGATE", make_unary_lowering(Fn::Neg)},
      {"STABLEHLO_TANH", make_unary_lowering(Fn::Tanh)},
      {"STABLEHLO_CBRT", lower_cube_root},
      {"STABLEHLO_RSQRT", [](L layer) { return 1 / lower::sqrt(layer.input(0)); }},
      {"STABLEHLO_CONVERT", [](L layer) { return cast(layer.input(0), layer.output().dtype); }},
      {"STABLEHLO_ADD", make_binary_lowering(Fn::Add, Fn::Or)},
      {"STABLEHLO_MULTIPLY", make_binary_lowering(Fn::Mul, Fn::And)},
      {"STABLEHLO_MAXIMUM", make_binary_lowering(Fn::Max, Fn::Or)},
      {"STABLEHLO_MINIMUM", make_binary_lowering(Fn::Min, Fn::And)},
      {"STABLEHLO_SUBTRACT", make_binary_lowering(Fn::Sub)},
      {"STABLEHLO_DIVIDE", make_binary_lowering(Fn::Div)},
      {"STABLEHLO_REMAINDER", make_binary_lowering(Fn::Rem)},
      {"STABLEHLO_AND", make_binary_lowering(Fn::And)},
      {"STABLEHLO_OR", make_binary_lowering(Fn::Or)},
      {"STABLEHLO_POWER", [](L layer) { return lower::power(layer.input(0), layer.input(1)); }},
      {"STABLEHLO_SHIFT_LEFT", lower_shift_left},
      {"STABLEHLO_COMPARE", lower_compare},
      {"STABLEHLO_SELECT", [](L layer) { return select(layer.input(0), layer.input(1), layer.input(2)); }},
      {"STABLEHLO_CLAMP", [](L layer) { return clamp(layer.input(1), layer.input(0), layer.input(2)); }},
  };
}

}  // namespace ingot::tfl

#include "graph/primitives.h"

namespace ingot {

// These are also the names of the kernels' functions, in kernels/elementwise.h.
std::string_view name_of(Fn fn) {
  static constexpr std::array<std::string_view, static_cast<size_t>(Fn::Dequantize) + 1> kNames = {
      "cast",        "bitcast", "neg",      "abs",        "bit_not",  "leading_zeros",
      "floor",       "ceil",    "round",    "sqrt",       "exp",      "log",
      "sin",         "cos",     "atan",     "tanh",       "sigmoid",  "erf",
      "add",         "sub",     "mul",      "div",        "rem",      "pow",
      "min",         "max",     "bit_and",  "bit_or",     "bit_xor",  "shift_left",
      "shift_right", "equal",   "less",     "less_equal", "mul_high", "rounding_shift",
      "select",      "mul_add", "quantize", "dequantize"};
  return kNames.at(static_cast<size_t>(fn));
}

std::string_view name_of(Combine combine) {
  static constexpr std::array<std::string_view, 5> kNames = {"Sum", "Product", "Min", "Max", "Replace"};
  return kNames.at(static_cast<size_t>(combine));
}

std::string_view name_of(const Op& op) {
  static constexpr std::array<std::string_view, std::variant_size_v<Op>> kNames = {
      "input",     "constant",  "iota",  "dims",   "define_extent", "map",     "lookup", "reshape",
      "broadcast", "transpose", "slice", "concat", "gather",        "scatter", "reduce", "cumulate",
      "argsort",   "matmul",    "conv",  "pool",   "loop",          "result",  "call"};
  const auto* map = std::get_if<op::Map>(&op);
  return map ? name_of(map->fn) : kNames.at(op.index());
}

int arity_of(Fn fn) {
  if (fn >= Fn::Select) return 3;
  return fn >= Fn::Add ? 2 : 1;
}

}  // namespace ingot

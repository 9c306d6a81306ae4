#include <algorithm>
#include <numeric>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "graph/fold.h"
#include "graph/validate.h"

namespace ingot {
namespace {

using Dims = std::vector<Dim>;

constexpr int64_t kMaxDimsElements = 64;

bool holds_dims(const Value& x) {
  return x->as<op::Dims>() || (x->is(Fn::Cast) && x->dtype == DType::I32 && x->inputs[0]->as<op::Dims>());
}

Value as_value(const Dims& elements, const Node& like) {
  if (is_static(elements)) return constant(Tensor::of(like.dtype, static_sizes(like.shape), static_sizes(elements)));
  if (like.dtype != DType::I64 && like.dtype != DType::I32) return nullptr;
  return cast(make(op::Dims{elements}, {}, DType::I64, like.shape), like.dtype);
}

std::optional<Dim> less_than(const Dim& a, const Dim& b) {
  if ((b - a).low() > 0) return 1;
  if ((a - b).low() >= 0) return 0;
  return std::nullopt;
}

std::optional<Dim> apply_to_dims(Fn fn, const Dims& x) {
  switch (fn) {
    case Fn::Cast:
      return x[0];
    case Fn::Neg:
      return x[0] * -1;
    case Fn::Abs:
      return max(x[0], x[0] * -1);
    case Fn::Add:
      return x[0] + x[1];
    case Fn::Sub:
      return x[0] - x[1];
    case Fn::Mul:
      return x[0] * x[1];
    case Fn::Div:
    case Fn::Rem: {
      if (x[1].low() <= 0) return std::nullopt;
      const Dim truncated = max(x[0], 0) / x[1] - max(x[0] * -1, 0) / x[1];
      return fn == Fn::Div ? truncated : x[0] - truncated * x[1];
    }
    case Fn::Min:
      return min(x[0], x[1]);
    case Fn::Max:
      return max(x[0], x[1]);
    case Fn::Equal:
      if (x[0] == x[1]) return 1;
      if (less_than(x[0], x[1]) == 1 || less_than(x[1], x[0]) == 1) return 0;
      return std::nullopt;
    case Fn::Less:
      return less_than(x[0], x[1]);
    case Fn::LessEqual:
      return less_than(x[0], x[1] + 1);
    case Fn::Select:
      return x[0] == 0 ? x[2] : x[1];
    default:
      return std::nullopt;
  }
}

bool fits_32_bits(const Dim& x) { return x.low() >= -INT32_MAX && x.bound() <= INT32_MAX; }

Value fold_map(const Node& node, Fn fn, const std::vector<Dims>& operands) {
  // A cast to I32 is how such dimensions are held, so it stays.
  if (fn == Fn::Cast && node.dtype != DType::I64) return nullptr;
  Dims result;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    Dims arguments;
    for (const Dims& operand : operands) arguments.push_back(operand[i]);
    const auto element = apply_to_dims(fn, arguments);
    if (!element) return nullptr;
    // Generated code works out sizes in 32 bits, so larger numbers stay data.
    const bool is_computed = !element->is_static() && std::ranges::count(arguments, *element) == 0;
    if (is_computed && !(fits_32_bits(*element) && std::ranges::all_of(arguments, fits_32_bits))) return nullptr;
    result.push_back(*element);
  }
  return as_value(result, node);
}

// Moves numbered stand-ins for the dimensions with the evaluator, and sees where they land.
Value fold_movement(const Node& node, const std::vector<Dims>& operands) {
  Dims pool;
  std::vector<Tensor> stand_ins;
  for (size_t i = 0; i < operands.size(); ++i) {
    Ints numbers(operands[i].size());
    if (node.as<op::Gather>() && i > 0) {
      if (!is_static(operands[i])) return nullptr;
      numbers = static_sizes(operands[i]);
    } else {
      std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
      pool.insert(pool.end(), operands[i].begin(), operands[i].end());
    }
    stand_ins.push_back(Tensor::of(node.inputs[i]->dtype, static_sizes(node.inputs[i]->shape), numbers));
  }
  Dims result;
  for (const int64_t number : evaluate_node(node, stand_ins).to_vector<int64_t>()) result.push_back(pool.at(number));
  return as_value(result, node);
}

Dim combined(Combine combine, const Dim& a, const Dim& b) {
  switch (combine) {
    case Combine::Sum:
      return a + b;
    case Combine::Product:
      return a * b;
    case Combine::Min:
      return min(a, b);
    case Combine::Max:
      return max(a, b);
    case Combine::Replace:
      break;
  }
  return b;
}

Value fold_reduction(const Node& node, Combine combine, const Dims& elements) {
  if (count_of(node.shape) != 1 || elements.empty()) return nullptr;
  Dim total = elements[0];
  for (size_t i = 1; i < elements.size(); ++i) total = combined(combine, total, elements[i]);
  return fits_32_bits(total) || combine == Combine::Product ? as_value({total}, node) : nullptr;
}

// Into a vector. TensorFlow merges axes by a product of segments of a shape.
Value fold_scatter(const Node& node, const op::Scatter& scatter, const std::vector<Dims>& operands) {
  if (scatter.follows != std::vector{op::kIndexed} || !is_static(operands[2])) return nullptr;
  Dims result = operands[0];
  for (size_t i = 0; i < operands[1].size(); ++i) {
    const int64_t place = operands[2][i].value();
    if (place < 0 || place >= std::ssize(result)) return nullptr;
    result[place] = combined(scatter.combine, result[place], operands[1][i]);
  }
  return std::ranges::all_of(result, fits_32_bits) ? as_value(result, node) : nullptr;
}

}  // namespace

std::optional<Dims> dims_of(const Value& x) {
  if (holds_dims(x)) return (x->is(Fn::Cast) ? x->inputs[0] : x)->as<op::Dims>()->elements;
  if (!x->known || !(is_integer(x->dtype) || x->dtype == DType::Bool)) return std::nullopt;
  if (count_of(x->shape).value() > kMaxListElements) return std::nullopt;
  return to_shape(constant_of(x).value().to_vector<int64_t>());
}

Value fold_dims(const Node& node) {
  if (const auto* dims = node.as<op::Dims>())
    return is_static(dims->elements) ? as_value(dims->elements, node) : nullptr;
  const auto is_small = [](const Shape& shape) {
    return is_static(shape) && count_of(shape).value() <= kMaxDimsElements;
  };
  if (std::ranges::none_of(node.inputs, holds_dims) || !is_small(node.shape)) return nullptr;
  std::vector<Dims> operands;
  for (const Value& operand : node.inputs) {
    auto dims = is_small(operand->shape) ? dims_of(operand) : std::nullopt;
    if (!dims) return nullptr;
    operands.push_back(std::move(*dims));
  }
  if (const auto* map = node.as<op::Map>()) return fold_map(node, map->fn, operands);
  if (const auto* slice = node.as<op::Slice>(); slice && !is_static(slice->start)) return nullptr;
  if (node.is_view() || node.as<op::Concat>() || node.as<op::Gather>()) return fold_movement(node, operands);
  if (const auto* reduce = node.as<op::Reduce>()) return fold_reduction(node, reduce->combine, operands[0]);
  if (const auto* scatter = node.as<op::Scatter>()) return fold_scatter(node, *scatter, operands);
  return nullptr;
}

}  // namespace ingot

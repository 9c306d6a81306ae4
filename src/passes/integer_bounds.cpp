#include "passes/integer_bounds.h"

#include <algorithm>
#include <cmath>

#include "graph/build.h"
#include "graph/fold.h"
#include "passes/constants.h"

namespace ingot {
namespace {

// Bounds |x - zero_point| for any x of type `dtype`.
double compute_centered_bound(DType dtype, const Value& zero_point) {
  const auto zero = uniform_of(zero_point);
  return zero ? std::max(*zero - lowest_of(dtype), highest_of(dtype) - *zero) : highest_of(dtype) - lowest_of(dtype);
}

// The largest sum of |weight - zero point| over the K terms of one output column.
double compute_column_bound(const Value& weights, const Value& zero_points, int64_t k_size) {
  if (!weights->known || !zero_points->known || count_of(weights->shape) == 0) {
    return static_cast<double>(k_size) * compute_centered_bound(weights->dtype, zero_points);
  }
  const Tensor data = constant_of(weights).value();
  const Ints zeros = constant_of(zero_points).value().to_vector<int64_t>();
  const int64_t column_count = std::ssize(zeros);
  int64_t bound = 0;
  with_type(data.dtype(), [&]<class T>(T) {
    for (const T* row = data.elements<T>().data(); row != data.elements<T>().data() + data.count();) {
      Ints sums(column_count);
      for (int64_t k = 0; k < k_size; ++k, row += column_count) {
        for (int64_t column = 0; column < column_count; ++column) {
          sums[column] += std::abs(static_cast<int64_t>(row[column]) - zeros[column]);
        }
      }
      bound = std::max(bound, std::ranges::max(sums));
    }
  });
  return static_cast<double>(bound);
}

double compute_bound(const Value& x, int depth) {
  if (unbroadcast(x)->known) return get_max_magnitude(x);
  const double type_bound = std::max(-lowest_of(x->dtype), highest_of(x->dtype));
  // Unsigned arithmetic wraps to large values.
  if (depth == 0 || is_unsigned(x->dtype)) return type_bound;
  const auto bound_operand = [&](int index) { return compute_bound(x->inputs[index], depth - 1); };
  double bound = type_bound;
  if (x->is_view() || (x->is(Fn::Cast) && is_integer(x->inputs[0]->dtype))) bound = bound_operand(0);
  if (x->is(Fn::Add) || x->is(Fn::Sub)) bound = bound_operand(0) + bound_operand(1);
  if (x->is(Fn::Mul)) bound = bound_operand(0) * bound_operand(1);
  if (const auto* pool = x->as<op::Pool>(); pool && pool->combine == Combine::Sum) {
    bound = bound_operand(0) * static_cast<double>(pool->window.taps());
  }
  if (const auto* reduction = x->as<op::Reduce>(); reduction && reduction->combine == Combine::Sum) {
    bound = bound_operand(0) * static_cast<double>(count_of(permuted(x->inputs[0]->shape, reduction->axes)).bound());
  }
  if (x->as<op::Conv>() || x->as<op::MatMul>()) bound = compute_accumulator_bound(*x);
  return std::min(bound, type_bound);
}

}  // namespace

double compute_accumulator_bound(const Node& product) {
  const Values& inputs = product.inputs;
  const auto* conv = product.as<op::Conv>();
  const int64_t k_size = inputs[1]->dim(-2).bound() * (conv ? conv->window.taps() : 1);
  return compute_centered_bound(inputs[0]->dtype, inputs[2]) * compute_column_bound(inputs[1], inputs[3], k_size);
}

double compute_integer_bound(const Value& x) {
  constexpr int kMaxDepth = 10;
  return compute_bound(x, kMaxDepth);
}

}  // namespace ingot

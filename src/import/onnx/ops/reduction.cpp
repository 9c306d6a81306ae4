// Reductions, running reductions, softmax and losses.
#include <cmath>

#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;
using Axes = std::vector<int>;

// Integers go through float64.
template <class Function>
Value in_floats(const Value& x, Function function) {
  return cast(function(is_float(x->dtype) ? x : cast(x, DType::F64)), x->dtype);
}

template <Combine combine>
Value plain(const Value& x, const Axes& axes) {
  return reduce(x, combine, axes);
}

Value sum_of_magnitudes(const Value& x, const Axes& axes) { return sum(abs(x), axes); }
Value sum_of_squares(const Value& x, const Axes& axes) { return sum(x * x, axes); }

Value length(const Value& x, const Axes& axes) {
  return in_floats(x, [&](const Value& real) { return sqrt(sum_of_squares(real, axes)); });
}

Value log_sum(const Value& x, const Axes& axes) {
  return in_floats(x, [&](const Value& real) { return log(sum(real, axes)); });
}

Value finite_or_zero(const Value& x) { return select(is_infinite(x), 0, x); }

Value log_sum_exp(const Value& x, const Axes& axes) {
  return in_floats(x, [&](const Value& real) {
    const Value top = finite_or_zero(reduce(real, Combine::Max, axes));
    return log_of_sum(exp(real - top), axes) + top;
  });
}

template <Value (*function)(const Value&, const Axes&)>
Value reduction(const Call& c) {
  Axes axes = normalize_axes(c.ints_from("axes", 1), c[0]->rank());
  if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axis_range(0, c[0]->rank());
  const Value kept = function(c[0], axes);
  return c.flag("keepdims", true) ? kept : without_axes(kept, axes);
}

template <Combine combine>
Value arg_reduction(const Call& c) {
  const int axis = c.axis(c[0], 0);
  const Value kept = arg_extreme(c[0], combine, axis, c.flag("select_last_index"));
  return c.flag("keepdims", true) ? kept : squeeze(kept, axis);
}

template <Combine combine>
Value cumulative(const Call& c) {
  return running(c[0], combine, normalize_axis(c.known_int(1), c[0]->rank()), c.flag("exclusive"), c.flag("reverse"));
}

Value log_cumulative_sum_exp(const Call& c) {
  const int axis = c.axis(c[0], 0);
  const Value steps = move_axis(c[0], axis, 0);
  const Value nothing = full(steps->dtype, part(steps->shape, 1, steps->rank()), -INFINITY);
  const Values results = iterate(steps->dim(0), {nothing}, [&](const Value& step, const Values& total) -> Values {
    const Value next = step_of(steps, step);
    const Value top = maximum(total[0], next);
    const Value joined = select(is_infinite(top), top, top + log1p(exp(minimum(total[0], next) - top)));
    return {joined, joined};
  });
  return move_axis(results[1], 0, axis);
}

// Before opset 13 the input is a matrix whose rows run from the axis to the end.
Axes softmax_axes(const Call& c) {
  return c.opset() < 13 ? axis_range(c.axis(c[0], 1), c[0]->rank()) : Axes{c.axis(c[0], -1)};
}

Value hardmax(const Call& c) {
  const Axes axes = softmax_axes(c);
  const Value rows = merge_axes(c[0], axes.front(), axes.back() + 1);
  const Value hot = equal(positions_along(rows->shape, axes.front()), arg_extreme(rows, Combine::Max, axes.front()));
  return reshape(cast(hot, rows->dtype), c[0]->shape);
}

Value likelihood_loss(const Call& c) {
  const Value given = cast(c[1], DType::I64);
  const Value ignored =
      c.has("ignore_index") ? equal(given, dim_value(c.integer("ignore_index"))) : scalar(DType::Bool, 0);
  const Value target = select(ignored, 0, given);
  const Value weight = select(ignored, 0, c.has(2) ? take(c[2], target, 0) : full(c[0]->dtype, target->shape, 1));
  Value loss = select(ignored, 0, negate(squeeze(take_along_axis(c[0], unsqueeze(target, 1), 1), 1))) * weight;
  const auto total = [](const Value& x) { return reshape(sum(flatten(x), {0}), {}); };
  enum class Mode : uint8_t { Mean, Sum, None };
  const Mode mode = c.choice<Mode>("reduction", {{"mean", Mode::Mean}, {"sum", Mode::Sum}, {"none", Mode::None}});
  if (mode == Mode::None) return loss;
  return mode == Mode::Sum ? total(loss) : total(loss) / total(weight);
}

Values cross_entropy_loss(const Call& c) {
  const Value likelihood = log_softmax(c[0], {1});
  return {likelihood_loss(c.with({likelihood, c[1], c.optional(2)})), likelihood};
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", arg_reduction<Combine::Max>},
      {"ArgMin", arg_reduction<Combine::Min>},
      {"CumProd", cumulative<Combine::Product>},
      {"CumSum", cumulative<Combine::Sum>},
      {"Hardmax", hardmax},
      {"LogCumSumExp", log_cumulative_sum_exp},
      {"LogSoftmax", [](const Call& c) { return log_softmax(c[0], softmax_axes(c)); }},
      {"NegativeLogLikelihoodLoss", likelihood_loss},
      {"ReduceL1", reduction<sum_of_magnitudes>},
      {"ReduceL2", reduction<length>},
      {"ReduceLogSum", reduction<log_sum>},
      {"ReduceLogSumExp", reduction<log_sum_exp>},
      {"ReduceMax", reduction<plain<Combine::Max>>},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<plain<Combine::Min>>},
      {"ReduceProd", reduction<plain<Combine::Product>>},
      {"ReduceSum", reduction<plain<Combine::Sum>>},
      {"ReduceSumSquare", reduction<sum_of_squares>},
      {"Softmax", [](const Call& c) { return softmax(c[0], softmax_axes(c)); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
  };
}

}  // namespace ingot::onnx

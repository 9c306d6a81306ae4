// The steps of a random graph. Each keeps floats finite and of moderate size.
#include <algorithm>
#include <cmath>

#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "random_graph.h"

namespace ingot::testing {
namespace {

using enum DType;
using enum Grade;
using namespace lower;

// After one layer of arithmetic on floats, or any on integers.
Grade computed(const Value& result, Grade operands) {
  return !is_float(result->dtype) || operands == Coarse ? Exact : Rounded;
}

}  // namespace

Value RandomGraph::dequantized(const Value& q) {
  return map(Fn::Dequantize, {q, scalar(F32, one_of({1.0 / 64, 1.0 / 32})), new_constant(q->dtype, {})});
}

Value RandomGraph::product_of(const Value& x, const std::function<Value(const Shape&)>& weights,
                              const ZeroPoints& zeros) {
  if (x->rank() != 4 || chance(15)) {
    const Shape batch = chance(70) ? Shape() : part(x->shape, 0, x->rank() - 2);
    return matmul(x, weights(joined({batch, {x->dim(-1), channel_count()}})), zeros);
  }
  const int64_t channels = x->dim(3).value();
  const int64_t groups =
      one_of<int64_t>({1, 1, 1, channels, channels, channels % 2 == 0 ? 2 : 1, channels % 4 == 0 ? channels / 4 : 1});
  const int64_t per_group = groups == channels && groups > 1 ? one_of({1, 1, 1, 2})
                            : groups * 4 == channels         ? 4
                                                             : channel_count();
  const Window window = any_window(x);
  return conv(x, weights({window.size[0], window.size[1], channels / groups, groups * per_group}), window, groups,
              zeros);
}

Value RandomGraph::activated(const Value& x) { return one_of({x, relu(x), clamp(x, 0, 6), leaky_relu(x, 0.25)}); }

Graded RandomGraph::float_function() {
  const auto [x, grade] = take_value(chance(90) ? F32 : F64, 0, Rounded);
  if (grade != Rounded && chance(30))
    return {map(one_of({Fn::Floor, Fn::Ceil, Fn::Round, Fn::Neg, Fn::Abs}), {x}), grade};
  const Value small = clamp(x, -4, 4);
  const Value positive = abs(x) + 0.5;
  return {one_of({map(one_of({Fn::Tanh, Fn::Sigmoid, Fn::Erf, Fn::Atan}), {x}),
                  map(one_of({Fn::Exp, Fn::Sin, Fn::Cos}), {small}), map(one_of({Fn::Sqrt, Fn::Log}), {positive}),
                  binary(Fn::Pow, positive, 0.3), small / positive, gelu(x, chance(50)), swish(x), hard_swish(x)}),
          Rounded};
}

Graded RandomGraph::float_arithmetic() {
  Graded a = take_value(F32, 0, Rounded);
  Graded b = partner(a);
  if (chance(50)) std::swap(a, b);
  const Grade worst = std::max(a.grade, b.grade);
  if (chance(25)) return {binary(one_of({Fn::Min, Fn::Max}), a.value, b.value), worst};
  return {activated(binary(one_of({Fn::Add, Fn::Add, Fn::Sub, Fn::Mul}), a.value, b.value)), computed(a.value, worst)};
}

Graded RandomGraph::integer_arithmetic() {
  const Graded a = take_value(one_of({I8, U8, I16, U16, I32, I32, U32, I64, U64}), 0, Exact);
  const Value x = a.value;
  const Value y = partner(a).value;
  if (chance(15)) return {map(one_of({Fn::Neg, Fn::Abs, Fn::Not, Fn::LeadingZeros}), {x}), Exact};
  if ((x->dtype == I16 || x->dtype == I32) && chance(40)) {
    return {one_of({binary(Fn::MulHigh, x, y), binary(Fn::RoundingShift, x, both(y, 8 * size_of(x->dtype) - 1))}),
            Exact};
  }
  using enum Fn;
  return {binary(one_of({Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight}), x, y), Exact};
}

Graded RandomGraph::selection() {
  const Graded a = take_any(Exact);
  const Graded b = partner(a);
  Value condition = binary(one_of({Fn::Less, Fn::LessEqual, Fn::Equal}), a.value, b.value);
  if (chance(30))
    condition = binary(one_of({Fn::And, Fn::Or, Fn::Xor}), invert(condition), partner({condition, Exact}).value);
  if (chance(20)) return {one_of({condition, reduce(condition, one_of({Combine::Min, Combine::Max}), {-1})}), Exact};
  return {select(condition, b.value, one_of({a.value, scalar(a.value->dtype, 1)})), std::max(a.grade, b.grade)};
}

Graded RandomGraph::conversion() {
  const Value x = take_any(Exact).value;
  if (is_byte(x->dtype))
    return {one_of({dequantized(x), lookup(x, coarse_data(one_of({I8, U8, F32}), {256}))}), Coarse};
  if (!is_float(x->dtype)) return {cast(x, one_of({Bool, I8, U8, I16, I32, U32, I64})), Exact};
  if (chance(40)) return {cast(x * 64, one_of({Bool, I8, U8, I16, I32, I64})), Exact};
  return {map(Fn::Quantize, {x, scalar(F32, one_of({0.5, 1.0 / 128})), new_constant(one_of({I8, U8, I16, U16}), {})}),
          Exact};
}

Graded RandomGraph::view() {
  const auto [x, grade] = take_any(Rounded);
  const int axis = any_axis(x);
  const Dim size = x->dim(axis);
  const int64_t start = between(0, size.low() / 2);
  const int64_t step = between(1, 3);
  switch (between(0, 6)) {
    case 0:
    case 1:
      return {move_axis(move_axis(x, axis, any_axis(x)), any_axis(x), -1), grade};
    case 2:
      return {slice(chance(30) ? flip(x, axis) : x, axis, start, (size - start + step - 1) / step, step), grade};
    case 3:
      return {merge_axes(x, axis, std::min(axis + 2, x->rank())), grade};
    case 4:
      return {split_axis(x, axis, chance(50) ? Shape{step, size / step} : Shape{size / step, step}), grade};
    case 5:
      return {merge_axes(move_axis(split_axis(x, axis, {step, size / step}), axis, axis + 1), axis, axis + 2), grade};
    default:
      return {repeat(x, axis, step), grade};
  }
}

Graded RandomGraph::joining() {
  const Graded a = take_any(Rounded);
  const Value x = a.value;
  const int axis = chance(50) ? x->rank() - 1 : any_axis(x);
  if (chance(35)) {
    const int64_t before = between(x->dim(axis).low() > 1 ? -1 : 0, 3);
    return {pad(x, axis, before, between(0, 2), scalar(x->dtype, one_of({0, 0, 1}))), a.grade};
  }
  const Graded b = partner(a);
  const Value other = broadcast(b.value, x->shape);
  return {concat(one_of<Values>({{x, other}, {other, slice(x, axis, 0, 1), x}, {x, x}}), axis),
          std::max(a.grade, b.grade)};
}

Graded RandomGraph::indexing() {
  const auto [x, grade] = take_any(Rounded);
  const int axis = any_axis(x);
  const auto indices = [&, size = x->dim(axis)](const Shape& shape) {
    const DType dtype = one_of({I32, I64});
    return binary(Fn::Rem, is_static(shape) && chance(50) ? new_constant(dtype, shape) : new_input(dtype, shape).value,
                  number(dtype, size));
  };
  if (chance(50)) return {take(x, indices(one_of<Shape>({{}, {between(1, 9)}, {2, between(1, 5)}})), axis), grade};
  Shape shape = x->shape;
  shape[axis] = between(1, 7);
  const Value places = indices(shape);
  if (chance(50)) return {take_along_axis(x, places, axis), grade};
  const Combine combine = one_of({Combine::Replace, Combine::Sum, Combine::Min, Combine::Max});
  return {put_along_axis(x, places, new_input(x->dtype, shape).value, axis, combine), computed(x, grade)};
}

Graded RandomGraph::reduction() {
  const auto [x, grade] = take_any(Rounded);
  const std::vector<int> axes =
      one_of<std::vector<int>>({{-1}, {any_axis(x)}, {any_axis(x), any_axis(x)}, axis_range(0, x->rank())});
  if (chance(50)) return {reduce(x, one_of({Combine::Min, Combine::Max}), axes), grade};
  if (is_float(x->dtype)) return {mean(x, axes), Rounded};
  return {reduce(x, one_of({Combine::Sum, Combine::Product}), axes), Exact};
}

Graded RandomGraph::normalization() {
  const Graded a = take_value(F32, 0, Rounded);
  const Value x = clamp(a.value, -8, 8);
  const std::vector axes{chance(70) ? -1 : any_axis(x)};
  const Value centred = x - mean(x, axes);
  const Value layer = centred / sqrt(mean(centred * centred, axes) + 0.1) * partner(a).value;
  return {one_of({softmax(x, axes), log_softmax(x, axes), layer}), Rounded};
}

Graded RandomGraph::ordering() {
  const auto [x, grade] = take_any(Exact);
  const Combine extreme = one_of({Combine::Min, Combine::Max});
  switch (between(0, 3)) {
    case 0:
      return {argsort(x, min(x->dim(-1), between(1, 30)), chance(50)), Exact};
    case 1:
      return {arg_extreme(x, extreme, any_axis(x)), Exact};
    case 2:
      return {cumulate(x, extreme), grade};
    default:
      return {running(x, Combine::Sum, any_axis(x), false, chance(50)), computed(x, grade)};
  }
}

Graded RandomGraph::pooling() {
  const auto [x, grade] = take_value(one_of({F32, F32, U8, I8, I32}), 4, Rounded);
  if (!is_byte(x->dtype) && chance(40)) return {pool(x, any_window(x), Combine::Sum), computed(x, grade)};
  // A window may lie wholly in the padding, and give an infinity.
  const Value y = pool(x, any_window(x), one_of({Combine::Max, Combine::Max, Combine::Min}));
  return {is_float(x->dtype) ? clamp(y, -8, 8) : y, grade};
}

Graded RandomGraph::float_product() {
  const Value x = take_value(F32, one_of({2, 3, 4, 4, 4}), Rounded).value;
  Value y = product_of(x,
                       [&](const Shape& shape) {
                         if (is_static(shape) && chance(85)) return new_constant(F32, shape) * 0.125;
                         if (shape.size() == 4 || chance(50)) return new_input(F32, shape).value;
                         return move_axis(new_input(F32, move_axis(input(F32, shape), -1, -2)->shape).value, -1, -2);
                       },
                       {});
  while (chance(55)) y = activated(binary(one_of({Fn::Add, Fn::Add, Fn::Mul}), y, partner({y, Rounded}).value));
  return {y, Rounded};
}

Graded RandomGraph::integer_product() {
  const Value x = take_value(one_of({U8, U8, I8, I8, I16}), one_of({2, 3, 4, 4}), Exact).value;
  const DType dtype = one_of({I8, I8, U8});
  ZeroPoints zeros;
  if (chance(70)) zeros.first = chance(70) ? new_constant(x->dtype, {}) : new_input(x->dtype, {}).value;
  if (chance(40)) zeros.second = new_constant(dtype, {});
  const Value sums = product_of(
      x,
      [&](const Shape& shape) {
        return is_static(shape) && chance(85) ? new_constant(dtype, shape) : new_input(dtype, shape).value;
      },
      zeros);
  if (chance(40)) return {sums, Exact};
  if (chance(40)) return {cast(sums, F32) * 1e-5 + new_constant(F32, {sums->dim(-1)}), Rounded};
  // As TFLite requantises.
  const Value scaled =
      binary(Fn::MulHigh, sums, either(both(new_constant(I32, {sums->dim(-1)}), 0x3FFFFFFF), 0x40000000));
  return {cast(clamp(binary(Fn::RoundingShift, scaled, between(6, 11)) + between(-128, 127), -128, 127), I8), Exact};
}

// Dequantise, compute, quantise. With scales that are powers of two the result is exact, ties included.
Graded RandomGraph::quantized_layer() {
  const Value q = take_value(one_of({U8, I8}), one_of({2, 3, 4, 4, 4}), Exact).value;
  const bool dyadic = chance(70);
  const auto quantized = [&](const Value& x) {
    const double scale = std::ldexp(dyadic ? 1 : 1.37, static_cast<int>(between(-5, -2)));
    return map(Fn::Quantize, {activated(x), scalar(F32, scale), new_constant(q->dtype, {})});
  };
  Value x = dequantized(q);
  const int64_t kind = between(0, 9);
  if (kind == 0) {
    x = concat({x, dequantized(q)}, any_axis(q));
  } else if (kind == 1) {
    x = binary(one_of({Fn::Add, Fn::Mul}), x, dequantized(partner({q, Exact}).value));
  } else if (kind == 2 && q->rank() == 4) {
    x = pool(x, any_window(x), one_of({Combine::Max, Combine::Sum}));
  } else if (kind == 3) {
    return {quantized(one_of({sigmoid(x), hard_swish(x), mean(x, {1, -2})})), Rounded};
  } else {
    x = product_of(x,
                   [&](const Shape& shape) {
                     const Value scales = select(new_constant(Bool, {chance(70) ? shape.back() : 1}),
                                                 scalar(F32, 1.0 / 512), 1.0 / 1024);
                     const Value zero = chance(75) ? scalar(I8, 0) : new_constant(one_of({I8, U8}), {});
                     return map(Fn::Dequantize,
                                {chance(90) ? new_constant(zero->dtype, shape) : new_input(zero->dtype, shape).value,
                                 scales, zero});
                   },
                   {});
    if (chance(70))
      x = x + map(Fn::Dequantize, {cast(new_constant(I8, {x->dim(-1)}), I32), scalar(F32, 1.0 / 128), scalar(I32, 0)});
    if (dyadic && chance(30)) {
      const Value first = quantized(x);
      x = dequantized(first) + dequantized(partner({first, Exact}).value);
    }
  }
  return {quantized(x), dyadic ? Exact : Rounded};
}

Graded RandomGraph::recurrence() {
  const Value steps = take_value(F32, 3, Rounded).value;
  const Value weights = new_constant(F32, {steps->dim(2), steps->dim(2)}) * (1.0 / 32);
  const Values start{pick(steps, 0, 0), full(F32, part(steps->shape, 1, 3), 0)};
  const Value sequence = concat({steps, steps, steps}, 0);
  const Values results = iterate(sequence->dim(0), start, [&](const Value& step, const Values& state) -> Values {
    const Value next = tanh(matmul(state[1], weights) + take(sequence, step, 0));
    return {one_of({state[1], state[0], next}), one_of({next, state[0]}), next};
  });
  return {results[between(0, 2)], Rounded};
}

}  // namespace ingot::testing

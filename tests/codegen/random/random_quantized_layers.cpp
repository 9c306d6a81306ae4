// The layers of a QDQ network, with scales as a quantiser would choose them, as a person would, or powers of two.
#include <cmath>

#include "import/lower/math.h"
#include "import/lower/resize.h"
#include "random_graph.h"

namespace ingot::testing {

using enum DType;
using namespace lower;

double RandomGraph::draw_scale() {
  return one_of({0.03125, 0.05, 0.02, 0.03 + 0.01 * draw_float(), 0.03 + 0.01 * draw_float()});
}

Graded RandomGraph::build_qdq_layer() {
  const Value input = take_value(U8, 4, Grade::Exact).value;
  const auto quantize = [&](const Value& x, DType dtype) {
    const Value scale = scalar(F32, draw_scale() / (is_byte(dtype) ? 1 : 256));
    return map(Fn::Quantize, {x, scale, chance(40) ? scalar(dtype, 0) : new_constant(dtype, {})});
  };
  const auto dequantize = [&](const Value& q) {
    if (q->is(Fn::Quantize)) return map(Fn::Dequantize, {q, broadcast(q->inputs[1], q->shape), q->inputs[2]});
    return map(Fn::Dequantize, {q, scalar(F32, draw_scale()), new_constant(q->dtype, {})});
  };
  Value x = dequantize(input);
  const int64_t kind = between(0, 11);
  // A function of 16-bit integers has no lookup table, and the evaluator's own differs in the last bit.
  if (kind != 0 && chance(20)) x = dequantize(quantize(x, one_of({I8, I16, U16})));
  switch (kind) {
    case 0:
      return {quantize(one_of({sigmoid(x), swish(x), hard_swish(x)}), U8), Grade::Exact};
    case 1:
    case 2:
      x = binary(one_of({Fn::Add, Fn::Add, Fn::Sub, Fn::Mul}), x, dequantize(partner({input, Grade::Exact}).value));
      break;
    case 3: {
      const Window window = any_window(x);
      x = chance(40) ? pool(x, window, Combine::Max)
                     : pool(x, window, Combine::Sum) / static_cast<double>(window.taps());
      break;
    }
    case 4:
      x = chance(50) ? x * dequantize(quantize(mean(x, {1, 2}), U8)) : concat({x, dequantize(input)}, 3);
      break;
    case 5:
      x = resize(x, {{1, x->dim(1) * 2}, {2, x->dim(2) * one_of({1, 2})}},
                 {.interpolation = one_of({Interpolation::Nearest, Interpolation::Linear})});
      break;
    default:
      x = product_of(x,
                     [&](const Shape& shape) {
                       const Tensor scales(F32, {chance(70) ? shape.back().value() : 1});
                       for (float& scale : scales.elements<float>())
                         scale = chance(5) ? 1e-9F : 1e-3F + 4e-4F * draw_float();
                       const DType dtype = one_of({I8, I8, I8, U8});
                       return map(Fn::Dequantize,
                                  {new_constant(dtype, shape), constant(scales), scalar(dtype, dtype == I8 ? 0 : 131)});
                     },
                     {});
      if (chance(70)) x = x + new_constant(F32, {x->dim(-1)}) * 0.3;
  }
  return {quantize(activated(x), U8), Grade::Exact};
}

}  // namespace ingot::testing

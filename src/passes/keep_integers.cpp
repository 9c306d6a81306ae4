#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "passes/integer_bounds.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

struct Quantized {
  Value integers;
  Value scale;
  Value zero;
};

// x's parts, if it dequantises 8- or 16-bit integers with parameters that `simplify` accepts.
std::optional<Quantized> quantized(const Value& x, Value (*simplify)(const Value&)) {
  const Value& source = unbroadcast(x);
  if (!source->is(Fn::Dequantize) || size_of(source->inputs[0]->dtype) > 2) return std::nullopt;
  const auto part = [&](int index) { return broadcast(source->inputs[index], x->shape); };
  const auto parameter = [&](int index) {
    const Value single = per_tensor(part(index));
    return single ? single : simplify(part(index));
  };
  const Quantized parts{part(0), parameter(1), parameter(2)};
  return parts.scale && parts.zero ? std::optional(parts) : std::nullopt;
}

Value dequantize(const Value& integers, const Quantized& like) {
  return map(Fn::Dequantize, {integers, like.scale, like.zero});
}

// The same as per_column, and also for constants that were written out whole, as a transposed convolution's are.
Value columns_of(const Value& x) {
  if (Value columns = per_column(x); columns || !x->known || count_of(x->shape) == 0) return columns;
  const Value rows = reshape(x, {count_of(x->shape) / x->dim(-1), x->dim(-1)});
  const Value first = slice(rows, 0, 0, 1);
  return uniform_of(equal(rows, first)) == 1 ? constant(constant_of(squeeze(first, 0)).value()) : nullptr;
}

// The high and the low byte of 16-bit integers: x = 256 * high + low.
std::pair<Quantized, Quantized> split_bytes(const Quantized& x) {
  const DType high_dtype = is_unsigned(x.integers->dtype) ? DType::U8 : DType::I8;
  const auto get_high_byte = [&](const Value& part) { return cast(binary(Fn::ShiftRight, part, 8), high_dtype); };
  return {{get_high_byte(x.integers), x.scale, get_high_byte(x.zero)},
          {cast(x.integers, DType::U8), x.scale, cast(x.zero, DType::U8)}};
}

// The accumulators of `old` on a and b, as float32. Where they could wrap, a 16-bit operand is multiplied byte by byte.
// Returns null if they could wrap even so.
Value accumulate_integers(const Node& old, const Quantized& a, const Quantized& b) {
  const auto* convolution = old.as<op::Conv>();
  const Value accumulators =
      convolution ? conv(a.integers, b.integers, convolution->window, convolution->groups, {a.zero, b.zero})
                  : matmul(a.integers, b.integers, {a.zero, b.zero});
  if (count_of(accumulators->shape) == 0 || compute_accumulator_bound(*accumulators) <= INT32_MAX)
    return cast(accumulators, DType::F32);
  const bool splits_weights = !is_byte(b.integers->dtype);
  if (!splits_weights && is_byte(a.integers->dtype)) return nullptr;
  const auto [high_byte, low_byte] = split_bytes(splits_weights ? b : a);
  const Value high = splits_weights ? accumulate_integers(old, a, high_byte) : accumulate_integers(old, high_byte, b);
  const Value low = splits_weights ? accumulate_integers(old, a, low_byte) : accumulate_integers(old, low_byte, b);
  return high && low ? high * 256 + low : nullptr;
}

Value integer_product(const Node& old, const Values& inputs) {
  const auto a = quantized(inputs[0], per_tensor);
  const auto b = a && !old.known ? quantized(inputs[1], columns_of) : std::nullopt;
  const Value accumulators = b ? accumulate_integers(old, *a, *b) : nullptr;
  return accumulators ? accumulators * (a->scale * b->scale) : nullptr;
}

// The narrowest type in which `term_count` integers of x, less their zero points, cannot wrap.
DType choose_sum_dtype(const Quantized& x, int64_t term_count) {
  return term_count <= INT32_MAX >> (8 * size_of(x.integers->dtype)) ? DType::I32 : DType::I64;
}

Value sum_integers(const op::Reduce& old, const Value& x) {
  const auto parts = old.combine == Combine::Sum ? quantized(x, per_tensor) : std::nullopt;
  if (!parts) return nullptr;
  const Dim term_count = count_of(permuted(x->shape, old.axes));
  const DType dtype = choose_sum_dtype(*parts, term_count.bound());
  const Value sums = reduce(cast(parts->integers, dtype), Combine::Sum, old.axes);
  return cast(sums - cast(dim_value(term_count), dtype) * cast(parts->zero, dtype), DType::F32) * parts->scale;
}

// Whether some window may have no tap inside the input. Its maximum is then -infinity, which no integer stands for.
bool may_have_empty_window(const Window& window, const Value& x) {
  return std::ranges::any_of(std::array{0, 1}, [&](int axis) {
    const int64_t padding = std::max(window.pad_before[axis], window.pad_after[axis]);
    return padding >= window.span(axis) || (padding > 0 && window.dilation[axis] > x->dim(axis + 1).low());
  });
}

Value integer_pool(const op::Pool& old, const Value& x) {
  const auto parts = quantized(x, per_tensor);
  if (!parts || uniform_of(parts->scale).value_or(0) <= 0) return nullptr;
  if (old.combine != Combine::Sum && may_have_empty_window(old.window, x)) return nullptr;
  if (old.combine != Combine::Sum) return dequantize(pool(parts->integers, old.window, old.combine), *parts);
  const DType dtype = choose_sum_dtype(*parts, old.window.taps());
  const Value taps = pool(full(dtype, {1, x->dim(1), x->dim(2), 1}, 1), old.window, Combine::Sum);
  const Value sums = pool(cast(parts->integers, dtype), old.window, Combine::Sum);
  return cast(sums - taps * cast(parts->zero, dtype), DType::F32) * parts->scale;
}

Value integer_gather(const Value& old, Values inputs) {
  const auto parts = quantized(inputs[0], per_tensor);
  if (!parts) return nullptr;
  inputs[0] = parts->integers;
  return dequantize(make(old->op, inputs, inputs[0]->dtype, old->shape), *parts);
}

class IntegerKeeper {
 public:
  explicit IntegerKeeper(const Uses& uses) : uses_(uses) {}

  Value operator()(const Value& old, const Values& inputs) const {
    if (old->as<op::Conv>() || old->as<op::MatMul>()) return integer_product(*old, inputs);
    if (const auto* pool = old->as<op::Pool>()) return integer_pool(*pool, inputs[0]);
    if (const auto* reduction = old->as<op::Reduce>()) return sum_integers(*reduction, inputs[0]);
    if (old->as<op::Gather>()) return integer_gather(old, inputs);
    if (!old->is(Fn::Quantize)) return nullptr;
    const Value scale = per_tensor(inputs[1]);
    const Value zero = per_tensor(inputs[2]);
    return scale && zero ? quantize_early(inputs[0], scale, zero, kMaxDepth) : nullptr;
  }

 private:
  static constexpr int kMaxDepth = 8;

  // Quantises before data is moved, so that fewer bytes move, and drops a round trip through floats.
  Value quantize_early(const Value& x, const Value& scale, const Value& zero, int depth) const {
    const auto parts = quantized(x, per_tensor);
    if (parts && parts->integers->dtype == zero->dtype && is_ordinary(scale) && uniform_of(zero) &&
        uniform_of(parts->scale) == uniform_of(scale) && uniform_of(parts->zero) == uniform_of(zero)) {
      return parts->integers;
    }
    const bool moves = x->as<op::Concat>() || x->as<op::Reshape>() || x->as<op::Transpose>();
    if (!moves || depth == 0 || uses_.is_shared(x)) return map(Fn::Quantize, {x, scale, zero});
    Values operands;
    for (const Value& operand : x->inputs) operands.push_back(quantize_early(operand, scale, zero, depth - 1));
    return make(x->op, operands, zero->dtype, x->shape);
  }

  // Neither overflows nor underflows on the round trip.
  static bool is_ordinary(const Value& scale) {
    const double size = std::abs(uniform_of(scale).value_or(0));
    return size > 1e-35 && size < 1e33;
  }

  const Uses& uses_;
};

}  // namespace

Graph keep_integers(const Graph& graph) {
  Uses uses(graph);
  const IntegerKeeper keeper(uses);
  const Graph kept = uses.rewrite(graph, [&](const Value& old, const Values& inputs) {
    const Value replacement = keeper(old, inputs);
    return replacement ? replacement : with_inputs(old, inputs);
  });
  // Constants that no integer operation took are needed as floats.
  return rewrite(kept, [](const Value& old, const Values& inputs) {
    const Value same = with_inputs(old, inputs);
    return same->is(Fn::Dequantize) && same->known ? constant(constant_of(same).value()) : same;
  });
}

}  // namespace ingot

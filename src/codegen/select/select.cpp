#include "codegen/select/select.h"

#include <algorithm>
#include <unordered_set>

#include "graph/build.h"
#include "graph/error.h"
#include "graph/fold.h"
#include "passes/uses.h"

namespace ingot {
namespace {

struct Integers {
  Value values;
  Value zero;  // I32.
};

Value widened(const Value& x) { return cast(x, DType::I32); }

// The same numbers in a type that is wider, or as wide and of the other signedness.
Integers retyped(const Integers& x, DType type) {
  const DType from = x.values->dtype;
  if (from == type || size_of(type) > size_of(from)) return {cast(x.values, type), x.zero};
  const double sign_bit = is_unsigned(from) ? -lowest_of(type) : lowest_of(from);
  return {bitcast(binary(Fn::Xor, x.values, sign_bit), type), x.zero + (lowest_of(type) - lowest_of(from))};
}

// Subtracts constant zero points from 8-bit weights that are held in 16 bits anyway.
Integers as_weights(const Integers& x, DType type) {
  if (size_of(type) == size_of(x.values->dtype) || !x.zero->known) return retyped(x, type);
  return {cast(x.values, type) - cast(x.zero, type), x.zero * 0.0};
}

DotForm float_form(DType type, const Isa& isa) {
  if (type == DType::F32) return isa.floats;
  const DotForm& floats = isa.floats;
  return {"DoubleDot", type, type, std::max(floats.lanes / 2, 1), 1, floats.accumulators, floats.macs_per_cycle / 2};
}

bool is_depthwise(const op::Conv* conv, const Value& weights) {
  return conv && conv->groups > 1 && weights->dim(2) == 1;
}

// Whether a vector holds several whole groups, each with as many inputs as results.
bool has_groups_in_lanes(const op::Conv* conv, const Value& weights, const DotForm& form) {
  if (!conv || conv->groups == 1 || !form.is_plain() || !weights->known) return false;
  const int64_t size = weights->dim(2).value();
  return weights->dim(3) == size * conv->groups && size > 0 && size < form.lanes && form.lanes % size == 0 &&
         size % form.depth == 0;
}

// Joins neighbouring groups until their columns fill a vector. The zeros between them are exact in integers.
Value with_merged_groups(const Node& old, const Values& inputs, int64_t lanes) {
  op::Conv conv = *old.as<op::Conv>();
  const Value& weights = inputs[1];
  const int64_t columns = old.dim(3).value() / conv.groups;
  int64_t together = std::max<int64_t>(lanes / std::max<int64_t>(columns, 1), 1);
  while (conv.groups % together != 0) --together;
  if (together == 1 || !weights->known || !inputs[3]->known || is_depthwise(&conv, weights)) return nullptr;
  conv.groups /= together;
  const Shape& size = weights->shape;
  const Shape spread{size[0], size[1], together, size[2], size[3]};
  const Value own_group = map(Fn::Rem, {iota(spread, 4) / static_cast<double>(columns), scalar(DType::I64, together)});
  const Value merged =
      select(equal(own_group, iota(spread, 2)), unsqueeze(weights, 2), cast(inputs[3], weights->dtype));
  return make(conv, {inputs[0], reshape(merged, {size[0], size[1], size[2] * together, size[3]}), inputs[2], inputs[3]},
              old.dtype, old.shape);
}

// The sum of a - zero over all that each result multiplies.
Value row_sums(const Integers& a, const op::Conv* conv, const Shape& shape) {
  if (!conv) return reduce(widened(a.values), Combine::Sum, {-1}) - a.zero * widened(dim_value(a.values->dim(-1)));
  const Shape& image = a.values->shape;
  const int64_t channels = image[3].value() / conv->groups;
  const Value grouped = reshape(a.values, {image[0], image[1], image[2], conv->groups, channels});
  Value sums = squeeze(reduce(widened(grouped), Combine::Sum, {-1}) - a.zero * static_cast<double>(channels), -1);
  const Window& window = conv->window;
  if (window.taps() * window.stride[0] * window.stride[1] > 1 || window.is_padded()) {
    sums = pool(sums, window, Combine::Sum);
    if (sums->as<op::Pool>()) sums = select_pool(*sums, sums->inputs[0]);
  }
  if (conv->groups == 1) return sums;
  return reshape(broadcast(unsqueeze(sums, -1), {shape[0], shape[1], shape[2], conv->groups, shape[3] / conv->groups}),
                 shape);
}

const DotForm* special_form(const Node& product, const Integers& a, const Integers& b, const Isa& isa) {
  const bool depthwise = is_depthwise(product.as<op::Conv>(), b.values);
  const bool one_row = count_of(std::span(product.shape).first(product.rank() - 1)) == 1;
  for (const auto& [use, form] : isa.special) {
    if ((use == SpecialForm::Use::Depthwise) != depthwise || (use == SpecialForm::Use::OneRow && !one_row)) continue;
    if (size_of(a.values->dtype) > size_of(form.a) || size_of(b.values->dtype) > size_of(form.b)) continue;
    if (!depthwise || uniform_of(as_weights(b, form.b).zero) == 0) return &form;
  }
  return nullptr;
}

bool is_rectified(const Value& x) {
  if (x->is_view() || x->as<op::Pool>() || x->is(Fn::Min)) return is_rectified(x->inputs[0]);
  return x->is(Fn::Max) && uniform_of(x->inputs[1]) == 0;
}

int64_t weight_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Value& node : nodes_of(graph.roots())) {
    if (const auto* constant = node->as<op::Constant>()) bytes += std::ssize(constant->data.bytes());
  }
  return bytes;
}

class Selector {
 public:
  Selector(const Graph& graph, const Uses& uses, const Target& target, const GenerateOptions& options)
      : uses_(uses), target_(target), options_(options), has_near_weights_(weight_bytes(graph) <= target.cache_bytes) {}

  Value operator()(const Value& old, const Values& inputs) {
    if (absorbed_.contains(old.get())) return inputs[unbroadcast(inputs[0])->known ? 1 : 0];
    if (old->as<op::Pool>()) return select_pool(*old, inputs[0]);
    if (old->as<op::Cumulate>() || old->as<op::ArgSort>()) return select_row_kernel(*old, inputs[0]);
    if (!old->as<op::Conv>() && !old->as<op::MatMul>()) return with_inputs(old, inputs);
    const Value bias = absorb_bias(old);
    if (is_float(old->dtype)) {
      return select_raw({float_form(old->dtype, *target_.isa), inputs[0], inputs[1], scalar(old->dtype, 0), bias,
                         old->shape, old->as<op::Conv>(), 0, is_spectrum(old), is_rectified(old->inputs[0])});
    }
    return select_integer_product(*old, inputs, bias);
  }

 private:
  Value select_raw(RawProduct product) const {
    if (!product.needs_blocked_sum() &&
        (is_depthwise(product.conv, product.b) || has_groups_in_lanes(product.conv, product.b, product.form))) {
      return select_depthwise(product);
    }
    product.has_near_weights = has_near_weights_;
    return select_product(product, target_, options_);
  }

  // Sum (a - za)(b - zb) = sum ab - za * sum b - zb * sum (a - za), where padding holds za.
  Value select_integer_product(const Node& old, const Values& inputs, const Value& bias) const {
    const auto* conv = old.as<op::Conv>();
    const Isa& isa = *target_.isa;
    Integers a{inputs[0], inputs[2]};
    Integers b{inputs[1], inputs[3]};
    bool bytes =
        !isa.bytes.tile.empty() && size_of(a.values->dtype) <= size_of(isa.bytes.a) && is_byte(b.values->dtype);
    // Row sums would cost as much as these products themselves.
    if (bytes && conv && conv->groups > 1) {
      const auto zero = uniform_of(retyped(b, isa.bytes.b).zero);
      bytes = isa.bytes.offsets ? zero.has_value() : zero == 0;
    }
    const DotForm* special = special_form(old, a, b, isa);
    const DotForm& form = special ? *special : bytes ? isa.bytes : isa.words;
    if (conv && !has_groups_in_lanes(conv, b.values, form)) {
      if (const Value merged = with_merged_groups(old, inputs, isa.words.lanes)) {
        return select_integer_product(*merged, merged->inputs, bias);
      }
    }
    // Kernels widen the first operand as they stage it.
    if (size_of(a.values->dtype) == size_of(form.a)) a = retyped(a, form.a);
    b = as_weights(b, form.b);

    const double offset = form.offsets ? uniform_of(b.zero).value_or(0) : 0;
    const Value weights = offset == 0 ? widened(b.values) : widened(b.values) - offset;
    if (offset != 0) b = {b.values - offset, b.zero * 0.0};

    Value initial = bias;
    Value late_correction;
    if (uniform_of(a.zero) != 0) {
      Value column_sums = reduce(weights, Combine::Sum, conv ? std::vector{0, 1, 2} : std::vector{-2});
      const Value correction = column_sums * a.zero;
      if (const Value column = correction->known ? per_column(correction) : nullptr) {
        initial = initial - column;
      } else {
        late_correction = correction;
      }
    }
    // Before the product, so that its epilogue can use them.
    const Value rows = uniform_of(b.zero) == 0 ? nullptr : row_sums(a, conv, old.shape);
    Value sums =
        select_raw({form, a.values, b.values, cast(a.zero, a.values->dtype), initial, old.shape, conv, offset});
    if (late_correction) sums = sums - late_correction;
    return rows ? sums - rows * b.zero : sums;
  }

  // Whether the magnitude of each result is taken straight away, as a Fourier or mel transform's is.
  bool is_spectrum(const Value& x, int depth = 6) const {
    return std::ranges::any_of(uses_.consumers(x), [&](const Value& user) {
      if (user->is_view() || user->as<op::Concat>() || user->as<op::Gather>() ||
          (user->inputs.back()->known && (user->is(Fn::Add) || user->is(Fn::Max)))) {
        return depth > 0 && is_spectrum(user, depth - 1);
      }
      return user->is(Fn::Abs) || user->is(Fn::Log) || user->is(Fn::Sqrt) || user->is(Fn::Pow) ||
             (user->is(Fn::Mul) && user->inputs[0] == user->inputs[1]);
    });
  }

  // Sums can start from a bias for nothing.
  Value absorb_bias(const Value& product) {
    if (const Value add = uses_.only_consumer(product); add && add->is(Fn::Add) && !product->known) {
      const Value& other = add->inputs[add->inputs[0] == product ? 1 : 0];
      if (Value bias = unbroadcast(other)->known ? per_column(other) : nullptr) {
        absorbed_.insert(add.get());
        return bias;
      }
    }
    return full(product->dtype, {product->dim(-1)}, 0);
  }

  const Uses& uses_;
  const Target& target_;
  const GenerateOptions& options_;
  bool has_near_weights_;
  std::unordered_set<const Node*> absorbed_;
};

}  // namespace

Value stored(const Value& x) { return x->known ? constant(constant_of(x).value()) : x; }

Value RawProduct::with_offset(const Value& packed) const { return offset == 0 ? packed : packed + offset; }

Value split_padded(const Value& x, int axis, int64_t multiple) {
  axis = normalize_axis(axis, x->rank());
  const Dim pieces = (x->dim(axis) + (multiple - 1)) / multiple;
  Shape shape = x->shape;
  shape[axis] = pieces * multiple - x->dim(axis);
  Value padded = x;
  if (shape[axis] != 0) {
    // Polynomials cannot tell that this border is never negative, so its bound is cut by hand.
    shape[axis] = max(min(shape[axis], multiple - 1), 0);
    const Value border = full(x->dtype, shape, 0);
    shape[axis] = pieces * multiple;
    padded = make(op::Concat{axis}, {x, border}, x->dtype, shape);
  }
  shape[axis] = multiple;
  shape.insert(shape.begin() + axis, pieces);
  return stored(reshape(padded, shape));
}

Graph select_kernels(const Graph& graph, const Target& target, const GenerateOptions& options) {
  const Uses uses(graph);
  return rewrite(graph, Selector(graph, uses, target, options));
}

}  // namespace ingot

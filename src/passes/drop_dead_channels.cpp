#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace ingot {
namespace {

constexpr int64_t kGranule = 8;  // Kernels waste the rest of a vector anyway.
constexpr int kMaxDepth = 64;

bool is_integer_product(const Value& x) {
  return (x->as<op::Conv>() || x->as<op::MatMul>()) && !is_float(x->dtype) && x->inputs[1]->known &&
         x->inputs[3]->known;
}

bool is_dense_product(const Value& x) {
  return is_integer_product(x) && (x->as<op::Conv>() ? x->as<op::Conv>()->groups == 1 : x->inputs[1]->rank() == 2);
}

// The channels that a product's weights do not ignore, made up to whole granules; null if that is all of them.
Value live_channels(const Value& product) {
  const Value& weights = product->inputs[1];
  const int64_t channels = weights->dim(-2).value();
  const int64_t columns = weights->dim(-1).value();
  if (channels <= kGranule || count_of(weights->shape) == 0) return nullptr;
  // A live channel nearly always shows in its first few weights.
  const Ints zeros = constant_of(product->inputs[3]).value().to_vector<int64_t>();
  const auto some_live = [&](const Value& part) {
    const auto w = constant_of(part).value().to_vector<int32_t>();
    const int64_t width = part->dim(-1).value();
    std::vector<bool> live(channels);
    for (int64_t i = 0; i < std::ssize(w); ++i) {
      if (w[i] != zeros[i % width]) live[i / width % channels] = true;
    }
    return live;
  };
  if (std::ranges::count(some_live(slice(weights, -1, 0, std::min(columns, kGranule))), false) < kGranule)
    return nullptr;
  const std::vector<bool> live = some_live(weights);
  const int64_t count = std::ranges::count(live, true);
  int64_t spare = round_up(std::max<int64_t>(count, 1), kGranule) - count;
  if (count + spare >= channels) return nullptr;
  Ints kept;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (live[channel] || spare-- > 0) kept.push_back(channel);
  }
  return constant(Tensor::of(DType::I64, {std::ssize(kept)}, kept));
}

// Only those channels of x, with no work left for the others; null if they cannot be traced to a product.
Value narrowed(const Value& x, const Value& kept, const Uses& uses, int depth) {
  Shape shape = x->shape;
  shape.back() = kept->dim(0);
  if (x->known) return broadcast(unbroadcast(x)->dim(-1) == 1 ? unbroadcast(x) : take(unbroadcast(x), kept, -1), shape);
  if (depth == 0 || uses.is_shared(x)) return nullptr;
  Values inputs = x->inputs;
  Op op = x->op;
  size_t traced = inputs.size();
  if (is_integer_product(x)) {
    inputs[1] = take(inputs[1], kept, -1);
    inputs[3] = take(inputs[3], kept, -1);
    traced = is_dense_product(x) ? 0 : 1;
    if (traced == 1) {
      auto* depthwise = std::get_if<op::Conv>(&op);
      if (!depthwise || x->dim(-1) != depthwise->groups || inputs[0]->dim(-1) != depthwise->groups) return nullptr;
      depthwise->groups = kept->dim(0).value();
    }
  } else if (!x->is_elementwise() && !x->as<op::Pool>() &&
             !((x->as<op::Reduce>() || x->as<op::Reshape>()) && inputs[0]->rank() > 0 &&
               inputs[0]->dim(-1) == x->dim(-1))) {
    return nullptr;
  }
  for (size_t i = 0; i < traced; ++i) {
    inputs[i] = narrowed(inputs[i], kept, uses, depth - 1);
    if (!inputs[i]) return nullptr;
  }
  const OriginScope origin(x->origin);
  return make(op, inputs, x->dtype, shape);
}

}  // namespace

Graph drop_dead_channels(const Graph& graph) {
  Uses uses(graph);
  return uses.rewrite(graph, [&](const Value& old, const Values& inputs) {
    Value same = with_inputs(old, inputs);
    const Value kept = is_dense_product(same) && !same->known ? live_channels(same) : nullptr;
    const Value source = kept ? narrowed(inputs[0], kept, uses, kMaxDepth) : nullptr;
    return source ? make(same->op, {source, take(inputs[1], kept, -2), inputs[2], inputs[3]}, same->dtype, same->shape)
                  : same;
  });
}

}  // namespace ingot

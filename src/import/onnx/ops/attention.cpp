#include "import/onnx/ops/attention.h"

#include <cmath>

#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/linear.h"

namespace ingot::onnx {
namespace {

using namespace lower;

double score_scale(const Call& c, const Value& queries) {
  const double given = c.real("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(queries->dim(-1).value()));
}

// What Attention adds to its scores: minus infinity where a key is hidden. Null if it adds nothing.
Value attention_bias(const Call& c, const Value& scores) {
  const Dim queries = scores->dim(2);
  const Dim keys = scores->dim(3);
  Value bias;
  const auto allow = [&](const Value& visible) {
    bias = select(visible, bias ? bias : scalar(scores->dtype, 0), -INFINITY);
  };
  if (c.has(3)) {
    if (c[3]->dtype == DType::Bool) {
      allow(c[3]);
    } else {
      bias = cast(c[3], scores->dtype);
    }
    if (bias->rank() > 0) bias = pad(bias, -1, 0, keys - bias->dim(-1), scalar(bias->dtype, -INFINITY));
  }
  Value offset = dim_value(c.has(4) ? c[4]->dim(2) : 0);
  if (c.has(6)) {
    const Value valid = along_axis(c[6], 0, 4);
    allow(less(iota({keys}, 0), valid));
    offset = valid - dim_value(queries);
  }
  const Value ahead = iota({keys}, 0) - (iota({queries, 1}, 0) + offset);
  const int64_t left = c.integer("left_window_size", -1);
  const int64_t right = c.flag("is_causal") ? 0 : c.integer("right_window_size", -1);
  if (left >= 0) allow(less_equal(dim_value(-left), ahead));
  if (right >= 0) allow(less_equal(ahead, dim_value(right)));
  return bias;
}

Values attention(const Call& c) {
  const bool packed = c[0]->rank() == 3;
  const auto heads_of = [&](size_t index, std::string_view heads) {
    return packed ? split_heads(c[index], c.integer(heads)) : c[index];
  };
  const auto cached = [&](size_t past, const Value& x) { return c.has(past) ? concat({c[past], x}, 2) : x; };
  const Value keys = cached(4, heads_of(1, "kv_num_heads"));
  const Value values = cached(5, heads_of(2, "kv_num_heads"));

  const Value queries = heads_of(0, "q_num_heads");
  // Here, unlike in the other attention operators, a scale of 0 does not stand for the default.
  const Value raw = attention_scores(c, c.real("scale", 1) == 0 ? queries * 0.0 : queries, keys);
  const Value capped = soft_capped(c, raw);
  const Value bias = attention_bias(c, raw);
  const Value biased = bias ? capped + bias : capped;
  Value weights = softmax(biased, {-1});
  if (bias) weights = select(equal(reduce(bias, Combine::Max, {-1}), -INFINITY), 0, weights);
  const Value y = attend(weights, values);
  const Values stages{raw, capped, biased, weights};
  const int64_t stage = c.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) fail("qk_matmul_output_mode must lie in 0..3, but is {}", stage);
  return {packed ? merge_heads(y) : y, keys, values, stages[stage]};
}

Value flex_attention(const Call& c) {
  const DType precision = c.dtype("softmax_precision", c[0]->dtype);
  const auto modified = [&](std::string_view name, const Value& x) {
    if (!c.has(name)) return x;
    return values_of(c.context().run(c.subgraph(name), {{cast(x, carrier_of(precision)), precision}})).at(0);
  };
  const Value weights = modified("prob_mod", softmax(modified("score_mod", attention_scores(c, c[0], c[1])), {-1}));
  return attend(cast(weights, c[2]->dtype), c[2]);
}

Items linear_attention(const Call& c) {
  const int64_t state_heads = c.integer("v_num_heads", 0) != 0 ? c.integer("v_num_heads") : c.integer("kv_num_heads");
  const int64_t output_heads = std::max(state_heads, c.integer("q_num_heads"));
  const auto heads_of = [&](size_t index, int64_t given, int64_t wanted) {
    const Value x = split_heads(cast(c[index], DType::F32), given);
    return repeat(x, 1, wanted / given);
  };
  const Value queries = heads_of(0, c.integer("q_num_heads"), output_heads);
  const Value keys = heads_of(1, c.integer("kv_num_heads"), state_heads);
  const Value values = heads_of(2, state_heads, state_heads);
  const auto [gated, corrected] = c.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  const Value decay = gated ? exp(heads_of(4, state_heads, state_heads)) : nullptr;
  const Value rate = corrected ? heads_of(5, c[5]->dim(2).value(), state_heads) : nullptr;

  const Shape shape{keys->dim(0), state_heads, keys->dim(3), values->dim(3)};
  const Value start = c.has(3) ? cast(c[3], DType::F32) : full(DType::F32, shape, 0);
  const Values results = iterate(keys->dim(2), {start}, [&](const Value& token, const Values& carried) {
    const auto row = [&](const Value& x) { return unsqueeze(step_of(x, token, 2), 2); };
    const auto column = [&](const Value& x) { return transposed_if(true, row(x)); };
    Value state = gated ? carried[0] * column(decay) : carried[0];
    state = state + column(keys) * (corrected ? row(rate) * (row(values) - matmul(row(keys), state)) : row(values));
    Values next{state, squeeze(attend(row(queries), state), 2)};
    if (c.wants(2)) next.push_back(state);
    return next;
  });
  const Value y = merge_axes(move_axis(results[1], 0, 1), 2, 4) * score_scale(c, queries);
  const DType state_type = c.type(c.has(3) ? 3 : 0);
  Items outputs{{y, c.type(0)}, {results[0], state_type}};
  if (c.wants(2)) outputs.push_back({move_axis(results[2], 0, 1), state_type});
  return outputs;
}

Value rotary_embedding(const Call& c) {
  const bool packed = c[0]->rank() == 3;
  const Value x = packed ? split_heads(c[0], c.integer("num_heads")) : c[0];
  const Dim size = x->dim(3);
  const Dim half = (c.integer("rotary_embedding_dim", 0) != 0 ? c.integer("rotary_embedding_dim") : size) / 2;
  const auto table = [&](size_t index) {
    return unsqueeze(slice(c.has(3) ? take(c[index], c[3], 0) : c[index], -1, 0, half), 1);
  };
  const bool interleaved = c.flag("interleaved");
  const Value first = slice(x, 3, 0, half, interleaved ? 2 : 1);
  const Value second = interleaved ? slice(x, 3, 1, half, 2) : slice(x, 3, half, half);
  const Value cosine = table(1);
  const Value sine = table(2);
  const Values turned{first * cosine - second * sine, first * sine + second * cosine};
  const Value y = concat(
      {interleaved ? merge_axes(stack(turned, 4), 3, 5) : concat(turned, 3), slice(x, 3, half * 2, size - half * 2)},
      3);
  return packed ? merge_heads(y) : y;
}

}  // namespace

Value split_heads(const Value& x, int64_t heads) {
  if (heads < 1) fail("the number of heads is {}", heads);
  return transpose(split_axis(x, 2, {heads, x->dim(2) / heads}), {0, 2, 1, 3});
}

Value merge_heads(const Value& x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 4); }

Value attention_scores(const Call& c, const Value& queries, const Value& keys) {
  return attend(queries * score_scale(c, queries), transposed_if(true, keys));
}

Value attend(const Value& weights, const Value& values) {
  // The heads that share an operand become more rows of one product.
  const Dim rows = weights->dim(1) / values->dim(1) * weights->dim(2);
  const Value product = matmul(reshape(weights, {weights->dim(0), values->dim(1), rows, weights->dim(3)}), values);
  return reshape(product, joined({part(weights->shape, 0, 3), {values->dim(3)}}));
}

Value soft_capped(const Call& c, const Value& scores) {
  const double cap = c.real("softcap", 0);
  return cap > 0 ? tanh(scores / cap) * cap : scores;
}

Operators attention_operators() {
  return {
      {"Attention", attention},
      {"LinearAttention", linear_attention},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", flex_attention},
  };
}

}  // namespace ingot::onnx

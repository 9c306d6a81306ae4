// The attention operators of com.microsoft.
#include <cmath>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/attention.h"

namespace ingot::onnx {
namespace {

using namespace lower;

// Broadcasts to [batch, heads, queries, keys]. A vector holds each entry's end, and may go on with each one's start.
Value visible_keys(const Value& mask, const Dim& batch, const Dim& keys) {
  if (mask->rank() == 2) return less(0, reshape(mask, {mask->dim(0), 1, 1, mask->dim(1)}));
  if (mask->rank() == 3) return less(0, unsqueeze(mask, 1));
  if (mask->rank() != 1 || (mask->dim(0) != batch && mask->dim(0) != batch * 2)) {
    fail("a mask of shape {} is not supported", describe(mask->shape));
  }
  const Value key = cast(iota({keys}, 0), mask->dtype);
  const auto limit = [&](const Dim& first) { return along_axis(slice(mask, 0, first, batch), 0, 4); };
  return mask->dim(0) == batch ? less(key, limit(0)) : both(less(key, limit(0)), less_equal(limit(batch), key));
}

struct Heads {
  Value queries;
  Value keys;
  Value values;
  Dim past_length;

  void remember(const Value& past_keys, const Value& past_values) {
    past_length = past_keys->dim(2);
    keys = concat({past_keys, keys}, 2);
    values = concat({past_values, values}, 2);
  }

  Value attended(const Call& c, const Value& mask, const Value& bias) const {
    if (c.flag("do_rotary") || c.flag("past_present_share_buffer")) {
      fail("do_rotary and past_present_share_buffer are not supported");
    }
    Value scores = attention_scores(c, queries, keys);
    if (bias) scores = scores + bias;
    if (mask) {
      scores = scores + select(visible_keys(mask, keys->dim(0), keys->dim(2)), scalar(scores->dtype, 0),
                               c.real("mask_filter_value", -10000));
    }
    if (c.flag("unidirectional")) {
      const Value query_indices = iota({queries->dim(2), 1}, 0);
      Value last = query_indices + dim_value(past_length);
      if (keys->dim(2) != past_length + queries->dim(2)) {
        // In cross-attention, ONNX Runtime lets the final query see every key.
        last = select(equal(query_indices, dim_value(queries->dim(2) - 1)), dim_value(keys->dim(2)), last);
      }
      scores = select(less_equal(iota({keys->dim(2)}, 0), last), scores, -INFINITY);
    }
    return merge_heads(attend(softmax(scores, {-1}), values));
  }
};

// `project(first, count)` gives those columns of the product with the packed weights.
template <class Project>
Values self_attention(const Call& c, const Value& mask, const Value& past, const Value& bias, Project project) {
  const Ints sizes = c.ints("qkv_hidden_sizes", Ints(3, c[1]->dim(1).value() / 3));
  const auto heads_of = [&](const Dim& first, int64_t count) {
    const Value x = project(first, count);
    return split_heads(c.has(2) ? x + slice(c[2], 0, first, count) : x, c.integer("num_heads"));
  };
  Heads heads{heads_of(0, sizes.at(0)), heads_of(sizes[0], sizes.at(1)),
              heads_of(Dim(sizes[0]) + sizes[1], sizes.at(2))};
  if (past) heads.remember(pick(past, 0, 0), pick(past, 0, 1));
  return {heads.attended(c, mask, bias), c.wants(1) ? stack({heads.keys, heads.values}, 0) : nullptr};
}

Values attention(const Call& c) {
  if (c.has(6)) fail("the input past_sequence_length is not supported");
  return self_attention(c, c.optional(3), c.optional(4), c.optional(5),
                        [&](const Dim& first, int64_t count) { return matmul(c[0], slice(c[1], 1, first, count)); });
}

Values quantized_attention(const Call& c) {
  return self_attention(c, c.optional(5), c.optional(8), nullptr, [&](const Dim& first, int64_t count) {
    const auto columns = [&](size_t index) {
      return c.has(index) && count_of(c[index]->shape) != 1 ? slice(c[index], -1, first, count) : c.optional(index);
    };
    return lower_as("com.microsoft.MatMulIntegerToFloat",
                    c.with({c[0], columns(1), c[3], columns(4), c.optional(6), columns(7)}));
  });
}

Values multi_head_attention(const Call& c) {
  if (!c.has(2) || c[0]->rank() != 3) fail("packed inputs are not supported");
  if (c.has(8) || c.has(9)) fail("the inputs past_sequence_length and cache_indirection are not supported");
  Dim first = 0;
  const auto heads_of = [&](size_t index) {
    if (c[index]->rank() == 4) return c[index];
    const Dim count = c[index]->dim(2);
    first = first + count;
    return split_heads(c.has(3) ? c[index] + slice(c[3], 0, first - count, count) : c[index], c.integer("num_heads"));
  };
  Heads heads{heads_of(0), heads_of(1), heads_of(2)};
  if (c.has(6)) heads.remember(c[6], c[7]);
  return {heads.attended(c, c.optional(4), c.optional(5)), heads.keys, heads.values};
}

Value rotary_embedding(const Call& c) {
  // One number is the position of the first token.
  const Value positions = count_of(c[1]->shape) == 1 ? iota({1, c[0]->dim(-2)}, 1) + reshape(c[1], {}) : c[1];
  const int64_t heads =
      c.integer("num_heads", 0) != 0 ? c.integer("num_heads") : (c[0]->dim(-1) / (c[2]->dim(1) * 2)).value();
  return lower_as("RotaryEmbedding", c.with({c[0], c[2], c[3], positions}).with("num_heads", heads));
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", attention, "No rotary embedding, shared buffer or 4-D mask"},
      {"com.microsoft.GroupQueryAttention", lower_group_query_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, "No packed inputs or shared buffer"},
      {"com.microsoft.QAttention", quantized_attention, "No rotary embedding, shared buffer or 4-D mask"},
      {"com.microsoft.RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace ingot::onnx

#pragma once

#include "import/onnx/call.h"

namespace ingot::onnx {

// [batch, length, heads * size] to [batch, heads, length, size], and back.
Value split_heads(const Value& x, int64_t heads);
Value merge_heads(const Value& x);

// Both take [batch, heads, ...]; neighbouring query heads share a head of `keys` or `values` where those have fewer.
// The factor is the node's "scale", or by default one over the root of the head size.
Value attention_scores(const Call& c, const Value& queries, const Value& keys);
Value attend(const Value& weights, const Value& values);

// Limited by the node's "softcap", if it has one.
Value soft_capped(const Call& c, const Value& scores);

Items lower_group_query_attention(const Call& call);

}  // namespace ingot::onnx

// com.microsoft.GroupQueryAttention: attention over a KV cache that may be padded, windowed or quantised.
#include <cmath>

#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/quantization.h"

namespace ingot::onnx {
namespace {

using namespace lower;

enum InputIndex : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosineCache,
  kSineCache,
  kPositionIds,
  kAttentionBias,
  kHeadSink,
  kKeyScale,
  kValueScale,
  kQueryNormWeight,
  kKeyNormWeight,
  kQueryLengths,
};

// Converts [batch, heads, rows, head size] between floats and the type in which the KV cache is stored.
class CacheCodec {
 public:
  CacheCodec(const Call& call, std::string_view type_attribute, size_t past_index, size_t scale_index) {
    const bool is_quantized =
        call.choice<bool>(type_attribute, {{"NONE", false}, {"PER_TENSOR", true}, {"PER_CHANNEL", true}});
    if (!is_quantized) {
      type_ = call.type(call.has(past_index) ? past_index : size_t{kQuery});
      if (!is_float(carrier_of(type_)) || size_of(type_) == 1) {
        fail("a KV cache of type {} needs the attribute '{}'", name_of(type_), type_attribute);
      }
      return;
    }
    const int64_t bit_count = call.integer("kv_cache_bit_width", 0);
    if (bit_count != 4 && bit_count != 8) fail("kv_cache_bit_width must be 4 or 8, but is {}", bit_count);
    is_int4_ = bit_count == 4;
    type_ = call.has(past_index) ? call.type(past_index) : (is_int4_ ? DType::U8 : DType::I8);
    if (is_int4_ ? type_ != DType::U8 : type_ != DType::I8 && type_ != DType::F8E4M3FN) {
      fail("a KV cache with kv_cache_bit_width {} cannot have type {}", bit_count, name_of(type_));
    }
    const Dim scale_count = count_of(call[scale_index]->shape);
    const Dim head_count = scale_count == 1 ? 1 : call.integer("kv_num_heads");
    scale_ = reshape(call[scale_index], {head_count, 1, scale_count / head_count});
  }

  DType get_type() const { return type_; }

  Value encode(const Value& rows) const {
    if (!scale_) return rows;
    const Value scaled = rows * select(equal(scale_, 0), 1, 1 / scale_);
    if (!is_byte(type_)) return Item::converted(scaled, type_).value;
    if (!is_int4_) return cast(round(scaled), type_);
    const Value nibbles = cast(clamp(round(scaled), -kInt4Offset, kInt4Offset - 1) + kInt4Offset, DType::U8);
    const Value pairs = split_axis(nibbles, 3, {rows->dim(3) / 2, 2});
    return either(pick(pairs, 4, 0), shift_left(pick(pairs, 4, 1), 4));
  }

  Value decode(const Value& rows) const {
    if (!scale_) return rows;
    return (is_int4_ ? cast(bit_fields(rows, 4), DType::F32) - kInt4Offset : cast(rows, DType::F32)) * scale_;
  }

 private:
  static constexpr double kInt4Offset = 8;

  DType type_;
  Value scale_;  // Null if the cache is not quantised.
  bool is_int4_ = false;
};

// Lengths and positions are I64, and broadcast against the scores, which are [batch, heads, queries, keys].
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Call& call)
      : call_(call),
        batch_size_(call[kQuery]->dim(0)),
        query_count_(call[kQuery]->dim(1)),
        query_head_count_(call.integer("num_heads")),
        kv_head_count_(call.integer("kv_num_heads")),
        window_size_(call.integer("local_window_size", -1)),
        is_causal_(call.flag("causal", true)),
        is_windowed_(call.flag("sliding_window_cache")),
        appends_rows_(!call.has(kKey) || call[kKey]->dim(1) != 0) {
    check_attributes();
    total_lengths_ = read_lengths(kLastPositions) + 1;
    past_lengths_ = call.has(kQueryLengths) ? total_lengths_ - read_lengths(kQueryLengths)
                                            : maximum(total_lengths_ - dim_value(query_count_), 0);
    query_positions_ = past_lengths_ + iota({query_count_, 1}, 0);
  }

  Items build_outputs() const {
    const Value queries =
        rotate(normalize(get_heads(kQuery, 0, query_head_count_), kQueryNormWeight, "q_norm_epsilon"));
    Value new_keys = get_heads(kKey, query_head_count_, kv_head_count_);
    if (appends_rows_) new_keys = rotate(normalize(new_keys, kKeyNormWeight, "k_norm_epsilon"));
    const Value new_values = get_heads(kValue, Dim(query_head_count_) + kv_head_count_, kv_head_count_);
    const Cache keys = update_cache(kPastKey, new_keys, {call_, "k_quant_type", kPastKey, kKeyScale});
    const Cache values = update_cache(kPastValue, new_values, {call_, "v_quant_type", kPastValue, kValueScale});

    const Value key_positions = compute_key_positions(keys.attended->dim(2));
    const Value scores = add_bias(soft_capped(call_, attention_scores(call_, queries, keys.attended)), key_positions);
    const Value is_visible = compute_visibility(key_positions);
    const Value probabilities = compute_probabilities(select(is_visible, scores, -INFINITY));
    Items outputs{
        {merge_heads(attend(probabilities, values.attended)), call_.type(kQuery)}, keys.present, values.present};
    if (call_.wants(3)) {
      const Value stage = call_.integer("qk_output") == 1 ? select(is_visible, scores, 0) : probabilities;
      outputs.push_back({with_size(stage, 3, call_.dim(kTotalLength)), call_.type(kQuery)});
    }
    return outputs;
  }

 private:
  struct Cache {
    Value attended;  // Floats. It includes rows that a windowed cache evicts in this step.
    Item present;
  };

  void check_attributes() const {
    if (kv_head_count_ < 1 || query_head_count_ % kv_head_count_ != 0) {
      fail("num_heads ({}) must be a multiple of kv_num_heads ({})", query_head_count_, kv_head_count_);
    }
    if (window_size_ < 1 && window_size_ != -1)
      fail("local_window_size must be positive or -1, but is {}", window_size_);
    if (!is_causal_ && window_size_ != -1) fail("local_window_size must be -1 if causal is 0");
    const int64_t qk_output = call_.integer("qk_output", 0);
    if (qk_output < 0 || qk_output > 2) fail("qk_output must be 0, 1 or 2, but is {}", qk_output);
    if (call_.wants(3) && (qk_output == 0 || is_windowed_)) {
      fail("output 3 needs qk_output to be 1 or 2 and sliding_window_cache to be 0");
    }
    if (!is_windowed_) return;
    if (window_size_ < 1 || get_capacity().low() < window_size_ || !appends_rows_) {
      fail("sliding_window_cache needs new keys and a local_window_size ({}) from 1 to the cache capacity ({})",
           window_size_, describe({get_capacity()}));
    }
  }

  Dim get_capacity() const { return call_[kPastKey]->dim(2); }

  Value read_lengths(size_t index) const { return cast(reshape(call_[index], {batch_size_, 1, 1, 1}), DType::I64); }

  // `first_head` locates the heads in a packed QKV input.
  Value get_heads(size_t index, const Dim& first_head, int64_t head_count) const {
    if (call_.has(kKey)) return split_heads(call_[index], head_count);
    const Dim packed_head_count = Dim(kv_head_count_) * 2 + query_head_count_;
    return slice(split_heads(call_[kQuery], packed_head_count.value()), 1, first_head, head_count);
  }

  Value normalize(const Value& heads, size_t weight_index, std::string_view epsilon_attribute) const {
    if (!call_.has(kQueryNormWeight) && !call_.has(kKeyNormWeight)) return heads;
    const double epsilon = call_.real(epsilon_attribute, call_.real("qk_norm_epsilon", 1e-6F));
    return lower_as("RMSNormalization", call_.with({heads, call_[weight_index]}).with("epsilon", epsilon));
  }

  Value rotate(const Value& heads) const {
    if (!call_.flag("do_rotary")) return heads;
    Value positions = reshape(query_positions_, {batch_size_, query_count_});
    if (call_.has(kPositionIds)) {
      positions = slice(call_[kPositionIds], 1, 0, query_count_);
      if (!call_.has(kQueryLengths)) {
        // The first prompt counts up from the first position ID.
        const Value is_first_prompt =
            equal(cast(reshape(call_[kTotalLength], {}), DType::I64), dim_value(query_count_));
        positions = select(is_first_prompt, pick(flatten(positions), 0, 0) + iota({query_count_}, 0), positions);
      }
    } else if (call_.has(kQueryLengths)) {
      // Padding rows may lie beyond the cosine cache.
      positions = minimum(positions, reshape(total_lengths_, {batch_size_, 1}) - 1);
    }
    return lower_as("RotaryEmbedding", call_.with({heads, call_[kCosineCache], call_[kSineCache], positions})
                                           .with("interleaved", int64_t{call_.flag("rotary_interleaved")})
                                           .with("rotary_embedding_dim", call_[kCosineCache]->dim(1).value() * 2));
  }

  // The position in row 0 of a windowed cache after `lengths` tokens. It evicts capacity - window + 1 rows at a time.
  Value compute_first_resident(const Value& lengths) const {
    const Value eviction_size = dim_value(get_capacity() - window_size_ + 1);
    return (maximum(lengths - dim_value(get_capacity()), 0) + eviction_size - 1) / eviction_size * eviction_size;
  }

  // Unused rows are zeroed, because a NaN in one would survive its probability of 0.
  static Value keep_rows(const Value& rows, const Value& row_counts) {
    return select(less(iota({rows->dim(2), 1}, 0), row_counts), rows, 0);
  }

  Cache update_cache(size_t past_index, const Value& new_rows, const CacheCodec& codec) const {
    const Value encoded = codec.encode(new_rows);
    const Value past = call_.has(past_index) ? call_[past_index] : slice(encoded, 2, 0, 0);
    if (!is_windowed_) {
      const Dim row_count = max(call_.dim(kTotalLength), past->dim(2));
      Value present = with_size(keep_rows(past, appends_rows_ ? past_lengths_ : total_lengths_), 2, row_count);
      if (appends_rows_)
        present = put_along_axis(present, query_positions_, drop_padding(encoded), 2, Combine::Replace);
      return {codec.decode(present), {present, codec.get_type()}};
    }
    const Value old_first = compute_first_resident(past_lengths_);
    const Value new_first = compute_first_resident(total_lengths_);
    const Value staged = concat({keep_rows(past, past_lengths_ - old_first), drop_padding(encoded)}, 2);
    const Value positions = new_first + iota({get_capacity(), 1}, 0);
    const Value sources =
        select(less(positions, past_lengths_), positions - old_first,
               minimum(positions - past_lengths_, dim_value(query_count_ - 1)) + dim_value(get_capacity()));
    const Value present = take_along_axis(staged, broadcast(sources, past->shape), 2);
    return {codec.decode(staged), {keep_rows(present, total_lengths_ - new_first), codec.get_type()}};
  }

  Value drop_padding(const Value& new_rows) const {
    return call_.has(kQueryLengths) ? keep_rows(new_rows, total_lengths_ - past_lengths_) : new_rows;
  }

  // An unused row of a windowed cache gets the total length, which no query sees.
  Value compute_key_positions(const Dim& key_count) const {
    if (!is_windowed_) return iota({key_count}, 0);
    const Value resident = compute_first_resident(past_lengths_) + iota({get_capacity()}, 0);
    return concat(
        {select(less(resident, past_lengths_), resident, total_lengths_), past_lengths_ + iota({query_count_}, 0)}, 3);
  }

  Value add_bias(const Value& scores, const Value& key_positions) const {
    if (!call_.has(kAttentionBias)) return scores;
    const Value bias = call_[kAttentionBias];
    if (!is_windowed_) return scores + with_size(bias, 3, scores->dim(3));
    const Value columns = minimum(key_positions, dim_value(bias->dim(3) - 1));
    const Value batched = broadcast(bias, joined({{batch_size_}, part(bias->shape, 1, 4)}));
    return scores +
           take_along_axis(batched, broadcast(columns, joined({part(batched->shape, 0, 3), {scores->dim(3)}})), 3);
  }

  Value compute_visibility(const Value& key_positions) const {
    const Value ends = is_causal_ ? minimum(query_positions_ + 1, total_lengths_) : total_lengths_;
    const Value is_before_end = less(key_positions, ends);
    if (window_size_ < 0) return is_before_end;
    return both(is_before_end, less_equal(ends - dim_value(window_size_), key_positions));
  }

  // A head sink is one more score in the softmax, with no value. A smooth softmax has a sink of 0.
  Value compute_probabilities(const Value& scores) const {
    const bool is_smooth = call_.integer("smooth_softmax", -1) != -1 && call_.flag("smooth_softmax");
    if (!is_smooth && !call_.has(kHeadSink)) return softmax(scores, {-1});
    const Value sink = call_.has(kHeadSink) ? along_axis(call_[kHeadSink], 1, 4) : scalar(scores->dtype, 0);
    const Value max_score = maximum(reduce(scores, Combine::Max, {-1}), sink);
    const Value exponentials = exp(scores - max_score);
    return exponentials / (sum(exponentials, {-1}) + exp(sink - max_score));
  }

  const Call& call_;
  Dim batch_size_;
  Dim query_count_;
  int64_t query_head_count_;
  int64_t kv_head_count_;
  int64_t window_size_;
  bool is_causal_;
  bool is_windowed_;
  bool appends_rows_;      // False if the layer only reads a cache that another layer has filled.
  Value total_lengths_;    // [batch, 1, 1, 1]: tokens after this step.
  Value past_lengths_;     // [batch, 1, 1, 1]: tokens before this step.
  Value query_positions_;  // [batch, 1, queries, 1]
};

}  // namespace

Items lower_group_query_attention(const Call& call) { return GroupQueryAttention(call).build_outputs(); }

}  // namespace ingot::onnx

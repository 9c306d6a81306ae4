"""com.microsoft.GroupQueryAttention against ONNX Runtime, which defines it."""

import itertools

import numpy as np
import pytest
from onnx_builder import Builder, assert_all_close, run_compiled, run_peer

import ingot

MS = {"domain": "com.microsoft"}
HEADS = {"num_heads": 4, "kv_num_heads": 2} | MS
HEAD_SIZE = 16
INPUT_NAMES = [
    *["query", "key", "value", "past_key", "past_value", "last_positions", "total_length", "cosines", "sines"],
    *["position_ids", "bias", "head_sink", "key_scale", "value_scale", "query_norm", "key_norm", "query_lengths"],
]


def create_inputs(b, query_count, total_lengths, capacity):
    batch_size = len(total_lengths)
    arrays = [b.random(batch_size, query_count, head_count * HEAD_SIZE) for head_count in (4, 2, 2)]
    arrays += [*b.random(2, batch_size, 2, capacity, HEAD_SIZE), np.int32(total_lengths) - 1]
    return dict(zip(INPUT_NAMES, [*map(b.input, arrays), np.int32(max(total_lengths))], strict=False))


def create_rotary_caches(b):
    return {"cosines": b.random(32, HEAD_SIZE // 2), "sines": b.random(32, HEAD_SIZE // 2)}


def add_attention(b, inputs, outputs=3, **attributes):
    input_count = max(map(INPUT_NAMES.index, inputs)) + 1
    operands = [inputs.get(name, "") for name in INPUT_NAMES[:input_count]]
    return b.GroupQueryAttention(*operands, outputs=outputs, **HEADS, **attributes)


def slice_rows(b, name, batch_index, row_count, axis):
    return b.Slice(name, [batch_index, 0], [batch_index + 1, row_count], [0, axis])


def count_resident_rows(total_length, capacity, window_size):
    while total_length > capacity:
        total_length -= capacity - window_size + 1
    return total_length


@pytest.mark.parametrize(("tokens", "past"), [(3, 0), (1, 4), (2, 3)])
def test_group_query_attention(tokens, past):
    b = Builder()
    q, k, v = (b.input(b.random(1, tokens, heads * 32)) for heads in (4, 2, 2))
    caches = [b.input(b.random(1, 2, past, 32)) for _ in range(2)]
    lengths = b.input(np.int32([past + tokens - 1])), np.int32(past + tokens)
    how = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3} | MS
    packed, tables = b.Concat(q, k, v, axis=2), b.random(2, 9, 8)
    b.check(
        *b.GroupQueryAttention(q, k, v, *caches, *lengths, **how),
        *b.GroupQueryAttention(q, k, v, *caches, *lengths, *tables, do_rotary=1, local_window_size=2, **how),
        *b.GroupQueryAttention(
            packed, "", "", *caches, *lengths, *tables, do_rotary=1, rotary_interleaved=1, softcap=2.0, **how
        ),
    )


@pytest.mark.parametrize(
    ("query_count", "total_lengths", "capacity"), [(3, [3, 2], 0), (3, [3], 8), (1, [5, 3], 8), (2, [5], 3)]
)
def test_attributes_and_optional_inputs(query_count, total_lengths, capacity):
    b = Builder()
    inputs = create_inputs(b, query_count, total_lengths, capacity)
    bias = {"bias": b.random(len(total_lengths), 1, query_count, max(total_lengths))}
    position_ids = {"position_ids": b.input(b.rng.integers(0, 20, (len(total_lengths), query_count)))}
    b.check(
        *add_attention(b, inputs, causal=0),
        *add_attention(b, inputs, smooth_softmax=1, local_window_size=1),
        *add_attention(b, inputs, smooth_softmax=-1, scale=0.1),
        *add_attention(b, inputs | bias | {"head_sink": b.random(4)}, softcap=1.5),
        *add_attention(b, inputs | create_rotary_caches(b) | position_ids, do_rotary=1),
    )


@pytest.mark.parametrize("qk_output", [1, 2])
def test_scores_as_an_output(qk_output):
    b = Builder()
    b.check(*add_attention(b, create_inputs(b, 2, [5], 8) | {"bias": b.random(1, 4, 2, 5)}, 4, qk_output=qk_output))


def test_nan_in_unused_cache_rows_has_no_effect():
    b = Builder()
    inputs = create_inputs(b, 1, [3], 6)
    for name in "past_key", "past_value":
        b.feeds[inputs[name]][:, :, 2:] = np.nan
    b.check(*add_attention(b, inputs), add_attention(b, inputs, sliding_window_cache=1, local_window_size=4)[0])


def test_a_cache_shared_with_another_layer_is_only_read():
    b = Builder()
    no_rows = np.zeros((1, 0, 2 * HEAD_SIZE), np.float32)
    inputs = create_inputs(b, 2, [5], 5) | {"key": no_rows, "value": no_rows} | create_rotary_caches(b)
    b.check(*add_attention(b, inputs, do_rotary=1))


def check_windowed_step(query_count, total_lengths, capacity, window_size, run=ingot.evaluate):
    b = Builder()
    inputs = create_inputs(b, query_count, total_lengths, capacity) | create_rotary_caches(b)
    inputs["bias"] = b.random(1, 4, query_count, max(total_lengths))
    output, *caches = add_attention(b, inputs, sliding_window_cache=1, local_window_size=window_size, do_rotary=1)
    resident_rows = [
        slice_rows(b, cache, batch_index, count_resident_rows(total_length, capacity, window_size), 2)
        for cache in caches
        for batch_index, total_length in enumerate(total_lengths)
    ]
    b.check(output, *resident_rows, run=run)


@pytest.mark.parametrize(("capacity", "window_size"), [(4, 4), (5, 3), (3, 1)])
def test_sliding_window_cache(capacity, window_size):
    for query_count, past_length in itertools.product((1, 2, 7), range(11)):
        check_windowed_step(query_count, [past_length + query_count], capacity, window_size)
    check_windowed_step(1, [2, 9, 13], capacity, window_size)


def test_sliding_window_cache_compiled():
    check_windowed_step(2, [9], 5, 3, run_compiled)


@pytest.mark.parametrize("is_windowed", [0, 1])
def test_right_padded_query_chunks(is_windowed):
    b = Builder()
    total_lengths, query_lengths, capacity = [7, 2, 4], [3, 2, 0], 5 if is_windowed else 9
    inputs = create_inputs(b, 3, total_lengths, capacity) | create_rotary_caches(b)
    inputs["query_lengths"] = b.input(np.int32(query_lengths))
    output, *caches = add_attention(b, inputs, sliding_window_cache=is_windowed, local_window_size=3, do_rotary=1)
    b.check(
        *[slice_rows(b, output, index, length, 1) for index, length in enumerate(query_lengths)],
        *[
            slice_rows(b, cache, index, count_resident_rows(length, capacity, 3), 2)
            for cache in caches
            for index, length in enumerate(total_lengths)
        ],
    )


@pytest.mark.parametrize("bit_count", [4, 8])
@pytest.mark.parametrize("granularity", ["PER_TENSOR", "PER_CHANNEL"])
def test_quantized_cache(bit_count, granularity):
    b = Builder()
    inputs = create_inputs(b, 2, [5], 3)
    for name in "key", "value":
        past = b.random(1, 2, 3, HEAD_SIZE * bit_count // 8, dtype=np.int8 if bit_count == 8 else np.uint8)
        scale = b.rng.uniform(2, 4, (1,) if granularity == "PER_TENSOR" else (1, 2, 1, HEAD_SIZE)) / 2**bit_count
        inputs |= {f"past_{name}": b.input(past), f"{name}_scale": np.float32(scale)}
    b.check(*add_attention(b, inputs, k_quant_type=granularity, v_quant_type=granularity, kv_cache_bit_width=bit_count))


def test_query_and_key_normalization_equals_separate_nodes():
    b = Builder()
    inputs = create_inputs(b, 2, [5], 3) | create_rotary_caches(b)
    weights = {"query_norm": b.random(HEAD_SIZE), "key_norm": b.random(HEAD_SIZE)}
    fused_model = b.model(*add_attention(b, inputs | weights, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=2.0))
    b.nodes.clear()
    for name, epsilon in ("query", 0.5), ("key", 2.0):
        heads = b.Reshape(inputs[name], [1, -1, HEAD_SIZE])
        inputs[name] = b.Reshape(
            b.SimplifiedLayerNormalization(heads, weights[f"{name}_norm"], epsilon=epsilon), [1, 2, -1]
        )
    separate_model = b.model(*add_attention(b, inputs, do_rotary=1))
    assert_all_close(ingot.evaluate(fused_model, b.feeds), run_peer(separate_model, b.feeds))


@pytest.mark.parametrize(
    "attributes",
    [
        {"causal": 2},
        {"causal": 0, "local_window_size": 2},
        {"local_window_size": 0},
        {"sliding_window_cache": 1},
        {"sliding_window_cache": 1, "local_window_size": 9},
        {"k_quant_type": "PER_BLOCK"},
        {"qk_output": 3},
    ],
)
def test_invalid_attribute_values_are_rejected_by_name(attributes):
    b = Builder()
    with pytest.raises(ingot.Error, match=next(iter(attributes))):
        ingot.evaluate(b.model(*add_attention(b, create_inputs(b, 1, [3], 4), **attributes)), b.feeds)

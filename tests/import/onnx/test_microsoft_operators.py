"""The com.microsoft operators, in the evaluator and against ONNX Runtime, which defines them."""

import ml_dtypes
import numpy as np
import pytest
from onnx_builder import Builder, assert_all_close, run_compiled, run_peer

import ingot

MS = {"domain": "com.microsoft"}


def scales(b, *shape):
    return b.rng.uniform(0.01, 0.02, shape).astype(np.float32)


@pytest.mark.parametrize("input_dtype", [np.uint8, np.int8])
def test_the_oracle_does_not_saturate_partial_sums(input_dtype):
    b = Builder()
    x, weights = np.full((4, 64), np.iinfo(input_dtype).max, input_dtype), np.tile(np.int8([127, -128]), (64, 8))
    (actual,) = run_peer(b.model(b.MatMulInteger(b.input(x), weights)), b.feeds)
    np.testing.assert_array_equal(actual, x.astype(np.int32) @ weights.astype(np.int32))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_layers(dtype):
    b = Builder()
    x, y = [(b.input(b.random(1, 4, 6, 6, dtype=dtype)), scales(b), dtype(zero)) for zero in (100, 30)]
    out = np.float32(0.03), dtype(90)
    rows = b.input(b.random(3, 8, dtype=dtype)), scales(b), dtype(7)
    bias = b.rng.integers(-999, 999, 5, np.int32)
    b.check(
        b.QLinearAdd(*x, *y, *out, **MS),
        b.QLinearMul(*x, *y, *out, **MS),
        b.QLinearSigmoid(*x, *out, **MS),
        b.QLinearLeakyRelu(*x, *out, alpha=0.2, **MS),
        b.QLinearConcat(*out, *x, *y, axis=1, **MS),
        b.QLinearWhere(b.random(1, 4, 6, 6) > 0, *x, *y, *out, **MS),
        b.QLinearSoftmax(*x, np.float32(1 / 256), dtype(np.iinfo(dtype).min), axis=1, opset=13, **MS),
        *[b.QLinearGlobalAveragePool(*x, *out, channels_last=last, **MS) for last in (0, 1)],
        *[
            b.QLinearAveragePool(*x, *out, kernel_shape=[3, 2], pads=[1, 0, 1, 1], channels_last=last, **MS)
            for last in (0, 1)
        ],
        b.QLinearConv(
            *x,
            b.random(5, 6, 2, 2, dtype=np.int8),
            scales(b, 5),
            np.zeros(5, np.int8),
            *out,
            bias,
            channels_last=1,
            **MS,
        ),
        b.QGemm(*rows, b.random(5, 8, dtype=np.int8), scales(b, 5), np.zeros(5, np.int8), bias, *out, transB=1, **MS),
        b.QGemm(*rows, b.random(8, 5, dtype=np.int8), scales(b), np.int8(0), bias, alpha=0.5, **MS),
        steps=1,
    )


def test_dynamically_quantized_layers():
    b = Builder()
    weights, steps = b.random(8, 24, dtype=np.int8), b.input(b.random(2, 3, 8, dtype=np.uint8))
    tables = [b.random(*shape, dtype=np.uint8) for shape in [(9, 8), (5, 8), (2, 8), (8,), (8,)]]
    tokens, segments = b.input(np.int32([[1, 8, 0]])), b.input(np.int32([[0, 1, 1]]))
    b.check(
        b.DynamicQuantizeMatMul(
            b.input(b.random(2, 3, 8)), weights, scales(b, 24), np.zeros(24, np.int8), b.random(24), **MS
        ),
        b.MatMulIntegerToFloat(
            steps, weights, scales(b), scales(b, 24), np.uint8(9), np.ones(24, np.int8), b.random(24), **MS
        ),
        b.QAttention(
            steps,
            weights,
            b.random(24),
            scales(b),
            scales(b) / 9,
            np.int32([3, 2]),
            np.uint8(99),
            np.int8(0),
            num_heads=2,
            **MS,
        ),
        *b.QEmbedLayerNormalization(
            tokens,
            segments,
            *tables,
            np.int32([[1, 1, 0]]),
            *scales(b, 5),
            *b.random(5, dtype=np.uint8),
            outputs=2,
            **MS,
        ),
    )


def test_dynamically_quantized_lstm_is_near_the_peer():
    b = Builder()
    weights = b.random(1, 6, 16, dtype=np.int8), b.random(1, 4, 16, dtype=np.int8)
    parameters = scales(b, 1, 16) / 4, np.zeros((1, 16), np.int8), scales(b, 1) / 4, np.zeros(1, np.int8)
    y = b.DynamicQuantizeLSTM(
        b.input(b.random(3, 2, 6)), *weights, b.random(1, 32), "", "", "", "", *parameters, hidden_size=4, **MS
    )
    # Both round activations to 8 bits, over different ranges, so the two agree to about a percent.
    b.check(b.QuantizeLinear(y, np.float32(0.01), np.int8(0)), steps=1)


@pytest.mark.parametrize("bits", [4, 8])
def test_block_quantized_weights(bits):
    b = Builder(21)
    x, packed = b.input(b.random(2, 40)), b.random(5, 3, 2 * bits, dtype=np.uint8)
    how = {"K": 40, "N": 5, "bits": bits, "block_size": 16} | MS
    rows = b.input([[4, -1], [0, 2]])
    b.check(
        b.MatMulNBits(x, packed, scales(b, 15), **how),
        b.MatMulNBits(
            x, packed, scales(b, 15), b.random(5 * -(-3 * bits // 8), dtype=np.uint8), "", b.random(5), **how
        ),
        b.GatherBlockQuantized(packed.reshape(5, -1), rows, scales(b, 5, 3), bits=bits, block_size=16, **MS),
        b.GatherBlockQuantized(
            b.rng.integers(-8, 8, (32, 4)).astype(ml_dtypes.int4),
            rows,
            scales(b, 2, 4),
            quantize_axis=0,
            block_size=16,
            **MS,
        ),
    )


@pytest.mark.parametrize("bits", [2, 4])
def test_one_row_reads_block_quantized_weights_packed(bits):
    b = Builder(21)
    columns, blocks = 1000, 16
    x, packed = b.input(b.random(1, 1, 500)), b.random(columns, blocks, 4 * bits, dtype=np.uint8)
    how = {"K": 500, "N": columns, "bits": bits, "block_size": 32} | MS
    zeros = b.random(columns * blocks * bits // 8, dtype=np.uint8)
    outputs = [b.MatMulNBits(x, packed, scales(b, columns * blocks), *more, **how) for more in ([], [zeros])]
    b.check(*outputs, run=run_compiled)
    assert len(ingot.compile(b.model(*outputs))) < 2 * columns * 500


def test_bitsandbytes_weights():
    b = Builder()
    x, packed = b.input(b.random(2, 21)), b.random(53, dtype=np.uint8)
    b.check(
        *[b.MatMulBnb4(x, packed, scales(b, 7), K=21, N=5, block_size=16, quant_type=kind, **MS) for kind in (0, 1)]
    )


def test_fused_layers():
    b = Builder()
    x, skip, image = b.input(b.random(2, 3, 8)), b.input(b.random(2, 3, 8)), b.input(b.random(1, 2, 4, 4))
    tables = [b.random(*shape) for shape in [(9, 8), (5, 8), (2, 8), (8,), (8,)]]
    b.check(
        b.Gelu(x, **MS),
        b.QuickGelu(x, **MS),
        b.BiasGelu(x, b.random(8), **MS),
        b.FastGelu(x, b.random(8), **MS),
        b.FusedMatMul(x, skip, transB=1, alpha=0.5, **MS),
        b.FusedMatMul(x, b.random(3, 2, 5), transBatchA=1, transA=1, **MS),
        b.FusedGemm(b.input(b.random(2, 3)), b.random(3, 4), activation="LeakyRelu", activation_alpha=0.1, **MS),
        b.FusedConv(
            image, b.random(2, 2, 1, 1), b.random(2), image, activation="Clip", activation_params=[0.0, 1.0], **MS
        ),
        b.SimplifiedLayerNormalization(x, b.random(8)),
        *b.SkipLayerNormalization(x, skip, *b.random(3, 8), outputs=4, **MS)[::3],
        *b.SkipSimplifiedLayerNormalization(x, skip, *b.random(2, 8), outputs=4, **MS)[::3],
        *b.EmbedLayerNormalization(
            b.input(np.int32([[1, 8, 0]])), np.int32([[0, 1, 1]]), *tables, np.int32([[1, 1, 0]]), outputs=3, **MS
        ),
    )


def test_attention():
    b = Builder()
    x, other, past = b.input(b.random(2, 3, 8)), b.input(b.random(2, 5, 8)), b.input(b.random(2, 2, 2, 4, 4))
    masks = ["", np.int32([3, 1]), np.int32([3, 2, 1, 0]), np.int32([[1, 1, 0], [0, 1, 1]]), np.int32([np.tri(3)] * 2)]
    projection, how = (b.random(8, 24) / 3, b.random(24)), {"num_heads": 2} | MS
    b.check(
        *[b.Attention(x, *projection, mask, **how) for mask in masks],
        b.Attention(x, *projection, "", "", b.random(2, 2, 3, 3), qkv_hidden_sizes=[6, 6, 12], scale=0.3, **how),
        *b.Attention(x, *projection, "", past, unidirectional=1, outputs=2, **how),
        b.MultiHeadAttention(x, other, other, b.random(24), np.int32([5, 2]), b.random(1, 2, 3, 5), **how),
        *b.MultiHeadAttention(x, x, x, "", "", "", *b.random(2, 2, 2, 4, 4), unidirectional=1, outputs=3, **how),
        b.RotaryEmbedding(x, [2], *b.random(2, 9, 2), **MS),
        b.RotaryEmbedding(x, [[0, 1, 2], [5, 6, 7]], *b.random(2, 9, 1), interleaved=1, rotary_embedding_dim=2, **how),
    )


@pytest.mark.parametrize("query_count", [1, 3])
def test_causal_cross_attention(query_count):
    b = Builder()
    queries, keys = b.input(b.random(2, query_count, 8)), b.input(b.random(2, 5, 8))
    b.check(b.MultiHeadAttention(queries, keys, keys, num_heads=2, unidirectional=1, **MS))


def test_fused_gemm_activations_have_their_own_defaults():
    b = Builder()
    x, weights = b.input(b.random(4, 3)), b.random(3, 4)
    names = ["Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"]
    fused_model = b.model(*[b.FusedGemm(x, weights, alpha=2.0, beta=3.0, activation=name, **MS) for name in names])
    b.nodes.clear()
    separate = [getattr(b, name)(b.Gemm(x, weights, alpha=2.0)) for name in names]
    assert_all_close(ingot.evaluate(fused_model, b.feeds), run_peer(b.model(*separate), b.feeds))


def test_nhwc_convolution_equals_the_transposed_nchw_one():
    b = Builder()
    x, residual, parameters = (
        b.input(b.random(1, 5, 6, 3)),
        b.input(b.random(1, 4, 4, 2)),
        (b.random(2, 3, 2, 3), b.random(2)),
    )
    attributes = {"activation": "LeakyRelu", "activation_params": [0.3]} | MS
    nhwc_model = b.model(b.NhwcFusedConv(x, *parameters, residual, **attributes))
    b.nodes.clear()
    x, residual = (b.Transpose(name, perm=[0, 3, 1, 2]) for name in (x, residual))
    nchw_model = b.model(b.Transpose(b.FusedConv(x, *parameters, residual, **attributes), perm=[0, 2, 3, 1]))
    assert_all_close(ingot.evaluate(nhwc_model, b.feeds), run_peer(nchw_model, b.feeds))

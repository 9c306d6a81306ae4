"""Models that ONNX Runtime has optimised and saved give the results of their originals."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_builder import Builder, assert_all_close, run_compiled, run_peer

import ingot

LEVELS = onnxruntime.GraphOptimizationLevel
NCHWC = {"domain": "com.microsoft.nchwc"}


def save_optimized_model(b, outputs, level, output_directory):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = 3
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    options.optimized_model_filepath = str(output_directory / "optimized.onnx")
    onnxruntime.InferenceSession(b.model(*outputs), options)
    return onnx.load(options.optimized_model_filepath)


def add_float_layers(b):
    image = b.input(b.random(1, 3, 8, 8))
    x = b.BatchNormalization(b.Conv(image, b.random(16, 3, 3, 3), pads=[1] * 4), *np.abs(b.random(4, 16)))
    x = b.Clip(x, np.float32(0), np.float32(6))
    x = b.Relu(b.Add(b.Conv(x, b.random(16, 1, 3, 3), b.random(16), group=16, pads=[1] * 4), x))
    x = b.MaxPool(b.HardSigmoid(b.Conv(x, b.random(8, 16, 1, 1) / 9)), kernel_shape=[2, 2], strides=[2, 2])
    logits = b.Selu(b.Gemm(b.Flatten(b.GlobalAveragePool(x)), b.random(8, 5), b.random(5)))
    tokens = b.input(b.random(2, 4, 8))
    scores = b.Div(b.MatMul(tokens, b.Transpose(tokens, perm=[0, 2, 1])), np.float32(3))
    hidden = b.Add(b.MatMul(b.MatMul(b.Softmax(scores), tokens), b.random(8, 8)), b.random(8))
    gate = b.Add(b.Erf(b.Div(hidden, np.float32(np.sqrt(2)))), np.float32(1))
    hidden = b.LayerNormalization(b.Add(b.Mul(b.Mul(hidden, gate), np.float32(0.5)), tokens), *b.random(2, 8))
    return logits, b.Mul(hidden, b.Sigmoid(hidden))


@pytest.mark.parametrize("level", [LEVELS.ORT_ENABLE_BASIC, LEVELS.ORT_ENABLE_EXTENDED])
def test_float_model(level, tmp_path):
    b = Builder()
    outputs = add_float_layers(b)
    optimized = save_optimized_model(b, outputs, level, tmp_path)
    assert_all_close(ingot.evaluate(optimized.SerializeToString(), b.feeds), run_peer(b.model(*outputs), b.feeds))


def test_nchwc_model(tmp_path):
    """24 channels rule out blocks of 16 if they are not padded, and blocks of 8 if they are padded to 32."""
    b = Builder()
    image = b.input(b.random(1, 3, 8, 8))
    x = b.Relu(b.Conv(image, b.random(32, 3, 3, 3), b.random(32), pads=[1] * 4))
    x = b.Add(b.Conv(x, b.random(32, 1, 3, 3), group=32, pads=[1] * 4), x)
    x = b.Mul(
        b.Conv(x, b.random(32, 16, 1, 3), group=2),
        b.Sigmoid(b.Conv(b.GlobalAveragePool(x), b.random(32, 32, 1, 1) / 99)),
    )
    x = b.Concat(b.MaxPool(x, kernel_shape=[2, 2]), b.AveragePool(x, kernel_shape=[2, 2]), axis=1)
    x = b.LeakyRelu(b.Conv(x, b.random(24, 64, 2, 2)), alpha=0.2)
    channels_last = b.Transpose(b.input(b.random(1, 5, 5, 20)), perm=[0, 3, 1, 2])
    outputs = [
        *[
            b.Resize(
                x,
                "",
                np.float32([1, 1, 2, 3]),
                mode=mode,
                coordinate_transformation_mode=coordinates,
                nearest_mode="floor",
            )
            for mode, coordinates in [("nearest", "asymmetric"), ("linear", "half_pixel"), ("linear", "align_corners")]
        ],
        b.Transpose(b.Conv(channels_last, b.random(5, 20, 3, 3)), perm=[0, 2, 3, 1]),
    ]
    optimized = save_optimized_model(b, outputs, LEVELS.ORT_ENABLE_ALL, tmp_path)
    if not any(node.domain == NCHWC["domain"] for node in optimized.graph.node):
        pytest.skip("ONNX Runtime has no NCHWc kernels for this CPU")
    assert_all_close(run_compiled(optimized.SerializeToString(), b.feeds), run_peer(b.model(*outputs), b.feeds))


def add_blocked_convolution(b, x, weights, block_size):
    """Lays out an O x I x H x W filter as ONNX Runtime does for `block_size`, whatever this CPU's is."""
    output_count, input_count = weights.shape[:2]
    padded = np.pad(weights, [(0, -output_count % block_size), (0, -input_count % block_size), (0, 0), (0, 0)])
    blocks = padded.reshape(-1, block_size, padded.shape[1] // block_size, block_size, *weights.shape[2:])
    y = b.Conv(b.ReorderInput(x, **NCHWC), blocks.transpose(0, 2, 4, 5, 3, 1).reshape(padded.shape), **NCHWC)
    return b.ReorderOutput(y, channels=output_count, **NCHWC)


@pytest.mark.parametrize("block_size", [8, 16])
def test_the_nchwc_block_size_is_inferred_or_the_model_is_rejected(block_size):
    b = Builder()
    x, weights = b.input(b.random(1, 32, 4, 4)), b.random(24, 32, 2, 3)
    expected = run_peer(b.model(b.Conv(x, weights)), b.feeds)
    assert_all_close(ingot.evaluate(b.model(add_blocked_convolution(b, x, weights, block_size)), b.feeds), expected)
    with pytest.raises(ingot.Error, match=r"both 8 and 16.*ORT_ENABLE_EXTENDED"):
        ingot.evaluate(b.model(add_blocked_convolution(b, x, weights[:16], block_size)), b.feeds)


@pytest.mark.parametrize("level", [LEVELS.ORT_ENABLE_BASIC, LEVELS.ORT_ENABLE_EXTENDED, LEVELS.ORT_ENABLE_ALL])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_model(level, dtype, tmp_path):
    b = Builder()
    zero_point = dtype(np.iinfo(dtype).min + 120)

    def requantize(x, scale=0.0517):
        return b.DequantizeLinear(b.QuantizeLinear(x, np.float32(scale), zero_point), np.float32(scale), zero_point)

    def add_weights(*shape):
        return b.DequantizeLinear(b.random(*shape, dtype=np.int8), np.float32(0.00213), np.int8(0))

    x = requantize(b.input(b.random(1, 3, 12, 12)))
    x = requantize(b.Conv(x, add_weights(8, 3, 3, 3), pads=[1] * 4))
    x = requantize(b.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1))
    x = requantize(b.Add(requantize(b.Conv(x, add_weights(8, 1, 3, 3), group=8, pads=[1] * 4)), x), 0.0731)
    x = requantize(b.AveragePool(x, kernel_shape=[3, 3]), 0.0613)
    x = requantize(b.Resize(x, "", np.float32([1, 1, 2, 2])), 0.0613)
    x = requantize(b.Concat(requantize(b.Sigmoid(x), 0.0079), requantize(b.LeakyRelu(x)), axis=1))
    features = requantize(b.Conv(x, add_weights(6, 16, 1, 1)))
    pooled = requantize(b.Flatten(requantize(b.GlobalAveragePool(features), 0.0431)), 0.0431)
    outputs = [
        b.QuantizeLinear(y, np.float32(0.0517), zero_point) for y in (features, b.Gemm(pooled, add_weights(6, 4)))
    ]
    optimized = save_optimized_model(b, outputs, level, tmp_path)
    if level == LEVELS.ORT_ENABLE_ALL:
        assert "NhwcMaxPool" in {node.op_type for node in optimized.graph.node}
    assert_all_close(ingot.evaluate(optimized.SerializeToString(), b.feeds), run_peer(b.model(*outputs), b.feeds), 1)

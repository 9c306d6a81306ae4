"""HVX kernels under QEMU, in checked builds, which trap on the misaligned accesses that QEMU would let pass."""

import json
import os
from pathlib import Path

import numpy as np
import onnx_builder
import pytest
from tflite_builder import NONE, RELU, RELU6, SAME, VALID, Builder, window

FOLDER = os.environ.get("INGOT_TEST_MODELS")
QUANTIZED = (
    sorted(
        path
        for kind in ("*int8*", "*int16*", "*qop*", "audio/wake*", "audio/dtln*")
        for path in Path(FOLDER).glob(kind)
    )
    if FOLDER
    else []
)


@pytest.fixture
def on_dsp(cli, tmp_path):
    """Gives the outputs of a model on the DSP and on the CPU."""

    def run(model, feeds, threads=2):
        (tmp_path / "model").write_bytes(model)
        inputs = []
        for name, array in feeds.items():
            np.save(tmp_path / f"{name}.npy", array)
            inputs += ["--input", f"{name}={name}.npy"]
        for device in ("qemu:hexagon", "cpu"):
            options = ["--device", device, "--threads", threads, "--output-dir", device]
            cli("run", "model", *inputs, *options, env={"INGOT_CHECKED": "1"})
        pairs = [(path, tmp_path / "cpu" / path.name) for path in sorted((tmp_path / "qemu:hexagon").iterdir())]
        assert pairs
        return [(np.load(dsp), np.load(cpu)) for dsp, cpu in pairs]

    return run


def layer(b, x, channels, size=1, stride=1, activation=NONE, depthwise=False):
    """A convolution whose result is an output, so that each layer is compared."""
    axis = 3 if depthwise else 0
    shape = (1, size, size, channels) if depthwise else (channels, size, size, x.shape[3])
    weights = b.weights(shape, x.dtype, axis if x.dtype == np.int8 else None)
    height, width = (-(-length // stride) for length in x.shape[1:3])
    result = b.ranged((1, height, width, channels), x.dtype, 4 * np.sqrt(np.prod(shape) / channels))
    options = dict(padding=SAME, strideH=stride, strideW=stride, fusedActivationFunction=activation)
    operands = [x, weights, b.bias(channels, x, weights)]
    if depthwise:
        return b.op("DEPTHWISE_CONV_2D", operands, result, "DepthwiseConv2D", depthMultiplier=1, **options)
    return b.op("CONV_2D", operands, result, "Conv2D", **options)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_tflite_layers_give_the_bytes_of_the_cpu(on_dsp, dtype):
    b = Builder()
    x = layer(b, b.input(b.ranged((1, 21, 19, 3), dtype)), 24, size=3, activation=RELU6)
    x = layer(b, x, 24, size=5, stride=2, depthwise=True)
    wide = layer(b, layer(b, x, 144, activation=RELU), 144, size=3, depthwise=True)
    x = b.op("ADD", [x, layer(b, wide, 24)], b.ranged(x.shape, dtype, 40), "Add")
    b.op("TANH", [x], b.tensor(x.shape, dtype, 1 / 128, 128 * (dtype == np.uint8)))
    layer(b, x, 261, size=3, stride=2)
    for found, expected in on_dsp(b.bytes(), b.random_feeds()):
        np.testing.assert_array_equal(found, expected)


def test_narrow_depthwise_layers_compile(on_dsp):
    b = Builder()
    for channel_count, size in [(32, 5), (8, 9), (40, 5), (64, 6)]:
        x = b.input(b.ranged((1, size, 1, channel_count), np.int8))
        weights = b.weights((1, size, 1, channel_count), np.int8, 3)
        operands = [x, weights, b.bias(channel_count, x, weights)]
        result = b.ranged((1, 1, 1, channel_count), np.int8, 10)
        b.op("DEPTHWISE_CONV_2D", operands, result, "DepthwiseConv2D", **window(VALID, (1, 1), depthMultiplier=1))
    for actual, expected in on_dsp(b.bytes(), b.random_feeds()):
        np.testing.assert_array_equal(actual, expected)


def test_minimum_and_maximum_keep_nan(on_dsp):
    b = onnx_builder.Builder()
    x, y = b.input(np.float32([np.nan, 1, -2])), b.input(np.float32([0, np.nan, 3]))
    (relu, _), (minimum, _) = on_dsp(b.model(b.Relu(x), b.Min(x, y)), b.feeds)
    np.testing.assert_array_equal(relu, [np.nan, 1, 0])
    np.testing.assert_array_equal(minimum, [np.nan, np.nan, -2])


def test_requantization_gives_the_bytes_of_the_cpu(on_dsp):
    b = onnx_builder.Builder()

    def real(shape, scale, zero):
        return b.DequantizeLinear(b.input(b.random(*shape, dtype=np.uint8)), np.float32(scale), np.uint8(zero))

    def quantized(x, scale):
        return b.QuantizeLinear(x, np.float32(scale), np.uint8(100))

    x, other, gate = real((1, 40, 9, 9), 0.02, 7), real((1, 40, 9, 9), 0.05, 131), real((1, 40, 1, 1), 1 / 255, 0)
    scales = b.rng.uniform(1e-4, 4e-3, 40).astype(np.float32)
    weights = b.DequantizeLinear(b.random(40, 40, 3, 3, dtype=np.int8), scales, axis=0)
    sums = b.Conv(x, weights, b.random(40), pads=[1, 1, 1, 1])
    mean = b.AveragePool(other, kernel_shape=[2, 2])
    image = b.Transpose(b.input(b.random(1, 3, 15, 13)), perm=[0, 2, 3, 1])
    results = [(image, 0.03), (b.Relu(sums), 0.2), (b.Add(x, other), 0.07), (b.Mul(other, gate), 0.03), (mean, 0.0113)]
    for found, expected in on_dsp(b.model(*(quantized(*result) for result in results)), b.feeds):
        np.testing.assert_array_equal(found, expected)


def test_float_inputs_are_quantized_from_their_bits(on_dsp):
    b = onnx_builder.Builder()
    special = [0, -0.0, 1e-45, np.inf, -np.inf, np.nan, 3e38, -3e38]
    x = b.input(np.concatenate([special, np.arange(-300, 300) / 8]).astype(np.float32))
    ((found, expected),) = on_dsp(b.model(b.QuantizeLinear(x, np.float32(0.25), np.int8(3))), b.feeds)
    np.testing.assert_array_equal(found, expected)


def test_floats_run_in_scalar_code_and_compile_says_so(on_dsp, cli):
    b = onnx_builder.Builder()
    x = b.MatMul(b.input(b.random(5, 9)), b.random(9, 7))
    doubles = b.Cast(x, to=11)
    results = b.Softmax(x), b.Sqrt(b.Abs(x)), b.Div(b.Sqrt(b.Mul(doubles, doubles)), np.float64(3))
    for found, expected in on_dsp(b.model(*results), b.feeds):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    assert "run in scalar code" in cli("compile", "model", "--target", "hexagonv73", "-o", "net").stderr
    assert all(
        step["kernel"].endswith("scalar") for step in json.loads(cli("inspect", "net", "--json").stdout)["steps"]
    )


@pytest.mark.parametrize("path", QUANTIZED, ids=lambda path: path.stem)
def test_model(cli, path):
    cli("verify", path, "--device", "qemu:hexagon", "--threads", 2, env={"INGOT_CHECKED": "1"})

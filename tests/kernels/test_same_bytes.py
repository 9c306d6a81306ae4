"""Quantised ONNX networks give the same bytes on every target."""

import numpy as np
import onnx
import pytest
from onnx_builder import Builder
from onnxruntime import quantization

import ingot

TARGETS = {
    "generic": "cpu",
    "cortex-a76": "qemu:aarch64",
    "hexagonv66": "qemu:hexagon",
    "cortex-m4": "qemu:cortex-m4",
    "cortex-m55": "qemu:cortex-m55",
}


def build_float_network():
    """Convolutions, pools, resizes and element-wise layers, as in a small detector."""
    b = Builder(opset=21)

    def add_conv(x, in_channels, out_channels, size, **attributes):
        weights = b.random(out_channels, in_channels, size, size) / np.float32(np.sqrt(in_channels) * size)
        return b.Conv(x, weights, b.random(out_channels), pads=[size // 2] * 4, **attributes)

    def upsample(x, mode):
        return b.Resize(x, "", np.float32([1, 1, 2, 2]), mode=mode)

    stem = b.LeakyRelu(add_conv(b.input(b.random(1, 3, 12, 12)), 3, 8, 3), alpha=0.1)
    x = add_conv(b.MaxPool(stem, kernel_shape=[2, 2], strides=[2, 2]), 1, 8, 3, group=8)
    x = b.Mul(x, b.Sigmoid(x))
    gate = b.HardSigmoid(add_conv(b.GlobalAveragePool(x), 8, 8, 1))
    x = b.Add(b.Relu(add_conv(b.Mul(x, gate), 8, 8, 1)), b.AveragePool(x, kernel_shape=[2, 3], pads=[0, 1, 1, 1]))
    transposed = b.ConvTranspose(x, b.random(8, 8, 2, 2) / np.float32(3), strides=[2, 2])
    x = b.Concat(b.Sub(upsample(x, "linear"), stem), upsample(x, "nearest"), transposed, axis=1)
    proto = b.proto(b.Tanh(add_conv(x, 24, 5, 3)), b.ReduceMean(x, np.int64([2, 3])))
    return onnx.shape_inference.infer_shapes(proto), b.feeds


@pytest.fixture(scope="module", params=["QUInt8", "QInt8", "QUInt16"])
def network(request, tmp_path_factory):
    proto, feeds = build_float_network()
    path = tmp_path_factory.mktemp("qdq") / "model.onnx"

    class Calibration(quantization.CalibrationDataReader):
        samples = iter([feeds])

        def get_next(self):
            return next(self.samples, None)

    activation_type = quantization.QuantType[request.param]
    quantization.quantize_static(proto, path, Calibration(), per_channel=True, activation_type=activation_type)
    return path, feeds


def test_every_target_gives_the_same_bytes(cli, tmp_path, network):
    path, feeds = network
    np.save(tmp_path / "image.npy", *feeds.values())
    cli("verify", path, "--input", "image.npy")
    expected = ingot.InferenceSession(path).run(None, feeds)
    for target, device in TARGETS.items():
        outputs = ingot.InferenceSession(path, device=device, target=target).run(None, feeds)
        for actual, reference in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(actual, reference, err_msg=target)


@pytest.mark.parametrize("target", TARGETS)
def test_ties_round_to_even(target):
    b = Builder()
    left, right = b.random(2, 2048, dtype=np.int8)
    zero = np.int8(0)
    real_left, real_right = (b.DequantizeLinear(b.input(x), np.float32(0.1), zero) for x in (left, right))
    halves = b.DequantizeLinear(np.int8([[1]]), np.float32(0.5), zero)
    row = b.Reshape(real_left, np.int64([1, 1, 1, -1]))
    results = [
        (b.Add(real_left, real_right), 0.2, (left.astype(int) + right) / 2),
        (b.MatMul(b.Reshape(real_left, np.int64([-1, 1])), halves), 0.1, left / 2),
        (b.AveragePool(row, kernel_shape=[1, 6]), 0.1, np.convolve(left, np.ones(6), "valid") / 6),
        (
            b.Resize(row, "", np.float32([1, 1, 1, 2]), mode="linear"),
            0.1,
            np.interp(np.arange(4096) / 2 - 0.25, np.arange(2048), left),
        ),
    ]
    model = b.model(*(b.QuantizeLinear(x, np.float32(scale), zero) for x, scale, _ in results))
    outputs = ingot.InferenceSession(model, device=TARGETS[target], target=target).run(None, b.feeds)
    for actual, (_, _, exact) in zip(outputs, results, strict=True):
        np.testing.assert_array_equal(actual.ravel(), np.rint(exact))

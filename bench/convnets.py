"""Image classifiers, with batch norms folded into their convolutions as the exporter leaves them."""

from collections.abc import Callable

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from bench.builder import Builder, Value

CLASSES = 1000

Activation = Callable[[Builder, Value], Value]


def identity(b: Builder, x: Value) -> Value:
    return x


def relu(b: Builder, x: Value) -> Value:
    return b.node("Relu", x)


def relu6(b: Builder, x: Value) -> Value:
    return b.node("Clip", x, 0.0, 6.0)


def hard_swish(b: Builder, x: Value) -> Value:
    return b.node("HardSwish", x)


def hard_sigmoid(b: Builder, x: Value) -> Value:
    return b.node("HardSigmoid", x, alpha=1 / 6)


def sigmoid(b: Builder, x: Value) -> Value:
    return b.node("Sigmoid", x)


def silu(b: Builder, x: Value) -> Value:
    return b.node("Mul", x, sigmoid(b, x))


def _window(size: int, stride: int, pad: int | None = None) -> dict[str, list[int]]:
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2 if pad is None else pad] * 4}


def _pooled(b: Builder, x: Value) -> Value:
    return b.node("Flatten", b.node("GlobalAveragePool", x), axis=1)


def resnet(b: Builder, depth: int) -> Value:
    """With timm's pretrained weights, whose names give the structure."""
    weights = load_file(hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))

    def conv(x: Value, name: str, norm: str, stride: int = 1) -> Value:
        kernel = weights[f"{name}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        return b.node("Conv", x, kernel * scale[:, None, None, None], bias, **_window(kernel.shape[2], stride))

    x = b.node("MaxPool", relu(b, conv(b.input, "conv1", "bn1", 2)), **_window(3, 2))
    for block in sorted({name.split(".conv")[0] for name in weights if ".conv1." in name}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        length, strided = (3, 2) if f"{block}.conv3.weight" in weights else (2, 1)
        y = x
        for n in range(1, length + 1):
            y = conv(y if n == 1 else relu(b, y), f"{block}.conv{n}", f"{block}.bn{n}", stride if n == strided else 1)
        if f"{block}.downsample.0.weight" in weights:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = relu(b, b.node("Add", y, x))
    return b.node("Gemm", _pooled(b, x), weights["fc.weight"], weights["fc.bias"], transB=1)


def _conv(
    b: Builder,
    x: Value,
    channels: int,
    size: int = 1,
    stride: int = 1,
    groups: int = 1,
    pad: int | None = None,
    gain: float = 1.0,
) -> Value:
    """Random weights under a batch norm calibrated on the sample, so that values keep their range."""
    kernel = b.normal(1, channels, x.sample.shape[1] // groups, size, size)
    window = _window(size, stride, pad)
    raw = b.preview("Conv", x, kernel, group=groups, **window)
    scale = gain * b.random.uniform(0.7, 1.3, channels) / np.sqrt(raw.var(axis=(0, 2, 3)) + 1e-2)
    bias = gain * (b.normal(0.2, channels) + 0.5) - raw.mean(axis=(0, 2, 3)) * scale
    return b.node("Conv", x, kernel * scale[:, None, None, None], bias, group=groups, **window)


def _dense(b: Builder, x: Value, width: int) -> Value:
    """A linear layer, or a pointwise convolution if x is a pooled image."""
    depth = x.sample.shape[1]
    weights, bias = b.normal(depth**-0.5, width, depth), b.normal(0.1, width)
    if x.sample.ndim == 2:
        return b.node("Gemm", x, weights, bias, transB=1)
    return b.node("Conv", x, weights[:, :, None, None], bias, **_window(1, 1))


def _excite(squeezed: int, inner: Activation, gate: Activation) -> Activation:
    def apply(b: Builder, x: Value) -> Value:
        summary = inner(b, _dense(b, b.node("GlobalAveragePool", x), squeezed))
        return b.node("Mul", gate(b, _dense(b, summary, x.sample.shape[1])), x)

    return apply


def _inverted_residual(
    b: Builder,
    x: Value,
    hidden: int,
    channels: int,
    size: int,
    stride: int,
    activation: Activation,
    excite: Activation = identity,
) -> Value:
    y = x if hidden == x.sample.shape[1] else activation(b, _conv(b, x, hidden))
    y = excite(b, activation(b, _conv(b, y, hidden, size, stride, groups=hidden)))
    if stride == 1 and channels == x.sample.shape[1]:
        return b.node("Add", x, _conv(b, y, channels, gain=0.3))
    return _conv(b, y, channels)


def mobilenet_v2(b: Builder) -> Value:
    x = relu6(b, _conv(b, b.input, 32, 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, channels, repeats, stride in stages:
        for n in range(repeats):
            x = _inverted_residual(b, x, expansion * x.sample.shape[1], channels, 3, 1 if n else stride, relu6)
    return _dense(b, _pooled(b, relu6(b, _conv(b, x, 1280))), CLASSES)


def mobilenet_v3_large(b: Builder) -> Value:
    x = hard_swish(b, _conv(b, b.input, 16, 3, 2))
    # Hidden and output channels, window, stride, and the channels of squeeze-and-excite.
    blocks = [
        (16, 16, 3, 1, 0), (64, 24, 3, 2, 0), (72, 24, 3, 1, 0), (72, 40, 5, 2, 24), (120, 40, 5, 1, 32),
        (120, 40, 5, 1, 32), (240, 80, 3, 2, 0), (200, 80, 3, 1, 0), (184, 80, 3, 1, 0), (184, 80, 3, 1, 0),
        (480, 112, 3, 1, 120), (672, 112, 3, 1, 168), (672, 160, 5, 2, 168), (960, 160, 5, 1, 240),
        (960, 160, 5, 1, 240),
    ]  # fmt: skip
    for hidden, channels, size, stride, squeezed in blocks:
        excite = _excite(squeezed, relu, hard_sigmoid) if squeezed else identity
        x = _inverted_residual(b, x, hidden, channels, size, stride, relu if channels <= 40 else hard_swish, excite)
    x = _pooled(b, hard_swish(b, _conv(b, x, 960)))
    return _dense(b, hard_swish(b, _dense(b, x, 1280)), CLASSES)


def efficientnet_b0(b: Builder) -> Value:
    x = silu(b, _conv(b, b.input, 32, 3, 2))
    stages = [
        (1, 16, 1, 3, 1), (6, 24, 2, 3, 2), (6, 40, 2, 5, 2), (6, 80, 3, 3, 2),
        (6, 112, 3, 5, 1), (6, 192, 4, 5, 2), (6, 320, 1, 3, 1),
    ]  # fmt: skip
    for expansion, channels, repeats, size, stride in stages:
        for n in range(repeats):
            before = x.sample.shape[1]
            excite = _excite(before // 4, silu, sigmoid)
            x = _inverted_residual(b, x, expansion * before, channels, size, 1 if n else stride, silu, excite)
    return _dense(b, _pooled(b, silu(b, _conv(b, x, 1280))), CLASSES)


def squeezenet(b: Builder) -> Value:
    """Version 1.1."""
    x = relu(b, _conv(b, b.input, 64, 3, 2, pad=0))
    for stage in [(16, 16), (32, 32), (48, 48, 64, 64)]:
        x = b.node("MaxPool", x, ceil_mode=1, **_window(3, 2, 0))
        for squeezed in stage:
            y = relu(b, _conv(b, x, squeezed))
            x = b.node("Concat", *(relu(b, _conv(b, y, 4 * squeezed, size)) for size in (1, 3)), axis=1)
    return _pooled(b, relu(b, _conv(b, x, CLASSES)))

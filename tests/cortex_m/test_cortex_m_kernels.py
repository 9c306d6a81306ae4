"""Each Cortex-M instruction set's tiles and helpers, run through the agent and held against TFLite."""

import numpy as np
import pytest
from tflite_builder import NONE, RELU, SAME, VALID, Builder, run_litert, run_micro, weighted, window

BOARDS = {"cortex-m0": "qemu:cortex-m4", "cortex-m4": "qemu:cortex-m4", "cortex-m55": "qemu:cortex-m55"}
ORACLES = {np.int8: run_micro, np.int16: run_micro, np.uint8: run_litert, np.float32: run_litert}


@pytest.mark.parametrize("target", BOARDS)
@pytest.mark.parametrize("dtype", ORACLES)
def test_layers(target, dtype):
    """Odd sizes leave short tiles, partial vectors and padding on every side."""
    b = Builder()

    def layer(name, table, x, weights_shape, axis, shape, **options):
        operands = [x, *weighted(b, x, weights_shape, axis)]
        return b.op(name, operands, b.ranged(shape, dtype, 25), table, **options)

    x = b.input(b.ranged((1, 5, 14, 3), dtype))
    x = layer("CONV_2D", "Conv2D", x, (12, 3, 2, 3), 0, (1, 5, 14, 12), **window(SAME, (1, 1), RELU))
    y = layer(
        "DEPTHWISE_CONV_2D", "DepthwiseConv2D", x, (1, 3, 3, 12), 3, x.shape, **window(SAME, (1, 1), depthMultiplier=1)
    )
    x = b.op("ADD", [x, y], b.ranged(x.shape, dtype, 40), "Add")
    x = layer("CONV_2D", "Conv2D", x, (7, 3, 3, 12), 0, (1, 3, 7, 7), **window(SAME, (2, 2), NONE))
    x = layer(
        "DEPTHWISE_CONV_2D",
        "DepthwiseConv2D",
        x,
        (1, 2, 4, 7),
        3,
        (1, 2, 2, 7),
        **window(VALID, (1, 2), depthMultiplier=1),
    )
    layer("FULLY_CONNECTED", "FullyConnected", x, (5, 28), 0, (1, 5))
    b.check(ORACLES[dtype], runs=1, device=BOARDS[target], target=target)


def test_helium_converts_with_power_of_two_scales():
    """clang merges these into a fixed-point VCVT, and can encode the wrong shift if its value is also a constant."""
    b = Builder()
    x = b.input(b.ranged((4,), np.int8))
    probabilities = b.op("LOGISTIC", [x], b.tensor((4,), np.int8, 1 / 256, -128))
    b.op("DEQUANTIZE", [probabilities], b.tensor((4,), np.float32))
    for shift in (1, 3, 7):
        quantized = b.input(b.tensor((20,), np.int8, 2.0**-shift, -shift))
        b.op("DEQUANTIZE", [quantized], b.tensor((20,), np.float32))
    b.check(run_micro, runs=1, device="qemu:cortex-m55")


def test_extreme_weights_and_activations():
    """Up to and past what the recoding of weights in pairs can hold."""
    b = Builder()
    for depth, weight in [(344, 127), (344, -127), (348, 127), (8, -128)]:
        x = b.input(b.tensor((2, depth), np.int8, 1.0), np.repeat([[-128], [127]], depth, axis=1))
        weights = b.constant(np.tile([[weight, weight], [weight, 1]], depth // 2), np.int8, scale=1.0)
        b.op("FULLY_CONNECTED", [x, weights, None], b.tensor((2, 2), np.int8, 140.0 * depth), "FullyConnected")
    b.check(run_micro, runs=1, device="qemu:cortex-m4")


@pytest.mark.parametrize("target", ["cortex-m0", "cortex-m4"])
def test_arithmetic_that_the_core_lacks(target):
    b = Builder()
    x, y = (b.input(b.tensor((16,), np.float32)) for _ in range(2))
    b.op("DIV", [b.op("SQRT", [b.op("ABS", [x], b.like(x))], b.like(x)), y], b.like(x), "Div")
    b.op("TANH", [x], b.like(x))
    longs = b.input(b.tensor((16,), np.int64), b.rng.integers(-(2**44), 2**44, 16))
    b.op("MUL", [longs, b.input(b.like(longs))], b.like(longs), "Mul")
    b.op("FLOOR_MOD", [longs, b.input(b.like(longs), b.rng.integers(1, 2**34, 16) * ([1, -1] * 8))], b.like(longs))
    b.op("CAST", [longs], b.like(x))
    b.op("CAST", [b.op("CAST", [x], b.tensor((16,), np.float64))], b.like(longs))
    integers = b.input(b.tensor((16,), np.int32))
    b.op("FLOOR_DIV", [integers, b.input(b.like(integers), [7, -3] * 8)], b.like(integers))
    b.check(run_litert, runs=1, device=BOARDS[target], target=target)

"""Operators that compute, against TFLite Micro where it has them and LiteRT's reference kernels elsewhere."""

import numpy as np
import pytest
from tflite_builder import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Builder,
    run_litert,
    run_litert_optimized,
    run_micro,
    weighted,
    window,
)

import ingot

ORACLES = {np.int8: run_micro, np.int16: run_micro, np.uint8: run_litert, np.float32: run_litert}
every_type = pytest.mark.parametrize("dtype", ORACLES)


@every_type
def test_products(dtype):
    b = Builder()
    x = b.input(b.ranged((2, 7, 8, 6), dtype))

    def result(*shape):
        return b.ranged(shape, dtype, 30)

    b.op("CONV_2D", [x, *weighted(b, x, (5, 3, 2, 6), 0)], result(2, 4, 3, 5), "Conv2D", **window(SAME, (2, 3), RELU6))
    dilated = window(VALID, (1, 1), dilationHFactor=2, dilationWFactor=3)
    b.op("CONV_2D", [x, *weighted(b, x, (4, 2, 3, 3), 0)], result(2, 5, 2, 4), "Conv2D", **dilated)
    doubled = window(SAME, (2, 1), RELU, depthMultiplier=2)
    b.op("DEPTHWISE_CONV_2D", [x, *weighted(b, x, (1, 3, 3, 12), 3)], result(2, 4, 8, 12), "DepthwiseConv2D", **doubled)
    for per_channel in (False, True):
        operands = [x, *weighted(b, x, (9, 48), 0, per_channel)]
        b.op("FULLY_CONNECTED", operands, result(14, 9), "FullyConnected")
    operands = [x, weighted(b, x, (3, 6), 0)[0], None]
    b.op("FULLY_CONNECTED", operands, result(2, 7, 8, 3), "FullyConnected", keepNumDims=True)
    b.check(ORACLES[dtype])


@every_type
def test_transpose_conv_with_unequal_strides_and_odd_padding(dtype):
    b = Builder()
    x = b.input(b.ranged((1, 4, 5, 3), dtype))
    for padding, size, stride, shape in [
        (SAME, (5, 4), (2, 3), (8, 15)),
        (SAME, (3, 6), (3, 2), (12, 10)),
        (VALID, (3, 2), (2, 3), (9, 14)),
    ]:
        weights, bias = weighted(b, x, (2, *size, 3), 0)
        result = b.ranged((1, *shape, 2), dtype, 20)
        b.op("TRANSPOSE_CONV", [result.shape, weights, x, bias], result, "TransposeConv", **window(padding, stride))
    b.check(ORACLES[dtype])


def test_16_bit_sums_beyond_32_bits():
    b = Builder()
    weights = b.constant(np.full((3, 2000), 127), np.int8, scale=0.01)
    x = b.input(b.tensor((2, 2000), np.int16, 1e-4), b.rng.integers(20000, 32768, (2, 2000)) * [[1], [-1]])
    b.op("FULLY_CONNECTED", [x, weights, b.bias(3, x, weights)], b.tensor((2, 3), np.int16, 0.3), "FullyConnected")
    small = b.input(b.ranged((4, 5), np.int16))
    for bias_type, reach in [(np.int32, 10), (np.int64, 0.01)]:
        operands = [small, *weighted(b, small, (3, 5), 0, bias_type=bias_type)]
        b.op("FULLY_CONNECTED", operands, b.ranged((4, 3), np.int16, reach), "FullyConnected")
    # Enough results to show a multiplier that was worked out in float32.
    many = b.input(b.ranged((3000, 2), np.int16))
    operands = [many, *weighted(b, many, (8, 2), 0, per_channel=False, bias_type=np.int32)]
    b.op("FULLY_CONNECTED", operands, b.ranged((3000, 8), np.int16), "FullyConnected")
    b.check(run_micro)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32])
def test_batch_matmul(dtype):
    b = Builder()
    x, y = b.input(b.ranged((2, 1, 5, 5), dtype)), b.input(b.ranged((3, 5, 5), dtype))
    for first, second in [(False, False), (True, True)]:
        b.op("BATCH_MATMUL", [x, y], b.ranged((2, 3, 5, 5), dtype, 40), "BatchMatMul", adjX=first, adjY=second)
    b.check(ORACLES[dtype])


@every_type
def test_two_operands(dtype):
    b = Builder()
    x, y = b.input(b.ranged((2, 9, 11, 8), dtype)), b.input(b.ranged((9, 1, 8), dtype, 3))
    for name, table in [("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul")]:
        for activation in (NONE, RELU_N1_TO_1):
            b.op(name, [x, y], b.ranged(x.shape, dtype, 8), table, fusedActivationFunction=activation)
    b.op("MAXIMUM", [x, b.input(b.like(x))], b.like(x))
    if dtype != np.uint8:
        b.op("SQUARED_DIFFERENCE", [x, y], b.ranged(x.shape, dtype, 30))
    if dtype != np.int16:
        divisor = b.ranged((8,), dtype)
        b.input(divisor, np.array([-90, -31, -7, -1, 1, 2, 64, 100]) + divisor.zero)
        # For a dividend near zero TFLite shifts by more than 31 bits, which C++ leaves undefined.
        dividend = b.ranged((200, 1), dtype)
        b.input(dividend, np.r_[-104:-4, 4:104][:, None] + dividend.zero)
        b.op("DIV", [dividend, divisor], b.ranged((200, 8), dtype, 8), "Div")
        b.op("PRELU", [x, y], b.ranged(x.shape, dtype))
        for name in ("LESS", "GREATER_EQUAL", "NOT_EQUAL"):
            b.op(name, [x, y], b.tensor(x.shape, np.bool_))
    if dtype in (np.int8, np.float32):
        # Micro's ADD_N subtracts the zero point once too often, so it is an oracle only for a zero point of 0.
        terms = [b.input(b.tensor(x.shape, dtype, x.scale)) for _ in range(3)]
        b.op("ADD_N", terms, b.ranged(x.shape, dtype, 10))
    b.check(ORACLES[dtype])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_sums_of_every_pair_of_bytes(dtype):
    b = Builder()
    every = np.arange(256).astype(dtype)
    x = b.input(b.ranged((256, 256), dtype), np.repeat(every, 256).reshape(256, 256))
    for reach in (0.5, 3, 20):
        y = b.input(b.ranged((256, 256), dtype, reach), np.tile(every, (256, 1)))
        for name, activation in [("ADD", NONE), ("ADD", RELU), ("SUB", RELU6)]:
            b.op(name, [x, y], b.ranged(x.shape, dtype, 6), name.title(), fusedActivationFunction=activation)
    b.check(ORACLES[dtype], runs=1)


def sweep(b, dtype, reach):
    """An input that takes every 8-bit value, or every seventh 16-bit one."""
    if dtype == np.float32:
        return b.input(b.tensor((4, 64), dtype), np.linspace(-reach, reach, 256).reshape(4, 64))
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, 7 if dtype == np.int16 else 1)
    return b.input(b.ranged((1, values.size), dtype, reach), values[None])


def unit(b, x, bits, zeros):
    """A result like x, with the fixed quantisation that some operators need: `zeros` is for int8 and uint8."""
    if x.dtype == np.float32:
        return b.like(x)
    if x.dtype == np.int16:
        return b.tensor(x.shape, x.dtype, 2.0**-15)
    return b.tensor(x.shape, x.dtype, 2.0**-bits, zeros[int(x.dtype == np.uint8)])


@every_type
def test_activations(dtype):
    b = Builder()
    for reach in (0.7, 8, 30):
        x = sweep(b, dtype, reach)
        b.op("LOGISTIC", [x], unit(b, x, 8, (-128, 0)))
        b.op("TANH", [x], unit(b, x, 7, (0, 128)))
        b.op("RELU", [x], b.ranged(x.shape, dtype, reach))
        b.op("RELU6", [x], b.like(x))
        b.op("LEAKY_RELU", [x], b.ranged(x.shape, dtype, reach), "LeakyRelu", alpha=0.2)
        if dtype != np.int16:
            b.op("HARD_SWISH", [x], b.ranged(x.shape, dtype, reach))
        if dtype in (np.int8, np.float32):
            b.op("ELU", [x], b.ranged(x.shape, dtype, reach))
        if dtype != np.uint8:
            b.op("ABS", [x], b.ranged(x.shape, dtype, reach))
    if dtype in (np.int8, np.uint8):
        # The scales that calibration gives a layer which is all but dead.
        for reach in (1e-6, 1e-3):
            b.op("HARD_SWISH", [sweep(b, dtype, 1e-6)], b.ranged(x.shape, dtype, reach))
    if dtype in (np.int8, np.int16):
        x = b.input(b.tensor((120,), dtype, 0.02), np.arange(120) * (np.iinfo(dtype).max // 127))
        b.op("RSQRT", [x], b.ranged(x.shape, dtype))
    b.check(ORACLES[dtype], runs=1)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32])
def test_activations_that_micro_lacks(dtype):
    b = Builder()
    x = sweep(b, dtype, 4)
    b.op("EXP", [x], b.ranged(x.shape, dtype, 60))
    for approximate in (False, True):
        b.op("GELU", [x], b.ranged(x.shape, dtype), "Gelu", approximate=approximate)
    if dtype != np.int16:
        b.op("RELU_0_TO_1", [x], b.ranged(x.shape, dtype))
        b.op("RELU_N1_TO_1", [x], b.ranged(x.shape, dtype))
    positive = b.ranged((100,), dtype)
    b.input(positive, np.arange(1, 101) * (300 if dtype == np.int16 else 1) + positive.zero)
    for name in ("SQRT", "LOG"):
        b.op(name, [positive], b.ranged((100,), dtype))
    b.check(run_litert, runs=1)


@every_type
def test_rows(dtype):
    b = Builder()
    for shape, reach, beta in [((40, 10), 6, 1.0), ((3, 200), 20, 0.7), ((30, 3), 0.5, 1.0)]:
        x = b.input(b.ranged(shape, dtype, reach))
        b.op("SOFTMAX", [x], unit(b, x, 8, (-128, 0)), "Softmax", beta=beta)
        if dtype != np.int16:
            b.op("LOG_SOFTMAX", [x], unit(b, x, 4, (127, 255)))
            b.op("L2_NORMALIZATION", [x], unit(b, x, 7, (0, 128)), "L2Norm")
    b.check(ORACLES[dtype])


@every_type
def test_pools_and_reductions(dtype):
    b = Builder()
    x = b.input(b.ranged((2, 7, 9, 5), dtype))
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        options = window(SAME, (2, 3), RELU, filterHeight=3, filterWidth=4)
        b.op(name, [x], b.like(x, (2, 4, 3, 5)), "Pool2D", **options)
        b.op(name, [x], b.like(x, (2, 3, 7, 5)), "Pool2D", **window(VALID, (2, 1), filterHeight=2, filterWidth=3))
    b.op("MEAN", [x, [1, 2]], b.ranged((2, 1, 1, 5), dtype, 1), "Reducer", keepDims=True)
    b.op("MEAN", [x, [-1]], b.like(x, (2, 7, 9)), "Reducer")
    b.op("SUM", [x, [0, 2]], b.ranged((7, 5), dtype, 30), "Reducer")
    if dtype != np.int16:
        b.op("REDUCE_MAX", [x, [1]], b.like(x, (2, 9, 5)), "Reducer")
        for name, table in [("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")]:
            b.op(name, [x, [2]], b.tensor((2, 7, 5), np.int32), table, outputType=2)
    b.check(ORACLES[dtype])


@every_type
def test_resize(dtype):
    b = Builder()
    x = b.input(b.ranged((1, 5, 7, 3), dtype))
    for size in [(10, 14), (13, 4), (17, 25)]:
        for corners, centres in [(False, False), (True, False), (False, True)]:
            for name, table in [
                ("RESIZE_BILINEAR", "ResizeBilinear"),
                ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
            ]:
                b.op(name, [x, size], b.like(x, (1, *size, 3)), table, alignCorners=corners, halfPixelCenters=centres)
    # The two share these kernels, but Micro refuses some of the options.
    b.check(run_litert, runs=1)


def test_conversions():
    b = Builder()
    ties = b.input(b.tensor((1200,), np.float32), np.arange(-600, 600) / 8)
    for dtype in (np.int8, np.int16):
        b.op("QUANTIZE", [ties], b.tensor(ties.shape, dtype, 0.25, 3 * (dtype == np.int8)))
    for source, target in [(np.int8, np.uint8), (np.uint8, np.int8), (np.int16, np.int8), (np.int8, np.int16)]:
        x = sweep(b, source, 4)
        b.op("QUANTIZE", [x], b.ranged(x.shape, target))
        b.op("DEQUANTIZE", [x], b.tensor(x.shape, np.float32))
    b.check(run_micro, runs=1)


def test_plain_numbers():
    b = Builder()
    x = b.input(b.tensor((1, 3, 4, 6), np.float32))
    y = b.input(b.like(x))
    for name in ("SIN", "COS", "NEG", "FLOOR", "CEIL", "ROUND", "SQUARE", "SIGN", "ZEROS_LIKE"):
        b.op(name, [x], b.like(x))
    for name in ("FLOOR_DIV", "FLOOR_MOD", "ATAN2", "MINIMUM"):
        b.op(name, [x, y], b.like(x))
    b.op("POW", [b.op("ABS", [x], b.like(x)), y], b.like(x))
    b.op("CUMSUM", [x, 2], b.like(x), "Cumsum", exclusive=True, reverse=True)
    b.op("REDUCE_PROD", [x, [1, 1]], b.like(x, (1, 4, 6)), "Reducer")
    b.op("TOPK_V2", [x, 2], [b.like(x, (1, 3, 4, 2)), b.tensor((1, 3, 4, 2), np.int32)])
    b.op("L2_POOL_2D", [x], b.like(x), "Pool2D", **window(SAME, (1, 1), filterHeight=2, filterWidth=2))
    options = dict(radius=2, bias=1.5, alpha=0.3, beta=0.75)
    b.op("LOCAL_RESPONSE_NORMALIZATION", [x], b.like(x), "LocalResponseNormalization", **options)
    mask = b.op("GREATER", [x, y], b.tensor(x.shape, np.bool_))
    b.op("SELECT_V2", [b.op("LOGICAL_NOT", [mask], b.like(mask)), x, y], b.like(x))
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        b.op(name, [mask, [1]], b.like(mask, (1, 4, 6)), "Reducer")
    integers = b.input(b.tensor((9, 4), np.int32))
    for name in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "RIGHT_SHIFT"):
        b.op(name, [integers, [-7, 3, 1, 40]], b.like(integers))
    b.op("CAST", [x], b.tensor(x.shape, np.int32))
    # The reference kernel of the response normalisation leaves the last channel out of its window.
    b.check(run_litert_optimized)


def test_sums_that_overflow_32_bits_give_the_real_result():
    b = Builder()
    logits = b.input(b.tensor((1, 8193), np.int8, 0.1), np.zeros((1, 8193)))
    b.op("SOFTMAX", [logits], b.tensor(logits.shape, np.int16, 2.0**-16, -32768), "Softmax", beta=1.0)
    b.op("LOG_SOFTMAX", [logits], unit(b, logits, 4, (127, 255)))
    x = b.input(b.tensor((2, 140_000), np.int16, 0.01), np.repeat([[30_000], [-7]], 140_000, 1))
    b.op("MEAN", [x, [1]], b.tensor((2,), np.int16, 0.01), "Reducer")
    probabilities, logarithms, means = ingot.InferenceSession(b.bytes()).run(None, b.random_feeds())
    assert np.unique(probabilities).tolist() == [round(2**16 / 8193) - 32768]
    assert np.unique(logarithms).tolist() == [round(127 - 16 * np.log(8193))]
    assert means.tolist() == [30_000, -7]


def test_quantized_int32_tensors():
    b = Builder()
    x = b.input(b.tensor((2,), np.int32, 0.5, 2), [8, -4])
    b.op("RESHAPE", [x, [2]], b.tensor((2,), np.int32, 0.25))
    b.op("MUL", [x, x], b.like(x), "Mul")
    np.testing.assert_array_equal(ingot.evaluate(b.bytes(), b.random_feeds()), [[12, -12], [20, 20]])


def test_floor_division_just_below_an_integer():
    b = Builder()
    x = b.input(b.tensor((3,), np.float32), [1, 2, -1])
    b.op("FLOOR_DIV", [x, b.constant(0.1, np.float32)], b.like(x))
    assert ingot.InferenceSession(b.bytes()).run(None, b.random_feeds())[0].tolist() == [9, 19, -10]

"""Weight-only, hybrid and block-wise weights, and the types that operators convert between."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_builder import NONE, RELU, SAME, TANH, Builder, assert_same_results, run_litert, schema, window

import ingot

WINDOW = window(SAME, (1, 1))
# The weights' shape and channel axis, the operands for an input x of 1x2x2x128, the output shape, and the options.
WEIGHTED_OPERATORS = {
    "FULLY_CONNECTED": ((128, 128), 0, lambda x, w: [x, w, None], (4, 128), "FullyConnected", {}),
    "CONV_2D": ((128, 1, 1, 128), 0, lambda x, w: [x, w, None], (1, 2, 2, 128), "Conv2D", WINDOW),
    "DEPTHWISE_CONV_2D": ((1, 12, 12, 128), 3, lambda x, w: [x, w, None], (1, 2, 2, 128), "DepthwiseConv2D", WINDOW),
    "TRANSPOSE_CONV": (
        (128, 1, 1, 128),
        0,
        lambda x, w: [[1, 2, 2, 128], w, x],
        (1, 2, 2, 128),
        "TransposeConv",
        WINDOW,
    ),
    "BATCH_MATMUL": ((128, 128), 1, lambda x, w: [x, w], (1, 2, 2, 128), "BatchMatMul", {}),
    "EMBEDDING_LOOKUP": ((128, 128), 0, lambda x, w: [[5, 127], w], (2, 128), None, {}),
}


def build_weighted_model(name, add_weights):
    _, _, get_operands, output_shape, table, options = WEIGHTED_OPERATORS[name]
    b = Builder()
    data = b.rng.normal(size=(1, 2, 2, 128))
    data[..., 0] = 1000  # Rounding the activations to 8 bits would erase the others.
    x = b.input(b.tensor(data.shape, np.float32), data)
    b.op(name, get_operands(x, add_weights(b)), b.like(x, output_shape), table, **options)
    return b.bytes(), b.random_feeds()


def assert_computes_with_real_weights(name, add_weights, real_weights):
    (expected,) = ingot.evaluate(*build_weighted_model(name, lambda b: b.constant(real_weights, np.float32)))
    (actual,) = ingot.evaluate(*build_weighted_model(name, add_weights))
    np.testing.assert_allclose(actual, expected, atol=1e-6 * abs(expected).max())


def add_dequantize(b, weights):
    return b.op("DEQUANTIZE", [weights], b.tensor(weights.shape, np.float32), is_output=False)


@pytest.mark.parametrize("name", WEIGHTED_OPERATORS)
def test_weight_only_layers_keep_float_activations(name):
    shape, axis = WEIGHTED_OPERATORS[name][:2]
    rng = np.random.default_rng(1)
    integers, scales = rng.integers(-127, 128, shape), rng.uniform(0.01, 0.02, 128).astype(np.float32)
    real = np.moveaxis(np.moveaxis(integers, axis, -1) * scales, -1, axis)
    assert_computes_with_real_weights(
        name, lambda b: add_dequantize(b, b.constant(integers, np.int8, scale=scales, axis=axis)), real
    )


def add_int4_blocks(b, integers, scheme_name, scales, zero_points, **fields):
    flat = integers.astype(np.int8).ravel()
    weights = b.fill(b.tensor(integers.shape, np.int8), flat[::2] & 15 | flat[1::2] << 4)
    fields |= dict(
        scales=b.constant(scales).index, zeroPoints=-1 if zero_points is None else b.constant(zero_points).index
    )
    tensor = b.graph.tensors[weights.index]
    tensor.type = schema.TensorType.INT4
    tensor.quantization = schema.QuantizationParametersT(
        detailsType=getattr(schema.QuantizationDetails, scheme_name),
        details=getattr(schema, f"{scheme_name}T")(**fields),
    )
    return weights


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "BATCH_MATMUL", "EMBEDDING_LOOKUP"])
@pytest.mark.parametrize("is_dequantized", [False, True])
@pytest.mark.parametrize(
    ("scheme_name", "fields", "block_shape", "zero_points"),
    [
        ("BlockwiseQuantization", dict(blockSize=32), (1, 32), None),
        ("BlockwiseQuantization", dict(blockShape=[48, 50]), (48, 50), np.float32([[-0.5], [1], [2]])),
        ("MultiAxisQuantization", dict(quantizedDimensions=[0], blockSize=64), (1, 64), np.int8([[3, -2]])),
    ],
)
def test_blockwise_weights(name, is_dequantized, scheme_name, fields, block_shape, zero_points):
    rng = np.random.default_rng(2)
    integers = rng.integers(-8, 8, (128, 128))
    blocks = tuple(np.indices(integers.shape) // np.reshape(block_shape, (2, 1, 1)))
    scales = rng.uniform(0.01, 0.2, np.max(blocks, (1, 2)) + 1).astype(np.float16)
    offsets = np.broadcast_to(0 if zero_points is None else zero_points, scales.shape)

    def add_weights(b):
        weights = add_int4_blocks(b, integers, scheme_name, scales, zero_points, **fields)
        return add_dequantize(b, weights) if is_dequantized else weights

    assert_computes_with_real_weights(name, add_weights, (integers - offsets[blocks]) * scales[blocks].astype(float))


def test_blockwise_embedding_matches_litert():
    b = Builder()
    scales = b.rng.uniform(0.01, 0.2, (6, 2)).astype(np.float16)
    table = add_int4_blocks(b, b.rng.integers(-8, 8, (6, 64)), "BlockwiseQuantization", scales, None, blockSize=32)
    b.op("EMBEDDING_LOOKUP", [b.input(b.tensor((3,), np.int32), [5, 0, 2]), table], b.tensor((3, 64), np.float32))
    b.check(run_litert, runs=1)


@pytest.mark.parametrize("name", ["cint2_fp32_int4_e8m0_drq", "int2_fp32_int4_e8m0_drq"])
def test_2_bit_weights_with_a_quantization_spec(name):
    b = Builder()
    x = b.input(b.tensor((3, 128), np.float32), b.rng.normal(size=(3, 128)) * [[1], [0], [300]])
    weights = b.fill(b.tensor((128, 128), np.int8, b.rng.uniform(0.1, 1, 128)), b.rng.integers(0, 256, 4096, np.uint8))
    b.graph.tensors[weights.index].type = schema.TensorType.INT2
    spec = list(flexbuffers.Dumps({"spec": name, "act_dilation": 0.5}))
    b.op("FULLY_CONNECTED", [x, weights, b.weights((128,), np.float32)], b.like(x), "FullyConnected", quantSpec=spec)
    b.check(run_litert, runs=1)


def test_old_hybrid_files_store_signed_weights_as_uint8():
    def build(dtype):
        b = Builder()
        x = b.input(b.tensor((2, 4), np.float32))

        def add_weights(*shape):
            return b.constant(b.rng.integers(-127, 128, shape, np.int8).view(dtype), scale=0.01)

        def add_state(size):
            return b.tensor((2, size), np.float32, variable=True)

        bias = b.weights((3,), np.float32)
        b.op("FULLY_CONNECTED", [x, add_weights(3, 4), bias], b.like(x, (2, 3)), "FullyConnected")
        image = b.input(b.like(x, (1, 2, 2, 4)))
        b.op("CONV_2D", [image, add_weights(3, 2, 2, 4), bias], b.like(x, (1, 2, 2, 3)), "Conv2D", **WINDOW)
        b.op("EMBEDDING_LOOKUP", [[1, 0], add_weights(3, 4)], b.like(x))
        b.op("RNN", [x, add_weights(3, 4), add_weights(3, 3), bias, add_state(3)], b.like(x, (2, 3)), "RNN")
        b.op("SVDF", [x, add_weights(3, 4), add_weights(3, 2), bias, add_state(6)], b.like(x, (2, 3)), "SVDF", rank=1)
        gates = [add_weights(3, size) for size in [4] * 4 + [3] * 4]
        operands = [x, *gates, None, None, None, *[bias] * 4, None, None, add_state(3), add_state(3)]
        b.op("LSTM", operands, b.like(x, (2, 3)), "LSTM", fusedActivationFunction=TANH)
        return b.bytes(), b.random_feeds()

    for actual, expected in zip(ingot.evaluate(*build(np.uint8)), ingot.evaluate(*build(np.int8)), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_products_with_mixed_types():
    b = Builder()
    x, wide = b.input(b.ranged((3, 8), np.int8)), b.input(b.ranged((3, 8), np.int16))
    operands = [x, b.weights((5, 8), np.int8, 0), b.weights((5,), np.float32)]
    b.op("FULLY_CONNECTED", operands, b.tensor((3, 5), np.float32), "FullyConnected", fusedActivationFunction=RELU)
    b.op("FULLY_CONNECTED", [wide, b.weights((5, 8), np.int16), None], b.ranged((3, 5), np.int16, 20), "FullyConnected")
    symmetric = b.input(b.tensor(x.shape, np.int8, 0.1))
    b.op("BATCH_MATMUL", [symmetric, b.weights((8, 2), np.int8)], b.tensor((3, 2), np.int32), "BatchMatMul")
    b.check(run_litert)


def test_conversions_between_widths():
    b = Builder()
    x = b.input(b.tensor((2, 4), np.float32), np.arange(-4, 4).reshape(2, 4) * 3.25)
    for name, nibbles in [("QUANTIZE", b.tensor(x.shape, np.int8, 0.5, 1)), ("CAST", b.tensor(x.shape, np.int8))]:
        b.graph.tensors[nibbles.index].type = schema.TensorType.INT4
        b.op("CAST" if name == "CAST" else "DEQUANTIZE", [b.op(name, [x], nibbles, is_output=False)], b.like(x))
    channels = b.op("QUANTIZE", [x], b.tensor(x.shape, np.int8, [0.5, 0.25, 0.05, 1], [1, -3, 0, 9], axis=1))
    b.op("DEQUANTIZE", [channels], b.like(x))
    parts = b.op("BITCAST", [x], b.tensor((2, 4, 4), np.int8))
    b.op("BITCAST", [parts], b.tensor(x.shape, np.uint32))
    b.check(run_litert, runs=1)


def test_float16_rounds_after_each_operator():
    b = Builder()
    x, y = (b.input(b.tensor((64,), np.float16)) for _ in range(2))
    b.op("MUL", [b.op("ADD", [x, y], b.like(x), "Add", is_output=False), y], b.like(x), "Mul")
    feeds = b.random_feeds()
    np.testing.assert_array_equal(
        ingot.InferenceSession(b.bytes()).run(None, feeds), [(feeds["t0"] + feeds["t1"]) * feeds["t1"]]
    )


@pytest.mark.parametrize("activation", [NONE, RELU])
def test_activations_that_the_runtimes_reject(activation):
    b = Builder()
    x = b.input(b.tensor((1, 2), np.float32), [[-3, 4]])
    b.op("L2_NORMALIZATION", [x], b.like(x), "L2Norm", fusedActivationFunction=activation)
    b.op("CONCATENATION", [x, x], b.like(x, (2, 2)), "Concatenation", fusedActivationFunction=activation)
    row = np.float32([0 if activation == RELU else -3, 4])
    assert_same_results(b.bytes(), [b.random_feeds()], lambda *_: [[row[None] / 5, np.stack([row, row])]])


def test_unsupported_storage_is_rejected_by_name():
    b = Builder()
    x, weights = b.input(b.tensor((1, 4), np.float32)), b.weights((4, 4), np.int8)
    external, custom = b.like(weights), b.weights((4, 4), np.int8)
    b.graph.tensors[external.index].externalBuffer = 7
    b.graph.tensors[custom.index].quantization.detailsType = schema.QuantizationDetails.CustomQuantization
    b.graph.tensors[custom.index].quantization.details = schema.CustomQuantizationT()
    for operand, options in [
        (external, {}),
        (custom, {}),
        (weights, dict(weightsFormat=1)),
        (weights, dict(quantSpec=list(flexbuffers.Dumps({"spec": "other"})))),
    ]:
        b.op("FULLY_CONNECTED", [x, operand, None], b.like(x), "FullyConnected", **options)
    with pytest.raises(
        ingot.Error, match=r"(?s)external buffer 7.*custom or unknown.*weights_format 1.*quant_spec 'other'"
    ):
        ingot.compile(b.bytes())

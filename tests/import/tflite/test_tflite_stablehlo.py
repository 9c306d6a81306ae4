"""StableHLO operators, against LiteRT where it has a kernel and against NumPy elsewhere."""

import numpy as np
import pytest
from tflite_builder import Builder, assert_same_results, run_litert_optimized, schema

import ingot

GT, LT = 3, 5  # Comparison directions.


def add_body(b, name, dtype):
    """Returns the index of a subgraph that applies `name` to two scalars, or returns the second if `name` is None."""
    body = Builder(b)
    operands = [body.input(body.tensor((), dtype)) for _ in range(2)]
    if name:
        body.op(f"STABLEHLO_{name}", operands, body.tensor((), dtype))
    else:
        body.graph.outputs = [operands[1].index]
    return body.index


class Cases:
    """Collects operators and their expected results in one model."""

    def __init__(self):
        self.b = Builder()
        self.expected = []

    def add(self, name, arrays, expected, table=None, **options):
        b, expected = self.b, np.asarray(expected)
        inputs = [b.input(b.tensor(np.shape(x), np.asarray(x).dtype), x) for x in arrays]
        b.op(f"STABLEHLO_{name}", inputs, b.tensor(expected.shape, expected.dtype), table, **options)
        self.expected.append(expected)

    def draw(self, *shape):
        return self.b.rng.normal(size=shape).astype(np.float32)

    def check(self):
        assert_same_results(self.b.bytes(), [self.b.random_feeds()], lambda *_: [self.expected])


def test_elementwise_operators():
    cases = Cases()
    x, y = cases.draw(3, 5), cases.draw(3, 5)
    unary = dict(ABS=abs, CBRT=np.cbrt, COSINE=np.cos, EXPONENTIAL=np.exp, FLOOR=np.floor, NEGATE=np.negative)
    for name, function in (unary | dict(TANH=np.tanh, LOGISTIC=lambda v: 1 / (1 + np.exp(-v)))).items():
        cases.add(name, [x], function(x))
    cases.add("LOG", [abs(x)], np.log(abs(x)))
    cases.add("RSQRT", [abs(x)], abs(x) ** -0.5)
    cases.add("POWER", [abs(x), y], abs(x) ** y)
    binary = dict(ADD=np.add, SUBTRACT=np.subtract, MULTIPLY=np.multiply, DIVIDE=np.divide, REMAINDER=np.fmod)
    for name, function in (binary | dict(MAXIMUM=np.maximum, MINIMUM=np.minimum)).items():
        cases.add(name, [x, y], function(x, y))
    cases.add("ADD", [x > 0, y > 0], (x > 0) | (y > 0))
    integers, counts = np.int32([-7, 5, 3, 9]), np.int32([2, 31, 32, -1])
    cases.add("AND", [integers, counts], integers & counts)
    cases.add("OR", [integers, counts], integers | counts)
    cases.add("DIVIDE", [integers, counts], np.int32([-3, 0, 0, -9]))
    cases.add("SHIFT_LEFT", [integers, counts], np.int32([-28, -(2**31), 0, 0]))
    cases.add("SELECT", [x > 0, x, y], np.where(x > 0, x, y))
    cases.add("CLAMP", [np.float32(-0.5), x, abs(y)], np.clip(x, -0.5, abs(y)))
    cases.add("CONVERT", [x * 9], (x * 9).astype(np.int16))
    cases.add("CONVERT", [x], x.astype(np.float16))
    for direction, function in enumerate(
        [np.equal, np.not_equal, np.greater_equal, np.greater, np.less_equal, np.less]
    ):
        cases.add(
            "COMPARE",
            [x.round(), y.round()],
            function(x.round(), y.round()),
            "StablehloCompare",
            comparisonDirection=direction,
        )
    ordered = np.float32([-np.inf, -2, -1, -0.0, 0, 1, np.inf, np.nan])
    cases.add(
        "COMPARE", [ordered[:-1], ordered[1:]], [True] * 7, "StablehloCompare", comparisonDirection=LT, compareType=2
    )
    cases.check()


def test_rearrangements():
    cases = Cases()
    x, update = cases.draw(3, 4, 5), cases.draw(3, 2, 2)
    cases.add("RESHAPE", [x], x.reshape(6, 10))
    cases.add("TRANSPOSE", [x], x.transpose(2, 0, 1), "StablehloTranspose", permutation=[2, 0, 1])
    cases.add("CONCATENATE", [x, x[:, :1]], np.concatenate([x, x[:, :1]], 1), "StablehloConcatenate", dimension=1)
    expected = np.broadcast_to(x[0].T[:, None], (5, 2, 4))
    cases.add("BROADCAST_IN_DIM", [x[0]], expected, "StablehloBroadcastInDim", broadcastDimensions=[2, 0])
    bounds = dict(startIndices=[1, 0, 1], limitIndices=[3, 3, 5], strides=[1, 2, 3])
    cases.add("SLICE", [x], x[1:3, 0:3:2, 1:5:3], "StablehloSlice", **bounds)
    starts = list(np.int32([1, -2, 4]))
    cases.add("DYNAMIC_SLICE", [x, *starts], x[1:, :3, 3:], "StablehloDynamicSlice", sliceSizes=[2, 3, 2])
    updated = x.copy()
    updated[:, :2, 3:] = update
    cases.add("DYNAMIC_UPDATE_SLICE", [x, update, *starts], updated)
    cases.add("IOTA", [], np.indices((2, 3), np.float32)[1], "StablehloIota", iotaDimension=1)
    cases.check()


def test_reductions_products_and_sort():
    cases = Cases()
    b, x, y = cases.b, cases.draw(3, 4, 5), cases.draw(5, 2, 3)
    for name, array, initial, expected in [
        ("ADD", x, np.float32(2), x.sum((0, 2)) + 2),
        ("MAXIMUM", x, np.float32(1.5), x.max((0, 2), initial=1.5)),
        ("OR", x > 1.5, np.False_, (x > 1.5).any((0, 2))),
    ]:
        body = add_body(b, name, array.dtype)
        cases.add("REDUCE", [array, initial], expected, "StablehloReduce", dimensions=[2, 0], bodySubgraphIndex=body)
    axes = dict(
        lhsBatchingDimensions=[0], rhsBatchingDimensions=[2], lhsContractingDimensions=[2], rhsContractingDimensions=[0]
    )
    cases.add("DOT_GENERAL", [x, y], np.einsum("bik,kjb->bij", x, y), "StablehloDotGeneral", **axes)

    # [batch, feature, width] with weights [output, feature, width], to [width, batch, output].
    weights = cases.draw(2, 4, 3)
    padded = np.zeros((3, 4, 12), np.float32)
    padded[..., 2:11:2] = x
    windows = np.lib.stride_tricks.sliding_window_view(padded, 7, 2)[:, :, ::2, ::3]
    options = dict(windowStrides=[2], padding=[2, 1], lhsDilation=[2], rhsDilation=[3], windowReversal=[True])
    options |= dict(inputFeatureDimension=1, inputSpatialDimensions=[2], featureGroupCount=1, batchGroupCount=1)
    options |= dict(kernelInputFeatureDimension=1, kernelSpatialDimensions=[2])
    options |= dict(outputBatchDimension=1, outputFeatureDimension=2, outputSpatialDimensions=[0])
    cases.add(
        "CONVOLUTION",
        [x, weights],
        np.einsum("bfwk,ofk->wbo", windows, weights[..., ::-1]),
        "StablehloConvolution",
        **options,
    )

    for direction, expected in [(LT, np.sort(x, 1)), (GT, -np.sort(-x, 1))]:
        comparator = Builder(b)
        operands = [comparator.input(comparator.tensor((), np.float32)) for _ in range(2)]
        comparator.op(
            "STABLEHLO_COMPARE",
            operands,
            comparator.tensor((), np.bool_),
            "StablehloCompare",
            comparisonDirection=direction,
        )
        cases.add("SORT", [x], expected, "StablehloSort", dimension=1, comparatorSubgraphIndex=comparator.index)
    cases.check()


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_gather_and_scatter(dtype):
    b = Builder()
    x = b.input(b.tensor((3, 4, 2), dtype))
    # Some windows overlap, and some are partly or wholly out of bounds.
    starts = [[[0, 2], [1, 0], [2, 1]], [[0, 1], [1, 0], [0, 9]]]
    indices = b.input(b.tensor((2, 3, 2), np.int64), starts)
    options = dict(offsetDims=[2, 3], collapsedSliceDims=[0], startIndexMap=[1, 0], indexVectorDim=2)
    b.op("STABLEHLO_GATHER", [x, indices], b.like(x, (2, 3, 2, 2)), "StablehloGather", sliceSizes=[1, 2, 2], **options)
    rows = b.input(b.tensor((5, 1), np.int32), [[3], [0], [-1], [7], [1]])
    options = dict(offsetDims=[0, 2], collapsedSliceDims=[1], startIndexMap=[1], indexVectorDim=1)
    b.op("STABLEHLO_GATHER", [x, rows], b.like(x, (3, 5, 2)), "StablehloGather", sliceSizes=[3, 1, 2], **options)
    updates = b.input(b.like(x, (2, 3, 3, 2)))
    options = dict(updateWindowDims=[2, 3], insertedWindowDims=[0], scatterDimsToOperandDims=[1, 0], indexVectorDim=2)
    for name in ("ADD", "MULTIPLY", "MINIMUM", "MAXIMUM", None):
        options["updateComputationSubgraphIndex"] = add_body(b, name, dtype)
        b.op("STABLEHLO_SCATTER", [x, indices, updates], b.like(x), "StablehloScatter", **options)
    b.check(run_litert_optimized)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_padding_and_windows(dtype):
    b = Builder()
    x, fill = b.input(b.tensor((5, 6), dtype)), b.constant([3], dtype)
    options = dict(edgePaddingLow=[2, -3], edgePaddingHigh=[-1, 1], interiorPadding=[1, 2])
    b.op("STABLEHLO_PAD", [x, fill], b.like(x, (10, 14)), "StablehloPad", **options)
    b.op("DILATE", [x, [2, 3], fill], b.like(x, (9, 16)))
    options = dict(windowDimensions=[2, 3], windowStrides=[2, 1], windowDilations=[1, 2])
    for name in ("ADD", "MULTIPLY", "MINIMUM", "MAXIMUM"):
        more = dict(baseDilations=[2, 1], padding=[1, 2, -1, 1], bodySubgraphIndex=add_body(b, name, dtype))
        b.op("STABLEHLO_REDUCE_WINDOW", [x, fill], b.like(x, (6, 2)), "StablehloReduceWindow", **options, **more)
    window = [b.constant(values, np.int64) for values in options.values()]
    b.op(
        "REDUCE_WINDOW",
        [x, fill, *window],
        b.like(x, (2, 2)),
        "ReduceWindow",
        reduceFunction=schema.ReduceWindowFunction.MAXIMUM,
    )
    b.check(run_litert_optimized)


def test_random_bits():
    b = Builder()
    for algorithm, state_size, dtype in [(2, 2, np.uint32), (2, 2, np.int64), (1, 3, np.int32), (0, 2, np.uint64)]:
        # The counter carries into its upper word.
        state = b.input(b.tensor((state_size,), np.uint64), [0x9123456789ABCDEF, 2**32 - 2, 77][:state_size])
        results = [b.like(state), b.tensor((3, 5), dtype)]
        b.op("STABLEHLO_RNG_BIT_GENERATOR", [state], results, "StablehloRngBitGenerator", algorithm=algorithm)
    b.check(run_litert_optimized, runs=1)


def test_unsupported_body_is_named():
    b = Builder()
    x = b.input(b.tensor((4,), np.float32))
    options = dict(dimensions=[0], bodySubgraphIndex=add_body(b, "SUBTRACT", np.float32))
    b.op("STABLEHLO_REDUCE", [x, b.constant(0, np.float32)], b.like(x, ()), "StablehloReduce", **options)
    with pytest.raises(ingot.Error, match=r"STABLEHLO_REDUCE\): the body \(subgraph 1\) must be one addition"):
        ingot.evaluate(b.bytes(), b.random_feeds())

"""Operators that move data, and the ways in which constants are stored."""

import numpy as np
import pytest
from tflite_builder import Builder, assert_same_results, run_litert, schema

import ingot


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_shapes(dtype):
    b = Builder()
    x = b.input(b.ranged((2, 4, 6, 8), dtype))

    def op(name, inputs, shape, table=None, **options):
        return b.op(name, inputs, b.like(x, shape), table, **options)

    op("RESHAPE", [x, [8, -1]], (8, 48))
    op("RESHAPE", [x], (3, 128), "Reshape", newShape=[-1, 128])
    op("SQUEEZE", [op("EXPAND_DIMS", [x, -2], (2, 4, 6, 1, 8))], x.shape, "Squeeze")
    op("TRANSPOSE", [x, [3, 0, 2, 1]], (8, 2, 6, 4))
    op("CONCATENATION", [x, b.input(b.ranged((2, 4, 1, 8), dtype, 6))], (2, 4, 7, 8), "Concatenation", axis=-2)
    op("PACK", [x, b.input(b.like(x))], (2, 4, 6, 8, 2), "Pack", valuesCount=2, axis=-1)
    b.op("UNPACK", [x], [b.like(x, (4, 6, 8)) for _ in range(2)], "Unpack", num=2, axis=0)
    b.op("SPLIT", [2, x], [b.like(x, (2, 4, 2, 8)) for _ in range(3)], "Split", numSplits=3)
    b.op("SPLIT_V", [x, [-1, 3], 3], [b.like(x, (2, 4, 6, n)) for n in (5, 3)], "SplitV", numSplits=2)
    margins = [[0, 0], [1, 2], [3, 0], [0, 1]]
    op("PAD", [x, margins], (2, 7, 9, 9))
    op("PADV2", [x, margins, b.input(b.like(x, (1,)))], (2, 7, 9, 9))
    for mode in (0, 1):
        op("MIRROR_PAD", [x, margins], (2, 7, 9, 9), "MirrorPad", mode=mode)
    op("TILE", [x, [1, 2, 1, 3]], (2, 8, 6, 24))
    op("DEPTH_TO_SPACE", [x], (2, 8, 12, 2), "DepthToSpace", blockSize=2)
    op("SPACE_TO_DEPTH", [x], (2, 2, 3, 32), "SpaceToDepth", blockSize=2)
    batched = op("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [1, 2]]], (12, 3, 3, 8))
    op("BATCH_TO_SPACE_ND", [batched, [3, 2], [[2, 0], [0, 1]]], (2, 7, 5, 8))
    op("BROADCAST_TO", [x, [2, *x.shape]], (2, *x.shape))
    b.check(run_litert, runs=1)


@pytest.mark.parametrize("start", [[1, 2], [-3, 9]])
def test_an_updated_slice_is_kept_inside(start):
    b = Builder()
    x = b.input(b.tensor((4, 5), np.float32))
    b.op("DYNAMIC_UPDATE_SLICE", [x, b.input(b.like(x, (2, 2))), start], b.like(x))
    b.check(run_litert, runs=1)


def test_indexing():
    b = Builder()
    x = b.input(b.tensor((3, 4, 5), np.float32))

    def op(name, inputs, shape, table=None, **options):
        return b.op(name, inputs, b.like(x, shape), table, **options)

    def indices(data):
        return b.input(b.tensor(np.shape(data), np.int32), data)

    op("SLICE", [x, [1, 0, 2], [2, -1, 2]], (2, 4, 2))
    op("SLICE", [x, indices([1, 2, 0]), [1, 2, 3]], (1, 2, 3))
    op("STRIDED_SLICE", [x, [-1, 9, 1], [0, -9, 99], [-1, -2, 3]], (2, 2, 2), "StridedSlice")
    masks = dict(ellipsisMask=1, newAxisMask=2, shrinkAxisMask=4)
    op("STRIDED_SLICE", [x, [0, 0, -1], [0, 0, 0], [1, 1, 1]], (3, 4, 1), "StridedSlice", **masks)
    op("STRIDED_SLICE", [x, [1, 1], [2, 2], [1, -1]], (2, 2, 5), "StridedSlice", beginMask=1, endMask=2)
    op("REVERSE_V2", [x, [1]], x.shape)
    op("REVERSE_SEQUENCE", [x, indices([5, 1, 3])], x.shape, "ReverseSequence", seqDim=2, batchDim=0)
    pairs = indices([[2, 3], [0, 1], [2, 3]])
    op("GATHER", [x, pairs], (3, 3, 2, 5), "Gather", axis=1)
    op("GATHER", [x, pairs], (3, 4, 2), "Gather", axis=2, batchDims=1)
    op("SCATTER_ND", [pairs, op("GATHER_ND", [x, pairs], (3, 5)), x.shape], x.shape)
    one, other = b.constant(2.5, np.float32), b.constant(-1, np.float32)
    op("SPARSE_TO_DENSE", [pairs, [3, 4], one, other], (3, 4), "SparseToDense")
    op("ONE_HOT", [pairs, 3, one, other], (3, 3, 2), "OneHot", axis=1)
    op("DYNAMIC_UPDATE_SLICE", [x, b.input(b.like(x, (3, 2, 2))), indices([1, 3, 1])], x.shape)
    for axis in (None, 0):
        op("EMBEDDING_LOOKUP", [indices([3, 0]), b.weights((4, 6), np.int8, axis)], (2, 6))
    op("FILL", [b.op("SHAPE", [x], b.tensor((3,), np.int32), "Shape", outType=2), one], x.shape)
    b.op("RANGE", [9, b.op("RANK", [x], b.tensor((), np.int32)), -4], b.tensor((2,), np.int32))
    op("RANGE", [other, one, b.constant(0.75, np.float32)], (5,))
    b.check(run_litert, runs=1)


def test_stored_weights():
    """Hybrid, 4-bit, float16 and sparse weights all mean their float32 values."""
    b = Builder()
    x = b.input(b.tensor((2, 8), np.float32))
    values = b.rng.integers(-8, 8, (4, 8)).astype(np.int8)
    values[0, 2:6] = values[2] = 0

    def multiply(weights):
        b.op("FULLY_CONNECTED", [x, weights, None], b.like(x, (2, 4)), "FullyConnected")

    multiply(b.constant(values, scale=np.full(4, 0.5)))
    nibbles = b.fill(b.tensor((4, 8), np.int8, 0.5), values.ravel()[::2] & 15 | values.ravel()[1::2] << 4)
    b.graph.tensors[nibbles.index].type = schema.TensorType.INT4
    multiply(nibbles)
    multiply(b.op("DEQUANTIZE", [b.constant(values / 2, np.float16)], b.like(x, (4, 8)), is_output=False))

    blocks = (values / 2).astype(np.float32).reshape(4, 4, 2)
    used = blocks.any(axis=2)
    sparse = b.fill(b.like(x, (4, 8)), blocks[used])
    columns = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=schema.Int32VectorT([0, *used.sum(axis=1).cumsum()]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=schema.Uint8VectorT(used.nonzero()[1].tolist()),
    )
    levels = [schema.DimensionMetadataT(denseSize=4), columns, schema.DimensionMetadataT(denseSize=2)]
    b.graph.tensors[sparse.index].sparsity = schema.SparsityParametersT([0, 1, 2], [1], levels)
    multiply(b.op("DENSIFY", [sparse], b.like(sparse), is_output=False))

    feeds = b.random_feeds()
    expected = feeds["t0"] @ values.T.astype(np.float32) / 2
    assert_same_results(b.bytes(), [feeds], lambda *_: [[expected] * 4])


def test_sparse_and_hashed_lookups():
    b = Builder()
    table = b.input(b.tensor((4, 3, 2), np.float32))
    operands = [[1, 3, 0], [[0, 0], [2, 0], [2, 1]], [3, 2], b.constant([1, 2, 4], np.float32), table]
    for combiner in range(3):
        b.op("EMBEDDING_LOOKUP_SPARSE", operands, b.like(table, (3, 3, 2)), "EmbeddingLookupSparse", combiner=combiner)
    queries = b.input(b.tensor((3,), np.int32), [12, 5, -11])
    b.op("HASHTABLE_LOOKUP", [queries, [-11, 0, 12, 99], table], [b.like(table, (3, 3, 2)), b.tensor((3,), np.uint8)])
    b.check(run_litert, runs=1)


def test_squeeze_without_axes_does_not_keep_a_run_time_axis_of_one():
    b = Builder()
    x = b.input(b.tensor((2, 1, 3), np.float32))
    b.op("SQUEEZE", [x], b.like(x, (2, 3)), "Squeeze")
    session = ingot.InferenceSession(ingot.compile(b.bytes(), shapes={"t0": "1..4x1x3"}))
    assert session.run(None, {"t0": np.zeros((4, 1, 3), np.float32)})[0].shape == (4, 3)
    with pytest.raises(ingot.Error, match="SQUEEZE_1"):
        session.run(None, {"t0": np.zeros((1, 1, 3), np.float32)})

"""Operators whose results' sizes or places depend on the data, and the spectra and volumes of Keras's models."""

import numpy as np
import pytest
from tflite_builder import RELU, SAME, VALID, Builder, run_litert, run_litert_optimized

import ingot


def test_sizes_that_depend_on_the_data():
    b = Builder()
    x = b.input(b.tensor((10, 9), np.float32))
    numbers = b.input(b.tensor((90,), np.int32))
    positive = b.op("GREATER", [x, b.constant(0, np.float32)], b.tensor(x.shape, np.bool_), is_output=False)

    def masked():
        return b.op("GATHER_ND", [x, b.op("WHERE", [positive], b.tensor((1, 2), np.int64))], b.like(x, (1,)))

    b.op("MUL", [masked(), masked()], b.like(x, (1,)), "Mul")
    b.op("UNIQUE", [numbers], [b.like(numbers, (1,)), b.like(numbers)], "Unique", idxOutType=2)
    largest = b.op("REDUCE_MAX", [numbers, [0]], b.like(numbers, ()), "Reducer")
    b.op("RANGE", [0, largest, 3], b.like(numbers, (1,)))
    start = b.op("RESHAPE", [b.op("FLOOR_MOD", [largest, 7], b.like(largest)), [1]], b.like(numbers, (1,)))
    rest = b.op("SLICE", [numbers, start, [-1]], b.like(start))
    b.graph.tensors[rest.index].shapeSignature = [-1]
    b.op("STRIDED_SLICE", [numbers, start, [-1], [2]], b.like(start), "StridedSlice")
    b.check(run_litert, runs=3)


def test_segments_buckets_and_diagonals():
    b = Builder()
    x = b.input(b.tensor((70, 3), np.float32))
    unsorted = b.input(b.tensor((70,), np.int32), b.rng.choice([-1, 0, 1, 3], 70))
    for kind in ("SUM", "PROD", "MIN", "MAX"):
        b.op(f"UNSORTED_SEGMENT_{kind}", [x, unsorted, 4 + (kind == "SUM")], b.like(x, (4, 3)))
    b.op("SEGMENT_SUM", [x, b.input(b.like(unsorted), np.arange(70) // 9)], b.like(x, (1, 3)))
    b.op("BUCKETIZE", [unsorted], b.like(unsorted), "Bucketize", boundaries=[-0.5, 1.0, 2.5])
    b.op("MATRIX_DIAG", [x], b.like(x, (70, 3, 3)))
    b.op("MATRIX_SET_DIAG", [x, b.weights((3,), np.float32)], b.like(x))
    b.check(run_litert)


def test_segments_of_a_free_shape_stay_dimensions():
    b = Builder()
    x = b.input(b.tensor((1, 4, 3), np.float32))
    b.graph.tensors[x.index].shapeSignature = [-1, 4, 3]
    shape = b.op("SHAPE", [x], b.tensor((3,), np.int32), "Shape", is_output=False, outType=2)
    merged = b.op("UNSORTED_SEGMENT_PROD", [shape, [0, 1, 1], 2], b.like(shape, (2,)), is_output=False)
    b.op("RESHAPE", [x, merged], b.like(x, (1, 12)))
    session = ingot.InferenceSession(ingot.compile(b.bytes(), shapes={"t0": "1..5x4x3"}))
    assert session.get_outputs()[0].shape == [None, 12]
    data = np.arange(36, dtype=np.float32)
    np.testing.assert_array_equal(session.run(None, {"t0": data.reshape(3, 4, 3)})[0], data.reshape(3, 12))


def test_spectra():
    b = Builder()
    x = b.input(b.tensor((3, 4, 20), np.float32))
    for lengths in ([1, 32], [4, 16]):
        shape = (3, lengths[0], lengths[1] // 2 + 1)
        spectrum = b.op("RFFT2D", [x, lengths], b.tensor(shape, np.complex64), is_output=False)
        rows = b.op("RESHAPE", [spectrum, [3, -1]], b.like(spectrum, (3, shape[1] * shape[2])), is_output=False)
        for part in ("REAL", "IMAG", "COMPLEX_ABS"):
            b.op(part, [rows], b.like(x, rows.shape))
    b.check(run_litert)
    b.op("CAST", [rows], b.like(x, rows.shape))
    with pytest.raises(ingot.Error, match=r"CAST.*complex"):
        ingot.compile(b.bytes())


def test_convolutions_of_volumes():
    b = Builder()
    x = b.input(b.tensor((1, 4, 5, 6, 2), np.float32))
    strides = dict(strideD=1, strideH=2, strideW=3)
    operands = [x, b.weights((2, 3, 2, 2, 3), np.float32), b.weights((3,), np.float32)]
    b.op(
        "CONV_3D", operands, b.like(x, (1, 4, 3, 2, 3)), "Conv3D", padding=SAME, fusedActivationFunction=RELU, **strides
    )
    b.op("CONV_3D", operands, b.like(x, (1, 2, 2, 2, 3)), "Conv3D", padding=VALID, dilationDFactor=2, **strides)
    for padding, shape in [(SAME, (1, 4, 10, 18, 3)), (VALID, (1, 5, 11, 19, 3))]:
        operands = [list(shape), b.weights((2, 3, 4, 3, 2), np.float32), x, b.weights((3,), np.float32)]
        b.op("CONV_3D_TRANSPOSE", operands, b.like(x, shape), "Conv3D", padding=padding, **strides)
    b.check(run_litert)


def test_random_numbers():
    b = Builder()
    for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        b.op(name, [[100, 100]], b.tensor((100, 100), np.float32), "Random", seed=3)
    b.op("MULTINOMIAL", [b.constant([[0, np.log(4)]], np.float32), 10_000], b.tensor((1, 10_000), np.int32))
    results = ingot.InferenceSession(b.bytes()).run(None, {})
    np.testing.assert_allclose([(x.mean(), x.var()) for x in results], [(0.5, 1 / 12), (0, 1), (0.8, 0.16)], atol=0.05)


def test_large_hybrid_layers_keep_their_bytes_and_err_no_more_than_litert():
    def model(hybrid):
        b = Builder()
        x = b.input(b.tensor((1, 6, 6, 64), np.float32))

        def weights(*shape):
            data, scale = b.rng.integers(-127, 128, shape), b.rng.uniform(0.001, 0.002, shape[0])
            real = (data.T * scale).T
            return b.constant(data, np.int8, scale=scale) if hybrid else b.constant(real, np.float32)

        options = dict(padding=SAME, strideH=1, strideW=1)
        b.op(
            "CONV_2D",
            [x, weights(32, 3, 3, 64), b.weights((32,), np.float32)],
            b.like(x, (1, 6, 6, 32)),
            "Conv2D",
            **options,
        )
        rows = b.like(x, (36, 256))
        b.op("FULLY_CONNECTED", [x, weights(256, 64), None], rows, "FullyConnected", asymmetricQuantizeInputs=True)
        return b.bytes(), b.random_feeds()

    hybrid, feeds = model(True)
    exact = ingot.evaluate(model(False)[0], feeds, float64=True)
    peers = next(run_litert_optimized(hybrid, [feeds]))
    for ours, peer, truth in zip(ingot.InferenceSession(hybrid).run(None, feeds), peers, exact, strict=True):
        assert np.abs(ours - truth).max() <= 1.2 * np.abs(peer - truth).max()
    assert len(ingot.compile(hybrid, target="cortex-m4")) < 2 * len(hybrid)

"""Free dimensions, and what is said about files that cannot be compiled."""

import numpy as np
import pytest
from tflite_builder import Builder

import ingot


def test_a_refusal_names_every_blocker():
    b = Builder()
    x = b.input(b.tensor((2, 3), np.float32))
    hashed = b.op("LSH_PROJECTION", [x], b.like(x))
    b.op("ADD", [hashed, b.input(b.like(x, (4,)))], b.like(x), "Add")
    b.op("Homemade", [x], b.like(x))
    with pytest.raises(ingot.Error, match=r"(?s)'LSH_PROJECTION_1'.*not supported.*'ADD_3'.*2x3.*\(Homemade\)"):
        ingot.compile(b.bytes())


def test_a_file_cut_short_is_refused():
    b = Builder()
    x = b.input(b.tensor((2,), np.float32))
    b.op("ADD", [x, b.weights((2,), np.float32)], b.like(x), "Add")
    model = b.bytes()
    for size in range(8, len(model) - 16, 7):
        with pytest.raises(ingot.Error, match="damaged"):
            ingot.compile(model[:size])


def test_short_data_and_bad_scales_are_refused():
    b = Builder()
    x = b.input(b.tensor((4,), np.int8, 0.5))
    b.op("ADD", [x, b.fill(b.like(x), np.zeros(3, np.int8))], b.like(x), "Add")
    b.op("RELU", [x], b.tensor((4,), np.int8, np.inf))
    with pytest.raises(ingot.Error, match=r"(?s)needs 4 bytes of data, but has 3.*the scale inf"):
        ingot.compile(b.bytes())


def test_free_axes_take_any_size_within_their_bounds():
    b = Builder()
    x = b.input(b.tensor((1, 4), np.float32))
    b.graph.tensors[x.index].shapeSignature = [-1, 4]
    b.op("MEAN", [b.op("RESHAPE", [x, [-1, 2]], b.like(x, (2, 2)), is_output=False), [0]], b.like(x, (2,)), "Reducer")
    session = ingot.InferenceSession(b.bytes(), shapes={"t0": "1..5x4"})
    for rows in (1, 5):
        data = b.rng.normal(size=(rows, 4)).astype(np.float32)
        np.testing.assert_allclose(session.run(None, {"t0": data})[0], data.reshape(-1, 2).mean(0), atol=1e-6)
    with pytest.raises(ingot.Error, match="declared as -1x4"):
        ingot.compile(b.bytes(), shapes={"t0": "1x5"})

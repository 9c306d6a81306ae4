"""What the fuzzer found, each as the smallest model that shows it. Absurd sizes are in cli/test_limits.py."""

import numpy as np
import pytest
import tflite_builder
from onnx_builder import Builder, run_compiled

import ingot


def test_steps_without_rows_are_not_chained():
    b = Builder()
    x = b.input(b.random(2, 0, 4))
    b.check(b.Relu(x), b.Neg(x), run=run_compiled)


def test_int8_softmax_with_a_float_output():
    b = tflite_builder.Builder()
    logits = b.input(b.tensor((1, 2), np.int8, np.log(3), 5), [[5, 6]])
    b.op("SOFTMAX", [logits], b.tensor((1, 2), np.float32), "Softmax", beta=1.0)
    np.testing.assert_allclose(ingot.evaluate(b.bytes(), b.random_feeds()), [[[0.25, 0.75]]], rtol=1e-5)


def test_an_empty_bias_is_refused():
    b = tflite_builder.Builder()
    x = b.input(b.ranged((2, 3), np.int16))
    bias = b.tensor((0,), np.int64, 1.0)
    b.op("FULLY_CONNECTED", [x, b.weights((4, 3), np.int8), bias], b.like(x, (2, 4)), "FullyConnected")
    with pytest.raises(ingot.Error, match=r"\(FULLY_CONNECTED\)"):
        ingot.compile(b.bytes())

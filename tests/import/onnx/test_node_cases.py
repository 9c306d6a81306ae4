"""Every node test that the onnx package defines. A case must pass, unless rejected_node_cases.txt lists it."""

import functools
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import ingot
import ingot.backend

REJECTED_CASES = set(Path(__file__).with_name("rejected_node_cases.txt").read_text().split())
# These expect 1.9e-7, the rounding noise of NumPy's float32 FFT, within 1e-7, where the transform is exactly 0.
NOISY_EXPECTATIONS = {"test_dft_inverse", "test_dft_inverse_opset19"}
# These expect the very numbers that NumPy drew.
RANDOM_EXPECTATIONS = "test_bernoulli"


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def run_evaluator(model, inputs):
    # A sequence is refused by its declared type, whatever is fed for it.
    arrays = [np.zeros(0) if isinstance(x, list) else as_array(x) for x in inputs]
    return ingot.evaluate(
        model.SerializeToString(), {v.name: x for v, x in zip(model.graph.input, arrays, strict=True)}
    )


def run_backend(model, inputs):
    return ingot.backend.prepare(model, threads=1).run(inputs)


def run_case(case, run):
    """Returns "passed", "rejected" or "wrong". A toolchain failure or an internal error propagates."""
    absolute_tolerance = 1e-6 if case.name in NOISY_EXPECTATIONS else case.atol
    try:
        for inputs, expected in case.data_sets:
            actual, expected = run(case.model, inputs), list(map(as_array, expected))
            if case.name.startswith(RANDOM_EXPECTATIONS):
                assert (actual[0].dtype, actual[0].shape) == (expected[0].dtype, expected[0].shape)
                assert np.isin(actual[0], [0, 1]).all()
            else:
                Runner.assert_similar_outputs(expected, actual, case.rtol, absolute_tolerance)
    except ingot.ToolchainError:
        raise
    except ingot.Error:
        return "rejected"
    except AssertionError:
        return "wrong"
    return "passed"


def check_cases(cases, run, thread_count=1):
    with ThreadPoolExecutor(thread_count) as pool:
        outcomes = dict(
            zip((case.name for case in cases), pool.map(lambda case: run_case(case, run), cases), strict=True)
        )
    unexpected_outcomes = {
        name: outcome
        for name, outcome in outcomes.items()
        if outcome != ("rejected" if name in REJECTED_CASES else "passed")
    }
    assert unexpected_outcomes == {}


def test_all_cases_evaluated():
    assert {case.name for case in all_cases()} >= REJECTED_CASES
    check_cases(all_cases(), run_evaluator)


def test_a_sample_compiled():
    check_cases(random.Random(1).sample(all_cases(), 40), run_backend)


@pytest.mark.slow
def test_all_cases_compiled():
    check_cases(all_cases(), run_backend, cpu_count())


@pytest.mark.parametrize("name", sorted(NOISY_EXPECTATIONS))
def test_inverse_dft_is_within_the_tolerance_of_the_exact_transform(name):
    (case,) = (case for case in all_cases() if case.name == name)
    inputs = case.data_sets[0][0]
    exact = np.fft.ifft(np.float64(inputs[0]) @ [1, 1j], axis=1)
    (actual,) = run_backend(case.model, inputs)
    np.testing.assert_allclose(actual, np.stack([exact.real, exact.imag], -1), case.rtol, case.atol)


def test_backend_runs_one_node_and_names_its_outputs():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = ingot.backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    np.testing.assert_array_equal(outputs["y"], [1, 2])
    assert not ingot.backend.supports_device("CUDA")

"""The importer against ONNX Runtime on random models. `ingot verify` cannot see an importer's faults."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_builder import run_compiled
from random_models import GENERATORS, RandomModel, create_random_model

import ingot


@contextlib.contextmanager
def report_model(seed, proto):
    try:
        yield
    except (AssertionError, ingot.Error) as error:
        raise AssertionError(f"seed {seed}: {error}\n{onnx.printer.to_text(proto)}") from error


def assert_expected_outputs(model, outputs):
    for name, actual, expected in zip(model.outputs, outputs, model.expected, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(actual, expected, err_msg=name)
            continue
        # ONNX Runtime's approximations have an absolute error, which matters where a whole output is near 0.
        magnitude = np.abs(expected[np.isfinite(expected)]).astype(np.float64).max(initial=0.1)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * magnitude, err_msg=name)


def check_static_shapes(seed, run=ingot.evaluate):
    model = create_random_model(seed)
    proto = model.builder.proto(*model.outputs)
    with report_model(seed, proto):
        assert_expected_outputs(model, run(proto.SerializeToString(), model.builder.feeds))


def check_inside_branch(seed, run=ingot.evaluate):
    """Moves all nodes into both branches of an If whose condition only the run can tell."""
    model = create_random_model(seed)
    b = model.builder
    branch = helper.make_graph(b.nodes, "branch", [], list(map(helper.make_empty_tensor_value_info, model.outputs)))
    b.nodes = []
    condition = b.Greater(b.ReduceMax(b.input(b.random(100)), keepdims=0), np.float32(9 * model.draw_flag()))
    proto = b.proto(*b.If(condition, then_branch=branch, else_branch=branch, outputs=len(model.outputs)))
    with report_model(seed, proto):
        assert_expected_outputs(model, run(proto.SerializeToString(), b.feeds))


def check_ranged_shapes(seed):
    """Gives some axes a range. Returns False if that is rejected or fails a size check, which is no wrong result."""
    model = create_random_model(seed, node_count=1)
    proto, shapes = model.builder.proto(*model.outputs), {}

    def draw_range(size):
        return f"{model.draw_integer(0, size)}..{size + model.draw_integer(0, 3)}" if model.draw_flag() else str(size)

    for value in proto.graph.input:
        value.type.tensor_type.ClearField("shape")
        shapes[value.name] = "x".join(map(draw_range, model.builder.feeds[value.name].shape)) or "scalar"
    try:
        outputs = ingot.evaluate(proto.SerializeToString(), model.builder.feeds, shapes=shapes)
    except ingot.Error:
        return False
    with report_model(f"{seed}, shapes {shapes}", proto):
        assert_expected_outputs(model, outputs)
    return True


def test_the_oracle_accepts_nodes_of_every_generator():
    for generator, is_exact in GENERATORS:
        models = [RandomModel(seed) for seed in range(30)]
        for model in models:
            model.add_random_node(generator, is_exact)
        assert any(model.outputs for model in models), generator.__name__


def test_static_shapes():
    for seed in range(500):
        check_static_shapes(seed)


def test_inside_a_branch():
    for seed in range(500, 600):
        check_inside_branch(seed)


def test_ranged_shapes():
    assert sum(map(check_ranged_shapes, range(1000))) > 750


def test_compiled():
    for seed in range(2):
        check_static_shapes(seed, run_compiled)
        check_inside_branch(seed + 2, run_compiled)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 20_000, 1000))
def test_many_evaluated_and_a_sample_compiled(first_seed):
    for seed in range(first_seed, first_seed + 1000):
        check = check_inside_branch if seed % 3 == 0 else check_static_shapes
        check(seed, run_compiled if seed % 50 == 0 else ingot.evaluate)
        check_ranged_shapes(seed)

"""Holds every operator to its real-number definition, and to the bytes of the runtime that implements it.

The real-number result is that of LiteRT's float32 kernel on the dequantised inputs. The byte oracle is TFLite Micro,
or else LiteRT's reference kernel; a runtime counts only if it accepts the operator and computes that function.
No runtime supports the parameters of the schemes "arbitrary" and "per_channel".
"""

import faulthandler
import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from tflite_builder import describe_difference, run_litert, run_micro
from tflite_graphs import Encoding, Graph, run_in_float, serialize
from tflite_operator_table import OPERATORS

import ingot

INTEGER_TYPES = (np.int8, np.uint8, np.int16)
SCHEMES = ("shared", "calibrated", "arbitrary", "per_channel")
VARIANTS = [(np.float32, None), (np.float16, None), *((dtype, scheme) for dtype in INTEGER_TYPES for scheme in SCHEMES)]

# Kernels that approximate their function by more than 1 LSB. The limit is a fraction of the integer range.
APPROXIMATION_LIMITS = {
    **dict.fromkeys(["EXP", "GELU", "LOG", "LOGISTIC", "RESIZE_BILINEAR", "RSQRT", "SOFTMAX", "TANH"], 0.01),
    **dict.fromkeys(["HARD_SWISH", "LOG_SOFTMAX", "SQUARED_DIFFERENCE"], 0.01),
    "REDUCE_PROD": 0.05,
}
COMPARISON_RESOLUTION = 2**-7  # The 8-bit comparisons round both operands to multiples of 2^-8.
NEED_NONZERO_OPERAND = {"DIV", "FLOOR_DIV", "FLOOR_MOD", "LOG", "RSQRT"}
IGNORE_ZERO_POINTS = {"ADD_N", "CUMSUM", "MATRIX_DIAG", "SCATTER_ND", "ZEROS_LIKE"}
# The runtimes' other kernels assume that all operands have the same parameters. Micro's RELU6 does too.
RESCALING_OPERATORS = {
    *APPROXIMATION_LIMITS.keys() - {"RESIZE_BILINEAR"},
    *("ABS", "ADD", "BATCH_MATMUL", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DIV", "ELU", "FULLY_CONNECTED"),
    *("L2_NORMALIZATION", "LEAKY_RELU", "MEAN", "MUL", "PRELU", "RELU", "RELU_0_TO_1", "RELU_N1_TO_1", "SQRT", "SUB"),
    *("SUM", "TRANSPOSE_CONV"),
}


def run_once(runtime, model, feeds):
    try:
        return next(runtime(model, [feeds]))
    except (RuntimeError, ValueError):
        return None


class IsolatedRuntimes:
    """Runs the runtimes in a child process, because they abort on some operands that they do not support."""

    def __init__(self):
        self.pool = None

    def run(self, runtime, model, feeds):
        """Returns the outputs, or None if `runtime` rejects the model."""
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"), faulthandler.disable)
        try:
            return self.pool.submit(run_once, runtime, model, feeds).result()
        except BrokenProcessPool:
            self.close()
            return None

    def close(self):
        if self.pool:
            self.pool.shutdown()
        self.pool = None


@pytest.fixture(scope="module")
def runtimes():
    isolated = IsolatedRuntimes()
    yield isolated
    isolated.close()


def describe_error(node, real_inputs, actual, real, encoding):
    """Returns None if `actual` encodes `real` as accurately as the operator's kernel is expected to."""
    if actual.shape != real.shape:
        return f"expected the shape {real.shape}, got {actual.shape}"
    if real.dtype == np.bool_ and encoding.scale is None and len(real_inputs) == 2:
        is_resolved = abs(np.subtract(*real_inputs)) > COMPARISON_RESOLUTION
        return describe_difference(actual[is_resolved], real[is_resolved])
    if encoding.dtype == np.float16:
        error, tolerance = abs(actual - real), abs(real) * 2**-10 + 1e-4 * abs(real).max(initial=0) + 2**-24
    elif encoding.scale is not None:
        error = abs(actual - encoding.compute_unrounded(real))
        tolerance = 1.01 + APPROXIMATION_LIMITS.get(node.name, 0) * 256**actual.itemsize + 2.5 * (actual.itemsize == 2)
    else:
        return describe_difference(actual, real)
    return None if np.all(error <= tolerance) else f"the error is up to {error.max()}"


def computes_another_function(runtime, node, encodings):
    """The known cases. In each, a result can be within 1 LSB of the real one by coincidence."""
    operands = [encodings[x] for x in node.inputs + node.outputs if x and encodings[x].scale is not None]
    if node.outputs[0].data.dtype == np.bool_:
        return runtime is run_micro and operands[0].dtype != np.int8
    if node.name in IGNORE_ZERO_POINTS and any(x.zero_point for x in operands):
        return True
    if node.name in RESCALING_OPERATORS or (node.name == "RELU6" and runtime is run_litert):
        return False
    return any(x != operands[0] for x in operands)


def check_node(runtimes, node, encodings, stored, has_byte_oracle):
    """Checks the outputs of `node` in `stored`, given its inputs there. Returns a description of a failure, or None."""
    real_inputs = {x: encodings[x].decode(stored[x]) for x in node.inputs if x}
    if node.name in NEED_NONZERO_OPERAND and abs(real_inputs[node.inputs[-1]]).min() < 0.4:
        return None  # A scale that the whole graph shares has rounded the operand towards the function's pole.
    operand = encodings[node.inputs[0]]
    if node.name == "LOG" and operand.dtype == np.int16 and np.max(operand.scale) > 1e-3:
        return None  # LiteRT's table, with one entry for 128 integers, is then too coarse near the pole.
    real_outputs = run_in_float(node, real_inputs)

    def find_error(outputs):
        errors = (
            describe_error(node, list(real_inputs.values()), actual, real, encodings[value])
            for value, actual, real in zip(node.outputs, outputs, real_outputs, strict=True)
        )
        return next(filter(None, errors), None)

    actual = [stored[value] for value in node.outputs]
    if error := find_error(actual):
        return f"against real numbers, {error}"
    if not has_byte_oracle:
        return None
    model, feeds = serialize([node], node.outputs, encodings, stored)
    for runtime in (run_micro, run_litert):
        expected = None if computes_another_function(runtime, node, encodings) else runtimes.run(runtime, model, feeds)
        if expected is None or find_error(expected):
            continue
        if node.name == "DIV":
            # For a quotient that rounds to 0 the runtimes shift by 32 bits or more, which C++ leaves undefined.
            encoding = encodings[node.outputs[0]]
            expected = [
                np.where(abs(real_outputs[0]) < encoding.scale / 2, encoding.dtype(encoding.zero_point), *expected)
            ]
        difference = next(filter(None, map(describe_difference, actual, expected)), None)
        return difference and f"against {runtime.__name__}, {difference}"
    return None


def check_graph(runtimes, graph, dtype, scheme, is_compiled=False):
    """Checks each node on Ingot's own inputs for it. Returns descriptions of the failures."""
    values = graph.list_values()
    encodings = {value: Encoding(value.data.dtype) for value in values} | graph.choose_encodings(dtype, scheme)
    stored = {value: encodings[value].encode(value.data) for value in values}
    outputs = [value for node in graph.nodes for value in node.outputs]
    model, feeds = serialize(graph.nodes, outputs, encodings, stored)
    results = ingot.InferenceSession(model).run(None, feeds) if is_compiled else ingot.evaluate(model, feeds)
    stored.update(zip(outputs, results, strict=True))
    return [
        f"{node.name} {node.options} in {np.dtype(dtype)}, {scheme}: {failure}"
        for node in graph.nodes
        if (failure := check_node(runtimes, node, encodings, stored, scheme in ("shared", "calibrated")))
    ]


def add_random_input(graph):
    return graph.add_input([graph.draw_integer(1, 2), *graph.rng.integers(3, 8, 3)])


def audit_operator(runtimes, name, seed):
    failures = []
    for index, (dtype, scheme) in enumerate(VARIANTS):
        graph = Graph(np.random.default_rng([zlib.crc32(name.encode()), seed, index]))
        OPERATORS[name](graph, add_random_input(graph))
        failures += check_graph(runtimes, graph, dtype, scheme)
    return failures


def check_random_graph(runtimes, seed, is_compiled):
    graph = Graph(np.random.default_rng(seed))
    candidates = [add_random_input(graph)]
    for _ in range(8):
        result = OPERATORS[graph.choose(*OPERATORS)](graph, graph.choose(*candidates[-2:])).data
        if result.ndim == 4 and result.dtype == np.float32 and 1 < result.size < 2000 and 0.1 < abs(result).max() < 100:
            candidates.append(graph.nodes[-1].outputs[0])
    return [f"seed {seed}: {text}" for text in check_graph(runtimes, graph, *graph.choose(*VARIANTS), is_compiled)]


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_in_every_type_and_quantization_scheme(runtimes, name):
    assert audit_operator(runtimes, name, seed=0) == []


# LiteRT's FAKE_QUANT does not check its input's type.
@pytest.mark.parametrize("name", [name for name in OPERATORS if name != "FAKE_QUANT"])
def test_operator_on_the_plain_integers_that_litert_accepts(runtimes, name):
    graph = Graph(np.random.default_rng(zlib.crc32(name.encode())))
    OPERATORS[name](graph, add_random_input(graph))
    for dtype in (np.int32, np.int64, np.uint32):
        encodings = {x: Encoding(dtype) for x in graph.list_values() if x.data.dtype == np.float32}
        stored = {x: (x.data * 3).astype(int).astype(dtype) if x in encodings else x.data for x in graph.list_values()}
        model, feeds = serialize(graph.nodes, graph.nodes[0].outputs, encodings, stored)
        if (expected := runtimes.run(run_litert, model, feeds)) is not None:
            assert not any(map(describe_difference, ingot.evaluate(model, feeds), expected)), dtype


@pytest.mark.parametrize(("seeds", "is_compiled"), [(range(60), False), (range(60, 66), True)])
def test_random_graphs(runtimes, seeds, is_compiled):
    assert [failure for seed in seeds for failure in check_random_graph(runtimes, seed, is_compiled)] == []


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(1000, 3000, 100))
def test_many_random_graphs(runtimes, first_seed):
    seeds = range(first_seed, first_seed + 100)
    assert [failure for seed in seeds for failure in check_random_graph(runtimes, seed, seed % 10 == 0)] == []

"""Small ONNX models for tests, and the ways to run them."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from unsigned_products import convert_products_to_uint8

import ingot


def value_info(name, array, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape or array.shape)


class Builder:
    """`builder.Conv(x, weights, group=2)` adds a node and gives its output's name. Arrays become initializers."""

    def __init__(self, opset=19, seed=0, ml_opset=None):
        self.opset, self.ml_opset = opset, ml_opset
        self.rng = np.random.default_rng(seed)
        self.feeds, self.inputs, self.nodes, self.initializers = {}, [], [], []
        self.names = (f"t{number}" for number in itertools.count())

    def random(self, *shape, dtype=np.float32):
        if np.issubdtype(dtype, np.integer):
            return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        return self.rng.standard_normal(shape).astype(dtype)

    def input(self, array, shape=None):
        name = next(self.names)
        self.feeds[name] = np.asarray(array)
        self.inputs.append(value_info(name, self.feeds[name], shape))
        return name

    def operand(self, value):
        if isinstance(value, str):
            return value
        self.initializers.append(numpy_helper.from_array(np.asarray(value), next(self.names)))
        return self.initializers[-1].name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            names = [f"{op}_{next(self.names)}" for _ in range(outputs)]
            self.nodes.append(helper.make_node(op, list(map(self.operand, operands)), names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def proto(self, *outputs):
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        versions = {"": self.opset, "com.microsoft": 1} | ({"ai.onnx.ml": self.ml_opset} if self.ml_opset else {})
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def model(self, *outputs):
        return self.proto(*outputs).SerializeToString()

    def check(self, *outputs, run=ingot.evaluate, steps=0):
        """Holds the outputs against ONNX Runtime's."""
        model = self.model(*outputs)
        assert_all_close(run(model, self.feeds), run_peer(model, self.feeds), steps)


def parse(text, opset=19):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n'
    return onnx.parser.parse_model(header + text).SerializeToString()


def run_compiled(model, feeds):
    return ingot.InferenceSession(model, threads=1).run(None, feeds)


def run_peer(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    model_bytes = model if isinstance(model, bytes) else onnx.load(model).SerializeToString()
    return onnxruntime.InferenceSession(convert_products_to_uint8(model_bytes), options).run(None, feeds)


def assert_all_close(found, expected, steps=0):
    """Floats keep the float32 promise; integers differ by at most `steps`."""
    for index, (ours, theirs) in enumerate(zip(found, map(np.asarray, expected), strict=True)):
        assert ours.shape == theirs.shape, f"output {index}"
        if theirs.dtype.kind == "f":
            tolerance = 1e-4 * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        else:
            assert ours.dtype == theirs.dtype, f"output {index}"
            tolerance = steps
        np.testing.assert_allclose(ours.astype(np.float64), theirs, rtol=0, atol=tolerance, err_msg=f"output {index}")

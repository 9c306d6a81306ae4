"""Builds small TFLite files, and holds Ingot's results on them against TFLite's own kernels."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime as micro

import ingot

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


@dataclass
class Tensor:
    index: int
    shape: tuple
    dtype: np.dtype
    scale: object
    zero: object


def random_array(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    if dtype == np.bool_:
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype if np.dtype(dtype).itemsize <= 2 else np.int8)
    return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def serialized(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Builder:
    """One subgraph. Every result of `op` is an output unless it says otherwise, so one model holds many cases."""

    def __init__(self, parent=None):
        self.rng = np.random.default_rng(7)
        self.model = parent.model if parent else schema.ModelT()
        if not parent:
            self.model.version = 3
            self.model.operatorCodes, self.model.subgraphs, self.model.buffers = [], [], [schema.BufferT()]
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.inputs, self.graph.outputs, self.graph.operators = [], [], [], []
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.feeds = {}

    def tensor(self, shape, dtype, scale=None, zero=0, axis=0, variable=False):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.shape = list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor.isVariable = variable
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(scale).tolist()
            tensor.quantization.zeroPoint = np.broadcast_to(zero, np.size(scale)).tolist()
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1, tuple(shape), np.dtype(dtype), scale, zero)

    def like(self, other, shape=None):
        return self.tensor(other.shape if shape is None else shape, other.dtype, other.scale, other.zero)

    def ranged(self, shape, dtype, reach=4.0):
        """A tensor for numbers of about that magnitude, with a random quantisation if it is an integer."""
        if np.dtype(dtype).kind == "f":
            return self.tensor(shape, dtype)
        scale = reach * self.rng.uniform(0.8, 1.25) / 2 ** (8 * np.dtype(dtype).itemsize - 1)
        zero = 0 if dtype == np.int16 else int(self.rng.integers(-20, 20)) + 128 * (dtype == np.uint8)
        return self.tensor(shape, dtype, scale, zero)

    def input(self, tensor, data=None):
        """Feeds `data` on every run, or else fresh random numbers."""
        self.graph.inputs.append(tensor.index)
        self.feeds[self.graph.tensors[tensor.index].name] = (tensor, data)
        return tensor

    def fill(self, tensor, data):
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(data.tobytes(), np.uint8)
        self.graph.tensors[tensor.index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return tensor

    def constant(self, data, dtype=None, **quantization):
        data = np.asarray(data, dtype)
        return self.fill(self.tensor(data.shape, data.dtype, **quantization), data)

    def weights(self, shape, dtype, axis=None):
        """Random, of magnitude up to about one; with a scale for each place along `axis`."""
        data = random_array(self.rng, shape, dtype)
        if np.dtype(dtype).kind == "f":
            return self.constant(data / 2)
        scale = self.rng.uniform(0.5, 1, None if axis is None else shape[axis]) / np.iinfo(dtype).max
        if dtype == np.uint8:
            return self.constant(data, scale=2 * scale, zero=121)
        return self.constant(np.maximum(data, -np.iinfo(dtype).max), scale=scale, axis=axis or 0)

    def bias(self, count, x, weights, dtype=None):
        data = self.rng.normal(size=count)
        if x.scale is None:
            return self.constant(data, np.float32)
        scale = x.scale * weights.scale
        return self.constant(data / scale, dtype or (np.int64 if x.dtype == np.int16 else np.int32), scale=scale)

    def op(self, name, inputs, results, table=None, *, is_output=True, custom=None, **options):
        """Lists among the inputs become int32 constants, and None leaves an input out."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        op = schema.OperatorT()
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, op.customOptions = name, list(custom or b"")
        op.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        op.inputs = [
            -1 if x is None else (x if isinstance(x, Tensor) else self.constant(x, np.int32)).index for x in inputs
        ]
        op.outputs = [x.index for x in (results if isinstance(results, list) else [results])]
        if table and hasattr(schema.BuiltinOptions2, f"{table}Options"):
            op.builtinOptions2Type = getattr(schema.BuiltinOptions2, f"{table}Options")
            op.builtinOptions2 = getattr(schema, f"{table}OptionsT")(**options)
        elif table:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            op.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        self.graph.operators.append(op)
        for index in op.outputs:
            self.graph.tensors[index].name = f"{name}_{index}"
        if is_output:
            self.graph.outputs += op.outputs
        return results

    def bytes(self):
        return serialized(self.model)

    def random_feeds(self):
        return {
            name: random_array(self.rng, x.shape, x.dtype) if data is None else np.asarray(data, x.dtype)
            for name, (x, data) in self.feeds.items()
        }

    def check(self, oracle, runs=2, **settings):
        assert_same_results(self.bytes(), [self.random_feeds() for _ in range(runs)], oracle, **settings)


def weighted(b, x, shape, axis, per_channel=True, bias_type=None):
    dtype = np.int8 if x.dtype == np.int16 else x.dtype
    weights = b.weights(shape, dtype, axis if per_channel and dtype != np.uint8 else None)
    return weights, b.bias(shape[axis], x, weights, bias_type)


def window(padding, stride, activation=NONE, **more):
    return dict(padding=padding, strideH=stride[0], strideW=stride[1], fusedActivationFunction=activation, **more)


def run_micro(model, runs):
    interpreter = micro.Interpreter.from_bytes(model, arena_size=8 << 20)
    outputs = len(schema.Model.GetRootAs(model).Subgraphs(0).OutputsAsNumpy())
    for feeds in runs:
        for index, data in enumerate(feeds.values()):
            interpreter.set_input(data, index)
        interpreter.invoke()
        yield [interpreter.get_output(index).copy() for index in range(outputs)]


def run_litert(model, runs, kernels=OpResolverType.BUILTIN_REF):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for feeds in runs:
        for detail, data in zip(interpreter.get_input_details(), feeds.values(), strict=True):
            interpreter.set_tensor(detail["index"], data)
        interpreter.invoke()
        yield [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def run_litert_optimized(model, runs):
    return run_litert(model, runs, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def describe_difference(found, expected):
    """None if integers are equal, or floats within the float32 promise."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"{found.dtype}{found.shape} instead of {expected.dtype}{expected.shape}"
    error = np.abs(found.astype(np.float64) - expected)
    is_close = error <= 1e-4 * np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else found == expected
    wrong = np.count_nonzero(~is_close)
    return f"{wrong} of {error.size} differ, by up to {error.max()}" if wrong else None


def assert_same_results(model, runs, oracle, **settings):
    """The runs follow each other, so that state is checked too."""
    session = ingot.InferenceSession(model, **settings)
    names = [output.name for output in session.get_outputs()]
    for feeds, expected in zip(runs, oracle(model, runs), strict=True):
        differences = {
            name: difference
            for name, *pair in zip(names, session.run(None, feeds), expected, strict=True)
            if (difference := describe_difference(*pair))
        }
        assert not differences, differences

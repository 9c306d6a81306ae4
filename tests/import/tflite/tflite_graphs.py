"""Float graphs with sample data, which can be quantised in several ways and serialised whole or by operator."""

from dataclasses import dataclass, field

import numpy as np
from tflite_builder import Builder, run_litert, run_litert_optimized

# The operators whose kernels have fixed output parameters: the scale and zero point for int8, and the int16 scale.
FIXED_OUTPUTS = {
    "LOGISTIC": (2**-8, -128, 2**-15),
    "SOFTMAX": (2**-8, -128, 2**-15),
    "TANH": (2**-7, 0, 2**-15),
    "L2_NORMALIZATION": (2**-7, 0, 2**-15),
    "LOG_SOFTMAX": (2**-4, 127, 2**-11),
}


@dataclass(frozen=True)
class Encoding:
    """`scale` and `zero_point` are None, scalars, or vectors along `axis`."""

    dtype: type
    scale: object = None
    zero_point: object = None
    axis: int = 0

    def broadcast_parameters(self, rank):
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return np.reshape(np.float32(self.scale), shape), np.reshape(self.zero_point, shape)

    def compute_unrounded(self, real):
        scale, zero_point = self.broadcast_parameters(real.ndim)
        limits = np.iinfo(self.dtype)
        return np.clip(real.astype(np.float64) / scale + zero_point, limits.min, limits.max)

    def encode(self, real):
        return np.asarray(real if self.scale is None else np.round(self.compute_unrounded(real)), self.dtype)

    def decode(self, stored):
        if self.scale is None:
            return stored.astype(np.float32) if stored.dtype.kind == "f" else stored
        scale, zero_point = self.broadcast_parameters(stored.ndim)
        return np.asarray((stored.astype(np.int64) - zero_point).astype(np.float32) * scale)


@dataclass(eq=False)
class Value:
    data: np.ndarray
    is_constant: bool = False
    channel_axis: int | None = None  # Set for weights.
    bias_operands: tuple = ()  # For a bias: the input and the weights.

    @property
    def shape(self):
        return self.data.shape


@dataclass
class Node:
    name: str
    inputs: list
    outputs: list
    table: str | None
    options: dict = field(default_factory=dict)


def serialize(nodes, outputs, encodings, stored):
    """Returns a model and its feeds. `stored` holds the arrays of inputs and constants; `encodings` may be empty."""
    b = Builder()
    tensors = {}

    def declare(value):
        encoding = encodings.get(value, Encoding(value.data.dtype))
        tensors[value] = b.tensor(value.shape, encoding.dtype, encoding.scale, encoding.zero_point, encoding.axis)
        return tensors[value]

    for node in nodes:
        for value in node.inputs:
            if value is not None and value not in tensors:
                (b.fill if value.is_constant else b.input)(declare(value), stored[value])
        operands = [tensors.get(value) for value in node.inputs]
        b.op(node.name, operands, list(map(declare, node.outputs)), node.table, is_output=False, **node.options)
    b.graph.outputs = [tensors[value].index for value in outputs]
    return b.bytes(), b.random_feeds()


def run_in_float(node, arrays):
    """Runs one operator with LiteRT's float32 kernel."""
    model, feeds = serialize([node], node.outputs, {}, arrays)
    # The reference kernel of the response normalisation leaves the last channel out of its window.
    runtime = run_litert_optimized if node.name == "LOCAL_RESPONSE_NORMALIZATION" else run_litert
    return next(runtime(model, [feeds]))


class Graph:
    def __init__(self, rng):
        self.rng = rng
        self.nodes = []

    def choose(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def draw_integer(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def add_input(self, shape, low=None, high=None):
        """Uniform in [low, high]; by default an asymmetric range around 0."""
        if low is None:
            low, high = -self.rng.uniform(0.5, 4), self.rng.uniform(0.5, 8)
        return Value(self.rng.uniform(low, high, shape).astype(np.float32))

    def add_operand(self, shape, *limits):
        """An input or a constant."""
        return Value(self.add_input(shape, *limits).data, self.choose(False, True))

    def add_weights(self, shape, channel_axis):
        return Value(self.add_input(shape, -1, 1).data, True, channel_axis)

    def add_bias(self, x, weights):
        return Value(self.add_input(weights.shape[weights.channel_axis], -2, 2).data, True, None, (x, weights))

    def add_node(self, name, inputs, table=None, dtypes=(np.float32,), **options):
        """Lists and numbers among `inputs` become int32 constants. Returns the first output."""
        inputs = [x if x is None or isinstance(x, Value) else Value(np.array(x, np.int32), True) for x in inputs]
        node = Node(name, inputs, [Value(np.zeros((), dtype)) for dtype in dtypes], table, options)
        for value, data in zip(node.outputs, run_in_float(node, {x: x.data for x in inputs if x}), strict=True):
            value.data = data
        self.nodes.append(node)
        return node.outputs[0]

    def list_values(self):
        return list(dict.fromkeys(x for node in self.nodes for x in node.inputs + node.outputs if x))

    def choose_encoding(self, data, dtype, has_zero_point, axis=None):
        """Covers the range of `data` with a random margin. A third of the scales are powers of two."""
        limits = np.iinfo(dtype)
        other_axes = None if axis is None else tuple(np.delete(range(data.ndim), axis))
        margin = self.rng.uniform(1, 2, (2, *np.shape(data.sum(other_axes))))
        low = (data.min(other_axes, initial=0) - 0.05) * margin[0]
        high = (data.max(other_axes, initial=0) + 0.05) * margin[1]
        if not has_zero_point:
            low, high = np.minimum(low, -high), np.maximum(high, -low)
        scale = (high - low) / (limits.max - limits.min - 1)
        if self.rng.random() < 1 / 3:
            scale = 2 ** np.ceil(np.log2(scale))
        zero_point = np.round(limits.min - low / scale).astype(int) * has_zero_point
        return Encoding(dtype, np.float32(scale), zero_point, axis or 0)

    def choose_encodings(self, dtype, scheme):
        """Returns the encoding of each float value. The schemes differ in the parameters of activations:

        shared: one set for all, but for fixed outputs. calibrated: one set each, but for fixed outputs.
        arbitrary: one set each, with zero points for int16 and for weights too, and unrelated bias scales.
        per_channel: as calibrated, with one set for each index of the last axis.
        """
        values = [value for value in self.list_values() if value.data.dtype == np.float32]
        if np.dtype(dtype).kind == "f":
            return dict.fromkeys(values, Encoding(dtype))
        is_arbitrary = scheme == "arbitrary"
        has_zero_point = dtype != np.int16 or is_arbitrary
        shared = self.choose_encoding(np.concatenate([value.data.ravel() for value in values]), dtype, has_zero_point)
        producers = {node.outputs[0]: node.name for node in self.nodes}
        encodings = {}
        for value in values:
            if value.channel_axis is not None:
                axis = self.choose(None, value.channel_axis) if dtype != np.uint8 or is_arbitrary else None
                weight_type = np.uint8 if dtype == np.uint8 else np.int8
                encoding = self.choose_encoding(value.data, weight_type, dtype == np.uint8 or is_arbitrary, axis)
            elif value.bias_operands:
                x, weights = (encodings[operand] for operand in value.bias_operands)
                scale = np.max(x.scale) * weights.scale * np.float32(self.choose(1, 3) if is_arbitrary else 1)
                bias_type = self.choose(np.int64, np.int32) if dtype == np.int16 else np.int32
                encoding = Encoding(bias_type, scale, np.zeros(np.shape(scale), int))
            elif producers.get(value) in FIXED_OUTPUTS and not is_arbitrary:
                scale, zero_point, int16_scale = FIXED_OUTPUTS[producers[value]]
                parameters = (int16_scale, 0) if dtype == np.int16 else (scale, zero_point + 128 * (dtype == np.uint8))
                encoding = Encoding(dtype, *parameters)
            elif scheme == "shared":
                encoding = shared
            else:
                axis = value.data.ndim - 1 if scheme == "per_channel" and value.shape else None
                encoding = self.choose_encoding(value.data, dtype, has_zero_point, axis)
            encodings[value] = encoding
        return encodings

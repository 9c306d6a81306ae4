"""Seeded random ONNX models: operators with random attributes, opsets, types, shapes and awkward values.

Inputs stay within what the specification defines: no integer division by zero, no float that overflows an integer
cast, no NaN where an order is needed. A comment marks each case left out because ONNX Runtime departs from it.
"""

import dataclasses

import numpy as np
from onnx import helper
from onnx_builder import Builder, run_peer
from onnxruntime.capi import onnxruntime_pybind11_state as ort_state

FLOATS = [np.float32, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int32, np.uint32, np.int64, np.int64, np.uint64]
NUMBERS = FLOATS * 2 + INTEGERS
ALL_TYPES = [*NUMBERS, np.bool_]
AWKWARD_FLOATS = [0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-3, 6, -20, 20]
NON_FINITE_FLOATS = [np.nan, np.inf, -np.inf]
ORT_REJECTIONS = (
    ort_state.Fail,
    ort_state.InvalidArgument,
    ort_state.InvalidGraph,
    ort_state.NotImplemented,
    ort_state.RuntimeException,
)
GENERATORS = []


@dataclasses.dataclass
class Tensor:
    name: str
    array: np.ndarray

    @property
    def rank(self):
        return self.array.ndim

    @property
    def shape(self):
        return self.array.shape

    @property
    def dtype(self):
        return self.array.dtype.type


def register_generator(is_exact=False):
    """Only exact results feed later nodes, so that no discontinuous operator amplifies a rounding error."""

    def register(generator):
        GENERATORS.append((generator, is_exact))
        return generator

    return register


class RandomModel:
    def __init__(self, seed):
        self.builder = Builder(seed=seed)
        self.rng = self.builder.rng
        self.opset = self.builder.opset = self.draw_integer(7, 25)
        self.exact_tensors, self.outputs, self.expected = [], [], []

    def draw_integer(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def draw_integers(self, low, high, count):
        return self.rng.integers(low, high, count, endpoint=True).tolist()

    def draw_flag(self):
        return self.draw_integer(0, 1)

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def draw_axis(self, rank):
        return self.draw_integer(-rank if self.opset >= 11 else 0, rank - 1)

    def draw_axes(self, rank, min_count=1):
        axes = self.rng.permutation(rank)[: self.draw_integer(min_count, rank)].tolist()
        return [axis - rank * self.draw_flag() * (self.opset >= 11) for axis in axes]

    def draw_attributes(self, **candidates):
        """Keeps each (first opset, value) with a probability of 2/3, so that defaults are tested too."""
        return {
            name: value for name, (opset, value) in candidates.items() if opset <= self.opset and self.rng.integers(3)
        }

    def draw_array(self, dtype, shape, has_non_finite=False, has_extremes=False):
        if dtype == np.bool_:
            return np.asarray(self.rng.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            limits = np.iinfo(dtype)
            values = self.rng.integers(max(limits.min, -9), 10, shape).astype(dtype)
            awkward = np.array([0, 1, *([limits.min + 1, limits.max] if has_extremes else [])], dtype)
        else:
            values = (self.rng.standard_normal(shape) * 2).astype(dtype)
            awkward = np.array(AWKWARD_FLOATS + NON_FINITE_FLOATS * has_non_finite, dtype)
        return np.where(self.rng.random(shape) < 0.3, self.rng.choice(awkward, shape), values)

    def add_tensor(self, array):
        array = np.asarray(array)
        return Tensor(self.builder.input(array) if self.rng.integers(4) else self.builder.operand(array), array)

    def create_tensor(self, dtype, shape, **options):
        return self.add_tensor(self.draw_array(dtype, shape, **options))

    def draw_tensor(self, dtypes, min_rank=0, max_rank=4, min_size=1, **options):
        def is_suitable(tensor):
            return (
                tensor.dtype in dtypes
                and min_rank <= tensor.rank <= max_rank
                and min(tensor.shape, default=1) >= min_size
                and tensor.array.size <= 500
                and np.all(np.abs(tensor.array.astype(np.float64)) <= 20)
            )

        candidates = list(filter(is_suitable, self.exact_tensors))
        if candidates and self.draw_flag():
            return self.choose(candidates)
        shape = [self.choose([min_size, 1, 2, 2, 3, 3, 4, 5]) for _ in range(self.draw_integer(min_rank, max_rank))]
        return self.create_tensor(self.choose(dtypes), [max(size, min_size) for size in shape], **options)

    def draw_broadcast_shape(self, shape):
        return [self.choose([size, size, 1]) for size in shape[self.draw_integer(0, len(shape)) :]]

    def add_node(self, operator, *operands, **attributes):
        names = [operand.name if isinstance(operand, Tensor) else operand for operand in operands]
        return getattr(self.builder, operator)(*names, **attributes)

    def add_node_with_list(self, operator, operands, name, values, first_opset_as_input, **attributes):
        if self.opset >= first_opset_as_input:
            return self.add_node(operator, *operands, np.int64(values), **attributes)
        return self.add_node(operator, *operands, **{name: values}, **attributes)

    def add_random_node(self, generator, is_exact):
        """Drops the node if ONNX Runtime rejects it, as it does many combinations of opset and type."""
        node_count = len(self.builder.nodes)
        outputs = generator(self)
        outputs = [outputs] if isinstance(outputs, str) else outputs
        try:
            arrays = run_peer(self.builder.model(*outputs), self.builder.feeds)
        except ORT_REJECTIONS:
            del self.builder.nodes[node_count:]
            return
        self.outputs += outputs
        self.expected += arrays
        if is_exact:
            self.exact_tensors += map(Tensor, outputs, arrays)


def create_random_model(seed, node_count=6):
    model = RandomModel(seed)
    while len(model.outputs) < node_count:
        model.add_random_node(*model.choose(GENERATORS))
    return model


@register_generator()
def add_float_function(m):
    operator = m.choose(
        [
            *["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Log"],
            *[
                "Reciprocal",
                "Sigmoid",
                "Sin",
                "Sinh",
                "Softplus",
                "Softsign",
                "Sqrt",
                "Tan",
                "Tanh",
                "HardSwish",
                "Mish",
            ],
        ]
    )
    return m.add_node(operator, m.draw_tensor(FLOATS, min_size=0))


@register_generator()
def add_activation(m):
    operator, names = m.choose(
        [
            *[(name, ["alpha"]) for name in ("Celu", "Elu", "LeakyRelu", "ThresholdedRelu", "Swish")],
            *[("HardSigmoid", ["alpha", "beta"]), ("Selu", ["alpha", "gamma"]), ("Shrink", ["bias", "lambd"])],
        ]
    )
    attributes = m.draw_attributes(**{name: (1, m.choose([0.25, 0.5, 1.5, 2.0])) for name in names})
    return m.add_node(operator, m.draw_tensor(FLOATS), **attributes)


@register_generator(is_exact=True)
def add_exact_function(m):
    operator = m.choose(
        [
            *["Abs", "Ceil", "Floor", "Round", "Neg", "Not", "BitwiseNot"],
            *["IsNaN", "IsInf", "Identity", "Relu", "Sign", "Shape", "Size", "NonZero"],
        ]
    )
    attributes = {}
    if operator == "IsInf":
        attributes = m.draw_attributes(detect_negative=(1, m.draw_flag()), detect_positive=(1, m.draw_flag()))
    if operator == "Shape":
        attributes = m.draw_attributes(start=(15, m.draw_integer(-6, 6)), end=(15, m.draw_integer(-6, 6)))
    # ONNX Runtime gives NonZero of a scalar one row, where the specification has none.
    x = m.draw_tensor(
        ALL_TYPES, int(operator == "NonZero"), min_size=0, has_non_finite=operator != "Sign", has_extremes=True
    )
    return m.add_node(operator, x, **attributes)


@register_generator(is_exact=True)
def add_binary_operator(m):
    operator = m.choose(
        [
            *["Add", "Sub", "Mul", "Min", "Max", "And", "Or", "Xor"],
            *["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"],
        ]
    )
    x = m.draw_tensor([np.bool_] if operator in ("And", "Or", "Xor") else NUMBERS, min_size=0, has_non_finite=True)
    operands = [x, m.create_tensor(x.dtype, m.draw_broadcast_shape(x.shape), has_non_finite=True)]
    return m.add_node(operator, *operands[:: m.choose([1, -1])])


@register_generator()
def add_division(m):
    x = m.draw_tensor(NUMBERS)
    divisor = m.draw_array(x.dtype, m.draw_broadcast_shape(x.shape))
    divisor = m.add_tensor(np.where(divisor == 0, x.dtype(3), divisor))
    if m.draw_flag():
        return m.add_node("Div", x, divisor)
    return m.add_node("Mod", x, divisor, fmod=1 if x.dtype in FLOATS else m.draw_flag())


@register_generator()
def add_power(m):
    x = m.draw_tensor([*FLOATS, np.int32, np.int64], has_non_finite=True)
    exponents = [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5] if x.dtype in FLOATS else [0, 1, 2, 3]
    exponent = m.rng.choice(exponents, m.draw_broadcast_shape(x.shape))
    return m.add_node("Pow", x, m.add_tensor(np.asarray(exponent).astype(m.choose([x.dtype, np.float32, np.int64]))))


@register_generator()
def add_variadic_operator(m):
    x = m.draw_tensor(FLOATS)
    others = [m.create_tensor(x.dtype, m.draw_broadcast_shape(x.shape)) for _ in range(m.draw_integer(0, 3))]
    operator = m.choose(["Sum", "Mean", "Min", "Max", "PRelu"])
    return m.add_node(operator, x, *others)


@register_generator(is_exact=True)
def add_selection(m):
    x = m.draw_tensor(NUMBERS, has_extremes=True)
    if m.draw_flag():
        condition = m.create_tensor(np.bool_, m.draw_broadcast_shape(x.shape))
        return m.add_node("Where", condition, x, m.create_tensor(x.dtype, m.draw_broadcast_shape(x.shape)))
    if m.opset < 11:
        return m.add_node("Clip", x, **m.draw_attributes(min=(1, -1.5), max=(1, 0.5)))
    return m.add_node("Clip", x, *[m.create_tensor(x.dtype, []) if m.rng.integers(3) else "" for _ in range(2)])


@register_generator(is_exact=True)
def add_cast(m):
    x, dtype = m.draw_tensor(ALL_TYPES, has_extremes=True), m.choose([*ALL_TYPES, np.float16])
    if x.dtype in FLOATS and np.issubdtype(dtype, np.unsignedinteger):
        x = m.add_tensor(np.abs(x.array))
    return m.add_node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@register_generator()
def add_reduction(m):
    operator = m.choose(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
    x = m.draw_tensor(FLOATS if operator in ("Prod", "LogSum", "LogSumExp") else NUMBERS)
    if operator == "LogSum":
        x = m.add_tensor(np.abs(x.array))
    first_opset_as_input = 13 if operator == "Sum" else 18
    attributes = m.draw_attributes(
        keepdims=(1, m.draw_flag()), noop_with_empty_axes=(first_opset_as_input, m.draw_flag())
    )
    axes = m.draw_axes(x.rank, 0)
    if not axes:
        return m.add_node(f"Reduce{operator}", x, **attributes)
    return m.add_node_with_list(f"Reduce{operator}", [x], "axes", axes, first_opset_as_input, **attributes)


@register_generator(is_exact=True)
def add_ordering(m):
    x = m.draw_tensor(NUMBERS, 1, has_extremes=True)
    axis, operator = m.draw_axis(x.rank), m.choose(["ArgMax", "ArgMin", "TopK", "Hardmax", "Unique"])
    if operator == "TopK":
        k, attributes = m.draw_integer(1, x.shape[axis]), m.draw_attributes(largest=(11, m.draw_flag()))
        operands, attributes = ([x, [k]], attributes) if m.opset >= 10 else ([x], {"k": k})
        return m.add_node(operator, *operands, axis=axis, outputs=2, **attributes)
    if operator == "Unique":
        return m.add_node(operator, x, outputs=4, **m.draw_attributes(axis=(1, axis), sorted=(1, m.draw_flag())))
    if operator == "Hardmax":
        return m.add_node(operator, x, axis=axis)
    attributes = m.draw_attributes(axis=(1, axis), keepdims=(1, m.draw_flag()), select_last_index=(12, m.draw_flag()))
    return m.add_node(operator, x, **attributes)


@register_generator()
def add_operator_along_axis(m):
    x = m.draw_tensor(FLOATS, 2)
    axis, operator = m.draw_axis(x.rank), m.choose(["Softmax", "LogSoftmax", "CumSum", "LpNormalization"])
    if operator == "CumSum":
        return m.add_node(operator, x, np.int64(axis), exclusive=m.draw_flag(), reverse=m.draw_flag())
    attributes = {"p": m.draw_integer(1, 2)} if operator == "LpNormalization" else {}
    return m.add_node(operator, x, **attributes, **m.draw_attributes(axis=(1, axis)))


@register_generator(is_exact=True)
def add_reshaping(m):
    x = m.draw_tensor(ALL_TYPES, 1, min_size=0)
    operator = m.choose(["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile"])
    if operator == "Reshape":
        shape = [m.choose([0, size]) for size in x.shape[: m.draw_integer(0, x.rank)]] + m.choose([[-1], [1, -1]])
        return m.add_node(operator, x, shape)
    if operator == "Flatten":
        return m.add_node(operator, x, **m.draw_attributes(axis=(1, m.choose([m.draw_axis(x.rank), x.rank]))))
    if operator == "Transpose":
        return m.add_node(operator, x, **m.draw_attributes(perm=(1, m.rng.permutation(x.rank).tolist())))
    if operator == "Expand":
        return m.add_node(operator, x, [2, *[m.choose([1, 3 if size == 1 else size]) for size in x.shape]])
    if operator == "Tile":
        return m.add_node(operator, x, m.draw_integers(0, 3, x.rank))
    if operator == "Unsqueeze":
        count = m.draw_integer(1, 2)
        return m.add_node_with_list(operator, [x], "axes", m.draw_axes(x.rank + count, count)[:count], 13)
    axes = [axis for axis in m.draw_axes(x.rank) if x.shape[axis] == 1]
    return m.add_node_with_list(operator, [x], "axes", axes, 13) if axes else m.add_node(operator, x)


@register_generator(is_exact=True)
def add_slice(m):
    x = m.draw_tensor(ALL_TYPES, 1, min_size=0)
    axes = m.draw_axes(x.rank)
    starts, steps = m.draw_integers(-7, 7, len(axes)), [m.choose([1, 1, 2, 3, -1, -2]) for _ in axes]
    # ONNX Runtime reads an end of INT_MAX with a negative step as "to the start"; the specification clamps it.
    ends = [m.choose([m.draw_integer(-7, 7), 2**63 - 1 if step > 0 else -(2**63)]) for step in steps]
    if m.opset < 10:
        return m.add_node("Slice", x, starts=starts, ends=ends, axes=axes)
    return m.add_node("Slice", x, starts, ends, axes, steps)


@register_generator(is_exact=True)
def add_split_or_concat(m):
    x = m.draw_tensor(ALL_TYPES, 1)
    axis = m.draw_axis(x.rank)
    if m.draw_flag():
        shape = list(x.shape)
        shape[axis] = m.draw_integer(0, 3)
        return m.add_node("Concat", x, m.create_tensor(x.dtype, shape), x, axis=axis)
    if m.draw_flag():
        count = m.draw_integer(2, 3)
        return m.add_node("Split", x, axis=axis, outputs=count, **({"num_outputs": count} if m.opset >= 18 else {}))
    first_size = m.draw_integer(0, x.shape[axis])
    return m.add_node_with_list(
        "Split", [x], "split", [first_size, x.shape[axis] - first_size], 13, axis=axis, outputs=2
    )


@register_generator(is_exact=True)
def add_padding(m):
    x = m.draw_tensor(NUMBERS, 1, min_size=3)
    mode = m.choose(["constant", "reflect", "edge", *(["wrap"] if m.opset >= 19 else [])])
    has_axes = m.opset >= 18 and m.draw_flag()
    axes = m.draw_axes(x.rank) if has_axes else range(x.rank)
    pads = m.draw_integers(-1 if mode in ("constant", "edge") else 0, 2, 2 * len(axes))
    if m.opset < 11:
        return m.add_node("Pad", x, pads=pads, mode=mode, **m.draw_attributes(value=(1, 1.5)))
    fill = m.create_tensor(x.dtype, []) if m.draw_flag() else ""
    return m.add_node("Pad", x, pads, fill, *([axes] if has_axes else []), mode=mode)


@register_generator(is_exact=True)
def add_gather(m):
    x = m.draw_tensor(ALL_TYPES, 1)
    axis, operator = m.draw_axis(x.rank), m.choose(["Gather", "GatherElements", "GatherND", "Compress"])
    size = x.shape[axis]
    if operator == "Compress":
        return m.add_node(
            operator, x, m.create_tensor(np.bool_, [m.draw_integer(1, size)]), **m.draw_attributes(axis=(1, axis))
        )
    if operator == "GatherND":
        batch_rank = m.draw_integer(0, x.rank - 1) * (m.opset >= 12)
        sizes = np.int64(x.shape[batch_rank : m.draw_integer(batch_rank + 1, x.rank)])
        indices = m.rng.integers(-sizes, sizes, [*x.shape[:batch_rank], 2, len(sizes)])
        return m.add_node(operator, x, m.add_tensor(indices), **({"batch_dims": batch_rank} if batch_rank else {}))
    shape = (
        m.draw_integers(1, 3, m.draw_integer(0, 2))
        if operator == "Gather"
        else [m.draw_integer(1, limit) for limit in x.shape]
    )
    indices = np.asarray(m.rng.integers(-size, size, shape), m.choose([np.int32, np.int64]))
    return m.add_node(operator, x, m.add_tensor(indices), axis=axis)


@register_generator()
def add_scatter(m):
    x = m.draw_tensor(NUMBERS, 1)
    attributes = m.draw_attributes(reduction=(16, m.choose(["add", "mul", *(["min", "max"] if m.opset >= 18 else [])])))
    if m.draw_flag():
        rows = m.rng.integers(-x.shape[0], x.shape[0], 4) if attributes else m.rng.permutation(x.shape[0])[:2]
        updates = m.create_tensor(x.dtype, [len(rows), *x.shape[1:]])
        return m.add_node("ScatterND", x, m.add_tensor(rows[:, None]), updates, **attributes)
    axis = m.draw_axis(x.rank)
    indices = (
        m.rng.integers(-x.shape[axis], x.shape[axis], x.shape) if attributes else m.rng.random(x.shape).argsort(axis)
    )
    indices = indices[tuple(slice(m.draw_integer(1, size)) for size in x.shape)]
    operator = "ScatterElements" if m.opset >= 11 else "Scatter"
    return m.add_node(
        operator, x, m.add_tensor(indices), m.create_tensor(x.dtype, indices.shape), axis=axis, **attributes
    )


@register_generator(is_exact=True)
def add_rearrangement(m):
    operator = m.choose(["DepthToSpace", "SpaceToDepth", "Trilu", "EyeLike", "ReverseSequence", "CenterCropPad"])
    if operator in ("DepthToSpace", "SpaceToDepth"):
        attributes = m.draw_attributes(mode=(11, m.choose(["DCR", "CRD"]))) if operator == "DepthToSpace" else {}
        return m.add_node(operator, m.create_tensor(np.float32, [2, 8, 2, 4]), blocksize=2, **attributes)
    x = m.draw_tensor(ALL_TYPES, 2, 2 if operator == "EyeLike" else 3)
    if operator == "Trilu":
        return m.add_node(operator, x, m.add_tensor(m.draw_integer(-6, 6)), upper=m.draw_flag())
    if operator == "EyeLike":
        return m.add_node(
            operator, x, **m.draw_attributes(k=(1, m.draw_integer(-6, 6)), dtype=(1, m.choose([1, 6, 7])))
        )
    if operator == "CenterCropPad":
        axes = m.draw_axes(x.rank)
        return m.add_node(operator, x, m.draw_integers(1, 6, len(axes)), axes=axes)
    time_axis = m.draw_flag()
    lengths = m.add_tensor(m.draw_integers(1, x.shape[time_axis], x.shape[1 - time_axis]))
    return m.add_node(operator, x, lengths, time_axis=time_axis, batch_axis=1 - time_axis)


@register_generator()
def add_generated_tensor(m):
    if m.draw_flag():
        indices = m.draw_tensor([np.int64], 1, 2)
        values = m.add_tensor(m.draw_array(m.choose([np.float32, np.int64]), [2]))
        if m.opset < 11:
            indices = m.add_tensor(np.abs(indices.array))
        return m.add_node("OneHot", indices, np.int64(m.draw_integer(1, 6)), values, axis=m.draw_axis(indices.rank + 1))
    dtype = m.choose([*FLOATS, np.int16, np.int32, np.int64])
    step = m.choose([1, 2, -1, -3] + ([0.25, -0.5, 0.1, 0.3] if dtype in FLOATS else []))
    return m.add_node("Range", *np.array([*m.draw_integers(-6, 6, 2), step], dtype))


@register_generator()
def add_matrix_product(m):
    dtype, (rows, depth, columns) = m.choose([*FLOATS, np.int32, np.int64]), m.draw_integers(1, 5, 3)
    if m.draw_flag():
        batch = m.draw_integers(1, 3, m.draw_integer(0, 2))
        left_shape = m.choose([[depth], [*m.draw_broadcast_shape(batch), rows, depth]])
        right_shape = m.choose([[depth], [*m.draw_broadcast_shape(batch), depth, columns]])
        return m.add_node("MatMul", m.create_tensor(dtype, left_shape), m.create_tensor(dtype, right_shape))
    transposes = {"transA": m.draw_flag(), "transB": m.draw_flag()}
    left = m.create_tensor(dtype, [rows, depth][:: 1 - 2 * transposes["transA"]])
    right = m.create_tensor(dtype, [depth, columns][:: 1 - 2 * transposes["transB"]])
    bias = m.create_tensor(dtype, m.draw_broadcast_shape([rows, columns]))
    return m.add_node(
        "Gemm", left, right, bias, **transposes, **m.draw_attributes(alpha=(1, -0.5), beta=(1, m.choose([0.0, 2.0])))
    )


def draw_window(m, first_opset_with_dilations):
    """Returns the spatial sizes of an input, the kernel's, and the attributes."""
    rank = m.draw_integer(1, 3)
    kernel = m.draw_integers(1, 3, rank)
    attributes = m.draw_attributes(strides=(1, m.draw_integers(1, 3, rank)))
    if m.rng.integers(3):
        pads = [m.draw_integer(0, size - 1) for size in kernel * 2]
        attributes |= m.draw_attributes(
            pads=(1, pads), dilations=(first_opset_with_dilations, m.draw_integers(1, 2, rank))
        )
    else:
        # ONNX Runtime shifts a SAME window whose stride exceeds its size; the specification never pads negatively.
        attributes = {
            "auto_pad": m.choose(["VALID", "SAME_UPPER", "SAME_LOWER"]),
            "strides": [m.draw_integer(1, size) for size in kernel],
        }
    return m.draw_integers(5, 7, rank), kernel, attributes


@register_generator()
def add_convolution(m):
    sizes, kernel, attributes = draw_window(m, 1)
    group_count, input_count, output_count = m.draw_integers(1, 3, 3)
    x = m.create_tensor(np.float32, [m.draw_integer(1, 2), group_count * input_count, *sizes])
    bias = [m.create_tensor(np.float32, [group_count * output_count])] * m.draw_flag()
    attributes |= {"group": group_count} | m.draw_attributes(kernel_shape=(1, kernel))
    if m.draw_flag():
        return m.add_node(
            "Conv",
            x,
            m.create_tensor(np.float32, [group_count * output_count, input_count, *kernel]),
            *bias,
            **attributes,
        )
    if "auto_pad" not in attributes:
        strides = attributes.get("strides", [1] * len(sizes))
        attributes["output_padding"] = [m.draw_integer(0, stride - 1) for stride in strides]
    weights = m.create_tensor(np.float32, [group_count * input_count, output_count, *kernel])
    return m.add_node("ConvTranspose", x, weights, *bias, **attributes)


@register_generator()
def add_pool(m):
    operator, first_opset_with_dilations = m.choose([("MaxPool", 10), ("AveragePool", 19), ("LpPool", 18)])
    sizes, kernel, attributes = draw_window(m, first_opset_with_dilations)
    x = m.create_tensor(m.choose([np.float32] + [np.int8, np.uint8] * (operator == "MaxPool")), [2, 2, *sizes])
    norm = m.draw_attributes(p=(1, m.draw_integer(1, 3))) if operator == "LpPool" else {}
    if not m.rng.integers(5):
        return m.add_node(f"Global{operator}", x, **norm)
    if "auto_pad" not in attributes:
        attributes |= m.draw_attributes(ceil_mode=(18 if operator == "LpPool" else 10, m.draw_flag()))
    if operator == "AveragePool" and "pads" in attributes:
        attributes["count_include_pad"] = m.draw_flag()
    if operator == "MaxPool" and m.opset >= 8:
        attributes |= {"outputs": 2, "storage_order": m.draw_flag()}
    return m.add_node(operator, x, kernel_shape=kernel, **attributes, **norm)


@register_generator()
def add_normalization(m):
    x = m.create_tensor(np.float32, [2, 4, *m.draw_integers(2, 4, 2)])
    operator = m.choose(["Batch", "Instance", "Group", "Layer", "RMS", "LRN", "MeanVariance"])
    epsilon = m.draw_attributes(epsilon=(1, 0.25))
    if operator == "LRN":
        return m.add_node(
            operator, x, size=m.choose([1, 3, 5]), **m.draw_attributes(alpha=(1, 0.1), beta=(1, 0.5), bias=(1, 2.0))
        )
    if operator == "MeanVariance":
        return m.add_node(
            "MeanVarianceNormalization", x, **m.draw_attributes(axes=(9, m.choose([[1, 2, 3], [0, 2, 3], [1, 2]])))
        )
    if operator in ("Layer", "RMS"):
        axis = m.draw_integer(-3, -1)
        parameters = [m.create_tensor(np.float32, x.shape[axis:]) for _ in range(1 + (operator == "Layer"))]
        return m.add_node(
            f"{operator}Normalization", x, *parameters, axis=axis, outputs=3 if operator == "Layer" else 1, **epsilon
        )
    parameters = [m.create_tensor(np.float32, [4]) for _ in range(2)]
    if operator == "Batch":
        parameters += [m.create_tensor(np.float32, [4]), m.add_tensor(np.abs(m.draw_array(np.float32, [4])))]
    return m.add_node(
        f"{operator}Normalization", x, *parameters, **epsilon, **({"num_groups": 2} if operator == "Group" else {})
    )


@register_generator()
def add_resize(m):
    x = m.create_tensor(np.float32, [1, m.choose([2, 9]), *m.draw_integers(2, 9, 2)])
    # ONNX Runtime copies an input whose sizes do not change, whatever the scales, so all of these change a size.
    scales = np.float32([1, 1, *[m.choose([0.5, 0.6, 2 / 3, 1.5, 1.7, 2, 3]) for _ in range(2)]])
    if m.opset < 11:
        return m.add_node("Resize" if m.opset == 10 else "Upsample", x, scales, mode=m.choose(["nearest", "linear"]))
    mode = m.choose(["nearest", "linear", "cubic"])
    coordinate_modes = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"] + [
        "half_pixel_symmetric"
    ] * (m.opset >= 19)
    attributes = m.draw_attributes(
        coordinate_transformation_mode=(11, m.choose(coordinate_modes)),
        nearest_mode=(11, m.choose(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])),
        cubic_coeff_a=(11, -0.5),
        exclude_outside=(11, m.draw_flag() * (mode == "cubic")),
    )
    empty = np.float32([])
    if m.draw_flag():
        return m.add_node("Resize", x, empty, scales, mode=mode, **attributes)
    return m.add_node(
        "Resize",
        x,
        empty,
        empty if m.opset < 13 else "",
        [*x.shape[:2], *m.draw_integers(2, 12, 2)],
        mode=mode,
        **attributes,
    )


@register_generator()
def add_grid_sample(m):
    modes = ["linear", "nearest", "cubic"] if m.opset >= 20 else ["bilinear", "nearest", "bicubic"]
    x, grid = (
        m.create_tensor(np.float32, [2, 2, 4, 5]),
        m.add_tensor(np.float32(m.rng.uniform(-1.5, 1.5, [2, 3, 4, 2]))),
    )
    padding_mode = m.choose(["zeros", "border", "reflection"])
    return m.add_node(
        "GridSample", x, grid, mode=m.choose(modes), padding_mode=padding_mode, align_corners=m.draw_flag()
    )


@register_generator(is_exact=True)
def add_quantization(m):
    dtype = m.choose([np.int8, np.uint8] + [np.int16, np.uint16] * (m.opset >= 21))
    is_quantize = m.draw_flag()
    x = m.draw_tensor([np.float32] if is_quantize else [dtype], 1, has_extremes=True)
    shape, attributes, axis = [], {}, m.draw_axis(x.rank)
    if m.opset >= 13 and m.draw_flag():
        shape, attributes = [x.shape[axis]], {"axis": axis}
        if m.opset >= 21 and m.draw_flag():
            shape, attributes["block_size"] = list(x.shape), 2
            shape[axis] = (shape[axis] + 1) // 2
    scale = m.add_tensor(np.float32(m.rng.choice([1, 0.5, 0.125, 2**-6], shape)))
    zero_point = m.create_tensor(dtype, shape, has_extremes=True)
    return m.add_node("QuantizeLinear" if is_quantize else "DequantizeLinear", x, scale, zero_point, **attributes)


@register_generator(is_exact=True)
def add_integer_product(m):
    dtypes = [m.choose([np.int8, np.uint8]) for _ in range(2)]
    if m.draw_flag():
        operator, shapes, attributes = "MatMulInteger", [[2, 3, 17], [17, 4]], {}
    else:
        sizes, kernel, attributes = draw_window(m, 1)
        operator, shapes = "ConvInteger", [[1, 3, *sizes], [2, 3, *kernel]]
    operands = [m.create_tensor(dtype, shape, has_extremes=True) for dtype, shape in zip(dtypes, shapes, strict=True)]
    zero_points = [m.create_tensor(dtype, [], has_extremes=True) for dtype in dtypes[: m.draw_integer(0, 2)]]
    return m.add_node(operator, *operands, *zero_points, **attributes)


@register_generator()
def add_recurrent_layer(m):
    operator, gate_count, state_count = m.choose([("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)])
    direction, step_count = m.choose(["forward", "reverse", "bidirectional"]), m.draw_integer(1, 4)
    direction_count = 2 if direction == "bidirectional" else 1

    def create_operand(*shape):
        return m.add_tensor(m.builder.random(*shape) / 2)

    weights = [create_operand(direction_count, gate_count * 3, size) for size in (2, 3)]
    optional_inputs = [
        create_operand(direction_count, gate_count * 6),
        m.add_tensor(np.int32(m.draw_integers(0, step_count, 2))),
        *[create_operand(direction_count, 2, 3) for _ in range(state_count)],
        *([create_operand(direction_count, 9)] if operator == "LSTM" else []),
    ]
    attributes = m.draw_attributes(clip=(1, 0.7))
    if operator != "RNN":
        attributes["linear_before_reset" if operator == "GRU" else "input_forget"] = m.draw_flag()
    operands = [
        create_operand(step_count, 2, 2),
        *weights,
        *[tensor if m.draw_flag() else "" for tensor in optional_inputs],
    ]
    return m.add_node(operator, *operands, hidden_size=3, direction=direction, outputs=1 + state_count, **attributes)


@register_generator()
def add_attention(m):
    query_count, new_count, past_count = m.draw_integer(1, 3), m.draw_integer(1, 3), m.choose([0, 2])
    if query_count == 1 and past_count:
        new_count = 1  # ONNX Runtime does not mask later keys from a single query with a past.
    kv_head_count = m.draw_integer(1, 2)
    shapes = [[2, 2, query_count, 4], [2, kv_head_count, new_count, 4], [2, kv_head_count, new_count, 3]]
    operands = [m.add_tensor(m.builder.random(*shape)) for shape in shapes]
    mask = m.draw_array(
        m.choose([np.bool_, np.float32]), [*m.choose([[], [2, 1], [1, 2]]), query_count, past_count + new_count]
    )
    mask[..., 0] = 1
    operands.append(m.add_tensor(mask) if m.draw_flag() else "")
    if past_count:
        operands += [m.add_tensor(m.builder.random(2, kv_head_count, past_count, size)) for size in (4, 3)]
    attributes = m.draw_attributes(is_causal=(23, m.draw_flag()), scale=(23, 0.3), softcap=(23, 2.0))
    return m.add_node("Attention", *operands, outputs=3 if past_count else 1, **attributes)

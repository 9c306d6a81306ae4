"""For each operator on real numbers, a function that adds it to a graph with random options.

Each takes the graph and a value of rank 4, and returns the operator's first output.
"""

import numpy as np
from tflite_builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, window
from tflite_graphs import Value

OPERATORS = {}


def register(*names):
    def decorate(add_operator):
        for name in names:
            OPERATORS[name] = lambda g, x, name=name: add_operator(g, x, name)
        return add_operator

    return decorate


def get_table_name(name):
    return name.title().replace("_", "")


def choose_activation(g):
    return g.choose(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)


def choose_broadcast_shape(g, x):
    return g.choose(x.shape, x.shape[-1:], (x.shape[1], 1, x.shape[3]))


def choose_window(g, x, max_dilation=1):
    """Returns a window size that fits `x`, and the options."""
    sizes = [g.draw_integer(1, min(size, 3)) for size in x.shape[1:3]]
    options = window(g.choose(SAME, VALID), (g.draw_integer(1, 3), g.draw_integer(1, 2)), choose_activation(g))
    if max_dilation > 1:
        for key, size, input_size in zip(("dilationHFactor", "dilationWFactor"), sizes, x.shape[1:3], strict=True):
            options[key] = g.draw_integer(1, max_dilation if (size - 1) * max_dilation < input_size else 1)
    return sizes, options


def choose_indices(g, x, count):
    """Coordinates in the first two axes, with repetitions."""
    return g.rng.integers(x.shape[:2], size=(count, 2))


@register("ABS", "CEIL", "COS", "ELU", "FLOOR", "HARD_SWISH", "LOGISTIC", "LOG_SOFTMAX", "NEG", "RELU", "RELU6")
@register("RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE")
def add_unary(g, x, name):
    return g.add_node(name, [x])


@register("EXP", "LOG", "RSQRT", "SQRT")
def add_function_of_positive_input(g, x, name):
    return g.add_node(name, [g.add_input(x.shape, 0.5, 4)])


@register("GELU", "LEAKY_RELU", "SOFTMAX", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION", "FAKE_QUANT")
def add_unary_with_options(g, x, name):
    options = {
        "GELU": dict(approximate=g.choose(False, True)),
        "LEAKY_RELU": dict(alpha=g.choose(0.2, -0.5, 1.5)),
        "SOFTMAX": dict(beta=g.choose(1.0, 0.4)),
        "L2_NORMALIZATION": {},
        "LOCAL_RESPONSE_NORMALIZATION": dict(radius=g.draw_integer(1, 3), bias=1.5, alpha=0.3, beta=0.75),
        "FAKE_QUANT": dict(min=-1.3, max=2.9, numBits=g.choose(4, 8)),
    }[name]
    return g.add_node(name, [x], "L2Norm" if name == "L2_NORMALIZATION" else get_table_name(name), **options)


@register("ADD", "SUB", "MUL", "DIV")
def add_arithmetic(g, x, name):
    other = g.add_operand(choose_broadcast_shape(g, x), *(g.choose((1, 4), (-4, -1)) if name == "DIV" else ()))
    return g.add_node(name, [x, other], name.title(), fusedActivationFunction=choose_activation(g))


@register("MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")
def add_binary(g, x, name):
    return g.add_node(name, [x, g.add_operand(choose_broadcast_shape(g, x))])


@register("ATAN2", "FLOOR_DIV", "FLOOR_MOD", "POW")
def add_binary_with_positive_operand(g, x, name):
    positive = g.add_input(x.shape, 1, 2)
    return g.add_node(name, [positive, g.add_input(x.shape)] if name == "POW" else [x, positive])


@register("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
def add_comparison(g, x, name):
    return g.add_node(name, [x, g.add_operand(choose_broadcast_shape(g, x))], dtypes=[np.bool_])


@register("ADD_N")
def add_sum_of_tensors(g, x, name):
    return g.add_node(name, [x, g.add_input(x.shape), g.add_input(x.shape)])


@register("SELECT", "SELECT_V2")
def add_select(g, x, name):
    return g.add_node(name, [Value(g.rng.random(x.shape) < 0.5), x, g.add_operand(x.shape)])


@register("CONV_2D", "DEPTHWISE_CONV_2D")
def add_convolution(g, x, name):
    sizes, options = choose_window(g, x, max_dilation=2)
    if name == "CONV_2D":
        weights = g.add_weights((g.draw_integer(1, 9), *sizes, x.shape[3]), 0)
        return g.add_node(name, [x, weights, g.add_bias(x, weights)], "Conv2D", **options)
    multiplier = g.draw_integer(1, 2)
    weights = g.add_weights((1, *sizes, x.shape[3] * multiplier), 3)
    operands = [x, weights, g.add_bias(x, weights)]
    return g.add_node(name, operands, "DepthwiseConv2D", depthMultiplier=multiplier, **options)


@register("TRANSPOSE_CONV")
def add_transpose_conv(g, x, name):
    sizes, options = choose_window(g, x)
    weights = g.add_weights((g.draw_integer(1, 4), *sizes, x.shape[3]), 0)
    strides = np.array([options["strideH"], options["strideW"]])
    output_sizes = x.shape[1:3] * strides + (options["padding"] == VALID) * (sizes - strides)
    operands = [[x.shape[0], *output_sizes, weights.shape[0]], weights, x, g.add_bias(x, weights)]
    return g.add_node(name, operands, "TransposeConv", **options)


@register("FULLY_CONNECTED")
def add_fully_connected(g, x, name):
    weights = g.add_weights((g.draw_integer(1, 9), x.shape[3]), 0)
    options = dict(keepNumDims=g.choose(False, True), fusedActivationFunction=choose_activation(g))
    return g.add_node(name, [x, weights, g.choose(g.add_bias(x, weights), None)], "FullyConnected", **options)


@register("BATCH_MATMUL")
def add_batch_matmul(g, x, name):
    options = dict(adjX=g.choose(False, True), adjY=g.choose(False, True))
    matrix_shape = (x.shape[2 if options["adjX"] else 3], 3)
    other = g.add_input((g.choose(1, x.shape[1]), *matrix_shape[:: -1 if options["adjY"] else 1]))
    return g.add_node(name, [x, other], "BatchMatMul", **options)


@register("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
def add_pool(g, x, name):
    sizes, options = choose_window(g, x)
    return g.add_node(name, [x], "Pool2D", filterHeight=sizes[0], filterWidth=sizes[1], **options)


@register("MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
def add_reduction(g, x, name):
    axes = g.choose([1], [-1], [1, 2], [2, 0])
    if name == "REDUCE_PROD":
        x = g.add_input(np.minimum(x.shape, 3), 0.8, 1.3)
    return g.add_node(name, [x, axes], "Reducer", keepDims=g.choose(False, True))


@register("CUMSUM")
def add_cumulative_sum(g, x, name):
    options = dict(exclusive=g.choose(False, True), reverse=g.choose(False, True))
    return g.add_node(name, [x, g.draw_integer(0, 3)], "Cumsum", **options)


@register("ARG_MAX", "ARG_MIN")
def add_arg_extreme(g, x, name):
    return g.add_node(name, [x, [g.draw_integer(-1, 3)]], get_table_name(name), [np.int32], outputType=2)


@register("TOPK_V2")
def add_top_k(g, x, name):
    return g.add_node(name, [x, g.draw_integer(1, x.shape[3])], dtypes=[np.float32, np.int32])


@register("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def add_resize(g, x, name):
    options = g.choose({}, dict(alignCorners=True), dict(halfPixelCenters=True))
    return g.add_node(name, [x, [g.draw_integer(1, 11), g.draw_integer(1, 11)]], get_table_name(name), **options)


@register("PAD", "PADV2", "MIRROR_PAD")
def add_pad(g, x, name):
    operands = [x, g.rng.integers(np.minimum(x.shape, 3)[:, None], size=(4, 2))]
    if name == "MIRROR_PAD":
        return g.add_node(name, operands, "MirrorPad", mode=g.choose(0, 1))
    return g.add_node(name, operands + [g.add_operand((1,))] * (name == "PADV2"))


@register("CONCATENATION", "PACK")
def add_join(g, x, name):
    options = dict(axis=g.draw_integer(-3, 3)) | (dict(valuesCount=2) if name == "PACK" else {})
    return g.add_node(name, [x, g.add_operand(x.shape)], name.title(), **options)


@register("SPLIT", "SPLIT_V", "UNPACK")
def add_split(g, x, name):
    axis = g.draw_integer(0, 3)
    count = x.shape[axis]
    dtypes = [np.float32] * count
    if name == "UNPACK":
        return g.add_node(name, [x], "Unpack", dtypes, num=count, axis=axis)
    operands = [axis, x] if name == "SPLIT" else [x, [1] * (count - 1) + [-1], axis]
    return g.add_node(name, operands, get_table_name(name), dtypes, numSplits=count)


@register("BROADCAST_TO", "EXPAND_DIMS", "GATHER_ND", "RESHAPE", "REVERSE_V2", "TILE", "TRANSPOSE")
def add_rearrangement(g, x, name):
    operand = {
        "BROADCAST_TO": [2, *x.shape],
        "EXPAND_DIMS": g.draw_integer(-2, 3),
        "GATHER_ND": choose_indices(g, x, 3),
        "RESHAPE": g.rng.permutation(x.shape),
        "REVERSE_V2": [g.draw_integer(0, 3)],
        "TILE": g.rng.integers(1, 3, 4),
        "TRANSPOSE": g.rng.permutation(4),
    }[name]
    return g.add_node(name, [x, operand])


@register("SQUEEZE")
def add_squeeze(g, x, name):
    return g.add_node(name, [x], "Squeeze")


@register("SLICE")
def add_slice(g, x, name):
    begin = g.rng.integers(x.shape)
    return g.add_node(name, [x, begin, [g.choose(-1, g.draw_integer(1, size)) for size in x.shape - begin]])


@register("STRIDED_SLICE")
def add_strided_slice(g, x, name):
    sizes, strides = np.array(x.shape), g.rng.choice([1, 1, 2, -1, -2], 4)
    begin = g.rng.integers(sizes)
    if g.choose(False, True):
        # LiteRT takes an offset as the length of the slice, so it must stay inside the axis.
        options, strides, end = dict(offset=True), abs(strides), g.rng.integers(1, sizes - begin, endpoint=True)
    else:
        options = dict(beginMask=g.draw_integer(0, 15), endMask=g.draw_integer(0, 15))
        end = begin + np.sign(strides) * g.rng.integers(1, 4, 4)
        end = np.where(end < 0, -sizes - 1, end)
    return g.add_node(name, [x, begin - sizes * g.rng.integers(2, size=4), end, strides], "StridedSlice", **options)


@register("GATHER")
def add_gather(g, x, name):
    axis, batch_rank = g.draw_integer(1, 3), g.draw_integer(0, 1)
    indices = Value(g.rng.integers(x.shape[axis], size=(*x.shape[:batch_rank], 3), dtype=np.int32))
    return g.add_node(name, [x, indices], "Gather", axis=axis, batchDims=batch_rank)


@register("EMBEDDING_LOOKUP")
def add_embedding_lookup(g, x, name):
    return g.add_node(name, [Value(np.array([4, 0, 2], np.int32)), Value(g.add_input((5, x.shape[3])).data, True)])


@register("REVERSE_SEQUENCE")
def add_reverse_sequence(g, x, name):
    lengths = g.rng.integers(1, x.shape[2], x.shape[1], endpoint=True)
    return g.add_node(name, [x, lengths], "ReverseSequence", seqDim=2, batchDim=1)


@register("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def add_block_rearrangement(g, x, name):
    return g.add_node(name, [g.add_input((x.shape[0], 4, 6, 8))], get_table_name(name), blockSize=2)


@register("SPACE_TO_BATCH_ND")
def add_space_to_batch(g, x, name):
    return g.add_node(name, [x, [2, 3], [[1, (x.shape[1] + 1) % 2], [-x.shape[2] % 3, 3]]])


@register("BATCH_TO_SPACE_ND")
def add_batch_to_space(g, x, name):
    return g.add_node(name, [x, [x.shape[0], 1], [[x.shape[0] - 1, 0], [0, 0]]])


@register("SCATTER_ND")
def add_scatter_nd(g, x, name):
    return g.add_node(name, [choose_indices(g, x, 5), g.add_input((5, *x.shape[2:])), x.shape])


@register("SPARSE_TO_DENSE")
def add_sparse_to_dense(g, x, name):
    return g.add_node(name, [[[0, 1], [2, 0]], [3, 4], g.add_input((2,)), g.add_input(())], "SparseToDense")


@register("DYNAMIC_UPDATE_SLICE")
def add_dynamic_update_slice(g, x, name):
    return g.add_node(name, [x, g.add_input(np.minimum(x.shape, 2)), Value(g.rng.integers(-1, 5, 4, np.int32))])


@register("FILL")
def add_fill(g, x, name):
    return g.add_node(name, [x.shape, g.add_input(())])


@register("ONE_HOT")
def add_one_hot(g, x, name):
    return g.add_node(name, [[2, 0, 7], 4, g.add_input(()), g.add_input(())], "OneHot", axis=g.choose(0, -1))


@register("MATRIX_DIAG", "MATRIX_SET_DIAG")
def add_diagonal(g, x, name):
    diagonal = g.add_input((*x.shape[:2], min(x.shape[2:])))
    return g.add_node(name, [diagonal] if name == "MATRIX_DIAG" else [x, diagonal])


@register(
    "SEGMENT_SUM", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_SUM"
)
def add_segment_reduction(g, x, name):
    operands = [g.add_input((5, x.shape[3]), -1, 2), [0, 0, 1, 2, 2]]
    return g.add_node(name, operands if name == "SEGMENT_SUM" else [*operands, 3])


@register("BUCKETIZE")
def add_bucketize(g, x, name):
    return g.add_node(name, [x], "Bucketize", [np.int32], boundaries=[-0.3, 0.4, 2.1])


@register("WHERE")
def add_where(g, x, name):
    return g.add_node(name, [Value(np.maximum(g.add_input((4, 9), -2, 2).data, 0))], dtypes=[np.int64])

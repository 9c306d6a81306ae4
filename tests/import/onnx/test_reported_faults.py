"""Kinds of fault that users have reported against other runtimes, through compiled code and against plain NumPy."""

import itertools

import numpy as np
import pytest
from onnx_builder import Builder, assert_all_close, run_compiled

import ingot


def check(builder, expected):
    assert_all_close(run_compiled(builder.model(*expected), builder.feeds), list(expected.values()))


def test_average_pool_never_counts_what_ceil_mode_adds():
    b, expected = Builder(), {}
    data = b.random(1, 2, 9)
    x = b.input(data)
    for size, stride, pad, with_pad in itertools.product((2, 7), (2, 3), (0, 1), (0, 1)):
        padded = np.pad(data, [(0, 0), (0, 0), (pad, pad)], constant_values=0 if with_pad else np.nan)
        starts = [s for s in range(0, 9 + 2 * pad - size + stride, stride) if s < 9 + pad]
        y = b.AveragePool(
            x, kernel_shape=[size], strides=[stride], pads=[pad, pad], ceil_mode=1, count_include_pad=with_pad
        )
        expected[y] = np.stack([np.nanmean(padded[..., s : s + size], -1) for s in starts], -1)
    check(b, expected)


def test_explicit_padding_is_data_to_the_pool_after_it():
    b = Builder()
    data = -np.abs(b.random(1, 3, 4, 4))
    padded = b.Pad(b.input(data), [0, 0, 0, 1, 0, 0, 1, 1])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(data, [(0, 0), (0, 0), (0, 1), (1, 1)]), (2, 2), (2, 3))
    average, top = b.AveragePool(padded, kernel_shape=[2, 2]), b.MaxPool(padded, kernel_shape=[2, 2])
    check(b, {average: windows.mean((4, 5)), top: windows.max((4, 5))})


def spread(data, weights, stride):
    """A transposed convolution before any cropping, with room for output padding."""
    size = data.shape[2]
    full = np.zeros((1, weights.shape[1], *[size * stride + weights.shape[2]] * 2))
    for i, j in np.ndindex(weights.shape[2:]):
        term = np.einsum("nchw,co->nohw", data, weights[..., i, j])
        full[..., i : i + size * stride : stride, j : j + size * stride : stride] += term
    return full


def test_conv_transpose_crops_and_extends_on_the_right_sides():
    b, expected = Builder(), {}
    data = b.random(1, 3, 3, 3)
    x = b.input(data)
    for size, stride in (3, 1), (2, 1), (3, 2):
        weights = b.random(3, 2, size, size)
        full, excess = spread(data, weights, stride), size - stride
        for mode, first in ("SAME_UPPER", excess // 2), ("SAME_LOWER", excess - excess // 2):
            y = b.ConvTranspose(x, weights, strides=[stride] * 2, auto_pad=mode)
            expected[y] = full[..., first : first + 3 * stride, first : first + 3 * stride]
    expected[b.ConvTranspose(x, weights, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1])] = full[..., 1:7, 1:7]
    expected[b.ConvTranspose(x, weights, strides=[2, 2], output_padding=[0, 1])] = full[..., :7, :8]
    check(b, expected)


def test_dilated_depthwise_convolution():
    b, expected = Builder(), {}
    for channels, (down, across), stride in (4, (2, 2), 1), (19, (3, 1), 2), (32, (1, 4), 1):
        data, weights, bias = b.random(1, channels, 5, 6), b.random(channels, 1, 3, 3), b.random(channels)
        padded = np.pad(data, [(0, 0), (0, 0), (down, down), (across, across)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * down + 1, 2 * across + 1), (2, 3))
        y = b.Conv(
            b.input(data),
            weights,
            bias,
            group=channels,
            dilations=[down, across],
            pads=[down, across] * 2,
            strides=[stride] * 2,
        )
        taps = windows[..., ::stride, ::stride, ::down, ::across]
        expected[y] = np.einsum("nchwij,cij->nchw", taps, weights[:, 0]) + bias[:, None, None]
    check(b, expected)


def test_every_transpose_into_a_product():
    b = Builder()
    data, weights, bias = b.random(3, 3, 3), b.random(3, 3), b.random(3)
    x = b.input(data)
    orders = itertools.permutations(range(3))
    check(
        b, {b.Add(b.MatMul(b.Transpose(x, perm=p), weights), bias): data.transpose(p) @ weights + bias for p in orders}
    )


def test_integer_products_do_not_saturate_on_extremes():
    b, expected = Builder(), {}
    for left, right in itertools.product((np.uint8, np.int8), repeat=2):
        data = np.array([[np.iinfo(left).max] * 64, [np.iinfo(left).min] * 64] * 2, left)
        weights = np.array([[np.iinfo(right).max, np.iinfo(right).min] * 8] * 64, right)
        product = data.astype(np.int32) @ weights.astype(np.int32)
        expected[b.MatMulInteger(b.input(data), weights)] = product
        image = b.input(data.T.reshape(1, 64, 2, 2))
        expected[b.ConvInteger(image, weights.T.reshape(16, 64, 1, 1))] = product.T.reshape(1, 16, 2, 2)
    check(b, expected)


def test_outputs_that_are_other_names_for_a_tensor_keep_their_values():
    b = Builder()
    data = b.random(4)
    x = b.input(data)
    early = b.Add(x, np.float32(1))
    aliases = {
        b.Identity(early): data + 1,
        b.Reshape(early, [2, 2]): (data + 1).reshape(2, 2),
        b.Dropout(early): data + 1,
    }
    later = b.Softmax(b.Mul(x, np.float32(0)))
    check(b, aliases | {b.Identity(x): data, b.Add(later, early): data + 1.25})


def test_quantizing_rounds_ties_to_even_before_adding_the_zero_point():
    b, expected = Builder(21), {}
    data = np.concatenate([np.arange(-20, 20) / 2, [-1e9, 1e9, np.inf, -np.inf]]).astype(np.float32)
    x = b.input(data)
    for dtype, zero in itertools.product((np.int8, np.uint8, np.int16, np.uint16), (0, 1, 126)):
        steps = np.clip(np.rint(data) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        expected[b.QuantizeLinear(x, np.float32(1), dtype(zero))] = steps
    check(b, expected)


def test_an_activation_before_quantizing_is_kept():
    b, expected = Builder(21), {}
    data = np.float32([-3, -1, 2, 9])
    x, one = b.input(data), np.float32(1)
    for zero in np.int16(0), np.uint16(5), np.int8(0), np.int8(-128), np.uint8(0), np.uint8(3):
        for activated, values in (b.Relu(x), [0, 0, 2, 9]), (b.Clip(x, one, np.float32(6)), [1, 1, 2, 6]):
            expected[b.DequantizeLinear(b.QuantizeLinear(activated, one, zero), one, zero)] = np.float32(values)
    check(b, expected)


def test_nearest_resizing_clamps_indices_at_both_ends():
    b, expected = Builder(), {}
    data = b.random(1, 1, 4, 4)
    x = b.input(data)
    for scale, (mode, rounded) in itertools.product((2, 2.5), (("floor", np.floor), ("ceil", np.ceil))):
        index = np.clip(rounded((np.arange(4 * scale) + 0.5) / scale - 0.5), 0, 3).astype(int)
        expected[b.Resize(x, "", np.float32([1, 1, scale, scale]), nearest_mode=mode)] = data[
            ..., index[:, None], index
        ]
    check(b, expected)


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_spans_all_later_axes_before_opset_13(opset):
    b, expected = Builder(opset), {}
    data = b.random(2, 3, 2, 2)
    x = b.input(data)
    for axis in 1, 2:
        axes = tuple(range(axis, 4)) if opset < 13 else axis
        shares = np.exp(data) / np.exp(data).sum(axes, keepdims=True)
        expected[b.Softmax(x, axis=axis)] = shares
        expected[b.LogSoftmax(x, axis=axis)] = np.log(shares)
        expected[b.Hardmax(x, axis=axis)] = np.float32(data == data.max(axes, keepdims=True))
    check(b, expected)


def test_nan_and_infinity_go_where_plain_float32_puts_them():
    b = Builder()
    data = b.random(1, 32, 16, 16)
    data[0, 3, 2, 2], data[0, 5, 8, 8], data[0, 7, 13, 2], data[0, 9, 2, :9] = np.nan, np.inf, -np.inf, -np.inf
    x = b.input(data)
    pads = {"pads": [1] * 4}
    unary = [getattr(b, op)(x) for op in ("Relu", "Sigmoid", "Tanh", "Erf", "Softplus", "Elu", "Softmax", "Sign")]
    model = b.model(
        b.Relu(b.Conv(x, b.random(32, 32, 3, 3), **pads)),
        b.Conv(x, b.random(32, 1, 3, 3), group=32, **pads),
        b.ConvTranspose(x, b.random(32, 2, 3, 3), strides=[2, 2]),
        b.MaxPool(x, kernel_shape=[3, 3], **pads),
        b.AveragePool(x, kernel_shape=[3, 3], **pads),
        b.MatMul(x, b.random(16, 5)),
        b.ReduceMin(x, [3]),
        b.Clip(x, np.float32(0), np.float32(6)),
        *unary,
    )
    assert_all_close(run_compiled(model, b.feeds), ingot.evaluate(model, b.feeds))


def test_gelu_keeps_its_digits_in_the_negative_tail():
    b = Builder(20)
    x = b.input(np.linspace(-7, 7, 4001, dtype=np.float32))
    model = b.model(b.Gelu(x), b.Erf(x), b.Erf(b.Cast(x, to=11)))
    gelu, erf, wide = run_compiled(model, b.feeds)
    exact = ingot.evaluate(model, b.feeds, float64=True)
    np.testing.assert_allclose(gelu, exact[0], rtol=1e-4, atol=2e-7)
    np.testing.assert_allclose(erf, exact[1], rtol=3e-6)
    np.testing.assert_allclose(wide, exact[2], rtol=1e-13)

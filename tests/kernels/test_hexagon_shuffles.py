"""Interleaving and strided loads on HVX, whose shuffles clang lowers by pattern matching."""

import numpy as np
import pytest
from onnx_builder import Builder

import ingot


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_short_axes_interleave_and_split(dtype):
    b = Builder()
    outputs, expected = {}, {}
    for length in (8, 16, 32, 64, 150):
        for part_count in (2, 3, 4):
            planes, pixels = b.random(part_count, length, dtype=dtype), b.random(length, part_count, dtype=dtype)
            column = planes[0][:, None].copy()
            results = {
                "repeat": (b.Expand(b.input(column), np.int64(pixels.shape)), np.repeat(column, part_count, 1)),
                "interleave": (b.Transpose(b.input(planes)), planes.T),
                "split": (b.Transpose(b.input(pixels)), pixels.T),
            }
            for kind, (output, array) in results.items():
                name = f"{kind} {length}x{part_count}"
                outputs[name], expected[name] = output, array
    session = ingot.InferenceSession(b.model(*outputs.values()), device="qemu:hexagon", threads=1)
    actual = dict(zip(outputs, session.run(None, b.feeds), strict=True))
    assert [name for name in outputs if not np.array_equal(actual[name], expected[name])] == []

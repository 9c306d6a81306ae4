"""Small sound files for the fuzzer to start from. Usage: python seeds.py FOLDER"""

import io
import json
import sys
from pathlib import Path

import numpy as np
import onnx_builder
import tflite_builder
import tvm_files
from tflite_builder import RELU6, SAME, weighted, window


def onnx_models():
    b = onnx_builder.Builder()
    x = b.input(b.random(1, 2, 6, 6), ["batch", 2, 6, 6])
    y = b.Conv(x, b.random(4, 1, 1, 1), group=2, pads=[1, 0, 0, 1], strides=[1, 2])
    y = b.Resize(b.MaxPool(y, kernel_shape=[2, 2], ceil_mode=1), "", np.float32([1, 1, 2, 2]), mode="linear")
    yield b.model(b.Pad(b.DepthToSpace(y, blocksize=2), [0, 0, 1, 1, 0, 0, 2, 0], mode="reflect"))

    b = onnx_builder.Builder()
    x = b.Gather(b.random(5, 4), b.input(np.int64([[1, 3]]), [1, "length"]))
    y = b.Softmax(b.MatMul(x, b.Transpose(x, perm=[0, 2, 1])))
    yield b.model(b.Slice(b.Concat(y, y, axis=1), [1], [-1], [1], [2]), b.Tile(b.Reshape(x, [-1, 2]), [1, 2]))

    b = onnx_builder.Builder()
    x = b.DequantizeLinear(b.input(b.random(2, 1, 3, dtype=np.uint8)), np.float32(0.1), np.uint8(3))
    y = b.GRU(x, b.random(1, 6, 3), b.random(1, 6, 2), hidden_size=2)
    yield b.model(b.QuantizeLinear(y, np.float32(0.01)), *b.TopK(x, [2], outputs=2))

    yield onnx_builder.parse("""g (float[2] x, bool c) => (float[2] y) <int64 n = {3}> {
        y = Loop (n, c, x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity (go)
            w = If (c) <then_branch = t () => (float[2] p) { p = local.Twice (v) },
                        else_branch = e () => (float[2] q) { q = Neg (v) }> }> }
        <domain: "local", opset_import: ["" : 19]> Twice (a) => (b) { b = Add (a, a) }""")


def tflite_models():
    for dtype in np.int8, np.float32:
        b = tflite_builder.Builder()
        x = b.input(b.ranged((1, 4, 4, 2), dtype))
        y = b.op("CONV_2D", [x, *weighted(b, x, (2, 3, 3, 2), 0)], b.like(x), "Conv2D", **window(SAME, (1, 1), RELU6))
        y = b.op("ADD", [x, y], b.like(x), "Add")
        pooled = window(SAME, (2, 2), filterHeight=2, filterWidth=2)
        b.op("AVERAGE_POOL_2D", [y], b.like(x, (1, 2, 2, 2)), "Pool2D", **pooled)
        yield b.bytes()

        b = tflite_builder.Builder()
        x = b.input(b.ranged((2, 3), dtype))
        y = b.op("FULLY_CONNECTED", [x, *weighted(b, x, (4, 3), 0)], b.like(x, (2, 4)), "FullyConnected")
        y = b.op("PAD", [y, [[0, 1], [1, 0]]], b.like(x, (3, 5)))
        b.op("STRIDED_SLICE", [y, [0, 4], [3, 0], [2, -1]], b.like(x, (2, 4)), "StridedSlice")
        yield b.bytes()


def npy_files():
    arrays = np.float32(1), np.ones((2, 3), ">i2", "F"), np.zeros((0, 2), bool), np.arange(4, dtype="f2")
    for array, major in zip(arrays, (1, 2, 3, 1), strict=True):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.asarray(array), (major, 0))
        yield file.getvalue()


def tvm_models():
    yield json.dumps(tvm_files.chain()).encode()
    yield tvm_files.parameter_blob(bias=tvm_files.BIAS)
    for device in "cpu", "qemu:cortex-m4":
        yield tvm_files.factory_library(tvm_files.chain(), device, bias=tvm_files.BIAS)


SEEDS = {
    "onnx": onnx_models,
    "tflite": tflite_models,
    "compiler": lambda: [*onnx_models(), *tflite_models()],
    "npy": npy_files,
    "tvm": tvm_models,
}


def write_seeds(target, folder):
    """Targets that are not in SEEDS make their own."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS.get(target, list)()):
        (folder / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    for name in SEEDS:
        write_seeds(name, Path(sys.argv[1]) / name)

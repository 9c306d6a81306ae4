"""Small ONNX models and inputs, for tests of the front ends."""

from pathlib import Path

import onnx.parser

DIGITS = Path(__file__).parent.parent / "examples/digits"


class OnlyDlpack:
    """An array as another framework would offer it."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def parsed(graph):
    """The bytes of a model, from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 21, "custom" : 1]> {graph}'
    ).SerializeToString()


def identity(tensor_type):
    return parsed(f"identity ({tensor_type} x) => ({tensor_type} y) {{ y = Identity(x) }}")


SUM_AND_DIFFERENCE = parsed(
    "both (float[2,3] a, float[2,3] b) => (float[2,3] sum, float[2,3] difference) "
    "{ sum = Add(a, b) difference = Sub(a, b) }"
)
ROW_SUMS = parsed(
    "rows (float[2,length] x) => (float[2] y) <int64[1] axes = {1}> { y = ReduceSum <keepdims = 0> (x, axes) }"
)
RESHAPE = parsed("reshape (float[6] x, int64[2] shape) => (float[rows,columns] y) { y = Reshape(x, shape) }")
UNKNOWN_OPERATORS = parsed("odd (float[2] x) => (float[2] y) { t = custom.Frobnicate(x) y = custom.Twiddle(t) }")
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"


def save_with_external_data(directory, weights):
    """Saves model.onnx, which adds `weights` to each row of "x", and weights.data. Returns the model's path."""
    tensor_type = f"float[n,{weights.size}]"
    model = onnx.load_from_string(parsed(f"g ({tensor_type} x) => ({tensor_type} y) {{ y = Add(x, w) }}"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, directory / "model.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    return directory / "model.onnx"

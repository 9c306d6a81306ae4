"""Writes ONNX graphs with the operators that PyTorch's exporter uses, computing each value on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8


@dataclass(frozen=True)
class Value:
    name: str
    sample: np.ndarray  # What it is on the sample input.


def _declare(name: str, shape: Sequence[int] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def _evaluate(node: onnx.NodeProto, operands: Sequence[Value]) -> np.ndarray:
    feeds = {operand.name: operand.sample for operand in operands}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(feeds[name].dtype), None) for name in feeds
    ]
    model = _model(helper.make_graph([node], "node", inputs, [_declare(node.output[0], None)]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return np.asarray(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0])


class Builder:
    """One float input and one float output. The model's batch may differ from the sample's."""

    def __init__(self, sample: np.ndarray) -> None:
        self.input = Value("input", sample)
        self.random = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def normal(self, deviation: float, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, dtype=np.float32) * np.float32(deviation)

    def node(self, operator: str, *operands: Value | np.ndarray | float, **attributes: Any) -> Value:
        values = [operand if isinstance(operand, Value) else self._constant(operand) for operand in operands]
        name = f"{operator}_{len(self._nodes)}"
        node = helper.make_node(operator, [value.name for value in values], [f"{name}_output"], name, **attributes)
        self._nodes.append(node)
        return Value(node.output[0], _evaluate(node, values))

    @staticmethod
    def preview(operator: str, x: Value, weights: np.ndarray, **attributes: Any) -> np.ndarray:
        """What a node would give, without adding it."""
        return _evaluate(helper.make_node(operator, [x.name, "w"], ["y"], **attributes), [x, Value("w", weights)])

    def finish(self, output: Value, batch: int) -> onnx.ModelProto:
        inputs = [_declare(self.input.name, [batch, *self.input.sample.shape[1:]])]
        outputs = [_declare(output.name, [batch, *output.sample.shape[1:]])]
        return _model(helper.make_graph(self._nodes, "network", inputs, outputs, self._constants))

    def _constant(self, data: np.ndarray | float) -> Value:
        array = np.asarray(data)
        value = Value(
            f"constant_{len(self._constants)}", array.astype(np.float32) if array.dtype.kind == "f" else array
        )
        self._constants.append(numpy_helper.from_array(value.sample, value.name))
        return value

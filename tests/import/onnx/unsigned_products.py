"""Rewrites a model so that ONNX Runtime computes its integer products exactly on every CPU.

Without VNNI, its x86 kernels add pairs of uint8 x int8 products in saturating int16. Its uint8 x uint8 kernels widen
first. Adding 128 to an int8 operand and to its zero point selects those kernels and changes no result.
"""

import itertools

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# By operator: the input indices of each (operand, zero point) pair, and the index of the output's zero point.
PRODUCT_INPUTS = {
    "ConvInteger": ([(0, 2), (1, 3)], None),
    "DynamicQuantizeLSTM": ([(1, 9), (2, 11)], None),
    "DynamicQuantizeMatMul": ([(1, 3)], None),
    "MatMulInteger": ([(0, 2), (1, 3)], None),
    "MatMulIntegerToFloat": ([(0, 4), (1, 5)], None),
    "QAttention": ([(0, 6), (1, 7)], None),
    "QGemm": ([(0, 2), (3, 5)], 8),
    "QLinearConv": ([(0, 2), (3, 5)], 7),
    "QLinearMatMul": ([(0, 2), (3, 5)], 7),
}


def find_int8_tensors(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    return {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.INT8} | {
        tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.INT8
    }


def convert_products_to_uint8(model_bytes):
    model = onnx.load_from_string(model_bytes)
    if not any(node.op_type in PRODUCT_INPUTS for node in model.graph.node):
        return model_bytes
    int8_names = find_int8_tensors(model)
    new_names = (f"unsigned_{index}" for index in itertools.count())
    nodes = []

    def add_constant(value):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), next(new_names)))
        return model.graph.initializer[-1].name

    def add_offset(source, offset, output_type, output):
        widened, shifted = next(new_names), next(new_names)
        nodes.append(helper.make_node("Cast", [source], [widened], to=TensorProto.INT32))
        nodes.append(helper.make_node("Add", [widened, add_constant(np.int32(offset))], [shifted]))
        nodes.append(helper.make_node("Cast", [shifted], [output], to=output_type))
        return output

    def convert_input(node, index):
        node.input.extend([""] * (index + 1 - len(node.input)))
        source = node.input[index] or add_constant(np.int8(0))
        node.input[index] = add_offset(source, 128, TensorProto.UINT8, next(new_names))

    def is_int8(node, *indices):
        return any(node.input[index] in int8_names for index in indices if index < len(node.input))

    for node in model.graph.node:
        operands, output_zero_index = PRODUCT_INPUTS.get(node.op_type, ([], None))
        for indices in operands:
            if is_int8(node, *indices):
                for index in indices:
                    convert_input(node, index)
        if output_zero_index is not None and is_int8(node, output_zero_index):
            convert_input(node, output_zero_index)
            output, node.output[0] = node.output[0], next(new_names)
            nodes.append(node)
            add_offset(node.output[0], -128, TensorProto.INT8, output)
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model.SerializeToString()

"""Attributes, inputs and outputs are accepted exactly where the schemas of ONNX and ONNX Runtime have them."""

import collections

import numpy as np
import onnx.defs
import pytest
from onnx import helper
from onnx_builder import Builder, assert_all_close, parse, run_peer
from onnxruntime.capi._pybind_state import get_all_operator_schema

import ingot

FIRST_OPSET = 7
MAX_FIXED_OPERAND_COUNT = 100


def collect_schemas():
    """By supported operator, then by the opset from which the schema holds."""
    schemas = collections.defaultdict(dict)
    for schema in [*get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]:
        name = f"{schema.domain}.{schema.name}" if schema.domain else schema.name
        schemas[name][max(schema.since_version, 1)] = schema
    return {name: dict(sorted(schemas[name].items())) for name in ingot.supported_operators()["ONNX"]}


def get_import_error(schema, opset, attribute_names=(), input_count=0, output_count=1):
    """The node has dummy operands and attribute values, so its lowering may fail after the signature check."""
    outputs = [f"y{index}" for index in range(output_count)]
    node = helper.make_node(schema.name, ["x"] * input_count, outputs, domain=schema.domain)
    node.attribute.extend(helper.make_attribute(name, 1) for name in attribute_names)
    x = helper.make_tensor("x", onnx.TensorProto.FLOAT, [1], [1])
    graph = helper.make_graph([node], "test", [], [helper.make_empty_tensor_value_info("y0")], [x])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(schema.domain, opset)])
    try:
        ingot.evaluate(model.SerializeToString(), {})
    except ingot.Error as error:
        return str(error)
    return ""


def test_signatures_match_the_schemas():
    for name, versions in collect_schemas().items():
        assert versions, f"{name} has no schema"
        all_attribute_names = {"bogus"}.union(*(schema.attributes for schema in versions.values()))
        by_opset = {(opset if schema.domain else max(opset, FIRST_OPSET)): schema for opset, schema in versions.items()}
        for opset, schema in by_opset.items():
            context = f"{name} at opset {opset}"
            input_count, output_count = (
                min(count, MAX_FIXED_OPERAND_COUNT) for count in (schema.max_input, schema.max_output)
            )
            assert "unknown" not in get_import_error(schema, opset, schema.attributes, input_count, output_count), (
                context
            )
            for attribute in all_attribute_names - set(schema.attributes):
                assert f"unknown attribute '{attribute}'" in get_import_error(schema, opset, [attribute]), context
            if input_count < MAX_FIXED_OPERAND_COUNT:
                assert f"unknown input {input_count}" in get_import_error(schema, opset, [], input_count + 1), context
            if output_count < MAX_FIXED_OPERAND_COUNT:
                assert f"unknown output {output_count}" in get_import_error(schema, opset, [], 0, output_count + 1), (
                    context
                )


FUNCTION = (
    '<domain: "local", opset_import: ["" : 19]> F <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }'
)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("y = Relu <threshold = 1.0> (x)", r"node 'y' \(Relu\): unknown attribute 'threshold'"),
        ("y = local.F <slop = 1.0> (x)", "unknown attribute 'slop'"),
        ("y = local.F (x, x)", "unknown input 1"),
        ("y = Add (x, x, x)", "unknown input 2"),
        ("y = Elu <alpha = 1.0, alpha = 2.0> (x)", "'alpha' is given twice"),
        ("y = ReduceSum <keepdims = 2> (x)", "'keepdims' must be 0 or 1, but is 2"),
        ('y = Resize <mode = "area"> (x, , scales)', "mode 'area'"),
        ("y = Resize (x, , scales, sizes)", "only one of the inputs scales and sizes"),
        ("y = Conv <kernel_shape = [3]> (x, x)", "kernel_shape is 3"),
        ('y = MaxPool <kernel_shape = [2], auto_pad = "VALID", pads = [1, 0]> (x)', "'pads' contradicts auto_pad"),
        ("y, z = Split <num_outputs = 4, axis = 2> (x)", "num_outputs is 4"),
        ("y = RNN <hidden_size = 2> (x, x, x)", "hidden_size is 2"),
    ],
)
def test_what_is_not_understood_is_rejected_by_name(node, message):
    model = parse(f"""g (float[1,1,4] x) => (float[] y) <float[3] scales = {{1, 1, 2}}, int64[3] sizes = {{1, 1, 3}}>
        {{ {node} }} {FUNCTION}""")
    with pytest.raises(ingot.Error, match=message):
        ingot.evaluate(model, {"x": np.ones((1, 1, 4), np.float32)})


def test_attributes_without_effect_are_accepted():
    b = Builder(5)
    x = b.input(np.float32([-1, 2]))
    outputs = b.Relu(x, consumed_inputs=[0]), b.Add(x, x, broadcast=1), b.Dropout(x, is_test=1, ratio=0.5, __note="x")
    assert_all_close(ingot.evaluate(b.model(*outputs), b.feeds), np.float32([[0, 2], [-2, 4], [-1, 2]]))


def test_a_newer_version_of_a_used_domain_is_rejected():
    b = Builder(ml_opset=99)
    x = b.input(b.random(2))
    np.testing.assert_array_equal(ingot.evaluate(b.model(b.Neg(x)), b.feeds)[0], -b.feeds[x])
    with pytest.raises(ingot.Error, match=r"ai\.onnx\.ml opset 99"):
        ingot.evaluate(b.model(b.Binarizer(x, domain="ai.onnx.ml")), b.feeds)


@pytest.mark.parametrize("across_channels", [0, 1])
@pytest.mark.parametrize("normalize_variance", [0, 1])
def test_mean_variance_normalization_before_opset_9(across_channels, normalize_variance):
    b = Builder(8)
    x = b.input(b.random(2, 3, 4, 5) + 2)
    b.check(b.MeanVarianceNormalization(x, across_channels=across_channels, normalize_variance=normalize_variance))


def test_quantize_linear_divides_in_the_given_precision():
    b = Builder(23)
    values, scale = b.random(200) * 300, np.float32(0.1)
    y = b.QuantizeLinear(b.input(values), scale, np.int16(0), precision=onnx.TensorProto.FLOAT16)
    expected = np.rint(np.float16(values) / np.float16(scale)).astype(np.int16)
    assert_all_close(ingot.evaluate(b.model(y), b.feeds), [expected])


def test_attention_with_a_scale_of_zero_averages_the_values():
    b = Builder(23)
    x = b.input(b.random(1, 2, 3, 4))
    expected = run_peer(b.model(b.Expand(b.ReduceMean(x, [2]), [1, 2, 3, 4])), b.feeds)
    assert_all_close(ingot.evaluate(b.model(b.Attention(x, x, x, scale=0.0)), b.feeds), expected)

"""A small file that declares something absurd is refused within a second of processor time and 1 GiB."""

import resource

import numpy as np
import onnx
import pytest
import tflite_builder
from onnx_builder import parse


def graph(body, x="float[2]", constants=""):
    return parse(f"g ({x} x) => (float[] y) {f'<{constants}>' if constants else ''} {{ {body} }}", opset=21)


def doubling_functions(levels):
    functions = "".join(
        f'<domain: "local", opset_import: ["local" : 1, "" : 19]> F{level} (a) => (c) '
        + (f"{{ b = local.F{level - 1} (a)  c = local.F{level - 1} (b) }}" if level else "{ c = Sin (a) }")
        for level in range(levels + 1)
    )
    return parse(f"g (float[2] x) => (float[2] y) {{ y = local.F{levels} (x) }} {functions}")


def nested_branches(depth):
    def counted(number, content):
        """One field of a message. Protobuf's own writer refuses such depths."""
        size = len(content)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content

    body = b""
    for _ in range(depth):
        body = counted(1, counted(4, b"If") + counted(5, counted(1, b"then_branch") + counted(6, body)))
    return counted(7, body)


def weights_without_data():
    model = onnx.load_from_string(graph("y = Add (x, w)", "float[1]"))
    model.graph.initializer.add(name="w", dims=[2**31 - 1], data_type=onnx.TensorProto.FLOAT)
    return model.SerializeToString()


def tflite(build):
    b = tflite_builder.Builder()
    build(b, b.input(b.tensor((2,), np.float32)))
    return b.bytes()


def tflite_cycle(b, x):
    first, second = b.like(x), b.like(x)
    b.op("ADD", [x, second], first, "Add")
    b.op("ADD", [x, first], second, "Add")


def tflite_recursion(b, x):
    condition = b.input(b.tensor((), np.bool_))
    b.op("IF", [condition, x, condition], b.like(x), "If", thenSubgraphIndex=0, elseSubgraphIndex=0)


def tflite_doubling(b, x):
    """Each subgraph calls the next eight times."""
    for level in range(15):
        for call in range(8):
            options = {"decompositionSubgraphIndex": level + 1, "name": "twice"}
            x = b.op("STABLEHLO_COMPOSITE", [x], b.like(x), is_output=call == 7)
            b.graph.operators[-1].builtinOptions2Type = tflite_builder.schema.BuiltinOptions2.StableHLOCompositeOptions
            b.graph.operators[-1].builtinOptions2 = tflite_builder.schema.StableHLOCompositeOptionsT(**options)
        b = tflite_builder.Builder(b)
        x = b.input(b.like(x))
    b.op("SIN", [x], b.like(x))


HUGE = 2**31 - 1
CASES = {
    "input": (lambda: graph("y = Relu (x)", f"float[{HUGE}, {HUGE}, {HUGE}]"), "shape"),
    "rank": (lambda: graph("y = Relu (x)", f"float[{','.join('1' * 5000)}]"), "the limit is 16"),
    "weights": (weights_without_data, "found 0"),
    "expand": (lambda: graph("y = Expand (x, s)", constants=f"int64[2] s = {{{HUGE}, 2}}"), "limit"),
    "tile": (lambda: graph("y = Tile (x, s)", constants=f"int64[1] s = {{{2**62}}}"), "shape"),
    "fill": (lambda: graph("y = ConstantOfShape (s)", constants=f"int64[2] s = {{{HUGE}, 9}}"), "limit"),
    "range": (lambda: graph("y = Range (a, b, a)", constants="float a = {1}, float b = {1e15}"), "limit"),
    "pad": (lambda: graph('y = Pad <mode = "wrap"> (x, s)', constants=f"int64[2] s = {{{HUGE}, {HUGE}}}"), "limit"),
    "resize": (lambda: graph("y = Resize (x, , s)", constants="float[1] s = {1e12}"), "a scale is"),
    "sequence": (
        lambda: graph("s = SplitToSequence (x)  y = ConcatFromSequence <axis = 0> (s)", f"int8[{HUGE}]"),
        "more than",
    ),
    "antialias": (
        lambda: graph('y = Resize <mode = "linear", antialias = 1> (x, , , s)', constants="int64[1] s = {0}"),
        "scale of 0",
    ),
    "no weights": (lambda: graph("y = RNN <hidden_size = 2> (x)", "float[1, 1, 2]"), "input 2 is missing"),
    "shape of a shape": (
        lambda: graph(
            "s = Expand (one, n)  y = Reshape (x, s)", constants=f"int64 one = {{1}}, int64[1] n = {{{HUGE}}}"
        ),
        "limit",
    ),
    "cycle": (lambda: graph("a = Relu (y)  y = Relu (a)"), "cycle"),
    "doubling functions": (lambda: doubling_functions(60), "limit"),
    "nested branches": (lambda: nested_branches(5000), "damaged"),
    "tflite input": (lambda: tflite(lambda b, x: b.input(b.like(x, (HUGE, HUGE)))), "shape"),
    "tflite tile": (lambda: tflite(lambda b, x: b.op("TILE", [x, [HUGE]], b.like(x))), "limit"),
    "tflite cycle": (lambda: tflite(tflite_cycle), "before it has a value"),
    "tflite recursion": (lambda: tflite(tflite_recursion), "deep"),
    "tflite doubling": (lambda: tflite(tflite_doubling), "operators"),
}


def impose_limits():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.parametrize("case", CASES)
def test_an_absurd_model_is_refused_at_once(cli, tmp_path, case):
    make, reason = CASES[case]
    (tmp_path / "model").write_bytes(make())
    message = cli("compile", "model", status=1, preexec_fn=impose_limits).stderr
    assert reason in message
    assert len(message) < 10_000


def test_a_window_that_is_nearly_all_padding_compiles_at_once(cli, tmp_path):
    pool = f'y = AveragePool <kernel_shape = [{HUGE // 2}], auto_pad = "SAME_UPPER"> (w)'
    (tmp_path / "model").write_bytes(graph(pool, constants="float[1, 1, 3] w = {1, 2, 6}"))
    np.save(tmp_path / "x.npy", np.zeros(2, np.float32))
    cli("run", "model", "--input", "x.npy", "--output-dir", ".", preexec_fn=impose_limits)
    assert np.load(tmp_path / "output0.npy").tolist() == [[[3, 3, 3]]]

"""Signatures, the names of inputs and outputs, and resized inputs."""

import ctypes
import json
import pickle
import warnings

import numpy as np
import pytest
from tflite_builder import SAME, Builder, schema, window

import ingot

X = np.array([-1.5, 2, -3], np.float32)


def add_signature(b, name, inputs, outputs):
    def create_maps(tensors):
        return [schema.TensorMapT(alias, tensor.index) for alias, tensor in tensors.items()]

    signature = schema.SignatureDefT(create_maps(inputs), create_maps(outputs), name, b.index)
    b.model.signatureDefs = [*(b.model.signatureDefs or []), signature]


def build_codec():
    decoder = Builder()
    codes = decoder.input(decoder.tensor((3,), np.float32))
    add_signature(decoder, "decode", {"codes": codes}, {"y": decoder.op("NEG", [codes], decoder.like(codes))})
    encoder = Builder(decoder)
    frames = encoder.input(encoder.tensor((3,), np.float32))
    square, magnitude = (encoder.op(name, [frames], encoder.like(frames)) for name in ("SQUARE", "ABS"))
    add_signature(encoder, "encode", {"frames": frames}, {"magnitude": magnitude, "square": square})
    return decoder.bytes()


def test_signature_selects_subgraph_names_and_order():
    model = build_codec()
    encoder = ingot.InferenceSession(model, signature="encode")
    assert [output.name for output in encoder.get_outputs()] == ["magnitude", "square"]
    for session in (encoder, pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(session.run(None, {"frames": X}), [abs(X), X * X])
    # The cache key must differ from the encoder's.
    np.testing.assert_array_equal(ingot.InferenceSession(model, signature="decode").run(["y"], {"codes": X}), [-X])
    np.testing.assert_array_equal(ingot.evaluate(model, {"frames": X}, signature="encode")[1], X * X)
    binary = ingot.compile(model, signature="encode")
    assert [x.name for x in ingot.InferenceSession(binary).get_inputs()] == ["frames"]
    with pytest.raises(ingot.Error, match="signature is fixed"):
        ingot.InferenceSession(binary, signature="decode")


def test_unselected_and_unknown_signatures_are_listed():
    with pytest.warns(UserWarning, match="decode.*encode"):
        np.testing.assert_array_equal(ingot.evaluate(build_codec(), {"t0": X}), [-X])
    with pytest.raises(ingot.Error, match="no signature named 'train'; the signatures are 'decode', 'encode'"):
        ingot.Executor().load(build_codec(), signature="train")


def test_signature_option_of_the_cli(cli, tmp_path):
    (tmp_path / "codec.tflite").write_bytes(build_codec())
    np.save(tmp_path / "x.npy", X)
    result = cli("run", "codec.tflite", "--signature", "encode", "-i", "frames=x.npy", "--output-dir", "out")
    assert "note" not in result.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out/output0.npy"), abs(X))
    cli("verify", "codec.tflite", "--signature", "encode")
    result = cli("inspect", "codec.tflite", "--json")
    assert json.loads(result.stdout)["signatures"] == ["decode", "encode"]
    assert "encode" in result.stderr


def test_signature_argument_of_the_c_api(tmp_path, capfd, pytestconfig):
    library = ctypes.CDLL(pytestconfig.rootpath / "build/src/api/libingot.so")
    library.ingot_compile_signature.restype = ctypes.c_void_p
    library.ingot_last_error.restype = ctypes.c_char_p
    model_path, binary_path = tmp_path / "codec.tflite", tmp_path / "codec.ingot"
    model_path.write_bytes(build_codec())
    assert library.ingot_compile_signature(bytes(model_path), b"train", None, None, 0) is None
    assert b"'decode', 'encode'" in library.ingot_last_error()
    for signature, input_name, expected in [(b"encode", "frames", abs(X)), (None, "t0", -X)]:
        binary = ctypes.c_void_p(library.ingot_compile_signature(bytes(model_path), signature, None, None, 0))
        assert library.ingot_binary_save(binary, bytes(binary_path)) == 0
        library.ingot_binary_release(binary)
        assert ("encode" in capfd.readouterr().err) == (signature is None)
        np.testing.assert_array_equal(ingot.InferenceSession(binary_path).run(None, {input_name: X})[0], expected)


def test_single_signature_accepts_tensor_names_and_signature_names():
    b = Builder()
    x = b.input(b.tensor((3,), np.float32))
    add_signature(b, "serving_default", {"x": x}, {"y": b.op("NEG", [x], b.like(x))})
    with warnings.catch_warnings(action="error"):
        session = ingot.InferenceSession(b.bytes())
    assert [tensor.name for tensor in session.get_inputs() + session.get_outputs()] == ["t0", "NEG_1"]
    for input_name, output_name in [("t0", "NEG_1"), ("x", "y")]:
        np.testing.assert_array_equal(session.run([output_name], {input_name: X}), [-X])
    with pytest.raises(ingot.Error, match="given twice"):
        session.run(None, {"t0": X, "x": X})


@pytest.mark.parametrize(
    ("names", "expected_names"),
    [((None, None), ["input0", "input1"]), (("x", "x"), ["x", "x_1"]), (("", "input0"), ["input0_", "input0"])],
)
def test_missing_and_repeated_names_are_made_unique(names, expected_names):
    b = Builder()
    x, repeats = b.input(b.tensor((1,), np.int32)), b.input(b.tensor((1,), np.int32))
    outputs = [b.op("TILE", [x, repeats], b.like(x, (2,))), b.op("NEG", [x], b.like(x))]
    for tensor, name in zip([x, repeats, *outputs], names * 2, strict=True):
        b.graph.tensors[tensor.index].name = name
    session = ingot.InferenceSession(b.bytes())
    assert [tensor.name for tensor in session.get_inputs()] == expected_names
    feeds = dict(zip(expected_names, np.array([[7], [3]], np.int32), strict=True))
    actual = session.run([tensor.name for tensor in session.get_outputs()], feeds)
    assert [output.tolist() for output in actual] == [[7, 7, 7], [-7]]


@pytest.mark.parametrize("shape_signature", [None, [-1, 4, 4, 2]])
def test_fixed_axes_can_be_resized(shape_signature):
    b = Builder()
    x = b.input(b.tensor((1, 4, 4, 2), np.float32))
    b.graph.tensors[x.index].shapeSignature = shape_signature
    b.op(
        "CONV_2D", [x, b.constant(np.ones((1, 1, 1, 2)), np.float32), None], b.like(x), "Conv2D", **window(SAME, (1, 1))
    )
    session = ingot.InferenceSession(b.bytes())
    for shape in [(3, 5, 7, 2), x.shape]:
        data = b.rng.integers(-9, 9, shape).astype(np.float32)
        np.testing.assert_array_equal(session.run(None, {"t0": data})[0], data.sum(-1, keepdims=True))
    with pytest.raises(ingot.Error, match=r"(?s)'t0' is declared as -?1x4x4x2.*given 1x2x4x3.*CONV_2D"):
        session.run(None, {"t0": np.zeros((1, 2, 4, 3), np.float32)})
    with pytest.raises(ingot.Error, match="is given 4x4x2"):
        session.run(None, {"t0": np.zeros((4, 4, 2), np.float32)})


def test_rank_can_be_resized():
    b = Builder()
    x = b.input(b.tensor((), np.float32))
    b.op("NEG", [x], b.like(x))
    np.testing.assert_array_equal(ingot.InferenceSession(b.bytes()).run(None, {"t0": X}), [-X])

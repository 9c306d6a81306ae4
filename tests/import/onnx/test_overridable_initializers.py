"""An initializer that is also a graph input is a constant until a caller gives it."""

import json
import pickle

import numpy as np
import onnx
import pytest
from onnx_builder import assert_all_close, parse, run_peer

import ingot

MODEL = parse("""g (float[n] gain, float[4] x, int64[2] shape, float offset) => (float[] y)
    <float[1] gain = {2}, int64[2] shape = {2, 2}, float offset = {0.5}> {
    squared = Mul(gain, gain)
    scaled = Mul(x, squared)
    shifted = Add(scaled, offset)
    y = Reshape(shifted, shape)
}""")
REQUIRED_FEEDS = {"x": np.float32([1, 2, 3, 4])}
GAIN = np.float32([1, 3, 5, 7])


def test_any_subset_may_be_fed():
    session = ingot.InferenceSession(MODEL, threads=1)
    assert [tensor.name for tensor in session.get_inputs()] == ["x"]
    assert [(tensor.name, tensor.shape) for tensor in session.get_overridable_initializers()] == [
        ("gain", ["n"]),
        ("shape", [2]),
        ("offset", []),
    ]
    offset = np.array(9, np.float32)
    for overrides in {"gain": GAIN}, {}, {"offset": offset, "gain": GAIN[1:2]}, {"shape": np.int64([4, 1])}, {}:
        feeds = REQUIRED_FEEDS | overrides
        expected = run_peer(MODEL, feeds)
        assert_all_close(session.run(None, feeds), expected)
        assert_all_close(pickle.loads(pickle.dumps(session)).run(None, feeds), expected)
        assert_all_close(ingot.evaluate(MODEL, feeds), expected)


def test_an_override_is_checked_like_any_input():
    session = ingot.InferenceSession(MODEL, threads=1)
    with pytest.raises(ingot.Error, match="input 'offset' must have shape scalar"):
        session.run(None, REQUIRED_FEEDS | {"offset": GAIN})
    with pytest.raises(ingot.Error, match="input 'gain' must have type float32"):
        session.run(None, REQUIRED_FEEDS | {"gain": np.float64(GAIN)})
    with pytest.raises(ingot.Error, match="input 'x' is missing"):
        session.run(None, {"gain": GAIN})


def test_initializers_are_constants_before_ir_version_4():
    model = onnx.load_from_string(MODEL)
    model.ir_version = 3
    session = ingot.InferenceSession(model.SerializeToString(), threads=1)
    assert session.get_overridable_initializers() == []
    with pytest.raises(ingot.Error, match="no input named 'gain'"):
        session.run(None, REQUIRED_FEEDS | {"gain": GAIN})


def test_command_line(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    np.save(tmp_path / "x.npy", REQUIRED_FEEDS["x"])
    np.save(tmp_path / "gain.npy", GAIN)
    for name, arguments, input_names in ("fixed", [], ["x"]), ("open", ["--shape", "gain=4"], ["x", "gain"]):
        cli("compile", "model.onnx", "-o", f"{name}.ingot", *arguments)
        description = json.loads(cli("inspect", f"{name}.ingot", "--json").stdout)
        assert [tensor["name"] for tensor in description["inputs"]] == input_names
    for file in "model.onnx", "open.ingot":
        cli("run", file, "--input", "gain=gain.npy", "--input", "x.npy", "--output-dir", "out")
        assert_all_close([np.load(tmp_path / "out/output0.npy")], run_peer(MODEL, REQUIRED_FEEDS | {"gain": GAIN}))
    assert "takes 1" in cli("run", "model.onnx", "--input", "x.npy", "--input", "gain.npy", status=1).stderr

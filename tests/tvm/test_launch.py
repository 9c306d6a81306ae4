import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiny_models import parsed
from tvm_files import BIAS, X, chain, expected, factory_library, library

INPUT = {"file": "x.dat", "shape": [2, 3], "dtype": "float32"}
CONFIG = {"model-library": "model.so", "inputs": [INPUT]}


@pytest.fixture
def launch(cli, tmp_path):
    X.tofile(tmp_path / "x.dat")
    (tmp_path / "model.so").write_bytes(factory_library(chain(), bias=BIAS))

    def run(config, *options, status=0):
        (tmp_path / "in.json").write_text(config if isinstance(config, str) else json.dumps(config))
        result = cli("launch", "--in_config", "in.json", "--out_config", "out.json", *options, status=status)
        assert (tmp_path / "out.json").exists() == (status == 0)
        return json.loads((tmp_path / "out.json").read_text()) if status == 0 else result.stderr

    return run


@pytest.mark.parametrize("device", ["cpu", "qemu:hexagon"])
def test_a_library_with_linked_parameters(launch, tmp_path, device):
    (tmp_path / "model.so").write_bytes(library(device, "LINKED"))
    (tmp_path / "graph.json").write_text(json.dumps(chain()))
    result = launch(CONFIG | {"model-json": "graph.json"}, "--device", device)
    assert result["outputs"] == [{"file": "output0.dat", "shape": [3, 2], "dtype": "float32"}]
    assert result["usecs"] > 0
    assert (result["pcycles"] > 0) == (device != "cpu")
    assert_array_equal(np.fromfile(tmp_path / "output0.dat", np.float32), expected().ravel())


def test_a_factory_library(launch, tmp_path):
    launch(CONFIG)
    assert_array_equal(np.fromfile(tmp_path / "output0.dat", np.float32), expected().ravel())


@pytest.mark.parametrize("name", ["square.onnx", "square.ingot"])
def test_scalars_in_a_model_or_a_network_binary(launch, cli, tmp_path, name):
    (tmp_path / "square.onnx").write_bytes(parsed("square (int32 x) => (int32 y) { y = Mul(x, x) }"))
    cli("compile", "square.onnx")
    np.int32(7).tofile(tmp_path / "x.dat")
    result = launch({"model-library": name, "inputs": [{"file": "x.dat", "shape": [], "dtype": "int32"}]})
    assert result["outputs"] == [{"file": "output0.dat", "shape": [], "dtype": "int32"}]
    assert np.fromfile(tmp_path / "output0.dat", np.int32).tolist() == [49]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"inputs": []}, 'lacks the key "model-library"'),
        (CONFIG | {"model_json": "x"}, 'unknown key "model_json"'),
        (CONFIG | {"inputs": [{"file": "x.dat", "shape": [6]}]}, 'inputs[0] lacks the key "dtype"'),
        (CONFIG | {"inputs": [INPUT | {"shape": [2, 4]}]}, "takes 32 bytes, but x.dat has 24"),
        (CONFIG | {"inputs": [INPUT | {"shape": [2, -3]}]}, "inputs[0].shape[1]"),
        (CONFIG | {"inputs": [INPUT | {"shape": [3, 2]}]}, "2x3"),
        (CONFIG | {"inputs": [INPUT | {"dtype": "real"}]}, '"real"'),
        (CONFIG | {"inputs": [INPUT | {"file": "absent.dat"}]}, "absent.dat"),
        (CONFIG | {"inputs": []}, "no input 0, 'x'"),
        (CONFIG | {"inputs": [INPUT, INPUT]}, "no input 1"),
        ("{", "not JSON"),
        ("[" * 1000, "nests more than"),
    ],
)
def test_faults_are_named(launch, config, message):
    assert message in launch(config, status=1)

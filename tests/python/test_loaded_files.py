"""What is loaded no longer depends on its files."""

import ctypes
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from tiny_models import LFS_POINTER, identity, save_with_external_data

import ingot

BUILD_DIRECTORY = Path(__file__).parents[2] / "build"
WEIGHTS = np.arange(4096, dtype=np.float32)


def get_weights(session, row_count=1):
    return session.run(None, {"x": np.zeros((row_count, WEIGHTS.size), np.float32)})[0][-1]


def overwrite_in_place(path, keeps_size):
    path.write_bytes(bytes(path.stat().st_size if keeps_size else 0))


@pytest.fixture
def model_path(tmp_path):
    return save_with_external_data(tmp_path, WEIGHTS)


@pytest.fixture
def binary_path(tmp_path, model_path):
    ingot.compile(model_path, tmp_path / "net.ingot", shapes={"x": [1, WEIGHTS.size]})
    return tmp_path / "net.ingot"


@pytest.mark.parametrize("keeps_size", [True, False])
def test_a_loaded_binary_survives_an_overwrite(binary_path, keeps_size):
    session = ingot.InferenceSession(binary_path)
    executable = ingot.Executor().load(binary_path)
    runtime = ctypes.CDLL(BUILD_DIRECTORY / "src/api/libingot-runtime.so")
    runtime.ingot_network_open.restype = ctypes.c_void_p
    network = ctypes.c_void_p(runtime.ingot_network_open(bytes(binary_path), 1))
    overwrite_in_place(binary_path, keeps_size)

    x, y = np.zeros((2, 1, WEIGHTS.size), np.float32)
    inputs, outputs = (ctypes.byref(ctypes.c_void_p(array.ctypes.data)) for array in (x, y))
    assert runtime.ingot_network_run(network, inputs, None, outputs) == 0
    runtime.ingot_network_release(network)
    unpickled = pickle.loads(pickle.dumps(session))
    for actual in (y[0], get_weights(session), get_weights(unpickled), executable.run([x])[0][0]):
        np.testing.assert_array_equal(actual, WEIGHTS)


@pytest.mark.parametrize("keeps_size", [True, False])
def test_later_compilations_and_pickles_use_the_loaded_model_and_external_data(tmp_path, model_path, keeps_size):
    session = ingot.InferenceSession(model_path)
    for path in (model_path, tmp_path / "weights.data"):
        overwrite_in_place(path, keeps_size)
    np.testing.assert_array_equal(get_weights(session, 2), WEIGHTS)
    np.testing.assert_array_equal(get_weights(pickle.loads(pickle.dumps(session)), 3), WEIGHTS)


@pytest.mark.parametrize("output_name", ["model.onnx", "weights.data"])
def test_compile_does_not_overwrite_the_model(tmp_path, model_path, output_name):
    with pytest.raises(ingot.Error, match="the model"):
        ingot.compile(model_path, tmp_path / output_name, shapes={"x": [1, WEIGHTS.size]})
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(onnx.load(model_path).graph.initializer[0]), WEIGHTS)


def test_git_lfs_pointers_and_ort_files_are_named(tmp_path, model_path):
    (tmp_path / "weights.data").write_bytes(LFS_POINTER)
    with pytest.raises(ingot.Error, match=r"weights\.data is a Git LFS pointer"):
        ingot.InferenceSession(model_path)
    with pytest.raises(ingot.Error, match=r"weights\.data is a Git LFS pointer"):
        ingot.evaluate(model_path, {"x": WEIGHTS[None]})
    with pytest.raises(ingot.Error, match="the model is a Git LFS pointer"):
        ingot.InferenceSession(LFS_POINTER)

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(identity("float[2]"), options)
    with pytest.raises(ingot.Error, match=r"ONNX Runtime's \.ort format"):
        ingot.InferenceSession(tmp_path / "model.ort")

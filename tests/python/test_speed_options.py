"""`precision` and `tune`, in Python and on the command line."""

import contextlib
import pickle

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from tiny_models import parsed

import ingot

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((100, 96), np.float32)
W = RANDOM.standard_normal((96, 80), np.float32)


@pytest.fixture
def product(tmp_path):
    model = onnx.load_from_string(parsed("g (float[100,96] x) => (float[100,80] y) { y = MatMul(x, w) }"))
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    onnx.save(model, tmp_path / "product.onnx")
    return tmp_path / "product.onnx"


def error_of(session):
    exact = X.astype(np.float64) @ W
    return np.abs(session.run(None, {"x": X})[0] - exact).max() / np.abs(exact).max()


def test_bf16_is_used_only_on_request_and_where_the_target_has_it(cli, product):
    def kernels(*options):
        cli("compile", product, "-o", "net.ingot", *options)
        return cli("inspect", "net.ingot").stdout

    assert "BfloatDot" in kernels("--target", "znver4", "--precision", "bf16")
    assert "BfloatAmxDot" in kernels("--target", "sapphirerapids", "--precision", "bf16")
    assert "Bfloat" not in kernels("--target", "znver4")
    assert "Bfloat" not in kernels("--target", "haswell", "--precision", "bf16")


def test_a_pickle_keeps_the_precision(product, tmp_path, monkeypatch):
    """Checks the generated source, which is written even if this CPU then cannot load a network for znver4."""

    def generate_source(precision):
        session = ingot.InferenceSession(model.SerializeToString(), target="znver4", precision=precision)
        monkeypatch.setenv("INGOT_KEEP", str(tmp_path / precision))
        with contextlib.suppress(ingot.Error):
            pickle.loads(pickle.dumps(session)).run(None, {"x": X})
        (source_path,) = (tmp_path / precision).rglob("*.cpp")
        return source_path.read_text()

    model = onnx.load(product)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"  # Defers compiling to the first run.
    assert "BfloatDot" in generate_source("bf16")
    assert "BfloatDot" not in generate_source("float32")


def test_an_unknown_precision_is_refused(cli, product):
    assert "bf16" in cli("compile", product, "--precision", "half", status=2).stderr
    with pytest.raises(ingot.Error, match="float32 or bf16, not 'half'"):
        ingot.compile(product, precision="half")


def test_tuning_keeps_the_promise_and_is_remembered(cli, product, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    network = ingot.compile(product, tune=True, threads=1)
    assert error_of(ingot.InferenceSession(network)) < 1e-5
    entries = sorted((tmp_path / "cache").rglob("*"))
    cli("compile", product, "--tune", "--threads", 1, "-o", "net.ingot")
    assert (tmp_path / "net.ingot").read_bytes() == network
    assert sorted((tmp_path / "cache").rglob("*")) == entries


def test_an_emulator_cannot_tune(cli, product):
    assert "is an emulator" in cli("bench", product, "--tune", "--device", "qemu:aarch64", status=1).stderr

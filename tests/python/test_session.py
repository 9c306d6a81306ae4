import gc
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import psutil
import pytest
from tiny_models import RESHAPE, ROW_SUMS, SUM_AND_DIFFERENCE, UNKNOWN_OPERATORS, OnlyDlpack, identity, parsed

import ingot

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def both():
    return ingot.InferenceSession(SUM_AND_DIFFERENCE, providers=["CPUExecutionProvider"])


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def test_models_and_networks_by_path_or_as_bytes(tmp_path):
    (tmp_path / "model.onnx").write_bytes(SUM_AND_DIFFERENCE)
    network = ingot.compile(tmp_path / "model.onnx", tmp_path / "net.ingot")
    assert (tmp_path / "net.ingot").read_bytes() == network
    for source in (tmp_path / "model.onnx", str(tmp_path / "net.ingot"), network, bytearray(SUM_AND_DIFFERENCE)):
        np.testing.assert_array_equal(ingot.InferenceSession(source).run(None, {"b": A, "a": 3 * A}), [4 * A, 2 * A])


def test_outputs_come_in_the_order_asked_for(both):
    np.testing.assert_array_equal(both.run(["difference", "sum"], {"a": A, "b": A}), [0 * A, 2 * A])


@pytest.mark.parametrize(
    "a",
    [np.asfortranarray(A), np.repeat(A, 2, axis=1)[:, ::2], A.astype(">f4"), misaligned(A), A.tolist(), OnlyDlpack(A)],
)
def test_any_layout_or_container(both, a):
    np.testing.assert_array_equal(both.run(["sum"], {"a": a, "b": A})[0], 2 * A)


@pytest.mark.parametrize(
    ("declared", "dtype"), [("bfloat16", ml_dtypes.bfloat16), ("int64", np.longlong), ("bool", bool)]
)
def test_types_come_back(declared, dtype):
    x = np.array([0, 1, 1], dtype)
    (y,) = ingot.InferenceSession(identity(f"{declared}[3]")).run(None, {"x": x})
    assert (y.dtype, y.tobytes()) == (x.dtype, x.tobytes())


def test_results_outlive_later_runs_and_the_session_and_inputs_are_released():
    session = ingot.InferenceSession(SUM_AND_DIFFERENCE)
    references = sys.getrefcount(A)
    first, _ = session.run(None, {"a": A, "b": A})
    session.run(None, {"a": A, "b": -A})
    del session
    gc.collect()
    assert sys.getrefcount(A) == references
    np.testing.assert_array_equal(first, 2 * A)


def test_declared_tensors():
    session = ingot.InferenceSession(ROW_SUMS)
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [("x", "tensor(float)", [2, "length"])]
    assert [(y.name, y.dtype, y.shape) for y in session.get_outputs()] == [("y", "float32", [2])]


def sums(session, length):
    return session.run(None, {"x": np.ones((2, length), np.float32)})[0].tolist()


def test_a_varying_axis_soon_stops_causing_compilations():
    session = ingot.InferenceSession(ROW_SUMS)
    for length in [5, 5, 30, 5, 7, *range(1, 33)]:
        assert sums(session, length) == [length, length]
    assert session.networks_loaded == 4


def test_a_stated_range_is_compiled_once_and_kept_to():
    session = ingot.InferenceSession(ROW_SUMS, shapes={"x": [2, (1, 8)]})
    assert [sums(session, length)[0] for length in (1, 8, 3)] == [1, 8, 3]
    with pytest.raises(ingot.Error, match=r"2x1\.\.8, not 2x9"):
        sums(session, 9)
    assert session.networks_loaded == 1


def test_values_that_decide_shapes_are_taken_from_the_inputs():
    session = ingot.InferenceSession(RESHAPE)
    shape = np.array([0, 0])
    for sizes in [(2, 3), (3, 2), (2, 3)]:
        shape[:] = sizes
        np.testing.assert_array_equal(session.run(None, {"x": A.ravel(), "shape": shape})[0], A.reshape(sizes))
    assert session.networks_loaded == 2


def test_threads_share_a_session(both):
    def total(n):
        return both.run(["sum"], {"a": A, "b": n * A})[0].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(400))) == [15 * (n + 1) for n in range(400)]


def test_a_pickle_needs_no_file(tmp_path):
    (tmp_path / "rows.onnx").write_bytes(ROW_SUMS)
    pickled = pickle.dumps(ingot.InferenceSession(tmp_path / "rows.onnx", shapes={"x": "2x1..8"}))
    (tmp_path / "rows.onnx").unlink()
    session = pickle.loads(pickled)
    assert (session.networks_loaded, sums(session, 4)) == (1, [4, 4])


def test_the_cache_sees_a_change_in_external_data(tmp_path):
    model = onnx.load_from_string(parsed("g (float[2,3] x) => (float[2,3] y) { y = Mul(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(A, "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    for weights in (A, A + 1):
        weights.tofile(tmp_path / "w.bin")
        np.testing.assert_array_equal(
            ingot.InferenceSession(tmp_path / "model.onnx").run(None, {"x": A})[0], A * weights
        )


@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (None, {"a": A}, "input 'b' is missing"),
        (None, {"a": A, "c": A}, "no input named 'c'; the inputs are 'a', 'b'"),
        (None, {"a": A, "b": A.T}, "'b' must have shape 2x3, not 3x2"),
        (None, {"a": A, "b": A.astype(int)}, "'b' must have type float32, not int64"),
        (None, {"a": A, "b": A.astype(complex)}, "complex128"),
        (["product"], {"a": A, "b": A}, "no output named 'product'"),
    ],
)
def test_bad_calls(both, names, feeds, message):
    with pytest.raises(ingot.Error, match=message):
        both.run(names, feeds)


def test_a_model_that_cannot_run_is_refused_when_it_is_opened():
    with pytest.raises(ingot.Error, match="Frobnicate"):
        ingot.InferenceSession(UNKNOWN_OPERATORS)


def test_networks_for_other_shapes_share_their_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    weights = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
    model = onnx.load_from_string(parsed("g (int64[n] x) => (float[n,1024] y) { y = Gather(w, x) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    session = ingot.InferenceSession(model.SerializeToString(), threads=1)
    for count in (1024, 1500, 2000, 1024):
        rows = np.arange(count) % 1024
        np.testing.assert_array_equal(session.run(None, {"x": rows})[0], weights[rows])
    resident = sum(entry.pss for entry in psutil.Process().memory_maps() if entry.path.startswith(str(tmp_path)))
    assert session.networks_loaded == 3
    assert weights.nbytes * 0.9 < resident < weights.nbytes * 1.2


@pytest.mark.parametrize(
    ("failure", "expected_exception"),
    [
        ("kill -INT $PPID; kill -KILL $$", KeyboardInterrupt),
        ("kill -KILL $$", ingot.Error),
        ("echo 'No space left on device'; exit 1", ingot.Error),
    ],
)
def test_a_transient_compiler_failure_does_not_disable_ranges(tmp_path, monkeypatch, failure, expected_exception):
    marker, wrapper = tmp_path / "fail_once", tmp_path / "clang"
    wrapper.write_text(f'#!/bin/sh\nif rm {marker} 2>/dev/null; then {failure}; fi\nexec clang++-22 "$@"\n')
    wrapper.chmod(0o700)
    monkeypatch.setenv("INGOT_CLANG", str(wrapper))
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    session = ingot.InferenceSession(ROW_SUMS, threads=1)
    for length in (60, 50, 40):
        sums(session, length)
    marker.touch()
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    try:
        with pytest.raises(expected_exception):
            sums(session, 30)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert [sums(session, length)[0] for length in (28, 26, 24, 22)] == [28, 26, 24, 22]
    assert session.networks_loaded == 4


def test_a_temporary_directory_failure_does_not_disable_ranges(tmp_path, monkeypatch):
    """The ranged network fails for lack of a temporary directory, while the exact one comes from the cache."""
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    sums(ingot.InferenceSession(ROW_SUMS, threads=1), 30)
    session = ingot.InferenceSession(ROW_SUMS, threads=1)
    for length in (60, 50, 40):
        sums(session, length)
    with monkeypatch.context() as patch:
        patch.setenv("TMPDIR", "/proc/self")
        assert sums(session, 30) == [30, 30]
    assert [sums(session, length)[0] for length in (28, 26, 24, 22)] == [28, 26, 24, 22]
    assert session.networks_loaded == 5


def test_an_error_may_quote_a_name_that_is_not_utf8():
    model = parsed("g (float[2] x) => (float[2] y) { y = UnknownOperator(x) }").replace(b"Unknown", b"Unkn\xffwn")
    with pytest.raises(ingot.Error, match=r"Unkn\\xffwnOperator"):
        ingot.InferenceSession(model)

"""A forked child can use what it inherits, whatever its parent's other threads were doing."""

import contextlib
import ctypes
import os
import signal
import threading
import traceback
from pathlib import Path

import numpy as np
import pytest
from tiny_models import ROW_SUMS, parsed

import ingot

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SQUARE = parsed("g (float[384,384] x) => (float[384,384] y) { y = MatMul(x, x) }")
ONES = np.ones((384, 384), np.float32)
CHILD_TIMEOUT_SECONDS = 60


def assert_succeeds_in_child(check):
    if (child_pid := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(CHILD_TIMEOUT_SECONDS)
        try:
            check()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child_pid, 0)[1] == 0


@contextlib.contextmanager
def repeat_in_thread(action):
    started, stopped = threading.Event(), threading.Event()

    def repeat_until_stopped():
        while not stopped.is_set():
            started.set()
            action()

    thread = threading.Thread(target=repeat_until_stopped)
    thread.start()
    started.wait()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def test_fork_during_a_run():
    session = ingot.InferenceSession(SQUARE, threads=2)

    def check_square():
        np.testing.assert_array_equal(session.run(None, {"x": ONES})[0], 384 * ONES)

    with repeat_in_thread(lambda: session.run(None, {"x": ONES})):
        for _ in range(5):
            assert_succeeds_in_child(check_square)


def test_fork_during_a_run_inherits_a_consistent_state():
    """Equal seeds give equal numbers only while the two states agree."""
    model = parsed("""g (float[65536] x) => (float[65536] a, float[65536] b) {
        a = RandomUniformLike <seed = 1.0> (x) b = RandomUniformLike <seed = 1.0> (x) }""")
    session, feeds = ingot.InferenceSession(model, threads=2), {"x": np.zeros(65536, np.float32)}
    with repeat_in_thread(lambda: session.run(None, feeds)):
        for _ in range(5):
            assert_succeeds_in_child(lambda: np.testing.assert_array_equal(*session.run(None, feeds)))


def test_fork_during_a_compilation(tmp_path, monkeypatch):
    """The parent's first clang run blocks on a FIFO until the child has ended."""
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "clang").write_text(
        f'#!/bin/sh\n[ "$1" != --version ] && mkdir {tmp_path}/started 2>/dev/null && cat {tmp_path}/fifo\n'
        'exec clang++-22 "$@"\n'
    )
    (tmp_path / "clang").chmod(0o700)
    monkeypatch.setenv("INGOT_CLANG", str(tmp_path / "clang"))
    monkeypatch.setenv("INGOT_CACHE_MB", "0")
    session = ingot.InferenceSession(ROW_SUMS, threads=1)

    def check_sums():
        assert session.run(None, {"x": np.ones((2, 5), np.float32)})[0].tolist() == [5, 5]

    with repeat_in_thread(check_sums), (tmp_path / "fifo").open("w"):
        assert_succeeds_in_child(check_sums)


def test_fork_with_a_pending_task():
    executor = ingot.Executor()
    network = executor.load(SQUARE)
    result = np.zeros_like(ONES)
    network.bind_input(0, ONES)
    network.bind_output(0, result)
    endless = executor.load(
        parsed("""g (int64 count, float[64] x) => (float[64] y) { y = Loop(count, , x) <body = b (
            int64 i, bool c, float[64] v) => (bool d, float[64] w) { d = Identity(c) w = Sin(v) }> }""")
    )
    endless.bind_input(0, np.array(2**31 - 1))
    endless.bind_input(1, np.ones(64, np.float32))
    endless.allocate_output(0)
    executor.submit(endless, network)
    parent_future = executor.trigger_async(deadline=1)

    def check_executor():
        with pytest.raises(ingot.Error, match=r"forked from|deadline"):
            parent_future.result()
        executor.device.synchronize()
        executor.submit(network)
        executor.trigger()
        executor.submit(network)
        executor.trigger_async().result()
        np.testing.assert_array_equal(result, 384 * ONES)

    assert_succeeds_in_child(check_executor)
    with pytest.raises(ingot.Error, match="deadline"):
        parent_future.result()


@pytest.mark.parametrize("device", ["local", "qemu:hexagon"])
def test_a_child_leaves_a_remote_device_and_its_shared_memory_to_the_parent(device):
    model = parsed("g (float[4] x) => (float[4] y) { y = RandomUniformLike(x) }")
    feeds = {"x": np.zeros(4, np.float32)}
    sessions = [ingot.InferenceSession(model, device=device)]
    first_draw = sessions[0].run(None, feeds)[0]

    def check_rejection():
        with pytest.raises(ingot.Error, match="open it again"):
            sessions[0].run(None, feeds)
        sessions.clear()

    assert_succeeds_in_child(check_rejection)
    assert not np.array_equal(sessions[0].run(None, feeds)[0], first_draw)


def test_the_runtime_only_library_restarts_its_threads():
    runtime = ctypes.CDLL(Path(__file__).parents[2] / "build/src/api/libingot-runtime.so")
    runtime.ingot_network_from_bytes.restype = ctypes.c_void_p
    binary = ingot.compile(SQUARE)
    network = ctypes.c_void_p(runtime.ingot_network_from_bytes(binary, ctypes.c_size_t(len(binary)), 2))

    def check_square():
        result = np.zeros_like(ONES)
        inputs, outputs = (ctypes.byref(ctypes.c_void_p(array.ctypes.data)) for array in (ONES, result))
        assert runtime.ingot_network_run(network, inputs, None, outputs) == 0
        np.testing.assert_array_equal(result, 384 * ONES)

    with repeat_in_thread(check_square):
        assert_succeeds_in_child(check_square)
        assert_succeeds_in_child(lambda: runtime.ingot_network_release(network))
    runtime.ingot_network_release(network)

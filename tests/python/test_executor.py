import re
import shlex
import subprocess
import sys
import threading

import numpy as np
import pytest
from tiny_models import ROW_SUMS, parsed

import ingot

SQUARE = parsed("square (float[3] x) => (float[3] y) { y = Mul(x, x) }")
DOUBLE = parsed("double (float[3] x) => (float[3] y) { y = Add(x, x) }")
PICK = parsed("pick (float[3] table, int64[1] at) => (float[1] y) { y = Gather(table, at) }")
X = np.array([1, 2, 3], np.float32)


@pytest.fixture(scope="module", params=["cpu", "local"])
def device(request):
    return ingot.Device(request.param, threads=2)


def test_devices_are_listed_and_described(device):
    assert {"name": "local", "available": True}.items() <= ingot.devices()[1].items()
    assert device.attributes["threads"] == 2
    with pytest.raises(ingot.Error, match=r'no device "gpu".*qemu:aarch64'):
        ingot.Device("gpu")


def test_buffers_copy_within_their_bounds(device):
    buffer = device.allocate(16)
    buffer.write(b"ab", 1)
    buffer.write(X, offset=4)
    assert buffer.read(4) == b"\0ab\0"
    other = device.workspace(8)
    other.copy_from(buffer, 8, source_offset=8)
    np.testing.assert_array_equal(ingot.DeviceTensor(other, [2], np.float32).read(), X[1:])
    with pytest.raises(ingot.Error, match="do not fit a buffer of 16 bytes"):
        buffer.read(2**60)


def test_cpu_buffers_share_memory_with_arrays():
    array = np.zeros(4, np.uint8)
    ingot.Device().wrap(array).numpy()[2] = 7
    assert array.tolist() == [0, 0, 7, 0]


def test_a_chain_stays_on_the_device(device):
    executor = ingot.Executor(device)
    square, double = executor.load(SQUARE), executor.load(ingot.compile(DOUBLE, target="generic"))
    source, result = X.copy(), np.zeros(3, np.float32)
    square.bind_input("x", source)
    double.bind_input(0, square.allocate_output("y"))
    double.bind_output("y", result)
    for expected in ([2, 8, 18], [8, 18, 32]):
        executor.submit(double)
        executor.submit(square, before=double)
        executor.trigger(deadline=60)
        np.testing.assert_array_equal(result, expected)
        source += 1


def test_bindings_are_never_silent_copies(device):
    square = ingot.Executor(device).load(SQUARE)
    with pytest.raises(ingot.Error, match="dense"):
        square.bind_input(0, np.zeros(6, np.float32)[::2])
    with pytest.raises(ingot.Error, match="read-only"):
        square.bind_output(0, np.frombuffer(bytes(12), np.float32))
    with pytest.raises(ingot.Error, match='input "x" is not bound'):
        square.verify()


def test_an_executable_runs_and_measures_itself(device):
    sums = ingot.Executor(device).load(ROW_SUMS, shapes={"x": "2x1..8"})
    assert sums.inputs == [{"name": "x", "dtype": "float32", "lows": [2, 1], "bounds": [2, 8]}]
    np.testing.assert_array_equal(sums.run([[[1, 2], [3, 4]]]), [[3, 7]])
    assert len(sums.measure([np.ones((2, 5), np.float32)], 3)) == 3
    assert all(nanoseconds > 0 for _, nanoseconds, _ in sums.profile([np.ones((2, 5), np.float32)]))
    assert sums.memory["code"] > 0
    np.testing.assert_array_equal(ingot.InferenceSession(SQUARE, device=device).run(None, {"x": X}), [X * X])


def test_a_failed_task_reaches_its_future_and_the_command_repeats_its_capture(device, cli, tmp_path):
    executor = ingot.Executor(device)
    pick = executor.load(PICK)
    pick.bind_input("table", X)
    pick.allocate_input("at").write([3])
    pick.allocate_output(0)
    executor.submit(pick)
    told = threading.Event()
    future = executor.trigger_async(capture_dir=tmp_path, deadline=60)
    future.add_done_callback(lambda _: told.set())
    with pytest.raises(ingot.Error, match="an index is out of range"):
        future.result()
    assert told.wait(60)

    (capture,) = tmp_path.glob("capture-*")
    command = re.search(r"^ingot (.*)", (capture / "failure.txt").read_text(), re.MULTILINE)[1]
    words = [capture / word if "." in word else word for word in shlex.split(command)]
    assert "an index is out of range" in cli(*words, status=1).stderr


def test_the_interpreter_waits_for_tasks_at_exit(tmp_path):
    ingot.compile(SQUARE, tmp_path / "square.ingot")
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
import numpy, ingot
executor = ingot.Executor()
square = executor.load({str(tmp_path / "square.ingot")!r})
square.bind_input(0, numpy.ones(3, "float32"))
square.allocate_output(0)
executor.submit(*[square] * 20000)
executor.trigger_async().add_done_callback(lambda _: print("done"))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"done\n"

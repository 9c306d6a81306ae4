"""What runs and loads hold on to: memory, descriptors, threads, copies and the GIL."""

import ctypes
import gc
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from tiny_models import SUM_AND_DIFFERENCE, OnlyDlpack, parsed

import ingot

A = np.arange(6, dtype=np.float32).reshape(2, 3)


class HeapFigures(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("arena", "ordblks", "smblks", "hblks", "hblkhd", "usmblks", "fsmblks", "uordblks", "free", "top")
    )


def holdings():
    gc.collect()
    heap_figures = ctypes.CDLL(None).mallinfo2
    heap_figures.restype = HeapFigures
    heap = heap_figures()
    return {
        "heap bytes": heap.uordblks + heap.hblkhd,
        "objects": sys.getallocatedblocks(),
        "pages": int(Path("/proc/self/statm").read_text().split()[0]),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(list(Path("/proc/self/task").iterdir())),
        "references": sys.getrefcount(A),
    }


def peak_resident_bytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def assert_leaks_nothing(action, times):
    """The least that one call could leak is one of anything, or 16 bytes of heap."""
    for _ in range(50):
        action()
    before = holdings()
    for _ in range(times):
        action()
    growth = {kind: count - before[kind] for kind, count in holdings().items()}
    growth["heap bytes"] //= 16
    assert max(growth.values()) < times / 2, growth


def test_100_000_runs_leak_nothing():
    session = ingot.InferenceSession(SUM_AND_DIFFERENCE, threads=1)
    assert_leaks_nothing(lambda: session.run(None, {"a": A, "b": A}), 100_000)


@pytest.mark.parametrize("device", ["cpu", "local"])
def test_1000_loads_leak_nothing(tmp_path, device):
    ingot.compile(SUM_AND_DIFFERENCE, tmp_path / "net.ingot")
    path = str(tmp_path / "net.ingot")
    assert_leaks_nothing(
        lambda: ingot.InferenceSession(path, device=device, threads=2).run(None, {"a": A, "b": A}), 1000
    )


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_inputs_are_read_in_place(wrap):
    count = 1 << 24
    session = ingot.InferenceSession(parsed(f"g (float[{count}] x) => (float[1] y) {{ y = ReduceMax(x) }}"), threads=1)
    x = np.ones(count, np.float32)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_resident_bytes()
    assert session.run(None, {"x": wrap(x)})[0] == 1
    assert peak_resident_bytes() - before < x.nbytes / 4


def test_a_run_releases_the_gil():
    model = parsed("g (float[512, 512] x) => (float[512, 512] y) { y = MatMul(x, x) }")
    session, feeds = ingot.InferenceSession(model, threads=1), {"x": np.ones((512, 512), np.float32)}
    noticed = threading.Event()

    def run_until_noticed():
        for _ in range(500):
            if noticed.is_set():
                return
            session.run(None, feeds)
        gave_up.append(True)

    # With so long an interval, this thread gets the GIL back only where the other gives it up.
    gave_up, interval = [], sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        runner = threading.Thread(target=run_until_noticed)
        runner.start()
        noticed.set()
        runner.join()
    finally:
        sys.setswitchinterval(interval)
    assert not gave_up

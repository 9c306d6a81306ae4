"""Compiles that race, are killed or run out of disk leave each cache entry and output whole, or absent."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from onnx_builder import Builder

import ingot

WEIGHT_BYTES = 1 << 20
COMMAND = Path(__file__).parents[2] / "build/bin/ingot"

# The kernel ends this process at the moment that a file of its own reaches half of the weights.
KILLED_WHILE_WRITING = f"""
import ingot, resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({WEIGHT_BYTES // 2}, {WEIGHT_BYTES // 2}))
ingot.compile("model.onnx", "net.ingot")
"""


@pytest.fixture
def network(tmp_path, monkeypatch):
    """What model.onnx compiles to. After this, the test has an empty cache and an old net.ingot."""
    b = Builder()
    model = b.model(b.Add(b.input(b.random(WEIGHT_BYTES // 4)), b.random(WEIGHT_BYTES // 4)))
    (tmp_path / "model.onnx").write_bytes(model)
    (tmp_path / "net.ingot").write_bytes(b"old")
    expected = ingot.compile(model)
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return expected


def test_compiles_may_race_for_one_entry_and_one_output(cli, tmp_path, network):
    seen = set()
    with ThreadPoolExecutor(4) as pool:
        compiles = [pool.submit(cli, "compile", "model.onnx", "-o", "net.ingot") for _ in range(12)]
        for finished in compiles:
            finished.result()
            seen.add((tmp_path / "net.ingot").read_bytes())
    assert seen == {network}
    assert not list(tmp_path.rglob("*.ingot-partial"))


def test_a_kill_in_the_middle_of_a_write_damages_nothing(cli, tmp_path, network):
    environment = os.environ | {"PYTHONPATH": str(Path(ingot.__file__).parents[1])}
    # At first it dies while it writes the cache entry; once that is there, while it writes the output.
    for folder in tmp_path / "cache", tmp_path:
        killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING], cwd=tmp_path, env=environment)
        assert killed.returncode == -signal.SIGXFSZ
        assert [file.stat().st_size for file in folder.glob("*.ingot-partial")] == [WEIGHT_BYTES // 2]
        assert (tmp_path / "net.ingot").read_bytes() == b"old"
        cli("compile", "model.onnx", "-o", "other.ingot")
        assert (tmp_path / "other.ingot").read_bytes() == network


@pytest.mark.parametrize("full", ["cache", "output", "work"])
def test_a_full_disk(cli, tmp_path, network, full):
    for folder in "cache", "output", "work":
        (tmp_path / folder).mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size=4k none {full}"
    if subprocess.run([*private, mount], cwd=tmp_path).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    script = f"""{mount}; cp net.ingot {full}/filler; [ {full} = output ] && mv output/filler output/net.ingot
        TMPDIR=work "$0" compile model.onnx -o output/net.ingot || true; cp -r {full} after"""
    report = subprocess.run([*private, script, COMMAND], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert [file.read_bytes() for file in (tmp_path / "after").iterdir()] == [b"old"]
    if full == "cache":
        assert (tmp_path / "output/net.ingot").read_bytes() == network
    else:
        assert "No space left" in report.stderr
    cli("compile", "model.onnx", "-o", "net.ingot")
    assert (tmp_path / "net.ingot").read_bytes() == network

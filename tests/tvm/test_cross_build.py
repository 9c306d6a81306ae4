"""The server alone, built for AArch64 and run under QEMU. `scripts/setup slow` installs the toolchain."""

import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from servers import OldClient, serving
from test_serve import assert_works
from tiny_models import SUM_AND_DIFFERENCE
from tvm_files import BIAS, X

import ingot

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_server_cross_builds(tmp_path, monkeypatch):
    build = ROOT / "build/aarch64"
    toolchain = ["-DCMAKE_CXX_COMPILER=clang++-22", "-DCMAKE_CXX_COMPILER_TARGET=aarch64-linux-gnu"]
    subprocess.run(["cmake", "-S", ROOT / "src/cli/server_only", "-B", build, "-GNinja", *toolchain], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with serving(tmp_path, command=["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", build / "ingot-serve"]) as server:
        assert_works(OldClient(server), "qemu:aarch64")
        session = ingot.InferenceSession(SUM_AND_DIFFERENCE, device=f"tcp://127.0.0.1:{server.port}")
        assert_array_equal(session.run(None, {"a": X, "b": BIAS}), [X + BIAS, X - BIAS])

"""The libraries as an outside project sees them, after `cmake --install`."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tiny_models import parsed

import ingot

ROOT = Path(__file__).parent.parent.parent
DOUBLE = parsed("double (float[4] x) => (float[4] y) { y = Add(x, x) }")


def output_of(*command, **settings):
    return subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    for component in ("library", "compiler"):
        output_of("cmake", "--install", ROOT / "build", "--prefix", folder, "--component", component)
    return folder


def test_the_runtime_needs_only_libc_and_both_export_only_the_api(prefix):
    runtime, full = (next(prefix.rglob(f"lib{name}.so")) for name in ("ingot-runtime", "ingot"))
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", runtime))
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]
    for library, header in ((runtime, "runtime.h"), (full, "ingot.h")):
        declared = re.findall(r"INGOT_API [^(]*?(\w+)\(", (prefix / "include/ingot" / header).read_text())
        exported = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
        assert sorted(exported) == sorted(declared)


def test_a_c_program_builds_with_pkg_config(prefix, tmp_path):
    libraries = next(prefix.rglob("pkgconfig")).parent
    flags = output_of("pkg-config", "--cflags", "--libs", "ingot-runtime", PKG_CONFIG_PATH=str(libraries / "pkgconfig"))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-include", "ingot/ingot.h"]
    output_of("cc", *strict, ROOT / "examples/c/largest.c", *flags.split(), "-o", tmp_path / "largest")
    ingot.compile(DOUBLE, tmp_path / "net.ingot")
    np.array([1, 2, 5, 3], np.float32).tofile(tmp_path / "input")
    command = (tmp_path / "largest", tmp_path / "net.ingot", tmp_path / "input")
    assert output_of(*command, LD_LIBRARY_PATH=str(libraries), PATH="") == "2\n"


def test_a_cmake_project_finds_the_package(prefix, tmp_path):
    output_of("cmake", "-G", "Ninja", "-S", ROOT / "examples/c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    (tmp_path / "double.onnx").write_bytes(DOUBLE)
    assert output_of(tmp_path / "chain", "local", *[tmp_path / "double.onnx"] * 3) == "8\n"

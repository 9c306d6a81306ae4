"""Each installed form does the main job from another folder, with nothing of the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_models import DIGITS

ROOT = Path(__file__).parents[2]

PROGRAM = """
#include <ingot/runtime.h>
#include <stdio.h>

int main(int count, char** words) {
  ingot_network* network = ingot_network_open(words[count - 1], 1);
  if (!network) return 1;
  puts(ingot_network_input(network, 0)->name);
  ingot_network_release(network);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user C)
find_package(ingot 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user ingot::ingot-runtime)
"""


def output_of(*command, cwd=None, stderr=None, **environment):
    words = list(map(str, command))
    return subprocess.check_output(words, cwd=cwd, stderr=stderr, env=os.environ | environment, text=True)


def assert_does_the_main_job(command, folder):
    shutil.copytree(DIGITS, folder / "job")
    job = {"cwd": folder / "job", "INGOT_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": ""}
    reading = ["--input", "seven.png", "--labels", "labels.txt", "--top", "1"]
    output_of(command, "compile", "digits_int8.onnx", "-o", "net.ingot", **job)
    assert "seven" in output_of(command, "run", "net.ingot", *reading, PATH="", **job)
    for device in ("qemu:aarch64", "qemu:cortex-m4", "qemu:hexagon"):
        assert "seven" in output_of(command, "run", "digits_int8.onnx", "--device", device, *reading, **job)
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        output_of(command, "compile", "digits_f32.onnx", PATH="", stderr=subprocess.STDOUT, **job)
    assert "apt install clang" in refusal.value.output


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The unpacked .deb's /usr."""
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("*.deb")
    assert "libprotobuf" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root/usr"


@pytest.fixture
def user_project(prefix, tmp_path):
    output_of(prefix / "bin/ingot", "compile", DIGITS / "digits_f32.onnx", "-o", tmp_path / "net.ingot")
    (tmp_path / "user.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    return tmp_path


def test_the_deb(prefix, tmp_path):
    assert not any(path.is_symlink() for path in (prefix / "share").rglob("*"))
    assert_does_the_main_job(prefix / "bin/ingot", tmp_path)


def test_find_package(prefix, user_project):
    output_of("cmake", "-G", "Ninja", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=user_project)
    output_of("cmake", "--build", "built", cwd=user_project)
    assert output_of(user_project / "built/user", user_project / "net.ingot") == "image\n"


def test_pkg_config_and_a_runtime_that_needs_only_libc(prefix, user_project):
    (library,) = prefix.rglob("libingot-runtime.so")
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "ingot-runtime", PKG_CONFIG_PATH=f"{library.parent}/pkgconfig"
    )
    output_of("cc", "user.c", "-o", "user", *shlex.split(flags), cwd=user_project)
    assert (
        output_of(user_project / "user", user_project / "net.ingot", LD_LIBRARY_PATH=str(library.parent)) == "image\n"
    )
    needed = {line.split()[1] for line in output_of("objdump", "-p", library).splitlines() if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}


def pip_install(folder, *arguments):
    output_of(sys.executable, "-m", "venv", folder / "env")
    output_of(folder / "env/bin/pip", "install", "--quiet", *arguments)


def assert_python_does_the_main_job(folder):
    assert_does_the_main_job(folder / "env/bin/ingot", folder)
    for device in "cpu", "qemu:cortex-m55":
        script = (
            f"import ingot, numpy; session = ingot.InferenceSession('digits_f32.onnx', device='{device}');"
            "print(session.run(None, {'image': numpy.zeros((1, 1, 28, 28), 'f')})[0].sum())"
        )
        total = output_of(folder / "env/bin/python", "-c", script, cwd=folder / "job", PYTHONPATH="")
        assert np.isclose(float(total), 1)
    assert list((folder / "env").rglob("ingot/_native.pyi"))


@pytest.mark.slow
def test_pip_install_from_git_and_from_the_wheel(tmp_path):
    checkout, from_git, from_wheel = tmp_path / "checkout", tmp_path / "from_git", tmp_path / "from_wheel"
    output_of("git", "clone", "--quiet", ROOT, checkout)
    commit = output_of("git", "rev-parse", "HEAD", cwd=checkout).strip()
    # pip keeps the wheel of a named commit, which saves a second build.
    pip_install(from_git, "--cache-dir", tmp_path / "pip", f"git+file://{checkout}@{commit}")
    shutil.rmtree(checkout)
    assert_python_does_the_main_job(from_git)

    shutil.rmtree(from_git)
    (wheel,) = (tmp_path / "pip").rglob("ingot_nn-*.whl")
    pip_install(from_wheel, wheel)
    assert_python_does_the_main_job(from_wheel)

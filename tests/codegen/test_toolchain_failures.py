"""A failure of clang names the layer, and is distinct from the rejection of a model."""

import shutil

import pytest
from onnx_builder import Builder

import ingot


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model whose third layer makes the configured clang exit with an error."""
    wrapper = tmp_path / "clang"
    wrapper.write_text(
        "#!/bin/sh\n"
        'for file; do case $file in *.cpp) grep -q "= tanh(" "$file" && echo "bad tanh" && exit 1;; esac; done\n'
        f'exec {shutil.which("clang++-22")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("INGOT_CLANG", str(wrapper))
    b = Builder()
    outputs = [getattr(b, name)(b.input(b.random(8))) for name in ("Relu", "Exp", "Tanh", "Sqrt", "Abs")]
    b.nodes[2].name = "squash"
    return b.model(*outputs)


def test_python_raises_a_toolchain_error(model):
    with pytest.raises(ingot.ToolchainError, match=r"(?s)layer 'squash' does not compile.*bad tanh"):
        ingot.compile(model)


def test_the_command_names_the_layer_and_writes_nothing(cli, tmp_path, model):
    (tmp_path / "model.onnx").write_bytes(model)
    result = cli("compile", "model.onnx", "--target", "cortex-m4", "--emit-lib", "library", status=1)
    assert "layer 'squash' does not compile for cortex-m4" in result.stderr
    assert not (tmp_path / "library").exists()

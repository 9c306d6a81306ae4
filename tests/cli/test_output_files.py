"""No output replaces a file that the command reads, and no output of an earlier run stays."""

import json

import numpy as np
import pytest
from tiny_models import SUM_AND_DIFFERENCE, save_with_external_data

X = np.arange(4, dtype=np.float32)[None]


@pytest.fixture(autouse=True)
def create_files(tmp_path):
    save_with_external_data(tmp_path, X[0])
    np.save(tmp_path / "x.npy", X)
    X.tofile(tmp_path / "x.dat")
    (tmp_path / "labels.txt").write_text("a\nb\nc\nd\n")
    (tmp_path / "symlink").symlink_to("model.onnx")
    (tmp_path / "hardlink").hardlink_to(tmp_path / "weights.data")
    for link, target in [("a/output0.npy", "labels.txt"), ("b/output7.npy", "x.npy"), ("c/net.h", "weights.data")]:
        (tmp_path / link).parent.mkdir()
        (tmp_path / link).symlink_to(tmp_path / target)
    inputs = [{"file": "x.dat", "shape": [1, 4], "dtype": "float32"}]
    (tmp_path / "in.json").write_text(json.dumps({"model-library": "model.onnx", "inputs": inputs}))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("inspect model.onnx --shape x=1x4 --html symlink", "the model itself"),
        ("inspect symlink --shape x=1x4 --html a/../weights.data", "part of the model"),
        ("profile model.onnx --input x=x.npy --html page.html --trace x.npy", "an input"),
        ("profile model.onnx --input x.npy --html report --trace ./report", "the same file"),
        ("compile model.onnx --shape x=1x4 -o hardlink", "part of the model"),
        ("compile model.onnx --shape x=1x4 --target cortex-m4 -o net.ingot --emit-lib c", "part of the model"),
        ("run model.onnx --input x.npy --labels labels.txt --output-dir a", "an input"),
        ("run model.onnx --input b/output7.npy --output-dir b", "an input"),
        ("launch --in_config in.json --out_config in.json", "an input"),
        ("launch --in_config in.json --out_config x.dat", "an input"),
        ("launch --in_config in.json --out_config weights.data", "part of the model"),
        ("launch --in_config in.json --out_config output0.dat", "the same file"),
    ],
)
def test_an_output_that_would_replace_an_input_is_rejected(cli, tmp_path, command, cause):
    expected = read_files(tmp_path)
    assert cause in cli(*command.split(), status=1).stderr
    assert read_files(tmp_path) == expected


def test_stale_outputs_are_deleted_and_other_files_stay(cli, tmp_path):
    (tmp_path / "two.onnx").write_bytes(SUM_AND_DIFFERENCE)
    np.save(tmp_path / "a.npy", np.ones((2, 3), np.float32))
    cli("run", "two.onnx", "--input", "a.npy", "a.npy", "--output-dir", "out")
    other_names = {"output.npy", "output01.npy", "output1_old.npy", "input1.npy"}
    for name in other_names:
        (tmp_path / "out" / name).touch()
    cli("run", "model.onnx", "--input", "x.npy", "--output-dir", "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"output0.npy", *other_names}
    np.testing.assert_array_equal(np.load(tmp_path / "out/output0.npy"), 2 * X)

"""`ingot run`: each way to give an input, and each way to get the result."""

import numpy as np
import pytest
from PIL import Image
from tiny_models import DIGITS, RESHAPE, ROW_SUMS, SUM_AND_DIFFERENCE, identity

A = np.arange(6, dtype=np.float32).reshape(2, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), dtype=np.uint8)


@pytest.fixture
def run(cli, tmp_path):
    def outputs(model, *arguments):
        (tmp_path / "model.onnx").write_bytes(model)
        cli("run", "model.onnx", *arguments, "--output-dir", "out/new")
        return [np.load(path) for path in sorted((tmp_path / "out/new").iterdir())]

    return outputs


@pytest.mark.parametrize("inputs", [["a.npy", "b.npy"], ["b=b.npy", "a=a.npy"], ["b.npy", "--input", "a=a.npy"]])
def test_inputs_go_by_name_or_by_order(run, tmp_path, inputs):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", A * A)
    np.testing.assert_array_equal(run(SUM_AND_DIFFERENCE, "--input", *inputs), [A + A * A, A - A * A])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_npy_in_every_form(run, tmp_path, version, order, dtype):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    np.testing.assert_array_equal(run(identity("float[2,3,4]"), "--input", "x.npy")[0], x)


@pytest.mark.parametrize(
    ("declared", "x"),
    [("bool[2]", np.array([True, False])), ("int64", np.array(-(2**60) + 1)), ("float16[1]", np.float16([0.1]))],
)
def test_types_and_ranks_come_back(run, tmp_path, declared, x):
    np.save(tmp_path / "x.npy", x)
    np.testing.assert_array_equal(run(identity(declared), "--input", "x.npy")[0], x, strict=True)


def test_a_raw_file_gives_the_one_free_axis(run, tmp_path):
    A.tofile(tmp_path / "x.raw")
    np.testing.assert_array_equal(run(ROW_SUMS, "--input", "x.raw")[0], [3, 12])


def test_a_shape_comes_from_an_inputs_values(run, tmp_path):
    np.save(tmp_path / "x.npy", A.ravel())
    np.save(tmp_path / "shape.npy", np.array([3, 2]))
    np.testing.assert_array_equal(run(RESHAPE, "--input", "x.npy", "shape.npy")[0], A.reshape(3, 2))


def test_one_network_serves_a_range(cli, tmp_path):
    (tmp_path / "rows.onnx").write_bytes(ROW_SUMS)
    cli("compile", "rows.onnx", "--shape", "x=2x1..8")
    for length in (1, 8):
        np.save(tmp_path / "x.npy", np.ones((2, length), np.float32))
        assert cli("run", "rows.ingot", "--input", "x.npy").stdout == f"y: float32 2 = {length} {length}\n"


@pytest.mark.parametrize(
    ("declared", "options", "expected"),
    [
        ("float[1,5,6,3]", "", PIXELS[None] / 255),
        ("float[1,5,6,3]", "--white 255", PIXELS[None]),
        ("float[1,5,6,3]", "--mean 0.5,0.4,0.3 --std 0.25", (PIXELS[None] / 255 - [0.5, 0.4, 0.3]) / 0.25),
        ("float[1,5,6,3]", "--mean 127.5 --std 127.5", PIXELS[None] / 127.5 - 1),
        ("float[n,3,h,w]", "--bgr", PIXELS.transpose(2, 0, 1)[None, ::-1] / 255),
        ("uint8[5,6,3]", "", PIXELS),
        ("int8[5,6,3]", "", PIXELS.astype(int) - 128),
    ],
)
def test_images(run, tmp_path, declared, options, expected):
    Image.fromarray(PIXELS).save(tmp_path / "x.PNG")
    np.testing.assert_allclose(run(identity(declared), "--input", "x.PNG", *options.split())[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["x.jpg", "x.bmp"])
def test_an_image_is_stretched_to_the_input(run, tmp_path, name):
    Image.new("RGB", (61, 40), (200, 100, 50)).save(tmp_path / name)
    np.testing.assert_allclose(
        run(identity("uint8[5,6,3]"), "--input", name)[0], np.full((5, 6, 3), [200, 100, 50]), atol=2
    )


@pytest.mark.parametrize("text", ["a\nb c\nd", "\ufeffa\r\nb c \r\nd\r\n\r\n", "background\na\nb c\nd\n"])
def test_labels(cli, tmp_path, text):
    (tmp_path / "model.onnx").write_bytes(identity("float[1,3]"))
    (tmp_path / "labels.txt").write_bytes(text.encode())
    np.save(tmp_path / "x.npy", np.float32([[0.25, 0.5, np.nan]]))
    printed = cli("run", "model.onnx", "--input", "x.npy", "--labels", "labels.txt", "--top", 2).stdout
    assert printed == "    0.5000  b c\n    0.2500  a\n"


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_the_demo_reads_its_seven(cli, precision):
    cli("compile", DIGITS / f"digits_{precision}.onnx", "-o", "net.ingot")
    arguments = ["net.ingot", "--input", DIGITS / "seven.png", "--labels", DIGITS / "labels.txt"]
    score, label = cli("run", *arguments, env={"PATH": ""}).stdout.split()[:2]
    assert label == "seven"
    assert float(score) > 0.9


@pytest.mark.parametrize(
    ("model", "picture", "options", "label"),
    [
        ("mobilenet_v2_uint8.tflite", "parrot.jpg", "", "macaw"),
        ("shufflenet_v2_qop.onnx", "parrot.jpg", "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", "macaw"),
    ],
)
def test_public_classifiers_name_a_photograph(cli, public_models, model, picture, options, label):
    inputs = public_models / "inputs"
    arguments = ["--input", inputs / picture, "--labels", inputs / "imagenet_labels.txt", *options.split()]
    assert label in cli("run", public_models / model, *arguments, "--top", 1).stdout

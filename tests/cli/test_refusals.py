"""Bad input gets one message that names the cause, the right exit status, and spoils no file."""

import resource
import shlex

import numpy as np
import pytest
from PIL import Image
from tiny_models import DIGITS, RESHAPE, ROW_SUMS, SUM_AND_DIFFERENCE, UNKNOWN_OPERATORS

import ingot


@pytest.fixture(autouse=True)
def files(tmp_path):
    digits = (DIGITS / "digits_f32.onnx").read_bytes()
    network = ingot.compile(digits)
    np.save(tmp_path / "good.npy", np.zeros((2, 3), np.float32))
    np.save(tmp_path / "wide.npy", np.zeros((2, 4), np.float32))
    np.save(tmp_path / "double.npy", np.zeros((2, 3)))
    np.save(tmp_path / "words.npy", np.array(["one"]))
    np.save(tmp_path / "records.npy", np.zeros(2, [("a", "f4")]))
    Image.new("L", (28, 28)).save(tmp_path / "good.png")
    good = (tmp_path / "good.npy").read_bytes()
    contents = {
        "digits.onnx": digits,
        "cut.onnx": digits[:-5000],
        "empty.onnx": b"",
        "notes.txt": b"one\ntwo\n",
        "utf16.txt": "one\ntwo\n".encode("utf-16"),
        "both.onnx": SUM_AND_DIFFERENCE,
        "rows.onnx": ROW_SUMS,
        "reshape.onnx": RESHAPE,
        "odd.onnx": UNKNOWN_OPERATORS,
        "digits.ingot": network,
        "cut.ingot": network[:-64],
        "damaged.ingot": network[:-99] + bytes([network[-99] ^ 1]) + network[-98:],
        "cut.npy": good[:-4],
        "header.npy": good[:20],
        "huge.npy": good.replace(b"(2, 3), }" + b" " * 18, b"(2000000000, 2000000000), }"),
        "text.png": b"no picture",
        "short.raw": bytes(8),
        "old.ingot": b"precious",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)


def assert_refused(result, words):
    assert result.stderr.startswith("ingot: ")
    assert "internal error" not in result.stderr
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.onnx", ["absent.onnx", "No such file"]),
        (".", ["directory"]),
        ("notes.txt", ["notes.txt", "ONNX"]),
        ("empty.onnx", ["empty.onnx"]),
        ("cut.onnx", ["cut.onnx", "cut short"]),
        ("digits.ingot", ["already compiled"]),
        ("odd.onnx", ["Frobnicate", "Twiddle"]),
        ("rows.onnx", ["'x'", "--shape"]),
        ("rows.onnx --shape z=2x3", ["'z'", "'x'"]),
        ("rows.onnx --shape x=2x3x4", ["'x'"]),
        ("reshape.onnx", ["'shape'"]),
        ("digits.onnx --target pentium", ["pentium", "haswell"]),
    ],
)
def test_compile_refuses_and_keeps_the_old_output(cli, tmp_path, arguments, words):
    assert_refused(cli("compile", *arguments.split(), "-o", "old.ingot", status=1), words)
    assert (tmp_path / "old.ingot").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("compile digits.onnx -o absent/net.ingot", ["cannot write absent/net.ingot"]),
        ("compile digits.onnx -o ./digits.onnx", ["the model itself"]),
        ("run both.onnx --input good.npy", ["'b' is missing", "--input b=FILE"]),
        ("run both.onnx --input good.npy good.npy good.npy", ["3 input files", "takes 2"]),
        ("run both.onnx --input a=good.npy a=good.npy", ["'a' is given twice"]),
        ("run both.onnx --input c=good.npy", ["'c'", "'a', 'b'"]),
        ("run both.onnx --input good.npy absent.npy", ["absent.npy", "No such file"]),
        ("run both.onnx --input good.npy wide.npy", ["'b'", "2x3, not 2x4"]),
        ("run both.onnx --input good.npy double.npy", ["'b'", "float32, not float64"]),
        ("run both.onnx --input good.npy words.npy", ["words.npy", "<U3"]),
        ("run both.onnx --input good.npy records.npy", ["records.npy", "records"]),
        ("run both.onnx --input good.npy cut.npy", ["cut.npy", "20 bytes"]),
        ("run both.onnx --input good.npy header.npy", ["header.npy", "cut short"]),
        ("run both.onnx --input good.npy huge.npy", ["huge.npy"]),
        ("run both.onnx --input good.npy notes.txt", ["notes.txt", "CSV or text"]),
        ("run both.onnx --input good.npy short.raw", ["short.raw", "8 bytes", "2x3 float32"]),
        ("run rows.onnx --shape x=2x1..3 --input wide.npy", ["2x1..3, not 2x4"]),
        ("run reshape.onnx --input good.png", ["good.png", "not that of one picture"]),
        ("run digits.ingot --input text.png", ["text.png", "not a readable"]),
        ("run digits.ingot --input good.png --mean 1,2,3", ["3 values", "1 channels"]),
        ("run digits.ingot --input good.png --std 0", ["--std"]),
        ("run digits.ingot --input good.png --labels notes.txt", ["2 labels", "has 10"]),
        ("run digits.ingot --input good.png --labels utf16.txt", ["UTF-8"]),
        ("run digits.ingot --input good.png --output-dir notes.txt", ["notes.txt"]),
        ("run digits.ingot --input good.png --shape image=1x1x28x28", ["already compiled"]),
        ("run digits.ingot --input good.png --device abacus", ["abacus", "cpu"]),
        ("run cut.ingot --input good.png", ["cut.ingot", "bytes"]),
        ("inspect damaged.ingot", ["damaged.ingot", "damaged"]),
        ("bench rows.onnx", ["'x'", "--shape"]),
        ("bench reshape.onnx", ["'shape'"]),
        ("bench both.onnx --target aarch64", ["aarch64", "x86-64"]),
        ("verify digits.ingot", ["needs the ONNX or TFLite model"]),
    ],
)
def test_refusals(cli, arguments, words):
    assert_refused(cli(*arguments.split(), status=1), words)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "melt digits.onnx",
        "run",
        "run digits.onnx --fast",
        "bench digits.onnx --threads 0",
        "bench digits.onnx --threads many",
        "compile rows.onnx --ram lots",
        *(
            f"compile rows.onnx --shape {shape}"
            for shape in ["2x3", "x=", "x=2x", "x=2x-1", "x=2x9..3", "x=2x99999999999"]
        ),
    ],
)
def test_wrong_usage(cli, arguments):
    assert "--help" in cli(*shlex.split(arguments), status=2).stderr


def test_without_clang_compiling_says_what_to_install(cli):
    assert_refused(cli("compile", "digits.onnx", status=1, env={"PATH": "", "INGOT_CLANG": ""}), ["apt install clang"])


def test_a_private_output_stays_private(cli, tmp_path):
    (tmp_path / "old.ingot").chmod(0o600)
    cli("compile", "digits.onnx", "-o", "old.ingot")
    assert (tmp_path / "old.ingot").stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_midway_leaves_nothing_behind(cli, tmp_path):
    before = set(tmp_path.iterdir())

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert_refused(cli("compile", "digits.onnx", "-o", "old.ingot", status=1, preexec_fn=limit_files), ["too large"])
    assert (tmp_path / "old.ingot").read_bytes() == b"precious"
    assert set(tmp_path.iterdir()) == before

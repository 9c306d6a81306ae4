"""A label file either names the right class or is rejected."""

import numpy as np
import pytest
from tiny_models import identity


@pytest.fixture
def classify(cli, tmp_path):
    """Returns the label of class 2 of `class_count`, or the message if `status` is 1."""

    def run(text, class_count, status=0):
        (tmp_path / "model.onnx").write_bytes(identity(f"float[1,{class_count}]"))
        (tmp_path / "labels.txt").write_bytes(text.encode())
        np.save(tmp_path / "x.npy", np.eye(1, class_count, 2, dtype=np.float32))
        result = cli("run", "model.onnx", "--input", "x.npy", "--labels", "labels.txt", "--top", 1, status=status)
        return result.stderr if status else result.stdout.split(maxsplit=1)[1].rstrip("\n")

    return run


def format_lines(count):
    return "".join(f"line{index}\n" for index in range(count))


@pytest.mark.parametrize(
    ("text", "class_count", "expected"),
    [
        ("a\rb\rc\rd\r", 4, "c"),
        ("a\n\nc\nd\n", 4, "c"),
        ("a\nb\n\nd\n", 4, "class 2"),
        ("\na\n\nb\n\nc\n\nd\n", 4, "c"),
        ("\ufeff__background__\r\na\r\nb\r\nc\r\nd\r\n", 4, "c"),
        ("0 a\n2 c\n3 d\n", 4, "2 c"),
        ("3: d\n2: c\n1: b\n0: a\n", 4, "2: c"),
        ("0 degrees\n90 degrees\n180 degrees\n270 degrees\n", 4, "180 degrees"),
        (format_lines(1000), 1001, "line1"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_accepted_label_files(classify, text, class_count, expected):
    assert classify(text, class_count) == expected


@pytest.mark.parametrize(
    ("text", "label_count", "class_count"),
    [
        ("a\nb\nc\n", 3, 4),
        ("label\na\nb\nc\nd\n", 5, 4),
        ("background\na\nb\n", 3, 4),
        ("1 a\n2 b\n3 c\n", 3, 4),
        ("background\n" + format_lines(999), 1000, 1001),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_ambiguous_offset_is_rejected_with_both_counts(classify, text, label_count, class_count):
    message = classify(text, class_count, status=1)
    assert f"has {label_count} labels" in message
    assert f"'y' has {class_count}" in message

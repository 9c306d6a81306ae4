"""Prints docs/operators.md from the importers' tables."""

import textwrap

import ingot

INTRODUCTION = """\
# Operators

Generated from the importers by `PYTHONPATH=build/python python scripts/operators.py > docs/operators.md`.
[ONNX models](onnx.md) and [TFLite models](tflite.md) give the limits that hold for a whole format.
"""


def manual() -> str:
    parts = [INTRODUCTION]
    for model_format, operators in ingot.supported_operators().items():
        parts.append(f"## {model_format}: {len(operators)} operators\n")
        parts.append(textwrap.fill(", ".join(f"`{name}`" for name in operators), width=120) + "\n")
        if rows := [f"| `{name}` | {limits} |\n" for name, limits in operators.items() if limits]:
            parts.append("| Operator | Limits |\n|---|---|\n" + "".join(rows))
    return "\n".join(parts)


if __name__ == "__main__":
    print(manual(), end="")

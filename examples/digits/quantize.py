"""Quantises the digit classifier with ONNX Runtime's quantiser, and deploys it to an emulated microcontroller.

Usage: python quantize.py [OUTPUT.onnx]
"""

import sys
from pathlib import Path

import numpy as np
from onnxruntime import quantization
from train import HERE, draw_digits

import ingot


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self._feeds = ({"image": picture[None]} for picture in draw_digits(200, seed=3)[0])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def read_digits(session: ingot.InferenceSession, pictures: np.ndarray) -> list[int]:
    return [int(session.run(None, {"image": picture[None]})[0].argmax()) for picture in pictures]


def main(output: Path) -> None:
    original = HERE / "digits_f32.onnx"
    quantization.quantize_static(
        original,
        output,
        Calibration(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    pictures, digits = draw_digits(500, seed=4)
    for name, model in ("float32", original), ("int8", output):
        print(f"{name}: {np.mean(read_digits(ingot.InferenceSession(model), pictures) == digits):.1%} right")

    network = ingot.compile(output, target="cortex-m4")
    board = ingot.InferenceSession(network, device="qemu:cortex-m4")  # or serial:///dev/ttyACM0
    print(f"A Cortex-M4 reads the first ten, with {len(network):,} bytes:", *read_digits(board, pictures[:10]))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "digits_int8.onnx")

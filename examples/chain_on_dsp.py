"""Reads a digit with two networks that run as one task on a Hexagon DSP. What passes between them never leaves it.

Usage: python chain_on_dsp.py PICTURE [DEVICE]    The picture is white on black. The default device is emulated.
"""

import sys
from pathlib import Path

import numpy as np
import onnx.parser
from PIL import Image

import ingot

DIGITS = Path(__file__).parent / "digits"

# Shrinks a camera's frame to what the classifier takes.
SHRINK = """
<ir_version: 10, opset_import: ["" : 21]>
shrink (uint8[1, 1, 112, 112] frame) => (float[1, 1, 28, 28] image) <float step = {0.003921569}> {
    brightness = DequantizeLinear(frame, step)
    image = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (brightness)
}
"""


def main(picture: str, device: str = "qemu:hexagon") -> None:
    executor = ingot.Executor(device)
    shrink = executor.load(onnx.parser.parse_model(SHRINK).SerializeToString())
    classifier = executor.load(DIGITS / "digits_int8.onnx")

    frame = np.asarray(Image.open(picture).convert("L").resize((112, 112)))[None, None]
    probabilities = np.zeros((1, 10), np.float32)
    shrink.bind_input("frame", frame)
    classifier.bind_input("image", shrink.allocate_output("image"))
    classifier.bind_output("probabilities", probabilities)

    executor.submit(shrink, classifier)
    executor.trigger(deadline=30)
    labels = (DIGITS / "labels.txt").read_text(encoding="utf-8").split()
    print(f"{labels[probabilities.argmax()]} {probabilities.max():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Trains the demo's digit classifier on digits that it draws itself, and writes it as digits_f32.onnx.

Needs numpy, pillow and onnx, and takes some seconds.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw

HERE = Path(__file__).parent
SIZE = 28
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

# Ways to write each digit: pen strokes through points "xy" of a 10 by 10 grid, whose origin is at the top left.
STROKES = [
    ["50 21 15 28 59 78 85 71 50", "60 32 16 29 58 84 81 60"],
    ["50 55 59", "32 50 59", "60 55 49"],
    ["12 30 60 72 55 19 59 89", "21 50 72 66 39 18 36 68 98"],
    ["11 50 72 44 75 78 49 18", "20 70 53 44 75 77 49 18"],
    ["20 15 45 85,70 75 69", "60 16 86,60 69", "30 14 26 75,80 59"],
    ["80 30 24 54 76 68 39 18", "90 41 33 65 67 49 18"],
    ["70 41 24 28 49 78 75 45 27", "50 23 17 49 87 74 45 48"],
    ["10 40 80 64 49", "12 11 71 65 49", "10 80 49,35 85"],
    ["50 21 23 55 77 59 28 36 73 71 50", "71 50 31 33 66 58 29 27 54 81"],
    ["71 40 21 24 45 73 71 75 69", "71 40 21 24 45 73 71 76 59 28"],
]


def draw_digit(digit: int, random: np.random.Generator) -> np.ndarray:
    """White on black, from 0 to 1, with a shaky pen at a random slant, size and place."""
    fine = 3
    canvas = Image.new("L", (SIZE * fine, SIZE * fine))
    shape = np.diag([random.uniform(1.2, 2.3), random.uniform(1.7, 2.3)]) + random.normal(0, [[0, 0.2], [0.45, 0]])
    centre = SIZE / 2 + random.normal(0, 1.2, 2)
    width = int(random.integers(4, 11))
    for stroke in random.choice(STROKES[digit]).split(","):
        grid = np.array([[int(point[0]), int(point[1])] for point in stroke.split()]) - 4.5
        points = ((grid + random.normal(0, 0.4, grid.shape)) @ shape + centre) * fine
        ImageDraw.Draw(canvas).line([tuple(point) for point in points], fill=255, width=width, joint="curve")
    return np.asarray(canvas.reduce(fine), np.float32) / 255


def draw_digits(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Pictures as [count, 1, SIZE, SIZE], and their digits."""
    random = np.random.default_rng(seed)
    digits = np.arange(count) % 10
    return np.stack([draw_digit(int(digit), random) for digit in digits])[:, None], digits


def patches(x: np.ndarray) -> np.ndarray:
    """The 3x3 windows of [N, H, W, C] at stride 2, as [N, H/2, W/2, C * 9]."""
    windows = sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))[:, ::2, ::2]
    return windows.reshape(*windows.shape[:3], -1)


def spread(gradient: np.ndarray) -> np.ndarray:
    """The transpose of `patches`."""
    count, size = gradient.shape[:2]
    taps = gradient.reshape(count, size, size, -1, 3, 3)
    padded = np.zeros((count, 2 * size + 2, 2 * size + 2, taps.shape[3]), np.float32)
    for row, column in np.ndindex(3, 3):
        padded[:, row : row + 2 * size : 2, column : column + 2 * size : 2] += taps[..., row, column]
    return padded[:, 1:-1, 1:-1]


class Network:
    """Two strided convolutions with ReLU, and a linear layer."""

    def __init__(self, random: np.random.Generator) -> None:
        shapes = [(9, 12), (12 * 9, 16), (7 * 7 * 16, 10)]
        self.weights = [random.normal(0, (2 / rows) ** 0.5, (rows, width)).astype(np.float32) for rows, width in shapes]
        self.biases = [np.zeros(width, np.float32) for _, width in shapes]

    def learn(self, pictures: np.ndarray, digits: np.ndarray, rate: float) -> None:
        """One step of gradient descent on the cross entropy."""
        inputs, outputs = [], [pictures.transpose(0, 2, 3, 1)]
        for layer in range(2):
            inputs.append(patches(outputs[-1]))
            outputs.append(np.maximum(inputs[-1] @ self.weights[layer] + self.biases[layer], 0))
        inputs.append(outputs[-1].reshape(len(digits), -1))
        scores = inputs[-1] @ self.weights[2] + self.biases[2]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        gradient = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10, dtype=np.float32)[digits]) / len(digits)

        for layer in (2, 1, 0):
            rows = gradient.reshape(-1, gradient.shape[-1])
            back = gradient @ self.weights[layer].T
            self.weights[layer] -= rate * inputs[layer].reshape(len(rows), -1).T @ rows
            self.biases[layer] -= rate * rows.sum(axis=0)
            if layer > 0:
                gradient = (back.reshape(outputs[2].shape) if layer == 2 else spread(back)) * (outputs[layer] > 0)

    def to_onnx(self) -> onnx.ModelProto:
        constants = {
            "w0": self.weights[0].T.reshape(12, 1, 3, 3),
            "w1": self.weights[1].T.reshape(16, 12, 3, 3),
            "w2": self.weights[2].reshape(7, 7, 16, 10).transpose(3, 2, 0, 1).reshape(10, -1),
            **{f"b{layer}": bias for layer, bias in enumerate(self.biases)},
        }
        nodes = [
            helper.make_node("Conv", ["image", "w0", "b0"], ["edges"], "conv0", strides=[2, 2], pads=[1] * 4),
            helper.make_node("Relu", ["edges"], ["active_edges"], "relu0"),
            helper.make_node("Conv", ["active_edges", "w1", "b1"], ["parts"], "conv1", strides=[2, 2], pads=[1] * 4),
            helper.make_node("Relu", ["parts"], ["active_parts"], "relu1"),
            helper.make_node("Flatten", ["active_parts"], ["features"], "flatten"),
            helper.make_node("Gemm", ["features", "w2", "b2"], ["scores"], "linear", transB=1),
            helper.make_node("Softmax", ["scores"], ["probabilities"], "softmax"),
        ]
        graph = helper.make_graph(
            nodes,
            "digits",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, SIZE, SIZE])],
            [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    random = np.random.default_rng(0)
    pictures, digits = draw_digits(20_000, seed=1)
    network = Network(random)
    for rate in np.linspace(0.15, 0.005, 4000):
        batch = random.integers(len(digits), size=32)
        network.learn(pictures[batch], digits[batch], float(rate))
    onnx.save(network.to_onnx(), HERE / "digits_f32.onnx")
    (HERE / "labels.txt").write_text("\n".join(LABELS) + "\n")
    unseen, _ = draw_digits(10, seed=2)
    Image.fromarray(np.round(unseen[7, 0] * 255).astype(np.uint8)).save(HERE / "seven.png")


if __name__ == "__main__":
    main()

"""How the time and memory of `ingot compile` grow with a model's nodes and weights. Usage: python -m bench.scale"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

INGOT = Path(__file__).parents[1] / "build/bin/ingot"
# Layers, and the width of each. A layer is a MatMul and a Relu.
SIZES = [(500, 16), (2500, 16), (5000, 16), (16, 2048), (64, 2048), (128, 2048)]


def write_chain(folder: Path, layers: int, width: int) -> Path:
    random = np.random.default_rng(0)
    nodes, weights = [], []
    with (folder / "weights.bin").open("wb") as file:
        for layer in range(layers):
            matrix = TensorProto(name=f"w{layer}", dims=[width, width], data_type=TensorProto.FLOAT)
            matrix.data_location = TensorProto.EXTERNAL
            matrix.external_data.add(key="location", value="weights.bin")
            matrix.external_data.add(key="offset", value=str(file.tell()))
            file.write(random.random((width, width), np.float32).data)
            weights.append(matrix)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", matrix.name], [f"y{layer}"]))
            nodes.append(helper.make_node("Relu", [f"y{layer}"], [f"x{layer + 1}"]))
    first, last = (helper.make_tensor_value_info(f"x{end}", TensorProto.FLOAT, [1, width]) for end in (0, layers))
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx")
    return folder / "model.onnx"


def measure(model: Path) -> tuple[float, int]:
    """Processor seconds, clang's included, and the peak resident bytes of the largest process."""
    command = [str(INGOT), "compile", str(model), "-o", str(model.with_suffix(".ingot"))]
    process = os.posix_spawn(INGOT, command, os.environ | {"INGOT_CACHE_DIR": str(model.parent / "cache")})
    _, status, usage = os.wait4(process, 0)
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    print("| Nodes | Weights, MiB | Processor time, s | Peak memory, MiB |\n|--:|--:|--:|--:|")
    for layers, width in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = measure(write_chain(Path(folder), layers, width))
        print(f"| {2 * layers:,} | {layers * width * width * 4 / 2**20:,.0f} | {seconds:.1f} | {peak >> 20:,} |")


if __name__ == "__main__":
    main()

"""Prints instructions, estimated cycles, flash and RAM of TFLite models on emulated Cortex-M cores."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bench.cortex_m.cycles import estimate_cycles
from bench.cortex_m.probe import measure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cortex_m", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="with one integer input and one output")
    parser.add_argument("--target", action="append", help="default: cortex-m4 and cortex-m55")
    parser.add_argument("--ram", help="as for `ingot compile`")
    arguments = parser.parse_args()

    print("| Model | Target | Instructions | Estimated cycles | Flash | Arena | Stack |\n|---|---|--:|--:|--:|--:|--:|")
    for target in arguments.target or ["cortex-m4", "cortex-m55"]:
        for model in arguments.models:
            shapes = Interpreter(str(model))
            x, y = (shapes.get_input_details()[0], shapes.get_output_details()[0])
            data = np.random.default_rng(0).bytes(np.zeros(x["shape"], x["dtype"]).nbytes)
            options = ["--ram", arguments.ram] if arguments.ram else []
            with tempfile.TemporaryDirectory() as folder:
                output_bytes = np.zeros(y["shape"], y["dtype"]).nbytes
                found = measure(model.resolve(), target, data, output_bytes, Path(folder), options)
            cycles = f"{estimate_cycles(found.blocks):,}" if target.startswith("cortex-m4") else ""
            sizes = f"{found.flash_bytes:,} | {found.arena_bytes:,} | {found.stated_stack_bytes:,}"
            print(f"| {model.stem} | {target} | {found.instructions:,} | {cycles} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()

"""Prints the packets that whole networks take on an emulated Hexagon v66, over all steps and all threads."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any


def report(*arguments: str | Path) -> Any:
    return json.loads(subprocess.run(["ingot", *arguments, "--json"], stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.hexagon", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", default="1")
    arguments = parser.parse_args()

    print("| Model | MMAC | Packets | MACs a packet |\n|---|--:|--:|--:|")
    for model in arguments.models:
        macs = report("inspect", model, "--target", "hexagonv66")["macs"]
        packets = report("bench", model, "--device", "qemu:hexagon", "--threads", arguments.threads)["packets"]
        print(f"| {model.stem} | {macs / 1e6:,.1f} | {packets:,} | {macs / packets:.0f} |", flush=True)


if __name__ == "__main__":
    main()

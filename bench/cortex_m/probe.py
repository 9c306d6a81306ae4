"""Links a model's static library into a firmware, and runs it under QEMU."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
EXAMPLE = ROOT / "examples/firmware"


@dataclass(frozen=True)
class Block:
    address: int
    runs: int
    jumps: int  # Taken branches that led here.
    instructions: list[str]


@dataclass(frozen=True)
class Measurement:
    output: bytes
    flash_bytes: int
    arena_bytes: int
    stated_stack_bytes: int
    stack_bytes: int
    blocks: list[Block]  # Of the network's code.

    @property
    def instructions(self) -> int:
        return sum(block.runs * len(block.instructions) for block in self.blocks)


def measure(
    model: Path, target: str, data: bytes, output_bytes: int, folder: Path, options: Sequence[str] = ()
) -> Measurement:
    """For a model with one input and one output. Raises if the network writes outside the memory that it states."""

    def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        if result.returncode != 0:
            raise RuntimeError(f"{command[0]} ended with status {result.returncode}: {result.stderr[-2000:]}")
        return result

    run(ROOT / "build/bin/ingot", "compile", model, "--target", target, "-o", "net.ingot", "--emit-lib", ".", *options)
    (folder / "input.bin").write_bytes(data)
    flags = f"--target=arm-none-eabi -mcpu={target} -mfloat-abi=softfp -O1 -ffreestanding -nostdlib -fuse-ld=lld -I."
    sources = [f"-DOUTPUT_BYTES={output_bytes}", f"-I{EXAMPLE}", str(HERE / "probe.c"), str(EXAMPLE / "start.c")]
    run("clang-22", *flags.split(), *sources, "-T", EXAMPLE / "board.ld", "libnet.a", "-o", "probe.elf")
    run("clang-22", "-O2", "-shared", "-fPIC", HERE / "blocks.c", "-o", "blocks.so")
    machine = "mps3-an547" if target in ("cortex-m33", "cortex-m55") else "mps2-an386"
    flags = f"-machine {machine} -display none -serial none -semihosting -plugin ./blocks.so -kernel probe.elf"
    trace = run("qemu-system-arm", *flags.split())

    symbols = re.findall(r"(\w+) (\w+) \w (net_\w+)", run("nm", "-S", "probe.elf").stdout)
    spans = {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in symbols}
    lines = (line.split("\t") for line in trace.stdout.splitlines())
    blocks = [Block(int(address), int(runs), int(jumps), code) for address, runs, jumps, *code in lines]
    stated = dict(re.findall(r"#define NET_(\w+)_BYTES (\d+)", (folder / "net.h").read_text()))
    stack, output = map(bytes.fromhex, trace.stderr.split()[-2:])
    return Measurement(
        output=output,
        flash_bytes=len(spans["net_image"]) + len(spans["net_weights"]),
        arena_bytes=int(stated["ARENA"]),
        stated_stack_bytes=int(stated["STACK"]),
        stack_bytes=int.from_bytes(stack, "little"),
        blocks=[block for block in blocks if block.address in spans["net_image"]],
    )

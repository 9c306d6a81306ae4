"""Cortex-M4 cycles, from the instruction timings in Arm's Technical Reference Manual, with no wait states."""

import re
from collections.abc import Iterable

from bench.cortex_m.probe import Block

REFILL = 2  # After a taken branch; the manual gives 1 to 3.
DIVISION = 7  # 2 to 12.


def _is_single_load(instruction: str) -> bool:
    return instruction.startswith("ldr") and not instruction.startswith("ldrd")


def _cycles(instruction: str, previous: str) -> int:
    if registers := re.search(r"\{(.*)\}", instruction):
        return 1 + sum(2 if name.startswith("d") else 1 for name in registers[1].split(", "))
    if instruction.startswith(("ldrd", "strd")):
        return 3
    if instruction.startswith(("ldr", "vldr", "vstr")):
        return 1 if _is_single_load(instruction) and _is_single_load(previous) else 2  # Neighbouring loads overlap.
    if re.match(r"str.*\[\w+, [a-z]", instruction):
        return 2  # With an immediate offset, a store's second cycle hides in the write buffer.
    if instruction.startswith(("sdiv", "udiv")):
        return DIVISION
    if instruction.startswith(("vdiv", "vsqrt")):
        return 14
    return 3 if instruction.startswith(("vfm", "vml")) else 1


def block_cycles(block: Block) -> int:
    each = sum(map(_cycles, block.instructions, ["", *block.instructions]))
    return block.runs * each + block.jumps * REFILL


def estimate_cycles(blocks: Iterable[Block]) -> int:
    return sum(map(block_cycles, blocks))

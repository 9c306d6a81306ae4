"""The exact instruction counts and code sizes of public models on the emulated targets.

They depend on the version of clang. After an intended change, INGOT_UPDATE_COUNTS=1 rewrites instruction_counts.json.
"""

import json
import os
from pathlib import Path

import pytest

EXPECTED_PATH = Path(__file__).with_name("instruction_counts.json")
MODELS = ["kws_int8.tflite", "resnet8_int8.tflite", "mnist_fp32.onnx", "shufflenet_v2_qop.onnx"]
DEVICES = {
    "cortex-a76": "qemu:aarch64:cortex-a76",
    "hexagonv66": "qemu:hexagon",
    "cortex-m4": "qemu:cortex-m4",
    "cortex-m55": "qemu:cortex-m55",
}
# The boards count with SysTick, whose phase at the start of a run varies. These are instructions a tick.
COUNTER_RESOLUTION = {"cortex-m4": 40, "cortex-m55": 32}
# ShuffleNet exceeds the memory of the emulated microcontrollers.
CASES = [(model, target) for model in MODELS for target in DEVICES if "shuffle" not in model or "-m" not in target]


@pytest.mark.parametrize(("model", "target"), CASES)
def test_counts_are_unchanged(cli, public_models, model, target):
    cli("compile", public_models / model, "--target", target, "-o", "net.ingot")
    options = ["--device", DEVICES[target], "--threads", 1, "--runs", 1, "--json"]
    counters = json.loads(cli("bench", "net.ingot", *options).stdout)
    actual = {name: counters[name] for name in ("instructions", "packets") if name in counters}
    actual["code_bytes"] = json.loads(cli("inspect", "net.ingot", "--json").stdout)["code_bytes"]

    expected = json.loads(EXPECTED_PATH.read_text())
    key = f"{model} on {target}"
    if os.environ.get("INGOT_UPDATE_COUNTS"):
        EXPECTED_PATH.write_text(json.dumps(expected | {key: actual}, indent=2) + "\n")
        pytest.skip("the expected counts were rewritten")
    assert actual.pop("code_bytes") == expected[key].pop("code_bytes")
    assert actual == pytest.approx(expected[key], abs=COUNTER_RESOLUTION.get(target, 0))

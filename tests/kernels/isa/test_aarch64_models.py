"""Public models through `ingot verify` on emulated AArch64 processors."""

import os
from pathlib import Path

import numpy as np
import pytest

FOLDER = os.environ.get("INGOT_TEST_MODELS")
MODELS = sorted(path for suffix in ("onnx", "tflite") for path in Path(FOLDER).glob(f"*.{suffix}")) if FOLDER else []
CPUS = ["cortex-a53", "max"]  # Plain NEON, and dot product with i8mm.
QUICK = {"kws_int8", "resnet8_fp32", "shufflenet_v2_qop", "silero_vad_fp32"}

# What a model leaves free, or needs to have one value.
OPTIONS = {
    "ppocr_cls_fp32": ["--shape", "x=1x3x48x192"],
    "silero_vad_fp32": ["--shape", "input=1x576", "--shape", "state=2x1x128", "--input", "sr=rate.npy"],
}


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    "model", [pytest.param(path, id=path.stem, marks=() if path.stem in QUICK else pytest.mark.slow) for path in MODELS]
)
def test_agrees_with_the_evaluator(cli, tmp_path, model, cpu):
    np.save(tmp_path / "rate.npy", np.array(16000))
    assert "agree" in cli("verify", model, "--device", f"qemu:aarch64:{cpu}", *OPTIONS.get(model.stem, [])).stdout

import os
import re
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tiny_models import DIGITS, parsed

import ingot

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(ingot.__file__).parents[1])}
    return subprocess.check_output([sys.executable, EXAMPLES / script, *arguments], env=environment, text=True)


def test_quantising_keeps_the_accuracy(tmp_path):
    report = run_example("digits/quantize.py", tmp_path / "int8.onnx")
    floats, integers = map(float, re.findall(r"([\d.]+)%", report))
    assert report.endswith(": 0 1 2 3 4 5 6 7 8 9\n")
    assert floats > 97
    assert integers > floats - 1


def test_a_chain_on_the_dsp():
    label, probability = run_example("chain_on_dsp.py", DIGITS / "seven.png").split()
    assert label == "seven"
    assert float(probability) > 0.9


def test_ray_scores_every_sample_although_a_worker_is_killed(tmp_path):
    model, inputs, classes = tmp_path / "model.onnx", tmp_path / "inputs.npy", tmp_path / "classes.npy"
    model.write_bytes(parsed("g (float[1, 50] x) => (float[1, 50] y) { y = Neg(x) }"))
    samples = np.random.default_rng(0).random((1000, 50), np.float32)
    np.save(inputs, samples)
    with tempfile.TemporaryDirectory() as folder:  # Ray's sockets need a short path.
        driver = Path(__file__).with_name("ray_with_a_kill.py")
        assert "killed a worker" in run_example(driver, folder, model, inputs, classes, "cpu", "cpu")
    np.testing.assert_array_equal(np.load(classes), samples.argmin(axis=1))


def test_classifying_a_photo(public_models):
    inputs = public_models / "inputs"
    files = public_models / "shufflenet_v2_qop.onnx", inputs / "parrot.jpg", inputs / "imagenet_labels.txt"
    assert "macaw" in run_example("classify_photo.py", *files).splitlines()[0]


def test_streaming_audio_carries_its_state(public_models, tmp_path):
    model = public_models / "silero_vad_fp32.onnx"
    phase = 2 * np.pi * 140 * np.arange(512 * 12) / 16_000
    samples = (3000 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))).astype("<i2")
    with wave.open(str(tmp_path / "buzz.wav"), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())
    found = np.loadtxt(run_example("stream_audio.py", model, tmp_path / "buzz.wav").splitlines())[:, 1]

    oracle = onnxruntime.InferenceSession(model)
    signal = np.pad(samples.astype(np.float32) / 32768, (64, 0))
    state = np.zeros((2, 1, 128), np.float32)
    for start, speech in zip(range(0, len(samples), 512), found, strict=True):
        feeds = {"input": signal[None, start : start + 576], "state": state, "sr": np.array(16_000)}
        expected, state = oracle.run(None, feeds)
        assert speech == pytest.approx(expected.item(), abs=1e-4)

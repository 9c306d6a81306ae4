"""`ingot compile --emit-lib`, and the firmware that links its result."""

import os
import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from conftest import ROOT
from tflite_builder import RELU, SAME, Builder, random_array, run_micro, weighted, window

from bench.cortex_m.probe import measure


def measured(model, target, folder, *options):
    """Also checks the output, the guard bytes around the stated arena, and the painted stack."""
    details = Interpreter(str(model)).get_input_details()[0]
    data = random_array(np.random.default_rng(3), details["shape"], details["dtype"])
    ((expected,),) = run_micro(model.read_bytes(), [{"input": data}])
    found = measure(model, target, data.tobytes(), expected.nbytes, folder, options)
    assert found.output == expected.tobytes()
    assert 0 < found.stack_bytes <= found.stated_stack_bytes
    return found


def test_the_example_links_with_gcc_and_clang(tmp_path):
    environment = os.environ | {"PATH": f"{ROOT / 'build/bin'}:{os.environ['PATH']}"}
    result = subprocess.run(
        [ROOT / "examples/firmware/run"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("float32 sees a 7\nint8 sees a 7\n") == 2


def test_the_stated_sizes_hold_within_a_budget(tmp_path):
    """The budget has no room for a second whole tensor, so the chain's result must overwrite the input."""
    b = Builder()
    x = b.input(b.ranged((1, 100, 5, 8), np.int8))
    for _ in range(2):
        operands = [x, *weighted(b, x, (8, 3, 3, 8), 0)]
        result = b.ranged(x.shape, np.int8, 20)
        x = b.op("CONV_2D", operands, result, "Conv2D", is_output=False, **window(SAME, (1, 1), RELU))
    b.op("FULLY_CONNECTED", [x, *weighted(b, x, (4, 40), 0)], b.ranged((100, 4), np.int8, 50), "FullyConnected")
    (tmp_path / "model.tflite").write_bytes(b.bytes())
    assert 4000 < measured(tmp_path / "model.tflite", "cortex-m55", tmp_path, "--ram", "5000").arena_bytes <= 5000


def test_names_stay_text_and_varying_sizes_are_refused(cli, tmp_path):
    b = Builder()
    x = b.input(b.tensor((1, 2), np.int32))
    b.op("NEG", [x], b.like(x))
    b.graph.tensors[x.index].shapeSignature = [-1, 2]
    b.graph.tensors[1].name = '*/"\n#error'
    (tmp_path / "2 Words.tflite").write_bytes(b.bytes())
    command = ["compile", "2 Words.tflite", "--emit-lib", "lib"]
    assert "for Cortex-M targets" in cli(*command, status=1).stderr
    assert "'t0' varies" in cli(*command, "--target", "cortex-m3", "--shape", "t0=1..3x2", status=1).stderr
    assert not (tmp_path / "lib").exists()
    cli(*command, "--target", "cortex-m3")
    subprocess.run(["clang-22", "-fsyntax-only", tmp_path / "lib/network_2_words.h"], check=True)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("name", ["kws", "resnet8", "vww", "anomaly", "micro_speech", "mnist_lstm"])
def test_trained_models(public_models, name, target, tmp_path):
    measured(public_models / f"{name}_int8.tflite", target, tmp_path)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize(("name", "budget"), [("kws", 8000), ("resnet8", 24576), ("vww", 36864)])
def test_trained_models_within_a_budget(public_models, name, budget, target, tmp_path):
    assert measured(public_models / f"{name}_int8.tflite", target, tmp_path, "--ram", str(budget)).arena_bytes <= budget

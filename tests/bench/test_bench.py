import json
import sys

import numpy as np
import pytest
from tiny_models import DIGITS

from bench import report
from bench.__main__ import main
from bench.timing import Result, Score, quietest, relative_error


def result(**microseconds):
    return Result("model", False, 1, {name: Score(time, 0) for name, time in microseconds.items()})


def test_means_are_geometric_and_over_the_models_that_both_ran():
    results = [result(ingot=1, a=2, b=3), result(ingot=1, a=32, b=8), result(ingot=1, b=4), result(a=1)]
    assert report.mean_speedup(results, "a") == pytest.approx(8)
    assert report.mean_speedup(results, None) == pytest.approx(4)
    assert report.mean_speedup(results, "c") is None


def test_the_peers_alone_choose_among_passes():
    tries = [result(ingot=1, a=5, b=5), result(ingot=9, a=4, b=5), result(ingot=2, a=9, b=3)]
    assert quietest(tries) is tries[1]


def test_errors_are_relative_to_each_outputs_largest_magnitude_and_show_nan():
    expected = [np.array([100.0, 1]), np.array([-2.0])]
    assert relative_error([np.array([100, 2]), np.array([-1.5])], expected) == 0.25
    assert np.isnan(relative_error([expected[0], np.array([np.nan])], expected))


def test_a_model_file_runs_beside_its_peers(tmp_path, monkeypatch):
    options = ["--threads=1", "--seconds=0.01", f"--json={tmp_path}/results.json", f"--chart={tmp_path}/chart.svg"]
    monkeypatch.setattr(
        sys, "argv", ["bench", str(DIGITS / "digits_f32.onnx"), *options, "--peers", "onnxruntime", "openvino"]
    )
    main()
    (scores,) = (row["scores"] for row in json.loads((tmp_path / "results.json").read_text()))
    assert scores.keys() == {"ingot", "onnxruntime", "openvino"}
    assert all(score["error"] < 1e-4 for score in scores.values())
    assert "digits_f32.onnx" in (tmp_path / "chart.svg").read_text()

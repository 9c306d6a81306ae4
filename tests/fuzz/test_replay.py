"""Runs the fuzzer's targets on their seeds and on a fixed series of changes to them. scripts/fuzz goes much further."""

import os
import subprocess
from pathlib import Path

import pytest
from seeds import SEEDS, write_seeds

FUZZER = Path(__file__).parents[2] / "build/tests/fuzzer"
RUNS = 3000


@pytest.mark.parametrize("target", [*SEEDS, "binary", "agent", "host", "serial"])
def test_seeds_and_their_mutations(tmp_path, target):
    write_seeds(target, tmp_path)
    command = [
        "prlimit",
        f"--data={256 << 20}",
        FUZZER,
        "-seed=1",
        "-keep_seed=1",
        "-entropic=0",
        f"-runs={RUNS}",
        tmp_path,
    ]
    environment = os.environ | {"INGOT_FUZZ": target}
    report = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, errors="replace")
    assert report.returncode == 0, report.stderr
    assert f"Done {RUNS} runs" in report.stderr
    assert f"corp: {len(list(tmp_path.iterdir()))}/" in report.stderr

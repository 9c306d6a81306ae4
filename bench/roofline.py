"""The least time that this machine needs for a model by plain multiply-adds."""

import json
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import Feeds, Settings


def profiled_steps(model: Path, feeds: Feeds, settings: Settings) -> Any:
    command = ["ingot", "profile", str(model), "--json", "--runs=3"]
    command += [f"--threads={settings.threads}", f"--target={settings.target}"]
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, array) in enumerate(feeds.items()):
            np.save(f"{folder}/{index}.npy", array)
            command += [f"--input={name}={folder}/{index}.npy"]
        return json.loads(subprocess.check_output(command))["steps"]


def reading_us(size: int) -> float:
    """For one core to read that many bytes again, from wherever they stay."""
    words = np.ones(size // 4 + 1, np.uint32)
    return (min(timeit.repeat(words.max, number=1, repeat=9)) - min(timeit.repeat(words[:1].max, number=1))) * 1e6


def roofline_us(model: Path, feeds: Feeds, settings: Settings) -> float:
    """The longer of multiplying at the peak rate and reading the weights once."""
    products = [step for step in profiled_steps(model, feeds, settings) if step["share_of_peak"]]
    multiplying = sum(step["median_us"] * step["share_of_peak"] for step in products)
    # A file may hold embeddings that are hardly read, and a step's bytes include its activations.
    weights = min(model.stat().st_size, sum(step["bytes"] for step in products))
    return float(max(multiplying, reading_us(weights) / settings.threads))

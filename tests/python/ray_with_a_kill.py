"""Runs examples/score_on_ray.py on a cluster of its own, and kills a worker once the first batch is back.

Usage: python ray_with_a_kill.py FOLDER, and then the example's arguments.
"""

import os
import runpy
import sys
from pathlib import Path

import psutil

# Ray then keeps to loopback, and reports nothing.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "HOME": sys.argv[1]}
# Without this file it would ask the clouds' metadata servers where it runs, even with its statistics off.
(Path.home() / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

import ray  # noqa: E402 - it reads those settings as it loads

example = runpy.run_path(str(Path(__file__).parents[2] / "examples/score_on_ray.py"))


def workers():
    return [child for child in psutil.Process().children(recursive=True) if child.name().startswith("ray::Scorer")]


def classify_with_a_kill(*arguments):
    classes = example["classify"](*arguments)
    yield next(classes)
    victim = workers()[0]
    victim.kill()
    print("killed a worker")
    yield from classes


ray.init(
    address="local",
    num_cpus=2,
    resources={"TPU": 0},
    include_dashboard=False,
    object_store_memory=80 << 20,
    _temp_dir=sys.argv[1],
)
try:
    example["main"].__globals__["classify"] = classify_with_a_kill
    example["main"](*sys.argv[2:])
finally:
    ray.shutdown()

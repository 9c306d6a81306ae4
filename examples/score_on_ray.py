"""Classifies a data set on a running Ray cluster, with one device for each actor.

Usage: python score_on_ray.py MODEL INPUTS.npy CLASSES.npy DEVICE...

The first axis of INPUTS.npy counts the samples. Each DEVICE, such as `cpu` or `ssh://pi@board`, gets an actor. An actor
that dies is started again and repeats its batch, so every sample is scored once.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import ray

import ingot

BATCH = 32


class Scorer:
    def __init__(self, model: bytes, device: str) -> None:
        self._session = ingot.InferenceSession(model, device=device, threads=1)
        self._input = self._session.get_inputs()[0].name

    def classify(self, samples: np.ndarray) -> list[int]:
        return [int(self._session.run(None, {self._input: sample[None]})[0].argmax()) for sample in samples]


def classify(model: bytes, samples: np.ndarray, devices: Sequence[str]) -> Iterator[int]:
    """The class of each sample, in order. A faster device takes more of the batches."""
    actor = ray.remote(num_cpus=1, max_restarts=3, max_task_retries=3)(Scorer)
    pool = ray.util.ActorPool([actor.remote(model, device) for device in devices])
    batches = [samples[start : start + BATCH] for start in range(0, len(samples), BATCH)]
    for classes in pool.map(lambda scorer, batch: scorer.classify.remote(batch), batches):
        yield from classes


def main(model: str, inputs: str, output: str, *devices: str) -> None:
    np.save(output, list(classify(Path(model).read_bytes(), np.load(inputs, mmap_mode="r"), devices)))


if __name__ == "__main__":
    ray.init(address="auto")
    main(*sys.argv[1:])

"""Times engines in turns, so that a change in the machine's speed falls on all of them alike."""

import math
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.engines import ENGINES, INGOT, Run, Settings, reference_outputs, reporting_refusal
from bench.roofline import roofline_us
from bench.suite import Case

TURNS = 5
SPIN_DOWN_SECONDS = 0.04  # For which a peer's idle workers go on spinning after its turn.


@dataclass(frozen=True)
class Score:
    median_us: float
    error: float  # The largest of any output, as a share of that output's largest magnitude.


@dataclass(frozen=True)
class Result:
    model: str
    quantized: bool
    threads: int
    scores: dict[str, Score]
    share_of_roofline: float | None = None

    def speedup(self, peer: str | None = None) -> float | None:
        """Over one peer, or else over the fastest."""
        times = [score.median_us for name, score in self.scores.items() if name != INGOT and peer in (None, name)]
        return min(times) / self.scores[INGOT].median_us if times and INGOT in self.scores else None


def quietest(tries: Sequence[Result]) -> Result:
    """The one in which the peers were quickest. Ingot's own time has no say."""
    return min(tries, key=lambda one: math.prod(score.median_us for name, score in one.scores.items() if name != INGOT))


def relative_error(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    errors = []
    for one, reference in zip(found, expected, strict=True):
        exact = reference.astype(np.float64).ravel()
        gap = np.abs(np.asarray(one, np.float64).ravel() - exact).max(initial=0)
        errors.append(gap / (np.abs(exact).max(initial=0) or 1))
    return float(np.max(errors))


def time_calls(run: Run, seconds: float) -> list[float]:
    """In microseconds; at least one."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter_ns()
        run()
        times.append((time.perf_counter_ns() - start) / 1e3)
    return times


def measure(case: Case, engines: Sequence[str], settings: Settings, seconds: float, with_peak: bool) -> Result:
    """`seconds` is for each engine. One that cannot run the model is reported and left out."""
    model, feeds = case.model(), case.feeds()
    expected = reference_outputs(case.original(), feeds)
    runs, errors = {}, {}
    for name in engines:
        if model.suffix not in ENGINES[name].suffixes:
            continue
        with reporting_refusal(name, model), tempfile.TemporaryDirectory() as folder:
            run = ENGINES[name].open(ENGINES[name].convert(model, feeds, Path(folder)), feeds, settings)
            runs[name], errors[name] = run, relative_error(run(), expected)

    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(TURNS):
        for name, run in runs.items():
            if settings.threads > 1:
                time.sleep(SPIN_DOWN_SECONDS)
            run()  # Brings its weights back into the caches, and wakes its workers.
            times[name] += time_calls(run, seconds / TURNS)
    scores = {name: Score(statistics.median(times[name]), errors[name]) for name in runs}
    peak = roofline_us(model, feeds, settings) / scores[INGOT].median_us if with_peak and INGOT in scores else None
    return Result(case.name, case.quantized, settings.threads, scores, peak)

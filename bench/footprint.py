"""Start-up time and peak memory, each engine in a fresh process."""

import importlib
import itertools
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.engines import ENGINES, INGOT, Feeds, Settings, reporting_refusal


@dataclass(frozen=True)
class Footprint:
    startup_ms: float  # From opening the file to the first result, less one steady run.
    extra_mib: float  # Peak resident memory over that of the idle process, less the file's size.


def _status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def _measure_here(engine: str, model: Path, feeds: Feeds, settings: Settings) -> Footprint:
    importlib.import_module(ENGINES[engine].module)
    model.read_bytes()  # Into the page cache.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle = _status_bytes("VmRSS")
    marks = [time.perf_counter()]
    run = ENGINES[engine].open(model, feeds, settings)
    for _ in range(6):
        run()
        marks.append(time.perf_counter())
    first, *steady = (end - start for start, end in itertools.pairwise(marks))
    extra = _status_bytes("VmHWM") - idle - model.stat().st_size
    return Footprint((first - statistics.median(steady)) * 1e3, extra / 2**20)


def measure_footprints(model: Path, feeds: Feeds, engines: Sequence[str], settings: Settings) -> dict[str, Footprint]:
    """Ingot opens the compiled network, as a deployed program does."""
    import ingot

    found = {}
    for name in engines:
        if model.suffix not in ENGINES[name].suffixes:
            continue
        with reporting_refusal(name, model), tempfile.TemporaryDirectory() as folder:
            if name == INGOT:
                file = Path(folder) / "network.ingot"
                ingot.compile(model, file, target=settings.target, shapes={key: feeds[key].shape for key in feeds})
            else:
                file = ENGINES[name].convert(model, feeds, Path(folder))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found[name] = process.submit(_measure_here, name, file, feeds, settings).result()
    return found

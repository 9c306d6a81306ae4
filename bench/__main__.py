"""Builds the suite's models and times Ingot beside its peers, with each one's output error."""

import argparse
import dataclasses
import fnmatch
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import report
from bench.engines import ENGINES, INGOT, Settings
from bench.footprint import measure_footprints
from bench.suite import Case, all_cases
from bench.timing import Result, measure, quietest


def parse_arguments() -> argparse.Namespace:
    peers = [name for name in ENGINES if name != INGOT]
    folder = os.environ.get("INGOT_BENCH_MODELS", Path.home() / ".cache/ingot-bench")
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=["core"],
        help="names, patterns such as '*_int8', model files, "
        "or the groups core (the default), wide and files (those in INGOT_TEST_MODELS)",
    )
    add("--peers", nargs="*", default=peers, choices=peers)
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--seconds", type=float, default=1.0, help="for each model and engine (default: 1)")
    add(
        "--passes",
        type=int,
        default=1,
        help="measure each model this often, and keep the pass that suited its peers best",
    )
    add("--avx2", action="store_true", help="hold Ingot and OpenVINO to AVX2, and leave out the peers that cannot be")
    add("--bf16", action="store_true", help="let Ingot and OpenVINO multiply in bfloat16, and leave out the others")
    add("--tune", action="store_true", help="tune Ingot's kernels first")
    add("--peak", action="store_true", help="add Ingot's share of the roofline")
    add("--footprint", action="store_true", help="measure start-up time and peak memory instead")
    add("--build-only", action="store_true", help="build the models and print their paths")
    add("--folder", type=Path, default=folder, help="keeps the built models (default: %(default)s)")
    add("--json", type=Path, help="also write the results to this file")
    add("--chart", type=Path, help="also write an SVG chart to this file")
    return parser.parse_args()


def choose_cases(patterns: Sequence[str], folder: Path) -> list[Case]:
    own = [Path(pattern) for pattern in patterns if Path(pattern).is_file()]
    public = sorted(Path(os.environ["INGOT_TEST_MODELS"]).iterdir()) if "INGOT_TEST_MODELS" in os.environ else []
    cases = all_cases(folder, [path for path in public + own if path.suffix in ENGINES[INGOT].suffixes])
    chosen: dict[str, Case] = {}
    for pattern in patterns:
        found = {
            case.name: case for case in cases if pattern == case.group or fnmatch.fnmatch(case.name, Path(pattern).name)
        }
        if not found:
            sys.exit(f"no model matches '{pattern}'; the models are {', '.join(case.name for case in cases)}")
        chosen |= found
    return list(chosen.values())


def print_times(
    cases: Sequence[Case], engines: Sequence[str], settings: Settings, arguments: argparse.Namespace
) -> list[Result]:
    print(report.result_head(engines, arguments.peak))
    passes: dict[str, list[Result]] = {case.name: [] for case in cases}
    for left in reversed(range(arguments.passes)):
        for case in cases:
            passes[case.name].append(measure(case, engines, settings, arguments.seconds, arguments.peak))
            if left == 0:
                print(report.result_row(quietest(passes[case.name]), engines), flush=True)
    results = [quietest(tries) for tries in passes.values()]
    print(*report.mean_rows(results, engines), sep="\n")
    return results


def print_footprints(cases: Sequence[Case], engines: Sequence[str], settings: Settings) -> None:
    print(report.table_head(["model: start-up, extra memory", *engines]))
    for case in cases:
        found = measure_footprints(case.model(), case.feeds(), engines, settings)
        cells = {name: f"{one.startup_ms:.1f} ms, {one.extra_mib:.1f} MiB" for name, one in found.items()}
        print(report.table_row([case.name, *(cells.get(name, "") for name in engines)]), flush=True)


def main() -> None:
    arguments = parse_arguments()
    cases = choose_cases(arguments.models, arguments.folder)
    if arguments.build_only:
        for case in cases:
            print(case.model(), flush=True)
        return

    engines = [
        name
        for name in [INGOT, *arguments.peers]
        if ENGINES[name].is_adjustable or not (arguments.avx2 or arguments.bf16)
    ]
    if not any(case.name.endswith(".tflite") for case in cases):
        engines = [name for name in engines if ".onnx" in ENGINES[name].suffixes]
    processor = [*re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()), os.uname().machine][0]
    results = []
    for threads in arguments.threads:
        print(f"\n{processor}{', AVX2 only' if arguments.avx2 else ''}, threads: {threads}\n")
        settings = Settings(threads, arguments.avx2, arguments.bf16, arguments.tune)
        if arguments.footprint:
            print_footprints(cases, engines, settings)
        else:
            results += print_times(cases, engines, settings, arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(result) for result in results], indent=2) + "\n")
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))
    if failed := [result.model for result in results if INGOT not in result.scores]:
        sys.exit(f"Ingot did not run {', '.join(failed)}")


if __name__ == "__main__":
    main()

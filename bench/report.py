"""Results as Markdown tables and as a chart."""

import html
import statistics
from collections.abc import Iterator, Sequence

from bench.engines import INGOT
from bench.timing import Result


def table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join([cells[0].ljust(30), *(cell.rjust(19) for cell in cells[1:])]) + " |"


def table_head(headings: Sequence[str]) -> str:
    return table_row(headings) + "\n" + table_row(["---", *["---:"] * (len(headings) - 1)])


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def result_head(engines: Sequence[str], with_peak: bool) -> str:
    return table_head(["model: ms (error)", *engines, "over fastest peer", *["share of roofline"] * with_peak])


def result_row(result: Result, engines: Sequence[str]) -> str:
    scores = [result.scores.get(name) for name in engines]
    cells = [f"{score.median_us / 1e3:.4g} ({score.error:.0e})" if score else "" for score in scores]
    peak = [] if result.share_of_roofline is None else [f"{result.share_of_roofline:.0%}"]
    return table_row([result.model, *cells, _times(result.speedup()), *peak])


def mean_speedup(results: Sequence[Result], peer: str | None) -> float | None:
    """The geometric mean, over the models that both ran."""
    ratios = [ratio for result in results if (ratio := result.speedup(peer))]
    return statistics.geometric_mean(ratios) if ratios else None


def mean_rows(results: Sequence[Result], engines: Sequence[str]) -> Iterator[str]:
    for label, quantized in (("float", False), ("quantised", True)):
        if chosen := [result for result in results if result.quantized == quantized]:
            means = [None if peer == INGOT else mean_speedup(chosen, peer) for peer in [*engines, None]]
            yield table_row([f"geometric mean, {label}", *map(_times, means)])


def chart(results: Sequence[Result]) -> str:
    """SVG: a bar for each result's speed over the fastest peer's."""
    bars = [(f"{result.model}, {result.threads}t", ratio) for result in results if (ratio := result.speedup())]
    left, unit, pitch = 230, 420 / max([2, *(ratio for _, ratio in bars)]), 18
    height = pitch * (len(bars) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="710" height="{height}" style="font: 12px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="14">Speed over the fastest peer (the line), by model and threads</text>',
    ]
    for row, (label, ratio) in enumerate(bars, start=2):
        parts += [
            f'<text x="{left - 6}" y="{row * pitch}" text-anchor="end">{html.escape(label)}</text>',
            f'<rect x="{left}" y="{row * pitch - 11}" width="{ratio * unit:.1f}" height="14" fill="#3b78c4"/>',
            f'<text x="{left + ratio * unit + 4:.1f}" y="{row * pitch}">{_times(ratio)}</text>',
        ]
    return "\n".join([*parts, f'<path d="M{left + unit:.1f} {pitch + 2}V{height}" stroke="black"/>', "</svg>\n"])

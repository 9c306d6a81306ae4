"""Includes point one way, as docs/architecture.md lists the folders."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def rows_of_folders():
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    return [re.findall(r"`([\w/]+/)`", row.split("|")[1]) for row in section.splitlines() if row.startswith("| `")]


def folder_of(path):
    return re.match(r"(src/)?\w+/", path)[0]


def includes():
    """Pairs of paths from the root. Files of the same folder, and of the public API, are left out."""
    for top in "src", "ports", "python":
        for file in (path for path in (ROOT / top).rglob("*") if path.suffix in (".cpp", ".h")):
            source = str(file.relative_to(ROOT))
            for name in re.findall(r'^#include "(\w+/.*)"', file.read_text(), re.MULTILINE):
                included = name if name.startswith("ports/") else f"src/{name}"
                if not name.startswith("ingot/") and folder_of(included) != folder_of(source):
                    yield source, included


def test_no_include_points_up():
    depth = {folder: number for number, row in enumerate(rows_of_folders()) for folder in row}
    assert [pair for pair in includes() if depth[folder_of(pair[0])] > depth[folder_of(pair[1])]] == []


def find_cyclic_edges(edges):
    """Returns the edges that lie on a cycle of any length."""
    reachable = set(edges)
    while added := {(start, end) for start, middle in reachable for via, end in edges if via == middle} - reachable:
        reachable |= added
    return {(source, target) for source, target in edges if (target, source) in reachable}


def test_cycles_of_any_length_are_found():
    cycle = {("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")}
    assert find_cyclic_edges(cycle | {("d", "e"), ("f", "a")}) == cycle


def test_directories_do_not_include_each_other_in_a_cycle():
    edges = {(folder_of(source), folder_of(included)) for source, included in includes()}
    assert edges
    assert find_cyclic_edges(edges) == set()

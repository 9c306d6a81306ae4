from pathlib import Path

from scripts.operators import manual


def test_manual_matches_the_importers():
    assert (Path(__file__).parents[2] / "docs/operators.md").read_text() == manual()

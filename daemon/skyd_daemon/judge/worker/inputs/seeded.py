"""Draws values from a Hypothesis strategy repeatably, outside any test."""

import zlib
from typing import Any

import hypothesis
from hypothesis.strategies import SearchStrategy


def examples(strategy: SearchStrategy[Any], count: int, seed: str) -> list[Any]:
    """Return up to `count` values. Hypothesis offers no seeded way to do so but to run a test that collects them."""
    drawn = []

    @hypothesis.seed(zlib.crc32(seed.encode("utf-8", "replace")))
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(example: Any) -> None:
        drawn.append(example)

    collect()
    return drawn

"""Draws values from a Hypothesis strategy repeatably, outside any test."""

import zlib
from typing import Any

import hypothesis
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

# Hypothesis mixes in the constants of every imported module that lies outside site-packages, and has no setting against
# it. In a checkout those are skyd's own, so a seed would give other values after each edit, or after a late import.
vars(providers)["is_local_module_file"] = lambda path: False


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

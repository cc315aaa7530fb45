"""Selectors pick where the next attempt starts. skyd's own only hold the constants; the daemon does their picking."""

from typing import Protocol, runtime_checkable

from skyd.views import SearchState
from skyd_protocol.algorithms import (
    AdaEvolve,
    BeamSearch,
    Best,
    BestOfN,
    Blend,
    EvoX,
    Gepa,
    Independent,
    OpenEvolve,
    TopK,
)
from skyd_protocol.records import Selection

__all__ = [
    "AdaEvolve", "BeamSearch", "Best", "BestOfN", "Blend", "EvoX", "Gepa", "Independent", "OpenEvolve", "Selector",
    "TopK",
]  # fmt: skip

BuiltIn = Best | TopK | BestOfN | BeamSearch | AdaEvolve | EvoX | OpenEvolve | Gepa | Blend | Independent


@runtime_checkable
class Selector(Protocol):
    """A selector of your own. It runs in your process, where the daemon calls it before each action."""

    def select(self, state: SearchState) -> Selection | None:
        """None means to start from scratch."""

"""Selectors, which pick the candidate that a search's next attempt starts from.

The built-in classes only hold an algorithm's constants, and the daemon does their picking. To do the picking yourself,
write a class with the method of `Selector`.
"""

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
    """The interface for a selector of your own. It runs in your process, and the daemon calls it before each action."""

    def select(self, state: SearchState) -> Selection | None:
        """Return where the next attempt is to start, or None to start from scratch."""

"""Operator policies pick what to do with a selection."""

from typing import Protocol, runtime_checkable

from skyd.views import SearchState
from skyd_protocol.algorithms import Greedy
from skyd_protocol.records import Action, Selection

__all__ = ["Greedy", "OperatorPolicy"]


@runtime_checkable
class OperatorPolicy(Protocol):
    """A policy of your own. It runs in your process, where the daemon calls it for each action."""

    def propose(self, state: SearchState, selection: Selection | None) -> Action | None:
        """None means to wait for an attempt in flight; with none in flight, that the search is done."""

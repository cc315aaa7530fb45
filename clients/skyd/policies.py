"""Operator policies, which decide what a search does with the candidate that its selector has picked."""

from typing import Protocol, runtime_checkable

from skyd.views import SearchState
from skyd_protocol.algorithms import Greedy
from skyd_protocol.records import Action, Selection

__all__ = ["Greedy", "OperatorPolicy"]


@runtime_checkable
class OperatorPolicy(Protocol):
    """The interface for a policy of your own. It runs in your process, and the daemon calls it for each action."""

    def propose(self, state: SearchState, selection: Selection | None) -> Action | None:
        """Return the next action, given what the selector has picked.

        Return None to wait for an attempt that is in flight. If none is in flight, None ends the search.
        """

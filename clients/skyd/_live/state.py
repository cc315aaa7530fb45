"""Holds all that the viewer knows of a search. `sync.py` updates it, and the widgets draw it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from skyd._text.event_lines import Line
from skyd.client import Client
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Candidate, Rise, Summary

_LOGGED_LINES = 500


@dataclass
class ViewerState:
    """A search as the viewer shows it. Every other part is at least as recent as the summary."""

    summary: Summary
    history: list[Rise]
    in_flight: list[InFlight]
    candidates: list[Candidate] = field(default_factory=list)
    index_by_id: dict[str, int] = field(default_factory=dict)
    """Each candidate's position in `candidates`."""
    revision: int = 0
    """Goes up whenever a candidate is added or changes, so that widgets know when to redraw."""
    log: deque[Line] = field(default_factory=lambda: deque(maxlen=_LOGGED_LINES))
    activities: list[str] = field(default_factory=list)
    """What this viewer has asked the daemon to do, and is waiting for."""
    notice: str = ""
    sync_error: str = ""
    """Why the viewer cannot follow the search at present, if it cannot."""
    removed: bool = False

    @classmethod
    def read(cls, client: Client, ref: str | None) -> Self:
        summary = client.open_search(ref)
        state = cls(summary, client.history(summary.ref), client.in_flight(summary.ref))
        state.update_candidates(client.all_candidates(summary.ref, holdout=summary.state.settled))
        return state

    def update_candidates(self, candidates: Iterable[Candidate]) -> None:
        """Replace known candidates, and add new ones. New ones must come in the order in which they were written."""
        for candidate in candidates:
            index = self.index_by_id.get(candidate.candidate_id)
            if index is None:
                self.index_by_id[candidate.candidate_id] = len(self.candidates)
                self.candidates.append(candidate)
                self.revision += 1
            elif self.candidates[index] != candidate:
                self.candidates[index] = candidate
                self.revision += 1

    def candidate(self, candidate_id: str) -> Candidate:
        return self.candidates[self.index_by_id[candidate_id]]

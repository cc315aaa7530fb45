"""All that the viewer knows of a search."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from skyd._text.event_lines import Line
from skyd.client import Client
from skyd_protocol.errors import MethodNotFound, Refused
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Candidate, Rise, Summary

_LOGGED_LINES = 500


@dataclass
class ViewerState:
    """No part is older than the summary. `trouble` says why it has stopped following the search, if it has."""

    summary: Summary
    history: list[Rise]
    in_flight: list[InFlight]
    candidates: list[Candidate] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    edition: int = 0
    """Goes up whenever a candidate changes."""
    log: deque[Line] = field(default_factory=lambda: deque(maxlen=_LOGGED_LINES))
    doing: list[str] = field(default_factory=list)
    """What this viewer has asked for, and waits on."""
    notice: str = ""
    trouble: str = ""
    removed: bool = False

    @classmethod
    def read(cls, client: Client, ref: str | None) -> Self:
        summary = client.open_search(ref)
        try:
            client.refs(summary.ref)  # a daemon that has this has all else that the viewer needs
        except MethodNotFound:
            raise Refused("The daemon is older than this skyd, and at work. Attach with --plain, or stop it.") from None
        picture = cls(summary, client.history(summary.ref), client.in_flight(summary.ref))
        picture.put(client.all_candidates(summary.ref, holdout=summary.state.settled))
        return picture

    def put(self, candidates: Iterable[Candidate]) -> None:
        """New ones must come in the order of their writing."""
        for each in candidates:
            place = self.places.setdefault(each.candidate_id, len(self.candidates))
            if self.candidates[place : place + 1] != [each]:
                self.candidates[place : place + 1] = [each]
                self.edition += 1

    def candidate(self, name: str) -> Candidate:
        return self.candidates[self.places[name]]

"""Read-only views of a search at one moment: its journal, and the state that a policy decides on."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self, TypeVar

from msgspec.structs import replace

from skyd.client import Client
from skyd_protocol.events import Event, HoldoutScored
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Candidate, Summary

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True)
class Journal:
    """A search's record up to one moment. Iterating over it gives its events.

    Attributes:
        ref: The search's name.
        seq: The number of the last event that it holds.
        candidates: The candidates by id, oldest first.
        holdout: Whether it shows holdout scores.
    """

    ref: str
    seq: int
    candidates: Mapping[str, Candidate] = field(repr=False)
    holdout: bool
    _client: Client = field(repr=False, compare=False)

    @classmethod
    def read(cls, client: Client, summary: Summary, holdout: bool) -> Self:
        """Read the journal of the search that `summary` describes."""
        candidates = {candidate.candidate_id: candidate for candidate in client.all_candidates(summary.ref, holdout)}
        return cls(summary.ref, summary.seq, MappingProxyType(candidates), holdout, client)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The events in order. They are fetched when they are first asked for."""
        with closing(self._client.events(self.ref)) as events:
            so_far = itertools.islice(events, self.seq)
            return tuple(event for event in so_far if self.holdout or not isinstance(event, HoldoutScored))

    def get(self, candidate_id: str) -> Candidate | None:
        """Return the candidate with this id, or None."""
        return self.candidates.get(candidate_id)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)


class BudgetLeft(NamedTuple):
    """What is left of each limit of a budget. A field is None if the budget has no such limit."""

    evaluations: int | None
    seconds: float | None
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class SearchState:
    """All that a selector or a policy may know about a search. It never includes a holdout score.

    Attributes:
        journal: The candidates and events so far.
        in_flight: The attempts that have started and not yet ended.
        budget: What is left to spend.
        higher_is_better: Whether the search maximises its score.
        best: The leader by validation score, if any candidate has a score.
    """

    journal: Journal
    in_flight: tuple[InFlight, ...]
    budget: BudgetLeft
    higher_is_better: bool
    best: Candidate | None = field(repr=False)

    @classmethod
    def read(cls, client: Client, ref: str) -> Self:
        """Read a search's present state from the daemon."""
        summary = client.open_search(ref)
        budget, spend = summary.spec.budget, summary.spend
        left = BudgetLeft(
            evaluations=_left(budget.evaluations, spend.evaluations),
            seconds=_left(budget.seconds, spend.seconds),
            tokens=_left(budget.tokens, spend.tokens),
            cost_usd=_left(budget.cost_usd, spend.cost_usd or 0),
        )
        journal = Journal.read(client, summary, holdout=False)
        return cls(journal, tuple(client.in_flight(ref)), left, summary.problem.higher_is_better, blind(summary.best))


def _left(limit: _Number | None, spent: _Number) -> _Number | None:
    return None if limit is None else max(0, limit - spent)


def blind(candidate: Candidate | None) -> Candidate | None:
    """Return the candidate without its holdout score."""
    return replace(candidate, holdout_score=None) if candidate else None

"""Read-only views of a search at one moment: its journal, and the state that a policy decides on."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self

from msgspec.structs import replace

from skyd.client import Client
from skyd_protocol.events import Event, HoldoutScored
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Candidate, Summary


@dataclass(frozen=True)
class Journal:
    """A search's record up to event `seq`: its `candidates` by id, and its `events`, over which it iterates."""

    ref: str
    seq: int
    candidates: Mapping[str, Candidate] = field(repr=False)
    holdout: bool
    _client: Client = field(repr=False, compare=False)

    @classmethod
    def read(cls, client: Client, summary: Summary, holdout: bool) -> Self:
        found = {each.candidate_id: each for each in client.all_candidates(summary.ref, holdout)}
        return cls(summary.ref, summary.seq, MappingProxyType(found), holdout, client)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        with closing(self._client.events(self.ref)) as events:
            so_far = itertools.islice(events, self.seq)
            return tuple(each for each in so_far if self.holdout or not isinstance(each, HoldoutScored))

    def get(self, candidate_id: str) -> Candidate | None:
        return self.candidates.get(candidate_id)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)


class BudgetLeft(NamedTuple):
    """None where there is no limit."""

    evaluations: int | None
    seconds: float | None
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class SearchState:
    """All that a policy may know, which includes no holdout score."""

    journal: Journal
    in_flight: tuple[InFlight, ...]
    budget: BudgetLeft
    higher_is_better: bool
    best: Candidate | None = field(repr=False)

    @classmethod
    def read(cls, client: Client, ref: str) -> Self:
        summary = client.open_search(ref)
        limits = [(getattr(summary.spec.budget, name), getattr(summary.spend, name)) for name in BudgetLeft._fields]
        left = BudgetLeft(*(limit and max(0, limit - (spent or 0)) for limit, spent in limits))
        journal = Journal.read(client, summary, holdout=False)
        return cls(journal, tuple(client.in_flight(ref)), left, summary.problem.higher_is_better, blind(summary.best))


def blind(candidate: Candidate | None) -> Candidate | None:
    return candidate and replace(candidate, holdout_score=None)

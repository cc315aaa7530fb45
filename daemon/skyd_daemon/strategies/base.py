"""What an algorithm is made of. It learns from each step in turn, and chooses purely, with a seeded generator."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import Step
from skyd_protocol.events import AdviceWithdrawn
from skyd_protocol.records import Action, Selection, Topic

Listing = tuple[str, str]
"""Something to tell an advising model, and any Python code that goes with it."""


@dataclass(frozen=True)
class View:
    """`progress` is the share that is spent or reserved of whichever limit is nearest its end."""

    population: Population
    progress: float
    rng: random.Random

    def top(self, count: int, but: str | None = None) -> tuple[str, ...]:
        """The best candidates that have source, the leader first."""
        ranked = (each.candidate_id for each in self.population.ranking() if each.source and each.candidate_id != but)
        return tuple(itertools.islice(ranked, count))


class Selector(Protocol):
    async def select(self, view: View) -> Selection | None:
        """Where the next attempt starts; None means from scratch. It changes nothing that a later choice rests on."""


class Policy(Protocol):
    @property
    def tunes(self) -> bool:
        """Whether it is worth asking a model to declare parameters."""

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        """What to do there; None means nothing, until an attempt in flight has ended."""


@runtime_checkable
class Learner(Protocol):
    """A part that keeps more than the population does."""

    def learn(self, step: Step, member: Member | None) -> None:
        """`member` is the program that the step scored. One that tuning has improved comes again, under its name."""


@runtime_checkable
class WantsAdvice(Protocol):
    """A selector that sometimes wants a model's advice."""

    def wanted(self) -> Topic | None: ...

    def listings(self, topic: Topic, view: View) -> list[Listing]: ...

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        """What is worth keeping from the pieces of a reply. Raises `Unusable`."""

    def hear(self, topic: Topic, texts: Sequence[str]) -> None:
        """What `vet` kept, which is nothing if the reply was of no use."""


@runtime_checkable
class RunsGeneratedCode(Protocol):
    """A selector that runs a model's code, which may fail."""

    def failures(self) -> list[AdviceWithdrawn]:
        """Those that it has met, until each is withdrawn."""

    def withdraw(self, digest: str) -> None: ...

    async def close(self) -> None: ...

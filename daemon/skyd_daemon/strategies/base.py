"""The interfaces of an algorithm's parts. Each has a `Selector` and a `Policy`; the other interfaces are optional."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from skyd_daemon.strategies.members import Member, MembersAt
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import Step
from skyd_protocol.events import AdviceWithdrawn
from skyd_protocol.records import Action, Selection, Topic


def without_float_error(value: float) -> float:
    """Round a computed value before it is compared, so that an error in its last digits cannot decide a choice."""
    return round(value, 9)


@dataclass(frozen=True)
class View:
    """What an algorithm is given when it makes a choice."""

    population: Population
    progress: float
    """The share of the budget that is spent or reserved, by whichever limit is nearest to its end."""
    rng: random.Random

    def top(self, count: int, excluding: str | None = None) -> tuple[str, ...]:
        """Return the ids of the best candidates that can be parents, with the leader first."""
        ids = (candidate.candidate_id for candidate in self.population.possible_parents())
        return tuple(itertools.islice((candidate_id for candidate_id in ids if candidate_id != excluding), count))

    def is_in_last(self, share: float) -> bool:
        """Return whether no more than this share of the budget is left."""
        return without_float_error(self.progress + share) >= 1


class Selector(Protocol):
    """Picks the candidate that an attempt starts from."""

    async def select(self, view: View) -> Selection | None:
        """Return the parent and its context, or None to start from scratch. It must not affect any later choice."""


class Policy(Protocol):
    """Picks what an attempt does with the selected candidate."""

    @property
    def tunes(self) -> bool:
        """Whether it ever tunes parameters, so that it is worth asking a model to declare some."""

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        """Return the action, or None if there is nothing to do until an attempt in flight has ended."""


@runtime_checkable
class Learner(Protocol):
    """A part that keeps state of its own, beyond what the population has."""

    def learn(self, step: Step, member: Member | None) -> None:
        """Take in the next step. `member` is its candidate, if that has a score.

        A candidate whose score has been raised by tuning comes again, as a new member with the same id.
        """


@runtime_checkable
class Saveable(Protocol):
    """A selector that is so slow to learn that a long search could not be resumed at once without its saved state."""

    def save(self) -> bytes:
        """Return all that it has learned."""

    async def restore(self, saved: bytes, members_at: MembersAt) -> None:
        """Become, from new, exactly what it was when it saved this."""


class Listing(NamedTuple):
    """Something to show a model that is asked for advice."""

    caption: str
    python_code: str = ""


@runtime_checkable
class WantsAdvice(Protocol):
    """A selector that sometimes asks a model for advice. The methods are called in this order."""

    def wanted_topic(self) -> Topic | None:
        """Return what it wants advice on now, if anything."""

    def listings(self, topic: Topic, view: View) -> list[Listing]:
        """Return what the prompt should show."""

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        """Return the texts to record from the pieces of the model's reply, or raise `Unusable`."""

    def learn_advice(self, topic: Topic, texts: Sequence[str]) -> None:
        """Take in the texts that `vet` returned. There are none if the reply was unusable."""


@runtime_checkable
class RunsGeneratedCode(Protocol):
    """A selector that runs code which a model gave as advice. That code may fail at any time."""

    def failures(self) -> list[AdviceWithdrawn]:
        """Return an event for each piece of code that has failed and has not been withdrawn yet."""

    def withdraw(self, digest: str) -> None:
        """Stop using the code with this hash, now that its failure is in the journal."""

    async def close(self) -> None:
        """End the process that runs the code."""

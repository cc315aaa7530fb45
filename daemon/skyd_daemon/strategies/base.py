"""What an algorithm is made of. Both parts choose purely, from a view of the search and a seeded generator."""

import random
from dataclasses import dataclass
from typing import Protocol

from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Selection


@dataclass(frozen=True)
class View:
    """`progress` is the share that is spent or reserved of whichever limit is nearest its end."""

    population: Population
    progress: float
    rng: random.Random


class Selector(Protocol):
    def select(self, view: View) -> Selection | None:
        """Where the next attempt starts; None means from scratch."""


class Policy(Protocol):
    @property
    def tunes(self) -> bool:
        """Whether it is worth asking a model to declare parameters."""

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        """What to do there; None means nothing, until an attempt in flight has ended."""


@dataclass(frozen=True)
class Strategy:
    """`ignored` holds the options that neither part has."""

    selector: Selector
    policy: Policy
    ignored: tuple[str, ...]

"""What an algorithm is made of. Both parts choose purely, from the population and a seeded generator."""

import random
from dataclasses import dataclass
from typing import Protocol

from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Selection


class Selector(Protocol):
    def select(self, population: Population, rng: random.Random) -> Selection | None:
        """Where the next attempt starts; None means from scratch."""


class Policy(Protocol):
    def choose(self, selection: Selection | None, population: Population, rng: random.Random) -> Action | None:
        """What to do there; None means nothing, until an attempt in flight has ended."""


@dataclass(frozen=True)
class Strategy:
    selector: Selector
    policy: Policy

"""An island's members: whom a newcomer may replace, and who is worth building on."""

import bisect
import heapq
import random
import statistics
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from skyd_daemon.strategies import members, objectives
from skyd_daemon.strategies.members import Distance, Member
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.steps import NO_SCORE
from skyd_protocol import algorithms

T = TypeVar("T", float, tuple[int, float])

_LEAST_WEIGHT = 0.001
_MOST_FAVOURITES = 10


class EliteWeights(NamedTuple):
    """What makes a member elite, and the share of members that this protects."""

    pareto: float
    fitness: float
    novelty: float
    protected: float


class Archive:
    def __init__(
        self, constants: algorithms.AdaEvolve, taste: EliteWeights, distance: Distance, goals: Objectives
    ) -> None:
        self._constants = constants
        self._taste = taste
        self._distance = distance
        self._goals = goals
        self._points: dict[str, objectives.Point] = {}
        self.members: list[Member] = []
        """The best first."""

    def __contains__(self, name: str | None) -> bool:
        return any(each.name == name for each in self.members)

    def admit(self, newcomer: Member) -> None:
        """On a full island it challenges the nearest member that is not protected."""
        self.members = members.ranked([*(each for each in self.members if each.name != newcomer.name), newcomer])
        if goals := self._constants.pareto_objectives:
            values = self._goals.of(newcomer)
            self._points[newcomer.name] = tuple(float(values.get(each, NO_SCORE)) for each in goals)
        if len(self.members) <= self._constants.population_size:
            return
        standings = objectives.standings(self._points)
        elite = self._elite(standings)
        residents = sorted((each for each in self.members if each is not newcomer), key=lambda each: -elite[each])
        unprotected = residents[int(self._taste.protected * len(residents)) :]
        exposed = [e for e in unprotected if e is not self.members[0] and standings.get(e.name, (1,))[0]]
        if newcomer is self.members[0]:
            loser = min(exposed or residents[-1:], key=lambda each: self._distance(each, newcomer))
        else:
            nearest = min(exposed, key=lambda each: self._distance(each, newcomer), default=newcomer)
            loser = nearest if elite[newcomer] > elite[nearest] else newcomer
        self.members.remove(loser)
        self._points.pop(loser.name, None)

    def novel(self, rng: random.Random) -> Member:
        return rng.choices(self.members, [max(_LEAST_WEIGHT, self._novelty(each)) for each in self.members])[0]

    def strong(self, rng: random.Random) -> Member:
        if standings := objectives.standings(self._points):
            front = [each for each in self.members if not standings[each.name][0]]
            return rng.choices(front, [max(_LEAST_WEIGHT, standings[each.name][1]) for each in front])[0]
        return rng.choice(self.members[: max(1, len(self.members) // 4)])

    def favourite(self, rng: random.Random) -> Member:
        return rng.choice(self.members[: min(_MOST_FAVOURITES, max(1, len(self.members) // 5))])

    def unlike(self, parent: Member, count: int) -> list[Member]:
        """The good members that are farthest from it."""
        good = (each for each in self.members[: max(2 * count, len(self.members) // 2)] if each.name != parent.name)
        return heapq.nlargest(count, good, key=lambda each: self._distance(each, parent))

    def _novelty(self, member: Member) -> float:
        distances = sorted(self._distance(member, each) for each in self.members if each is not member)
        return statistics.fmean(distances[: self._constants.k_neighbors] or [1])

    def _elite(self, standings: Mapping[str, tuple[int, float]]) -> dict[Member, float]:
        taste, scores = self._taste, _percentiles({each: each.fitness for each in self.members})
        shares = [(taste.fitness, scores), (taste.pareto, scores)]
        if standings:
            places = {each: (-standings[each.name][0], round(standings[each.name][1], 9)) for each in self.members}
            shares[1] = self._constants.pareto_objectives_weight, _percentiles(places)
        if taste.novelty:
            shares.append((taste.novelty, _percentiles({each: self._novelty(each) for each in self.members})))
        return {each: sum(weight * share[each] for weight, share in shares) for each in self.members}


def _percentiles(values: Mapping[Member, T]) -> dict[Member, float]:
    line = sorted(values.values())
    return {each: bisect.bisect_left(line, value) / (len(line) - 1) for each, value in values.items()}

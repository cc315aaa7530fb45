"""Holds an island's members: decides which one a newcomer replaces, and draws parents from them."""

import bisect
import heapq
import random
import statistics
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from skyd_daemon.strategies import members
from skyd_daemon.strategies.adaevolve import pareto
from skyd_daemon.strategies.base import without_float_error
from skyd_daemon.strategies.members import Distance, Member
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.steps import NO_SCORE
from skyd_protocol import algorithms

Sortable = TypeVar("Sortable", float, tuple[int, float])

_LEAST_WEIGHT = 0.001
_MOST_TOP_MEMBERS = 10


class EliteWeights(NamedTuple):
    """The weights of the three parts of a member's elite score, and the share of members that a high one protects."""

    pareto: float
    fitness: float
    novelty: float
    protected_share: float


class Archive:
    def __init__(
        self, constants: algorithms.AdaEvolve, weights: EliteWeights, distance: Distance, objectives: Objectives
    ) -> None:
        self._constants = constants
        self.weights = weights
        self._distance = distance
        self._objectives = objectives
        self.points: dict[str, pareto.Point] = {}
        """Each member's objectives. It stays empty unless the search has `pareto_objectives`."""
        self.members: list[Member] = []
        """The best first."""

    def __contains__(self, member_id: str | None) -> bool:
        return any(member.id == member_id for member in self.members)

    def admit(self, newcomer: Member) -> None:
        """Add a member. If the archive is full, one has to leave, which may be the newcomer itself."""
        others = [member for member in self.members if member.id != newcomer.id]
        self.members = members.ranked([*others, newcomer])
        if metrics := self._constants.pareto_objectives:
            values = self._objectives.of(newcomer)
            self.points[newcomer.id] = tuple(float(values.get(metric, NO_SCORE)) for metric in metrics)
        if len(self.members) > self._constants.population_size:
            leaver = self._pick_leaver(newcomer)
            self.members.remove(leaver)
            self.points.pop(leaver.id, None)

    def draw_novel(self, rng: random.Random) -> Member:
        """Draw any member, favouring those that are unlike their neighbours."""
        weights = [max(_LEAST_WEIGHT, self._novelty(member)) for member in self.members]
        return rng.choices(self.members, weights)[0]

    def draw_strong(self, rng: random.Random) -> Member:
        """Draw from the Pareto front if there are objectives, and otherwise from the best quarter."""
        standings = pareto.standings(self.points)
        if not standings:
            return rng.choice(self.members[: max(1, len(self.members) // 4)])
        front = [member for member in self.members if standings[member.id].front == 0]
        weights = [max(_LEAST_WEIGHT, standings[member.id].crowding_distance) for member in front]
        return rng.choices(front, weights)[0]

    def draw_top(self, rng: random.Random) -> Member:
        """Draw from the best fifth."""
        count = min(_MOST_TOP_MEMBERS, max(1, len(self.members) // 5))
        return rng.choice(self.members[:count])

    def most_unlike(self, parent: Member, count: int) -> list[Member]:
        """Return those of the better members that are farthest from a parent."""
        better_members = self.members[: max(2 * count, len(self.members) // 2)]
        others = [member for member in better_members if member.id != parent.id]
        return heapq.nlargest(count, others, key=lambda member: self._distance(member, parent))

    def _pick_leaver(self, newcomer: Member) -> Member:
        """Return the newcomer or the nearest unprotected member to it, whichever has the lower elite score.

        The best member, the Pareto front and the top share by elite score are protected. A new best always stays.
        """
        standings = pareto.standings(self.points)
        elite_scores = self._elite_scores(standings)
        best = self.members[0]
        front_ids = {member_id for member_id, standing in standings.items() if standing.front == 0}

        residents = [member for member in self.members if member is not newcomer]
        residents.sort(key=lambda member: -elite_scores[member])
        below_top_share = residents[int(self.weights.protected_share * len(residents)) :]
        unprotected = [member for member in below_top_share if member is not best and member.id not in front_ids]
        if not unprotected:
            return residents[-1] if newcomer is best else newcomer

        nearest = min(unprotected, key=lambda member: self._distance(member, newcomer))
        if newcomer is best or elite_scores[newcomer] > elite_scores[nearest]:
            return nearest
        return newcomer

    def _novelty(self, member: Member) -> float:
        """Return a member's mean distance from its nearest neighbours."""
        distances = sorted(self._distance(member, other) for other in self.members if other is not member)
        if not distances:
            return 1.0
        return statistics.fmean(distances[: self._constants.k_neighbors])

    def _elite_scores(self, standings: Mapping[str, pareto.Standing]) -> dict[Member, float]:
        """Return a weighted sum of each member's percentiles by fitness, by Pareto standing and by novelty."""
        by_fitness = _percentiles({member: member.fitness for member in self.members})
        terms = [(self.weights.fitness, by_fitness)]
        if standings:
            by_standing = _percentiles({member: _higher_is_better(standings[member.id]) for member in self.members})
            terms.append((self._constants.pareto_objectives_weight, by_standing))
        else:
            terms.append((self.weights.pareto, by_fitness))  # fitness is then the only objective
        if self.weights.novelty:
            by_novelty = _percentiles({member: self._novelty(member) for member in self.members})
            terms.append((self.weights.novelty, by_novelty))
        return {member: sum(weight * percentiles[member] for weight, percentiles in terms) for member in self.members}


def _higher_is_better(standing: pareto.Standing) -> tuple[int, float]:
    return -standing.front, without_float_error(standing.crowding_distance)


def _percentiles(values: Mapping[Member, Sortable]) -> dict[Member, float]:
    """Return for each member the share of the others that have a lower value."""
    in_order = sorted(values.values())
    return {member: bisect.bisect_left(in_order, value) / (len(in_order) - 1) for member, value in values.items()}

"""The Best selector: repair what broke, keep a few independent drafts, and otherwise build on the leader."""

import random
from collections import Counter
from dataclasses import dataclass

from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Candidate, Operator, Selection, Status


@dataclass(frozen=True)
class Best:
    num_drafts: int = 3
    debug: bool = True
    max_debug_depth: int = 3

    def select(self, population: Population, rng: random.Random) -> Selection | None:
        busy = Counter(action.target_id for action in population.in_flight.values())
        if self.debug:
            for candidate in reversed(population.candidates.values()):
                if not busy[candidate.candidate_id] and self._wants_repair(candidate, population):
                    return Selection(candidate.candidate_id)
        scored = [each for each in population.candidates.values() if each.status is Status.PASSING]
        drafts = busy[None] + sum(_before_repairs(each, population)[0].operator is Operator.DRAFT for each in scored)
        if drafts < self.num_drafts and not population.is_exhausted(Operator.DRAFT):
            return None
        best = population.best

        def rank(candidate: Candidate) -> tuple[int, bool, float, int]:
            name = candidate.candidate_id
            return -busy[name], candidate is best, population.fitness(candidate), -population.children[name]

        open_ = [
            each for each in scored if each.source and not population.is_exhausted(Operator.IMPROVE, each.candidate_id)
        ]
        return Selection(max(open_, key=rank).candidate_id) if open_ else None

    def _wants_repair(self, candidate: Candidate, population: Population) -> bool:
        name = candidate.candidate_id
        if candidate.status not in (Status.FAILING, Status.BUGGY) or not candidate.source or population.children[name]:
            return False
        _, repairs = _before_repairs(candidate, population)
        return repairs < self.max_debug_depth and not population.is_exhausted(Operator.DEBUG, name)


def _before_repairs(candidate: Candidate, population: Population) -> tuple[Candidate, int]:
    """The candidate that this one repairs, or else itself, and how many repairs lie between."""
    repairs = 0
    while candidate.operator is Operator.DEBUG and candidate.parent_id:
        repairs, candidate = repairs + 1, population.candidates[candidate.parent_id]
    return candidate, repairs

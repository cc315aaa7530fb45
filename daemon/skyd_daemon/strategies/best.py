"""The Best selector."""

import itertools
from collections import Counter

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.population import Population
from skyd_protocol import algorithms
from skyd_protocol.records import Candidate, Operator, Selection


class BestSelector(algorithms.Best, frozen=True):
    async def select(self, view: View) -> Selection | None:
        population = view.population
        busy = Counter(action.target_id for action in population.in_flight.values())
        if selection := self._repair(population, busy) or self._combination(view):
            return selection
        if busy[None] + population.drafts < self.num_drafts and not population.is_exhausted(Operator.DRAFT):
            return None
        return _extension(population, busy)

    def _repair(self, population: Population, busy: Counter[str | None]) -> Selection | None:
        for name, repairs in reversed(population.broken.items()) if self.debug else ():
            if repairs + population.attempts(Operator.DEBUG, name) < self.max_debug_depth and not busy[name]:
                return Selection(name)
        return None

    def _combination(self, view: View) -> Selection | None:
        population = view.population
        due = self.ensemble and round(view.progress + self.ensemble_reserve_fraction, 9) >= 1
        if not due or population.attempts(Operator.ENSEMBLE) >= self.ensemble_max_attempts:
            return None
        written = (each for each in population.ranking() if each.source and each.operator is not Operator.BASELINE)
        top = [each.candidate_id for each in itertools.islice(written, self.ensemble_top_k)]
        return Selection(top[0], tuple(top[1:])) if len(top) > 1 else None


def _extension(population: Population, busy: Counter[str | None]) -> Selection | None:
    """The best that is not being extended. Those above the leader but within the noise tie with it."""
    lead = population.fitness(population.best) if population.best else 0.0
    open_ = (
        each
        for each in population.ranking()
        if each.source and not population.is_exhausted(Operator.IMPROVE, each.candidate_id)
    )
    seen: list[Candidate] = []
    for _, tied in itertools.groupby(open_, lambda each: min(lead, population.fitness(each))):
        seen += tied
        if idle := [each.candidate_id for each in seen if not busy[each.candidate_id]]:
            return Selection(min(idle, key=lambda name: population.children[name]))
    return Selection(min(seen, key=lambda each: busy[each.candidate_id]).candidate_id) if seen else None

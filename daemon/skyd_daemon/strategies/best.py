"""The selector of the `greedy` algorithm, whose policy is in `greedy.py`."""

import itertools
from collections import Counter

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.population import Population
from skyd_protocol import algorithms
from skyd_protocol.records import Operator, Selection

_InFlight = Counter[str | None]
"""How many attempts are working on each candidate. Drafts count under None."""


class BestSelector:
    """Selects the first of these that is due: a repair, a combination, a draft, or else the best candidate."""

    def __init__(self, constants: algorithms.Best) -> None:
        self._constants = constants

    async def select(self, view: View) -> Selection | None:
        population = view.population
        in_flight = Counter(action.target_id for action in population.in_flight.values())
        if repair := self._repair(population, in_flight):
            return repair
        if combination := self._combination(view):
            return combination
        drafts = population.drafts + in_flight[None]
        if drafts < self._constants.num_drafts and not population.is_exhausted(Operator.DRAFT):
            return None
        return _best_to_improve(population, in_flight)

    def _repair(self, population: Population, in_flight: _InFlight) -> Selection | None:
        """Select the newest failed candidate that has not had too many repairs."""
        if not self._constants.debug:
            return None
        for candidate_id, earlier_repairs in reversed(population.broken.items()):
            repairs = earlier_repairs + population.attempts(Operator.DEBUG, candidate_id)
            if repairs < self._constants.max_debug_depth and not in_flight[candidate_id]:
                return Selection(candidate_id)
        return None

    def _combination(self, view: View) -> Selection | None:
        """Near the end of the budget, select the best few candidates together."""
        constants, population = self._constants, view.population
        if not constants.ensemble or not view.is_in_last(constants.ensemble_reserve_fraction):
            return None
        if population.attempts(Operator.ENSEMBLE) >= constants.ensemble_max_attempts:
            return None
        ranked = (parent for parent in population.possible_parents() if parent.operator is not Operator.BASELINE)
        top = [candidate.candidate_id for candidate in itertools.islice(ranked, constants.ensemble_top_k)]
        if len(top) < 2:
            return None
        return Selection(top[0], tuple(top[1:]))


def _best_to_improve(population: Population, in_flight: _InFlight) -> Selection | None:
    """Select the best candidate that no attempt is working on, or else the one that the fewest are.

    Of several that tie, the one with the fewest children is selected.
    """
    # A candidate that is above the leader, but only within the noise, ties with it.
    leader_fitness = population.fitness(population.best) if population.best else 0.0
    improvable = (
        candidate
        for candidate in population.possible_parents()
        if not population.is_exhausted(Operator.IMPROVE, candidate.candidate_id)
    )
    busy_ids: list[str] = []
    for _, tied in itertools.groupby(improvable, lambda candidate: min(leader_fitness, population.fitness(candidate))):
        tied_ids = [candidate.candidate_id for candidate in tied]
        idle_ids = [candidate_id for candidate_id in tied_ids if not in_flight[candidate_id]]
        if idle_ids:
            return Selection(min(idle_ids, key=lambda candidate_id: population.children[candidate_id]))
        busy_ids += tied_ids
    if not busy_ids:
        return None
    return Selection(min(busy_ids, key=lambda candidate_id: in_flight[candidate_id]))

"""Holdout scores, kept apart from the population that algorithms see, and the choice of the candidate that ships."""

import itertools

from msgspec.structs import replace

from skyd_daemon.strategies.population import Population
from skyd_protocol.events import HoldoutScored
from skyd_protocol.records import Candidate

_FINALISTS = 5


class Holdouts:
    def __init__(self, population: Population) -> None:
        self._population = population
        self._runs: dict[str, HoldoutScored] = {}

    def add(self, event: HoldoutScored) -> None:
        self._runs[event.candidate_id] = event

    def due(self) -> list[Candidate]:
        """The finalists that have no holdout run yet."""
        return [each for each in self._finalists() if not self._run_of(each)]

    def shown(self, candidate: Candidate) -> Candidate:
        run = self._run_of(candidate)
        return replace(candidate, holdout_score=run.score) if run else candidate

    def selected(self) -> Candidate | None:
        """The lowest sum of both ranks; ties go to holdout, then validation. One that fails there does not ship."""
        population, best = self._population, self._population.best
        scored = [each for each in map(self.shown, self._finalists()) if each.holdout_score is not None]
        if not (best and scored and self._run_of(best)):
            return best
        # Those above the leader but within the noise tie with it.
        seen = _ranks([min(population.fitness(each), population.fitness(best)) for each in scored])
        held = _ranks([population.fitness(replace(each, val_score=each.holdout_score)) for each in scored])
        return scored[min(range(len(scored)), key=lambda place: (seen[place] + held[place], held[place]))]

    def _finalists(self) -> list[Candidate]:
        return list(itertools.islice((each for each in self._population.ranking() if each.source), _FINALISTS))

    def _run_of(self, candidate: Candidate) -> HoldoutScored | None:
        """A run counts only while the candidate keeps the values that it ran with."""
        run = self._runs.get(candidate.candidate_id)
        return run if run and run.params == candidate.params else None


def _ranks(scores: list[float]) -> list[int]:
    return [sum(other > own for other in scores) for own in scores]

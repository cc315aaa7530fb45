"""Keeps holdout scores apart from the population that algorithms see, and uses them to select the final result."""

import itertools

from msgspec.structs import replace

from skyd_daemon.strategies.population import Population
from skyd_protocol.events import HoldoutScored
from skyd_protocol.records import Candidate

_FINALISTS = 5


class Holdouts:
    """The runs of a search's few best candidates, its finalists, on the holdout split."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self._runs: dict[str, HoldoutScored] = {}

    def add(self, event: HoldoutScored) -> None:
        self._runs[event.candidate_id] = event

    def due(self) -> list[Candidate]:
        """Return the finalists that have no holdout run yet."""
        return [finalist for finalist in self._finalists() if not self._run_of(finalist)]

    def with_score(self, candidate: Candidate) -> Candidate:
        """Return the candidate with its holdout score filled in, if it has one."""
        run = self._run_of(candidate)
        return replace(candidate, holdout_score=run.score) if run else candidate

    def selected(self) -> Candidate | None:
        """Return the finalist with the lowest sum of its validation rank and its holdout rank.

        A tie goes to the better holdout rank, then to the better validation rank. A finalist that failed on the holdout
        split is left out. Until the best candidate has had its holdout run, it is the one selected.
        """
        population, best = self._population, self._population.best
        finalists = [self.with_score(finalist) for finalist in self._finalists()]
        scored = [finalist for finalist in finalists if finalist.holdout_score is not None]
        if not (best and scored and self._run_of(best)):
            return best
        # A candidate that scored above the best, but only within the noise, ties with it.
        validation_fitness = [min(population.fitness(finalist), population.fitness(best)) for finalist in scored]
        holdout_fitness = [
            population.fitness(replace(finalist, val_score=finalist.holdout_score)) for finalist in scored
        ]
        validation_ranks, holdout_ranks = _ranks(validation_fitness), _ranks(holdout_fitness)

        def combined_rank(index: int) -> tuple[int, int]:
            return validation_ranks[index] + holdout_ranks[index], holdout_ranks[index]

        return scored[min(range(len(scored)), key=combined_rank)]

    def _finalists(self) -> list[Candidate]:
        with_source = (candidate for candidate in self._population.ranking() if candidate.source)
        return list(itertools.islice(with_source, _FINALISTS))

    def _run_of(self, candidate: Candidate) -> HoldoutScored | None:
        """Return the candidate's holdout run, unless tuning has changed its parameters since."""
        run = self._runs.get(candidate.candidate_id)
        return run if run and run.params == candidate.params else None


def _ranks(scores: list[float]) -> list[int]:
    """Return, for each score, how many of the others are higher."""
    return [sum(other > score for other in scores) for score in scores]

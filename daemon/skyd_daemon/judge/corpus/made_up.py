"""Inputs that are made up from the function's annotations and examples, with the original's answers."""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, QUICK_SECONDS, Case, Oracle, returning_inputs
from skyd_daemon.judge.worker_api import Draw, Input, InputPlan
from skyd_daemon.runner.messages.calls import CallStatus

ENOUGH_INPUTS = 20
"""A verdict needs at least so many inputs on which the original returns."""

_INPUTS_IN_A_DRAW = 180
_MORE_DRAWS = 3
_MISSES = 6
_MOST_MATRICES = 3


class MadeUpInputs:
    def __init__(self, oracle: Oracle, source: str, seed: str, real_cases: Sequence[Case]) -> None:
        self._oracle = oracle
        self._source = source
        self._seed = seed
        self._real_cases = real_cases
        self._known_recipes = {case.input.recipe for case in real_cases}

    async def make(self, plan: InputPlan) -> list[Case]:
        """Draw inputs. If the original returns on too few, the slow ones get more time, and then more are drawn."""
        inputs, cases = await self._first_draw(plan.arrays[:_MOST_MATRICES])
        if self._count_returning(cases) < ENOUGH_INPUTS:
            answered = {case.input for case in cases}
            unanswered = [given for given in inputs if given not in answered]
            cases += await self._oracle.answers(unanswered, PATIENT_SECONDS, misses=3)
        if plan.finite or self._count_returning(cases) == 0:
            return cases

        for number in range(_MORE_DRAWS):
            if self._count_returning(cases) >= 2 * ENOUGH_INPUTS:
                break
            self._known_recipes.update(given.recipe for given in inputs)
            inputs = await self._draw(f"{self._seed}/{number}")
            more_cases = await self._oracle.answers(inputs, QUICK_SECONDS, misses=2)
            cases += [case for case in more_cases if case.expected.status is CallStatus.RETURNED]
        return cases

    async def _first_draw(self, arrays: Sequence[str]) -> tuple[list[Input], list[Case]]:
        """Also decides which arrays are matrices: none, unless the function returns only when some are."""
        oracle = self._oracle
        tries = []
        for matrices in _subsets(arrays):
            oracle.space = replace(oracle.space, matrices=matrices)
            inputs = await self._draw(self._seed)
            cases = await oracle.answers(inputs, QUICK_SECONDS, _MISSES)
            tries.append((matrices, inputs, cases))
            if len(returning_inputs(cases)) > len(inputs) / 3:
                break
        matrices, inputs, cases = max(tries, key=lambda tried: len(returning_inputs(tried[2])))
        oracle.space = replace(oracle.space, matrices=matrices)
        return inputs, cases

    async def _draw(self, seed: str) -> list[Input]:
        inputs = await self._oracle.worker.call(Draw(self._oracle.space, (self._source,), _INPUTS_IN_A_DRAW, seed))
        return [given for given in inputs if given.recipe not in self._known_recipes]

    def _count_returning(self, cases: list[Case]) -> int:
        return len(returning_inputs([*self._real_cases, *cases]))


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The smallest first."""
    for count in range(len(names) + 1):
        yield from itertools.combinations(names, count)

"""Inputs that are made up from the function's annotations and examples, with the original's answers."""

import itertools
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, QUICK_SECONDS, Case, Oracle, distinct, returning_inputs
from skyd_daemon.judge.worker_api import Draw, Input, InputPlan, LearnPreconditions
from skyd_daemon.runner.messages.calls import CallStatus

ENOUGH_INPUTS = 20
"""A verdict needs at least so many inputs on which the original returns."""

# If the original takes this long on them in all, fewer will do.
_ENOUGH_SLOW_INPUTS = 5
_ENOUGH_SECONDS = 30
# A second run may be quicker, so inputs are gathered for this many times as long.
_TIME_TO_SPARE = 1.5
# Once there are enough inputs, more are tried patiently only until this much time is spent.
_OPTIONAL_SECONDS = 3

_INPUTS_IN_A_DRAW = 180
_MORE_DRAWS = 3
_MOST_DRAWS_FOR_ASSUMPTIONS = 12
_MISSES = 6
_PATIENT_MISSES = 3
# Even slow calls share a process, which shows whether one of them leaves something for the next.
_PATIENT_BATCH = 5
_MOST_MATRICES = 3
_LONGEST_RECIPE_TO_LEARN_FROM = 2000


def has_enough_inputs(cases: Sequence[Case], least_seconds: float = _ENOUGH_SECONDS) -> bool:
    """Whether the original returns on enough of these for a verdict."""
    times = [case.expected.seconds for case in distinct(cases) if case.expected.status is CallStatus.RETURNED]
    return len(times) >= ENOUGH_INPUTS or (len(times) >= _ENOUGH_SLOW_INPUTS and sum(times) >= least_seconds)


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
        if self._oracle.unassumed and not plan.finite:
            cases += await self._draw_what_is_assumed(inputs, cases)
        if self._oracle.space.has_costly_calls:
            return cases
        if self._count_returning(cases) < ENOUGH_INPUTS:
            answered = {case.input for case in cases}
            cases += await self._answer_patiently([given for given in inputs if given not in answered], cases, plan)
        if plan.finite or self._count_returning(cases) == 0:
            return cases
        await self._learn_preconditions([*self._real_cases, *cases])
        if sum(case.expected.seconds for case in cases) > _ENOUGH_SECONDS:
            return cases

        for number in range(_MORE_DRAWS):
            if self._count_returning(cases) >= 2 * ENOUGH_INPUTS:
                break
            self._known_recipes.update(given.recipe for given in inputs)
            inputs = await self._draw(f"{self._seed}/{number}")
            more_cases = await self._oracle.answers(inputs, QUICK_SECONDS, misses=2)
            cases += [case for case in more_cases if case.expected.status is CallStatus.RETURNED]
        return cases

    async def _draw_what_is_assumed(self, first_inputs: list[Input], first_cases: list[Case]) -> list[Case]:
        """Learn which repairs make inputs meet the user's assumptions. What no repair brings about is left to luck."""
        await self._learn_preconditions([*self._real_cases, *first_cases])
        self._known_recipes.update(given.recipe for given in first_inputs)
        cases: list[Case] = []
        for number in range(_MOST_DRAWS_FOR_ASSUMPTIONS):
            inputs = await self._draw(f"{self._seed}/assumed/{number}")
            self._known_recipes.update(given.recipe for given in inputs)
            cases += await self._oracle.answers(inputs, QUICK_SECONDS, misses=2)
            if len(first_cases) + len(cases) >= _INPUTS_IN_A_DRAW // 2:
                break
        return cases

    async def _answer_patiently(self, inputs: list[Input], earlier: list[Case], plan: InputPlan) -> list[Case]:
        """Give inputs as long as the real calls take, and make no more slow calls than a verdict needs."""
        slowest = max((case.expected.seconds for case in self._real_cases), default=0.0)
        limit = max(PATIENT_SECONDS, 2 * slowest)
        if plan.finite:
            return await self._oracle.answers(inputs, limit, _PATIENT_MISSES)

        # The cheapest inputs, which come first, are nearly empty. So the first tries are spread over the cheaper half.
        is_slow = limit > PATIENT_SECONDS
        step = max(1, len(inputs) // (2 * (_ENOUGH_SLOW_INPUTS if is_slow else ENOUGH_INPUTS)))
        half = len(inputs) // 2
        inputs = list(dict.fromkeys([*inputs[:half:step], *inputs]))
        cases: list[Case] = []
        seconds, misses = 0.0, 0
        for start in range(0, len(inputs), _PATIENT_BATCH):
            has_enough = has_enough_inputs([*self._real_cases, *earlier, *cases], _TIME_TO_SPARE * _ENOUGH_SECONDS)
            is_hopeless = misses >= _PATIENT_MISSES or seconds > ENOUGH_INPUTS * limit
            if (has_enough and seconds > _OPTIONAL_SECONDS) or is_hopeless:
                break
            began = time.monotonic()
            tried = inputs[start : start + _PATIENT_BATCH]
            answers = await self._oracle.answers(tried, limit, misses=1)
            seconds += time.monotonic() - began
            cases += answers
            if len(answers) < len(tried) and time.monotonic() - began > limit:
                misses += 1
        return cases

    async def _learn_preconditions(self, cases: list[Case]) -> None:
        small = [case for case in cases if len(case.input.recipe) < _LONGEST_RECIPE_TO_LEARN_FROM]
        returning = [case.input.recipe for case in small if case.expected.status is CallStatus.RETURNED]
        raising = [case.input.recipe for case in small if case.expected.status is CallStatus.RAISED]
        raising += [recipe for recipe in self._oracle.unassumed if len(recipe) < _LONGEST_RECIPE_TO_LEARN_FROM]
        if raising:
            preconditions = await self._oracle.worker.call(LearnPreconditions(returning, raising))
            self._oracle.space = replace(self._oracle.space, preconditions=preconditions)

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

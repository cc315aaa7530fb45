"""The original function as the specification: its inputs, and what it does on each."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_daemon.execution.service import Service
from skyd_daemon.problems.function import calls
from skyd_daemon.problems.function.calls import Domain, Input, Origin, Outline
from skyd_daemon.problems.function.subject import EXAMPLE_SECONDS, Fate, Result, Subject
from skyd_protocol.errors import BadProblem

ENOUGH_INPUTS = 20

_QUICK_SECONDS = 0.04
_PATIENT_SECONDS = 1.0
_MOST_MISSES = 3
_MOST_SECONDS = 15
_FIRST_DRAW = 180


@dataclass(frozen=True)
class Case:
    input: Input
    expected: Result


Suite = list[Case]
"""Cases in the order in which one process ran them, which matters to a function that keeps state."""


async def gather_examples(original: Subject, outline: Outline, expressions: Sequence[str]) -> tuple[Input, ...]:
    """A `--call` that gives no input is an error, since the user meant it to; a doctest is passed over."""
    found: dict[str, Input] = {}
    for expression in expressions:
        reply = await original.record(Origin.CALL, [expression])
        recipes = [each.recipe for each in reply.items if each.recipe]
        if not recipes:
            cause = (
                reply.items[0].error if reply.items else f"it {reply.ending.detail if reply.ending else 'gave nothing'}"
            )
            fix = how_to_call(outline) if expression != outline.sample_call else "Put real arguments in it."
            raise BadProblem(f"--call {shlex.quote(expression)} gives no input: {cause}. {fix}")
        found |= {recipe: Input(recipe, Origin.CALL) for recipe in recipes}
    if outline.doctests:
        reply = await original.record(Origin.DOCTEST, outline.doctests)
        found = {each.recipe: Input(each.recipe, Origin.DOCTEST) for each in reply.items if each.recipe} | found
    return tuple(found.values())


def how_to_call(outline: Outline) -> str:
    return f"Give a call that works, such as: --call {shlex.quote(outline.sample_call)}"


class Reference:
    def __init__(self, original: Subject, worker: Service, domain: Domain, source: str) -> None:
        self._original = original
        self._worker = worker
        self._source = source
        self.domain = domain
        self.dropped: Counter[str] = Counter()

    async def first_suite(self, seed: str) -> Suite:
        """Raises `BadProblem` for an original that disagrees with itself."""
        drawn = await self._worker.call(calls.Draw(self.domain, (self._source,), _FIRST_DRAW, seed))
        given = {each.recipe for each in self.domain.examples}
        made = [each for each in drawn if each.recipe not in given]
        examples = await self._answers(self.domain.examples, EXAMPLE_SECONDS, misses=len(given))
        suite = await self._answers(made, _QUICK_SECONDS)
        if len(returning(examples + suite)) < ENOUGH_INPUTS:
            tried = {case.input for case in suite}
            suite += await self._answers([each for each in made if each not in tried], _PATIENT_SECONDS)
        return await self._steady(examples + suite)

    async def fresh_suite(self, candidate: str, count: int, seed: str) -> Suite:
        """New inputs that also probe the constants in a candidate."""
        drawn = await self._worker.call(calls.Draw(self.domain, (candidate, self._source), count, seed))
        suite = await self._answers(drawn, _QUICK_SECONDS, misses=2)
        return suite if not any(case.expected.keeps_state for case in suite) else await self._again(suite)

    async def _answers(self, inputs: Sequence[Input], seconds: float, misses: int = _MOST_MISSES) -> Suite:
        """Inputs come cheapest first, so after a few that take too long the rest are not worth trying."""
        suite: Suite = []
        spent = 0.0
        while inputs and misses and (spent < _MOST_SECONDS or inputs[0].is_example):
            # In handfuls when calls may be slow, so that the total is checked in between.
            batch = inputs[: max(1, int(_MOST_SECONDS / seconds) // 2)]
            results = await self._original.observe([(each.recipe, seconds) for each in batch])
            suite += [Case(each, result) for each, result in zip(inputs, results, strict=False) if result.answered]
            self.dropped.update(result.error or "" for result in results if not result.answered)
            misses -= results[-1].status in (Fate.TIMED_OUT, Fate.CRASHED)
            spent += sum(result.seconds for result in results)
            inputs = inputs[len(results) :]
        return suite

    async def _again(self, suite: Suite) -> Suite:
        """The same inputs in one process, as a candidate will get them."""
        results = await self._original.observe(limits(suite))
        return [Case(case.input, result) for case, result in zip(suite, results, strict=False) if result.answered]

    async def _steady(self, suite: Suite) -> Suite:
        # The first answers came from several processes, so they may rightly differ if the function keeps state.
        for _ in range(2):
            before, suite = suite, await self._again(suite)
            seen = {case.input: case.expected for case in before}
            comparison = await self.compare(suite, [seen[case.input] for case in suite])
            if comparison.counterexample is None:
                return suite
        found = comparison.counterexample
        assert found
        raise BadProblem(
            f"{self.domain.name} disagrees with itself, so no rewrite can be checked against it: {found.call} "
            f"{found.candidate} once and {found.original} the next time. "
            "Evolve a part that is free of clocks and chance."
        )

    async def label(self, given: Input) -> str:
        return await self._worker.call(calls.Label(self.domain, given.recipe))

    async def compare(self, suite: Suite, results: Sequence[Result]) -> calls.Comparison:
        pairs = [(index, case, result) for index, (case, result) in enumerate(zip(suite, results, strict=True))]
        unequal = [(index, case, result) for index, case, result in pairs if case.expected.seen != result.seen]
        if not unequal:
            return calls.Comparison()
        recipes = [case.input.recipe for _, case, _ in unequal]
        expected = [case.expected.seen for _, case, _ in unequal]
        found = await self._worker.call(
            calls.Compare(self.domain, recipes, expected, [result.seen for _, _, result in unequal])
        )
        position = None if found.position is None else unequal[found.position][0]
        return calls.Comparison(position, found.counterexample, found.messages_differ)


def returning(suite: Suite) -> set[str]:
    return {case.input.recipe for case in suite if case.expected.status is Fate.RETURNED}


def limits(suite: Suite) -> list[tuple[str, float]]:
    """Each input with a limit that only a hang, or a rewrite far slower than the original, would reach."""
    return [(case.input.recipe, patience(case.expected.seconds)) for case in suite]


def patience(seconds: float) -> float:
    return 1 + 10 * seconds

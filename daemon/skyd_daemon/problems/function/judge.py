"""Judges one loaded candidate against the original: behaviour, speed, and then both again on held-out inputs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.problems.function.calls import Input, Origin
from skyd_daemon.problems.function.reference import Case, Reference, Suite, limits, patience
from skyd_daemon.problems.function.subject import Fate, Result, Subject
from skyd_daemon.problems.function.timing import Rounds
from skyd_daemon.problems.function.workload import Workload
from skyd_daemon.runner.wire import MOST_ITEMS
from skyd_protocol.errors import BadProblem
from skyd_protocol.verdicts import Counterexample, Judgement, Verdict

_FRESH_DRAW = 75
_CONFIRMING_ROUNDS = 5
_HELD_OUT_BATCHES = 1000
_MOST_SKIPPED_BATCHES = 6


@dataclass
class Bench:
    """What every trial of one search shares. `revealed` holds the recipes that a prompt may have shown."""

    original: Subject
    candidate: Subject
    reference: Reference
    workload: Workload
    stopwatch: asyncio.Lock
    suites: list[Suite]
    doubt: str | None
    revealed: set[str] = field(default_factory=set)

    def join(self, other: "Bench") -> None:
        """Take on its inputs too. An odd one must not thin out what is checked, nor become what is timed."""
        if other.doubt and any(case.expected.opaque for suite in other.suites for case in suite):
            raise BadProblem(other.doubt)
        self.suites += other.suites
        self.revealed |= other.revealed
        if not other.doubt and other.workload.says_more_than(self.workload):
            self.workload = other.workload


class _Decided(Exception):
    """Ends a trial early with a verdict other than on speed."""

    def __init__(
        self, verdict: Verdict, error: str | None = None, counterexample: Counterexample | None = None
    ) -> None:
        self.judgement = Judgement(verdict, error=error, counterexample=counterexample)


class Trial:
    def __init__(self, bench: Bench, source: str, seed: str) -> None:
        self._bench = bench
        self._source = source
        self._seed = seed
        self._checked: set[Input] = set()
        self._notes: dict[str, None] = {}
        self._keeps_state = False

    async def judge(self) -> Judgement:
        try:
            found = await self._judge()
        except _Decided as decided:
            found = decided.judgement
        recipes = {each.recipe for each in self._checked}
        shown = self._bench.revealed | {each.recipe for each in self._checked if each.is_example}
        origins = {each.origin for each in self._checked}
        return replace(
            found,
            inputs=len(recipes),
            held_out=len(recipes - shown),
            origins=tuple(origin.value for origin in Origin if origin in origins),
            notes=tuple(self._notes),
        )

    async def _judge(self) -> Judgement:
        bench = self._bench
        for suite in bench.suites:
            await self._check(suite)
        if bench.doubt:
            raise _Decided(Verdict.UNVERIFIED, bench.doubt)
        rounds = await self._time(first_batch=0)
        if rounds.verdict is Verdict.FASTER:
            fresh = await bench.reference.fresh_suite(self._source, _FRESH_DRAW, self._seed)
            try:
                await self._check(fresh)
            except _Decided:
                bench.suites.append(fresh)  # these caught what the others missed, so later candidates meet them
                raise
            # The first figure was picked for being high. Only this one is free of that luck.
            rounds = await self._time(_HELD_OUT_BATCHES, _CONFIRMING_ROUNDS)
        return Judgement(rounds.verdict, rounds.speedup, rounds.timing(bench.workload.description))

    async def _check(self, suite: Suite) -> None:
        results = await self._bench.candidate.observe(limits(suite))
        should_return = [
            result for case, result in zip(suite, results, strict=False) if case.expected.status is Fate.RETURNED
        ]
        if len(should_return) > 1 and all(result.status is Fate.RAISED for result in should_return):
            raise _Decided(Verdict.FAILED, f"The rewrite raises on every input: {should_return[0].error}")
        await self._compare(suite, results)
        self._keeps_state |= any(result.keeps_state for result in results)
        if any(case.expected.acted for case in suite):
            self._note("It uses files or processes. The attempts were compared, in a sandbox where most of them fail.")
        if any(case.expected.cut_short for case in suite):
            self._note(f"Iterators were compared for their first {MOST_ITEMS:,} items only.")

    async def _compare(self, suite: Suite, results: Sequence[Result]) -> None:
        """A wrong answer makes a better counterexample than a hang, so the answers are compared first."""
        answered = [(case, result) for case, result in zip(suite, results, strict=False) if result.answered]
        cases = [case for case, _ in answered]
        self._checked.update(case.input for case in cases)
        comparison = await self._bench.reference.compare(cases, [result for _, result in answered])
        if comparison.position is not None:
            self._bench.revealed.add(cases[comparison.position].input.recipe)
            raise _Decided(Verdict.DIFFERENT, counterexample=comparison.counterexample)
        for case, result in zip(suite, results, strict=False):
            if not result.answered:
                self._bench.revealed.add(case.input.recipe)
                what = f"raised {result.error}" if result.status in (Fate.EXHAUSTED, Fate.UNBUILT) else result.error
                raise _Decided(
                    Verdict.FAILED, f"On {await self._bench.reference.label(case.input)} the rewrite {what}."
                )
        if comparison.messages_differ:
            self._note("It raises the same exceptions as the original, but with other messages.")

    async def _time(self, first_batch: int, fewest: int = 3) -> Rounds:
        bench, rounds = self._bench, Rounds()
        number = first_batch
        while not rounds.enough(fewest):
            if number - first_batch - len(rounds.pairs) > _MOST_SKIPPED_BATCHES + len(rounds.pairs):
                raise _Decided(Verdict.UNVERIFIED, "The original fails on the inputs to be timed. Give a slow --call.")
            batch = await bench.workload.batch(number)
            warm_up = bench.workload.warm_up(batch)
            if self._keeps_state:
                self._note("It keeps state between calls, so only first calls were timed.")
                batch, warm_up = batch[:1], []
            sides = [bench.original, bench.candidate]
            limit = patience(bench.workload.seconds * len(batch))
            async with bench.stopwatch:
                results = {
                    side: await side.time(warm_up, batch, limit) for side in (sides[::-1] if number % 2 else sides)
                }
            number += 1
            expected, seen = results[bench.original], results[bench.candidate]
            if all(result.answered for result in expected):
                await self._compare(
                    [
                        Case(Input(recipe, Origin.TIMING), result)
                        for recipe, result in zip(batch, expected, strict=True)
                    ],
                    seen,
                )
                rounds.pairs.append((expected[0].seconds, seen[0].seconds))
        return rounds

    def _note(self, text: str) -> None:
        self._notes[text] = None

"""Judges one loaded candidate against the original: its behaviour, its speed, and then both again, harder."""

from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.problems.function import calls
from skyd_daemon.problems.function.bench import Bench
from skyd_daemon.problems.function.calls import Input, Origin
from skyd_daemon.problems.function.exploring import Explorer
from skyd_daemon.problems.function.racing import Race
from skyd_daemon.problems.function.reference import PATIENT_SECONDS, QUICK_SECONDS, Suite, orders
from skyd_daemon.problems.function.shrinking import shrink
from skyd_daemon.problems.function.subject import Fate, Loaded, Result
from skyd_daemon.problems.function.timing import Rounds
from skyd_protocol.verdicts import Branches, Judgement, Verdict

_FRESH_DRAW = 120
_EXPLORING_ROUNDS = 4
_MOST_BRANCHES = 0.6
_FIRST_ROUNDS = 3
_CONFIRMING_ROUNDS = 5


class _Decided(Exception):
    """Ends a trial early with a verdict other than on speed."""

    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement


class Trial:
    def __init__(self, bench: Bench, loaded: Loaded, source: str, seed: str) -> None:
        self._bench = bench
        self._sources = (source, bench.source)
        self._seed = seed
        self._explorer = Explorer(bench.candidate, loaded.branches)
        self._branches: Branches | None = None
        self._checked: dict[Input, None] = {}
        self._notes: dict[str, None] = {}
        self._keeps_state = False

    async def judge(self) -> Judgement:
        try:
            await self._behaviour()
            found = await self._speed()
        except _Decided as decided:
            found = decided.judgement
        recipes = {each.recipe for each in self._checked if not each.is_twice}
        shown = self._bench.revealed | {each.recipe for each in self._checked if each.is_public}
        origins = {each.origin for each in self._checked}
        return replace(
            found,
            inputs=len(recipes),
            held_out=len(recipes - shown),
            origins=tuple(origin.value for origin in Origin if origin in origins),
            notes=tuple(self._notes),
            candidate_branches=self._branches,
        )

    async def _behaviour(self) -> None:
        """On the inputs that all get, on new ones that probe its own constants, and on some aimed at its branches."""
        bench, reference = self._bench, self._bench.reference
        for suite in bench.suites:
            await self._check(suite, hoards=suite is bench.suites[0])
        if bench.doubt:
            raise _Decided(Judgement(Verdict.UNVERIFIED, error=bench.doubt))
        drawn = await reference.worker.call(calls.Draw(reference.domain, self._sources, _FRESH_DRAW, self._seed))
        await self._check_new(await reference.suite(drawn, QUICK_SECONDS, misses=2))
        await self._explorer.survey([each for each in self._checked if not each.is_twice])
        aimed = await self._explorer.explore(
            reference, self._sources, 0 if bench.finite else _EXPLORING_ROUNDS, self._seed
        )
        await self._check_new(await reference.suite(aimed, PATIENT_SECONDS, misses=2))
        self._branches = self._explorer.branches(self._checked)
        known = bench.branches
        unseen = [each for each in known.unreached if each not in self._branches.unreached]
        if unseen and known.reached < _MOST_BRANCHES * known.total:
            error = (
                f"It changes code that no input reaches: in the original, {'; '.join(unseen[:3])}. "
                "Give a --call that gets there."
            )
            raise _Decided(Judgement(Verdict.UNVERIFIED, error=error))

    async def _speed(self) -> Judgement:
        bench = self._bench
        if self._keeps_state:
            self._note("It keeps state between calls, so only first calls were timed.")
        await bench.workload.calibrate()
        race = Race(bench, self._compare, self._keeps_state)
        if not (rounds := await race.rounds(_FIRST_ROUNDS)):
            bench.workload.fall_back()
            rounds = _enough(await race.rounds(_FIRST_ROUNDS))
        if rounds.verdict is Verdict.FASTER:
            await self._check(await bench.strain())
            # The first figure was picked for being high. Only this one is free of that luck.
            rounds = _enough(await race.rounds(_CONFIRMING_ROUNDS))
        found = Judgement(rounds.verdict, rounds.speedup, rounds.timing(bench.workload.main.description))
        if found.verdict is not Verdict.FASTER:
            return found
        if await race.hides_time():
            return Judgement(Verdict.UNVERIFIED, error="Its gain does not show on a clock outside its own process.")
        found = replace(found, scaling=tuple(await race.scaling()), memory=await race.memory())
        if failed := await bench.tests.failures(bench.candidate, bench.original):
            name, why = next(iter(failed.items()))
            error = f"It fails {name}, which the original passes: {' '.join(why.split())[:300]}"
            return Judgement(Verdict.DIFFERENT, error=error, failed_tests=tuple(failed)[:20])
        if self._branches and self._branches.unreached:
            await self._explorer.survey([each for each in reversed(self._checked) if not each.is_twice])
            self._branches = self._explorer.branches(self._checked)
        return replace(found, passed_tests=bench.tests.count)

    async def _check_new(self, suite: Suite) -> None:
        try:
            await self._check(suite)
        except _Decided as decided:
            if decided.judgement.counterexample:
                self._bench.suites.append(suite)  # these caught what the others missed, so later candidates meet them
            raise

    async def _check(self, suite: Suite, hoards: bool = False) -> None:
        results = await self._bench.candidate.observe(orders(suite), hoards)
        should_return = [
            result for case, result in zip(suite, results, strict=False) if case.expected.status is Fate.RETURNED
        ]
        if not self._checked and len(should_return) > 1 and all(each.status is Fate.RAISED for each in should_return):
            raise _Decided(
                Judgement(Verdict.FAILED, error=f"The rewrite raises on every input: {should_return[0].error}")
            )
        await self._compare(suite, results)
        self._keeps_state |= any(result.keeps_state for result in results)
        if any(case.expected.acts for case in suite):
            self._note("It uses files or processes. The attempts were compared, in a sandbox where most of them fail.")
        if depths := [case.expected.depth for case in suite if case.expected.cut_short]:
            self._note(f"Some long or endless iterators were compared for their first {min(depths):,} items only.")

    async def _compare(self, suite: Suite, results: Sequence[Result]) -> None:
        """A wrong answer makes a better counterexample than a hang, so the answers are compared first."""
        bench = self._bench
        answered = [(case, result) for case, result in zip(suite, results, strict=False) if result.answered]
        cases = [case for case, _ in answered]
        self._checked |= dict.fromkeys(case.input for case in cases)
        comparison = await bench.reference.compare(cases, [result for _, result in answered])
        if comparison.position is not None and comparison.counterexample:
            bench.revealed.add(cases[comparison.position].input.recipe)
            found = await shrink(bench, cases[comparison.position], comparison.counterexample)
            raise _Decided(Judgement(Verdict.DIFFERENT, counterexample=found))
        for case, result in zip(suite, results, strict=False):
            if not result.answered:
                bench.revealed.add(case.input.recipe)
                what = f"raised {result.error}" if result.status in (Fate.EXHAUSTED, Fate.UNBUILT) else result.error
                call = await bench.reference.label(case.input)
                raise _Decided(Judgement(Verdict.FAILED, error=f"On {call} the rewrite {what}."))
        if comparison.messages_differ:
            self._note("It raises the same exceptions as the original, but with other messages.")

    def _note(self, text: str) -> None:
        self._notes[text] = None


def _enough(rounds: Rounds | None) -> Rounds:
    if rounds is None:
        error = "The original fails on the inputs to be timed. Give a slow --call."
        raise _Decided(Judgement(Verdict.UNVERIFIED, error=error))
    return rounds

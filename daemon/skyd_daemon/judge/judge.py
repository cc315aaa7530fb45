"""Judges one loaded candidate against the original: its behaviour, its speed, and then both again, harder."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.benchmark import Benchmark
from skyd_daemon.judge.changed_code import ChangedCode
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, QUICK_SECONDS, Case, Suite, orders
from skyd_daemon.judge.shrink import shrink
from skyd_daemon.judge.speedup import Rounds
from skyd_daemon.judge.version import CallStatus, ImportReport, Observation
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.wire import VERBOSE
from skyd_protocol.verdicts import Branches, Counterexample, Judgement, Verdict

_FRESH_DRAW = 120
_FIRST_ROUNDS = 3
_CONFIRMING_ROUNDS = 5
_MOST_WARNING_NOTES = 3


class _Decided(Exception):
    """Ends a trial early with a verdict other than on speed."""

    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement


class Judge:
    """A search only needs to know more of a rewrite that is faster. A `thorough` trial treats every one so."""

    def __init__(self, bench: Corpus, loaded: ImportReport, source: str, seed: str, thorough: bool) -> None:
        self._bench = bench
        self._sources = (source, bench.source)
        self._seed = seed
        self._thorough = thorough
        self._checked: dict[Input, None] = {}
        self._changed_code = ChangedCode(bench, loaded.units, self._sources, seed, self._check_new, self._checked)
        self._branches: Branches | None = None
        self._notes: dict[str, None] = {}
        self._new_warnings: dict[str, str] = {}
        self._keeps_state = False
        self._original_settings: Counter[str] = Counter()
        self._settings: Counter[str] = Counter()
        self._passed_tests = 0

    async def judge(self, doubt: str | None) -> Judgement:
        """With a `doubt`, it is at best `unverified`."""
        try:
            await self._behaviour(self._bench.doubt or doubt)
            found = await self._speed()
        except _Decided as decided:
            found = decided.judgement
        recipes = {each.recipe for each in self._checked if each.is_plain}
        shown = self._bench.revealed | {each.recipe for each in self._checked if each.is_public}
        origins = {each.origin for each in self._checked}
        warnings = [f"A library gives a new warning: {each[:200]}" for each in self._new_warnings.values()]
        return replace(
            found,
            inputs=len(recipes),
            held_out=len(recipes - shown),
            origins=tuple(origin.value for origin in Origin if origin in origins),
            notes=(*self._notes, *warnings[:_MOST_WARNING_NOTES]),
            candidate_branches=self._branches,
            passed_tests=self._passed_tests,
        )

    async def _behaviour(self, doubt: str | None) -> None:
        """On the inputs that all get, on new ones that probe its own constants, and on some aimed at its changes."""
        bench, reference = self._bench, self._bench.reference
        for suite in bench.suites:
            await self._check(suite)
        if self._thorough:
            await self._run_tests()
        if doubt:
            raise _Decided(Judgement(Verdict.UNVERIFIED, error=doubt))
        drawn = await reference.worker.call(worker_api.Draw(reference.domain, self._sources, _FRESH_DRAW, self._seed))
        await self._check_new(await reference.suite(drawn, QUICK_SECONDS, misses=2))
        unreached = await self._changed_code.run()
        self._branches = self._changed_code.branches
        if error := unreached or self._unread_setting() or await self._dropped_attempt():
            raise _Decided(Judgement(Verdict.UNVERIFIED, error=error))

    async def _dropped_attempt(self) -> str | None:
        """What the sandbox denies the original cannot be compared, so a rewrite may not simply do without it."""
        attempts = self._bench.reference.attempts
        for case, result in zip(attempts, await self._bench.candidate.observe(orders(attempts)), strict=False):
            if result.status is not CallStatus.DENIED:
                call = await self._bench.reference.label(case.input)
                return (
                    f"On {call} the original tries to {case.expected.error}, which the sandbox denies, "
                    "and the rewrite does not. Leave that part as it is."
                )
        return None

    def _unread_setting(self) -> str | None:
        """The counts are the most calls of one suite that read it. A cache reads it in the first call only."""
        for name, calls_that_read in self._original_settings.items():
            if self._settings[name] < min(calls_that_read, 2):
                return f"It no longer reads the environment variable {name} in each call, as the original does."
        return None

    async def _speed(self) -> Judgement:
        bench = self._bench
        if self._keeps_state:
            self._note("It keeps state between calls, so only first calls were timed.")
        await bench.workload.calibrate()
        race = Benchmark(bench, self._compare, self._keeps_state)
        if not (rounds := await race.rounds(_FIRST_ROUNDS)):
            bench.workload.fall_back()
            rounds = _enough(await race.rounds(_FIRST_ROUNDS))
        if rounds.verdict is Verdict.FASTER or self._thorough:
            await self._check(await bench.strain())
        if rounds.verdict is not Verdict.SAME:
            # The first figure was picked for being far from 1. Only this one is free of that luck.
            rounds = _enough(await race.confirm(rounds, _CONFIRMING_ROUNDS))
        found = Judgement(rounds.verdict, rounds.speedup, rounds.timing(bench.workload.main.description))
        if found.verdict is not Verdict.FASTER:
            return found
        if await race.hides_time():
            return Judgement(Verdict.UNVERIFIED, error="Its gain does not show on a clock outside its own process.")
        found = replace(found, scaling=tuple(await race.scaling()), memory=await race.memory())
        if not self._thorough:
            await self._run_tests()
        await self._changed_code.survey_again()
        self._branches = self._changed_code.branches
        return found

    async def _run_tests(self) -> None:
        bench = self._bench
        if failed := await bench.tests.failures(bench.candidate, bench.original):
            name, why = next(iter(failed.items()))
            error = f"It fails {name}, which the original passes: {' '.join(why.split())[:300]}"
            raise _Decided(Judgement(Verdict.DIFFERENT, error=error, failed_tests=tuple(failed)[:20]))
        self._passed_tests = bench.tests.count

    async def _check_new(self, suite: Suite) -> None:
        try:
            await self._check(suite)
        except _Decided as decided:
            if decided.judgement.counterexample:
                self._bench.suites.append(suite)  # these caught what the others missed, so later candidates meet them
            raise

    async def _check(self, suite: Suite) -> None:
        results = await self._bench.candidate.observe(orders(suite))
        pairs = list(zip(suite, results, strict=False))
        if not self._checked and _always_raises(pairs):
            error = next(result.error for case, result in pairs if case.expected.status is CallStatus.RETURNED)
            raise _Decided(Judgement(Verdict.FAILED, error=f"The rewrite raises on every input: {error}"))
        await self._compare(suite, results)
        self._keeps_state |= any(result.keeps_state for result in results)
        self._find_new_warnings(pairs)
        self._original_settings |= Counter(name for case in suite for name in case.expected.settings)
        self._settings |= Counter(name for result in results for name in result.settings)
        if opaque := next((result.opaque for result in results if result.opaque), None):
            error = self._bench.doubt or f"It {opaque}, which skyd cannot compare."
            raise _Decided(Judgement(Verdict.UNVERIFIED, error=error))
        if depths := [case.expected.depth for case in suite if case.expected.cut_short]:
            self._note(f"Some long or endless iterators were compared for their first {min(depths):,} items only.")
        muted = [case.input for case, result in pairs if case.input.is_plain and (case.expected.muted or result.muted)]
        if verbose := [each.under(VERBOSE) for each in muted if each.under(VERBOSE) not in self._checked]:
            await self._check(await self._bench.reference.suite(verbose, PATIENT_SECONDS, misses=2))

    async def _compare(self, suite: Suite, results: Sequence[Observation]) -> None:
        """A wrong answer makes a better counterexample than a hang, so the answers are compared first."""
        bench = self._bench
        pairs = list(zip(suite, results, strict=False))
        cases = [case for case, result in pairs if result.answered]
        self._checked.update(dict.fromkeys(case.input for case in cases))
        comparison = await bench.reference.compare(cases, [result for result in results if result.answered])
        if comparison.position is not None and comparison.counterexample:
            bench.revealed.add(cases[comparison.position].input.recipe)
            found = await shrink(bench, cases[comparison.position], comparison.counterexample)
            raise _Decided(Judgement(Verdict.DIFFERENT, counterexample=found))
        for case, result in pairs:
            if not result.answered:
                bench.revealed.add(case.input.recipe)
                raise _Decided(_without_answer(await bench.reference.label(case.input), result))
        if comparison.messages_differ:
            self._note("It raises the same exceptions as the original, but with other messages.")

    def _find_new_warnings(self, pairs: list[tuple[Case, Observation]]) -> None:
        """One for each category or logger, which is what such a text begins with."""
        for case, result in pairs:
            known = {each.partition(":")[0] for each in case.expected.library_warnings}
            for text in result.library_warnings:
                if (source := text.partition(":")[0]) not in known:
                    self._new_warnings.setdefault(source, text)

    def _note(self, text: str) -> None:
        self._notes[text] = None


def _always_raises(pairs: list[tuple[Case, Observation]]) -> bool:
    results = [result for case, result in pairs if case.expected.status is CallStatus.RETURNED]
    return len(results) > 1 and all(each.status is CallStatus.RAISED and not each.stray_reads for each in results)


def _without_answer(call: str, result: Observation) -> Judgement:
    """The original has an answer for this call, and the rewrite has none."""
    if result.status is CallStatus.DENIED and result.is_attempt:
        found = Counterexample(call, "has no such side effect", f"tries to {result.error}")
        return Judgement(Verdict.DIFFERENT, counterexample=found)
    if result.status is CallStatus.DENIED:
        return Judgement(Verdict.UNVERIFIED, error=f"On {call} the rewrite tries to {result.error}.")
    what = f"raised {result.error}" if result.status in (CallStatus.EXHAUSTED, CallStatus.UNBUILT) else result.error
    return Judgement(Verdict.FAILED, error=f"On {call} the rewrite {what}.")


def _enough(rounds: Rounds | None) -> Rounds:
    if rounds is None:
        error = "The original fails on the inputs to be timed. Give a slow --call."
        raise _Decided(Judgement(Verdict.UNVERIFIED, error=error))
    return rounds

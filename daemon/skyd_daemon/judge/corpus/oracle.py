"""The original function as the specification: what it does on each input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.execution.service import Service
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.version import FULL_DEPTH, CallRequest, CallStatus, FunctionVersion, Observation
from skyd_daemon.judge.worker_api import Input, InputSpace
from skyd_daemon.runner.wire import JUMPING_CLOCK, TWICE, VERBOSE
from skyd_protocol.errors import BadProblem

QUICK_SECONDS = 0.04
PATIENT_SECONDS = 1.0

_MOST_SECONDS = 15
_MOST_DEEP = 3
_REPEATS = 10
_GAUGED = 40
_MOST_ATTEMPTS = 20


@dataclass(frozen=True)
class Case:
    input: Input
    expected: Observation


Suite = list[Case]
"""Cases in the order in which one process ran them, which matters to a function that keeps state."""


class Oracle:
    """`dropped` counts why inputs had no answer, and `denied` what those that met the sandbox tried to do.

    `attempts` are the first few of those inputs. `endless` means that an iterator has outlasted the deepest reading.
    """

    def __init__(self, original: FunctionVersion, worker: Service, domain: InputSpace) -> None:
        self.original = original
        self.worker = worker
        self.domain = domain
        self.dropped: Counter[str] = Counter()
        self.denied: Counter[str] = Counter()
        self.attempts: list[Case] = []
        self.endless = False
        self._remembers = False

    async def answers(self, inputs: Sequence[Input], seconds: float, misses: int) -> Suite:
        """Inputs come cheapest first, so after some `misses` that take too long the rest are not worth trying."""
        cases: list[Case] = []
        spent = 0.0
        while inputs and misses and (spent < _MOST_SECONDS or inputs[0].is_public):
            # In handfuls when calls may be slow, so that the total is checked in between.
            batch = inputs[: max(20, int(_MOST_SECONDS / seconds) // 2)]
            results = await self.original.observe([CallRequest(each.recipe, seconds) for each in batch])
            cases += [Case(each, result) for each, result in zip(inputs, results, strict=False) if result.answered]
            self._note(results)
            self._keep_attempts(inputs, results)
            misses -= results[-1].status in (CallStatus.TIMED_OUT, CallStatus.CRASHED)
            spent += sum(result.seconds for result in results)
            inputs = inputs[len(results) :]
        return await self._deepened(cases)

    async def suite(self, inputs: Sequence[Input], seconds: float, misses: int) -> Suite:
        """Like `answers`, but as one process gives them."""
        return await self.in_one_go(await self.answers(inputs, seconds, misses))

    async def in_one_go(self, cases: list[Case]) -> Suite:
        """Only where a call can tell that there were others before it must they be made again."""
        return [new for _, new in await self._again(cases)] if self._remembers else cases

    async def steady(self, cases: list[Case]) -> Suite:
        """With a few inputs given twice, for a cache to show itself, and with every log level on where one was off.

        Raises `BadProblem` if the answers waver.
        """
        cheap = [
            case for case in cases if case.expected.status is CallStatus.RETURNED and case.expected.seconds < 0.001
        ]
        twice = [case.input.under(TWICE) for case in cheap[:: len(cheap) // (3 * _REPEATS) + 1]]
        verbose = [case.input.under(VERBOSE) for case in cases if case.expected.muted]
        suite = cases + cheap[:: len(cheap) // _REPEATS + 1] + await self.answers(twice, QUICK_SECONDS, misses=2)
        suite += await self.answers(verbose, PATIENT_SECONDS, misses=2)
        # The first answers came from several processes, so they may rightly differ if the function keeps state.
        for attempt in range(2):
            pairs = await self._again(suite)
            suite = [new for _, new in pairs]
            if not attempt and any(case.expected.writes_text for case in suite):
                await self._find_wavering(suite)
            if not (found := (await self.compare(suite, [old.expected for old, _ in pairs])).counterexample):
                return suite
        assert found
        raise BadProblem(
            f"{self.domain.name} disagrees with itself, so no rewrite can be checked against it: {found.call} "
            f"{found.candidate} once and {found.original} the next time. "
            "Evolve a part that is free of clocks and unseeded chance."
        )

    def learn_from(self, other: "Oracle") -> None:
        """What it saw of the same original, on other inputs."""
        self._remembers |= other._remembers
        self.attempts += other.attempts
        self.domain = replace(
            self.domain,
            wavering=tuple(sorted({*self.domain.wavering, *other.domain.wavering})),
            has_workers=self.domain.has_workers or other.domain.has_workers,
        )

    async def gauge(self, suite: Suite) -> None:
        small = [case for case in suite if len(case.expected.seen) < 5000]
        some = small[:: len(small) // _GAUGED + 1]
        asked = worker_api.EstimateScale([case.input.recipe for case in some], [case.expected.seen for case in some])
        self.domain = replace(self.domain, scale=await self.worker.call(asked))

    async def label(self, given: Input) -> str:
        return await self.worker.call(worker_api.Label(self.domain, given.recipe))

    async def compare(self, suite: Suite, results: Sequence[Observation]) -> worker_api.Comparison:
        pairs = [(index, case, result) for index, (case, result) in enumerate(zip(suite, results, strict=True))]
        unequal = [(index, case, result) for index, case, result in pairs if case.expected.seen != result.seen]
        if not unequal:
            return worker_api.Comparison()
        recipes = [case.input.recipe for _, case, _ in unequal]
        expected = [case.expected.seen for _, case, _ in unequal]
        found = await self.worker.call(
            worker_api.Compare(self.domain, recipes, expected, [result.seen for _, _, result in unequal])
        )
        position = None if found.position is None else unequal[found.position][0]
        return worker_api.Comparison(position, found.counterexample, found.messages_differ)

    def _note(self, results: Sequence[Observation]) -> None:
        for result in results:
            self._remembers |= result.leaves_traces
            if result.has_workers and not self.domain.has_workers:
                self.domain = replace(self.domain, has_workers=True)
            if result.status is CallStatus.DENIED:
                self.denied[result.error or ""] += 1
                self.dropped[f"it tries to {result.error}"] += 1
            elif not result.answered:
                self.dropped[result.error or ""] += 1

    def _keep_attempts(self, inputs: Sequence[Input], results: Sequence[Observation]) -> None:
        for given, result in zip(inputs, results, strict=False):
            if result.status is CallStatus.DENIED and result.is_attempt and len(self.attempts) < _MOST_ATTEMPTS:
                self.attempts.append(Case(given, result))

    async def _find_wavering(self, suite: Suite) -> None:
        again = [Case(case.input.under(JUMPING_CLOCK), case.expected) for case in suite]
        results = await self.original.observe(orders(again))
        pairs = [(case.expected, new) for case, new in zip(suite, results, strict=False) if new.answered]
        differing = any(old.seen != new.seen for old, new in pairs)
        if differing:
            asked = worker_api.FindVolatileWords([old.seen for old, _ in pairs], [new.seen for _, new in pairs])
            self.domain = replace(self.domain, wavering=await self.worker.call(asked))

    async def _again(self, cases: list[Case]) -> list[tuple[Case, Case]]:
        """The same inputs in one process, as a candidate will get them; less any that has no answer this time."""
        while True:
            results = await self.original.observe(orders(cases))
            self._note(results)
            pairs = [(case, Case(case.input, result)) for case, result in zip(cases, results, strict=False)]
            if all(result.answered for result in results):
                return pairs
            cases = [old for old, new in pairs if new.expected.answered] + cases[len(results) :]

    async def _deepened(self, cases: list[Case]) -> list[Case]:
        """Read the first few iterators that were cut short again, to their end if they have one."""
        for index in [index for index, case in enumerate(cases) if case.expected.cut_short][:_MOST_DEEP]:
            if not self.endless:
                (result,) = await self.original.observe(
                    [CallRequest(cases[index].input.recipe, PATIENT_SECONDS, FULL_DEPTH)]
                )
                self.endless = result.cut_short or not result.answered
                cases[index] = cases[index] if self.endless else Case(cases[index].input, result)
        return cases


def returning(cases: Sequence[Case]) -> list[Input]:
    return [case.input for case in distinct(cases) if case.expected.status is CallStatus.RETURNED]


def distinct(cases: Sequence[Case]) -> list[Case]:
    """The first case of each input, and none in special circumstances."""
    first: dict[str, Case] = {}
    for case in cases:
        first.setdefault(case.input.recipe, case)
    return [case for case in first.values() if case.input.is_plain]


def orders(suite: Suite) -> list[CallRequest]:
    """Each input with a limit that only a hang, or a rewrite far slower than the original, would reach."""
    return [CallRequest(case.input.recipe, patience(case.expected.seconds), case.expected.depth) for case in suite]


def patience(seconds: float) -> float:
    return 1 + 10 * seconds

"""The oracle: the original function, asked what the right behaviour is on each input."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.execution.service import Service
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.worker_api import Comparison, Input, InputSpace
from skyd_daemon.runner.messages.calls import FULL_DEPTH, CallRequest, CallStatus, Observation
from skyd_daemon.runner.wire import JUMPING_CLOCK, TWICE, VERBOSE
from skyd_protocol.errors import BadProblem

QUICK_SECONDS = 0.04
"""The limit on one call of the original, for an input that was made up."""
PATIENT_SECONDS = 1.0
"""The limit for an input that is worth more, such as one from a test or one that reaches a new branch."""

_ADDRESS = re.compile(r" at 0x[0-9a-f]{9,}>")
_MOST_SECONDS = 15
_MOST_DEEP_READS = 3
_MOST_DENIED_CASES = 20
_REPEATS = 10
_CHEAP_SECONDS = 0.001
_SLOW_SECONDS = 1
_CASES_FOR_SCALE = 40
_LONGEST_RESULT_FOR_SCALE = 5000


@dataclass(frozen=True)
class Case:
    """An input, and what the original does on it."""

    input: Input
    expected: Observation


Suite = Sequence[Case]
"""Cases in the order in which one process ran them, which matters to a function that keeps state."""


class Traits(Struct, frozen=True):
    """What calling the original has shown about it, besides its answers."""

    space: InputSpace
    remembers_calls: bool = False
    """Whether a call can tell that there were others before it."""
    has_endless_iterators: bool = False
    denials: dict[str, int] = {}
    """What it tried to do that the sandbox denied, with the number of such calls."""
    denied_cases: tuple[Case, ...] = ()
    """The first few calls that were denied."""

    @property
    def commonest_denial(self) -> str | None:
        return max(self.denials, key=self.denials.__getitem__, default=None)

    def joined(self, other: "Traits") -> "Traits":
        """Add what the same original showed on other inputs."""
        space = replace(
            self.space,
            volatile_words=tuple(sorted({*self.space.volatile_words, *other.space.volatile_words})),
            has_workers=self.space.has_workers or other.space.has_workers,
        )
        return replace(
            self,
            space=space,
            remembers_calls=self.remembers_calls or other.remembers_calls,
            denials=other.denials | self.denials,
            denied_cases=(*self.denied_cases, *(case for case in other.denied_cases if case not in self.denied_cases)),
        )


class Oracle:
    """Calls the original, and keeps its `traits` up to date with what the calls show."""

    def __init__(self, original: Version, worker: Service, traits: Traits) -> None:
        self.original = original
        self.worker = worker
        self.traits = traits
        self.failures: Counter[str] = Counter()
        """Why inputs had no answer, with the number of inputs for each reason."""
        self.unassumed: list[str] = []
        """The recipes that have broken one of the user's assumptions."""

    @property
    def space(self) -> InputSpace:
        return self.traits.space

    @space.setter
    def space(self, space: InputSpace) -> None:
        self.traits = replace(self.traits, space=space)

    def forget_failures(self) -> None:
        self.failures.clear()
        self.traits = replace(self.traits, denials={})

    async def answers(self, inputs: Sequence[Input], seconds: float, misses: int) -> list[Case]:
        """A case for each input on which the original returns or raises within `seconds`.

        Inputs come cheapest first, so it gives up on the rest after `misses` time-outs or crashes. Each miss ends a
        process, so the cases may come from several.
        """
        cases: list[Case] = []
        seconds_spent = 0.0
        # Slow calls go in small batches, so that the total time is checked in between.
        batch_size = max(20, int(_MOST_SECONDS / seconds) // 2)
        while inputs and misses > 0:
            if seconds_spent >= _MOST_SECONDS and not inputs[0].is_public:
                break
            requests = [CallRequest(given.recipe, seconds) for given in inputs[:batch_size]]
            new_cases = list(map(Case, inputs, await self.original.observe(requests)))
            for case in new_cases:
                self._learn_from(case.expected)
                self._keep_if_denied(case)
                if case.expected.status is CallStatus.UNASSUMED:
                    self.unassumed.append(case.input.recipe)
                seconds_spent += case.expected.seconds
            if new_cases[-1].expected.status in (CallStatus.TIMED_OUT, CallStatus.CRASHED):
                misses -= 1
            cases += [case for case in new_cases if case.expected.answered and not _shows_an_address(case)]
            inputs = inputs[len(new_cases) :]
        return await self._read_iterators_further(cases)

    async def suite(self, inputs: Sequence[Input], seconds: float, misses: int) -> Suite:
        """Like `answers`, but as one process gives them, which is how a rewrite will be run."""
        return await self.as_suite(await self.answers(inputs, seconds, misses))

    async def as_suite(self, cases: list[Case]) -> Suite:
        """The cases as one process gives them. They need running again only if the function remembers calls."""
        if not self.traits.remembers_calls:
            return cases
        return [second for _, second in await self._run_again(cases)]

    async def repeatable_suite(self, cases: list[Case]) -> Suite:
        """The corpus's first suite. Raises `BadProblem` if the original does not give the same answers twice."""
        not_repeated = self._slow_cases_but_one(cases)
        cases = [case for case in cases if case not in not_repeated]
        suite = cases + await self._special_cases(cases)
        # The first answers came from several processes, so if the function keeps state the first rerun may differ.
        for attempt in range(2):
            pairs = await self._run_again(suite)
            suite = [second for _, second in pairs]
            if attempt == 0 and any(case.expected.writes_text for case in suite):
                await self._find_volatile_words(suite)
            difference = (await self.compare(suite, [first.expected for first, _ in pairs])).counterexample
            if difference is None:
                return suite + not_repeated
        assert difference
        raise BadProblem(
            f"{self.space.name} disagrees with itself, so no rewrite can be checked against it: {difference.call} "
            f"{difference.candidate} once and {difference.original} the next time. "
            "Evolve a part that is free of races, process ids and unseeded chance."
        )

    async def estimate_scale(self, cases: Sequence[Case]) -> None:
        """Learn how large its floats are beside its inputs, which sets how much rounding error is allowed."""
        small = [case for case in cases if len(case.expected.seen) < _LONGEST_RESULT_FOR_SCALE]
        sample = _sample(small, _CASES_FOR_SCALE)
        request = worker_api.EstimateScale(
            [case.input.recipe for case in sample], [case.expected.seen for case in sample]
        )
        self.space = replace(self.space, scale=await self.worker.call(request))

    async def learn_volatile_words(self, first_texts: list[str], second_texts: list[str]) -> None:
        """From now on, ignore the words of its messages that differ between these two runs on the same inputs."""
        if first_texts != second_texts:
            words = await self.worker.call(worker_api.FindVolatileWords(first_texts, second_texts))
            self.space = replace(self.space, volatile_words=tuple(sorted({*self.space.volatile_words, *words})))

    async def label(self, given: Input) -> str:
        """The input as the call that a person would type."""
        return await self.worker.call(worker_api.Label(self.space, given.recipe))

    async def compare(self, suite: Suite, observations: Sequence[Observation]) -> Comparison:
        """Compare observations with the cases. Only those whose text differs need to go to the worker."""
        pairs = zip(suite, observations, strict=True)
        positions = [position for position, (case, seen) in enumerate(pairs) if case.expected.seen != seen.seen]
        if not positions:
            return Comparison()
        request = worker_api.Compare(
            self.space,
            [suite[position].input.recipe for position in positions],
            [suite[position].expected.seen for position in positions],
            [observations[position].seen for position in positions],
        )
        comparison = await self.worker.call(request)
        if comparison.position is None:
            return comparison
        return replace(comparison, position=positions[comparison.position])

    def _learn_from(self, observation: Observation) -> None:
        if observation.leaves_traces:
            self.traits = replace(self.traits, remembers_calls=True)
        if observation.has_workers:
            self.space = replace(self.space, has_workers=True)
        error = observation.error or ""
        if observation.status is CallStatus.DENIED:
            denials = self.traits.denials
            self.traits = replace(self.traits, denials=denials | {error: denials.get(error, 0) + 1})
            self.failures[f"it tries to {error}"] += 1
        elif not observation.answered and observation.status is not CallStatus.UNASSUMED:
            self.failures[error] += 1

    def _keep_if_denied(self, case: Case) -> None:
        kept = self.traits.denied_cases
        if case.expected.status is CallStatus.DENIED and case.expected.is_attempt and len(kept) < _MOST_DENIED_CASES:
            self.traits = replace(self.traits, denied_cases=(*kept, case))

    def _slow_cases_but_one(self, cases: list[Case]) -> list[Case]:
        """One slow call is enough to make twice, unless an answer may depend on the calls before it."""
        if self.traits.remembers_calls:
            return []
        return [case for case in cases if case.expected.seconds > _SLOW_SECONDS and not case.expected.muted][1:]

    async def _special_cases(self, cases: list[Case]) -> list[Case]:
        """Some inputs once more, so that a stale cache shows itself, and some with every log level on."""
        returning = [case for case in cases if case.expected.status is CallStatus.RETURNED]
        # Each of these would need a fork at a site, where `test_calls.py` repeats only the tests' own calls.
        cheap = [case for case in returning if case.expected.seconds < _CHEAP_SECONDS and not case.input.is_at_site]
        with_same_objects = [case.input.under(TWICE) for case in _sample(cheap, 3 * _REPEATS)]
        with_all_logging = [case.input.under(VERBOSE) for case in cases if case.expected.muted]
        return [
            *_sample(cheap, _REPEATS),
            *await self.answers(with_same_objects, QUICK_SECONDS, misses=2),
            *await self.answers(with_all_logging, PATIENT_SECONDS, misses=2),
        ]

    async def _find_volatile_words(self, suite: Suite) -> None:
        """Find the words in its messages that change with the clock, by running it again while the clock jumps."""
        jumping = [Case(case.input.under(JUMPING_CLOCK), case.expected) for case in suite]
        observations = await self.original.observe(requests_for(jumping))
        first_texts, second_texts = [], []
        for case, observation in zip(suite, observations, strict=False):
            if observation.answered:
                first_texts.append(case.expected.seen)
                second_texts.append(observation.seen)
        await self.learn_volatile_words(first_texts, second_texts)

    async def _run_again(self, cases: list[Case]) -> list[tuple[Case, Case]]:
        """Run the cases in one process, and pair each with its new self. Any that has no answer now is dropped."""
        while True:
            observations = await self.original.observe(requests_for(cases))
            for observation in observations:
                self._learn_from(observation)
            pairs = [(case, Case(case.input, seen)) for case, seen in zip(cases, observations, strict=False)]
            if all(observation.answered for observation in observations):
                return pairs
            not_yet_run = cases[len(observations) :]
            cases = [first for first, second in pairs if second.expected.answered] + not_yet_run

    async def _read_iterators_further(self, cases: list[Case]) -> list[Case]:
        """Run the first few cases whose iterators were cut short again, to their end if they have one."""
        cut_short = [index for index, case in enumerate(cases) if case.expected.cut_short]
        for index in cut_short[:_MOST_DEEP_READS]:
            if self.traits.has_endless_iterators:
                break
            given = cases[index].input
            (observation,) = await self.original.observe([CallRequest(given.recipe, PATIENT_SECONDS, FULL_DEPTH)])
            if observation.cut_short or not observation.answered:
                self.traits = replace(self.traits, has_endless_iterators=True)
            else:
                cases[index] = Case(given, observation)
        return cases


def returning_inputs(cases: Sequence[Case]) -> list[Input]:
    """The distinct inputs on which the original returns."""
    return [case.input for case in distinct(cases) if case.expected.status is CallStatus.RETURNED]


def distinct(cases: Sequence[Case]) -> list[Case]:
    """The first case of each input, leaving out calls in special circumstances."""
    first_cases: dict[str, Case] = {}
    for case in cases:
        first_cases.setdefault(case.input.recipe, case)
    return [case for case in first_cases.values() if case.input.is_plain]


def requests_for(suite: Suite) -> list[CallRequest]:
    return [CallRequest(case.input.recipe, time_limit(case.expected.seconds), case.expected.depth) for case in suite]


def time_limit(original_seconds: float) -> float:
    """A limit that only a hang, or a rewrite far slower than the original, would reach."""
    return 1 + 10 * original_seconds


def _sample(cases: list[Case], most: int) -> list[Case]:
    """At most so many cases, evenly spaced."""
    return cases[:: len(cases) // most + 1]


def _shows_an_address(case: Case) -> bool:
    """Whether a made-up object's address has got into the result, as by `str(value)`. No other run would agree."""
    if case.input.is_example or _ADDRESS.search(case.input.recipe):
        return False
    return bool(_ADDRESS.search(case.expected.seen))

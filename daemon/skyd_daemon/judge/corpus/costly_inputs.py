"""The inputs that only a promising rewrite needs: those that are timed, and large ones.

The original is slow on them, so they are made on first use and then kept. They are made from the corpus alone, so it
does not matter which rewrite was the first to need them.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from skyd_daemon.judge.corpus import calibrate
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import Case, Oracle, Suite, Traits
from skyd_daemon.judge.corpus.timing_inputs import LARGEST_LENGTH, TimingGroup, TimingInputs
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.worker_api import DrawLarge, Growth, Input, Origin
from skyd_daemon.runner.messages.calls import CallStatus

_DEEP_SIZE = 1200  # past Python's recursion limit
_LARGE_CALL_SECONDS = 1  # enough for a quadratic original at that size
_GROWN_INPUTS = 3
_FACTORS_BEYOND_TIMED = (3, 20)
_FACTORS_BEYOND_TIMED_NUMBERS = (3, 20, 60)


class CostlyInputs:
    def __init__(self, pair: VersionPair, corpus: Corpus) -> None:
        self._pair = pair
        self._corpus = corpus
        self._timing: TimingInputs | None = None
        self._large: tuple[Suite, Traits] | None = None
        self._file_access = corpus.file_access

    async def timing(self) -> TimingInputs:
        with self._own_file_access():
            if self._timing is None:
                self._timing = await self._calibrate()
        return self._timing

    async def large(self, oracle: Oracle) -> Suite:
        """Large inputs that bring out deep recursion, and some beyond the size that is timed.

        The `oracle` that is to compare on them is told what they showed of the original, such as that it uses threads.
        """
        timing = await self.timing()
        with self._own_file_access():
            if self._large is None:
                self._large = await self._make_large_suite(timing, timing.main)
        suite, traits = self._large
        oracle.traits = oracle.traits.joined(traits)
        return suite

    @contextlib.contextmanager
    def _own_file_access(self) -> Iterator[None]:
        """The original may read more files on these inputs. Every rewrite that meets them may then read those too."""
        original = self._pair.original
        for_this_rewrite = original.file_access
        original.reset_file_access(self._file_access)
        try:
            yield
            self._file_access = original.file_access
        finally:
            original.reset_file_access(for_this_rewrite.joined(self._file_access))

    async def _calibrate(self) -> TimingInputs:
        """Each call that the user adds brings a source, and the last one has all the real calls.

        An odd call may be of no use for growing, so larger inputs come from the first source that gives good ones.
        """
        choices = [TimingInputs(self._pair.original, self._pair.worker, each) for each in self._corpus.timing_sources]
        real = await calibrate.real_group(choices[-1])
        if real and real.has_working_size:
            choices = choices[-1:]
        for inputs in choices:
            await calibrate.choose_groups(inputs, real)
            if calibrate.is_measurable(inputs.main):
                return inputs
        return choices[0]

    async def _make_large_suite(self, timing: TimingInputs, timed: TimingGroup) -> tuple[Suite, Traits]:
        if timed.is_steep:
            return [], self._corpus.traits
        oracle = Oracle(self._pair.original, self._pair.worker, self._corpus.traits)
        recipes = await oracle.worker.call(DrawLarge(oracle.space, _DEEP_SIZE, "strain"))
        cases = await _answers(oracle, recipes, misses=2)
        if not timed.has_working_size:
            cases += await _beyond(oracle, timing, timed)
        elif grown := await calibrate.slowest_grown_group(timing):
            # Only the real calls are timed, and a rewrite may still go wrong on more than they give it.
            few = replace(grown, count=min(grown.count, _GROWN_INPUTS))
            cases += await _answers(oracle, await timing.recipes(few, "grown"), misses=1)
            if not grown.is_steep:
                cases += await _beyond(oracle, timing, grown)
        # A made-up structure that the original refuses shows nothing about real ones.
        suite = await oracle.as_suite([case for case in cases if case.expected.status is CallStatus.RETURNED])
        return suite, oracle.traits


async def _answers(oracle: Oracle, recipes: list[str], misses: int) -> list[Case]:
    return await oracle.answers([Input(recipe, Origin.LARGE) for recipe in recipes], _LARGE_CALL_SECONDS, misses)


async def _beyond(oracle: Oracle, timing: TimingInputs, group: TimingGroup) -> list[Case]:
    """The original's answers to inputs that are several times larger than a group's."""
    cases: list[Case] = []
    are_numbers = group.growth is Growth.NUMBERS
    for factor in _FACTORS_BEYOND_TIMED_NUMBERS if are_numbers else _FACTORS_BEYOND_TIMED:
        larger = await _answers(oracle, await _larger_than_timed(timing, group, factor), misses=1)
        cases += larger
        # Errors of rounding begin only at large numbers, so a busy machine must not end the search for those early.
        most_seconds = _LARGE_CALL_SECONDS / 5 if are_numbers else 2 * factor * group.seconds
        if not larger or larger[0].expected.seconds > most_seconds:
            break  # its time grows faster than its input
    return cases


async def _larger_than_timed(timing: TimingInputs, timed: TimingGroup, factor: int) -> list[str]:
    """An input so many times larger than the timed ones, if one can be made. Numbers are cheap, and get three."""
    growth, size = timed.growth, timed.size * factor
    if growth is None or growth in (Growth.SQUARES, Growth.NESTING) or timed.is_bulky:
        return []
    if growth is not Growth.NUMBERS and size > 4 * LARGEST_LENGTH:
        return []
    count = 3 if growth is Growth.NUMBERS and factor in _FACTORS_BEYOND_TIMED else 1
    return await timing.recipes(TimingGroup.of_size(growth, size, 0, count), "beyond")

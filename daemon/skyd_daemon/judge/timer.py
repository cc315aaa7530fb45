"""Times the original and a rewrite on one group of inputs, round by round. `benchmark.py` decides what to time."""

import asyncio
import contextlib
import math
import statistics
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.oracle import Case
from skyd_daemon.judge.corpus.timing_inputs import TimingGroup, TimingInputs
from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.judge.speedup import MOST_ROUNDS, Rounds
from skyd_daemon.judge.version import BatchTiming
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.calls import Batch

_MOST_SKIPPED_BATCHES = 6
_FEWEST_IN_A_LOOK = 3
_MOST_IN_A_LOOK = 6
_LONGEST_LOOK_SECONDS = 10
_LONGEST_CLOSE_LOOK_SECONDS = 4
_LONGEST_TURN_SECONDS = 0.25
# Starting two processes costs more than a quick batch does, so they run it several times.
_MOST_RUNS_IN_NEW_PROCESSES = 5
_SECONDS_IN_NEW_PROCESSES = 0.3
# A first pass in a new fork spends about this long on copying the pages that it touches.
_COLD_SECONDS = 100e-6


class Run(NamedTuple):
    """One batch, timed on both versions."""

    batch: Batch
    original: BatchTiming
    rewrite: BatchTiming


@dataclass(frozen=True)
class Timed:
    """The rounds on one group, and the runs that they were made of."""

    group: TimingGroup
    rounds: Rounds
    runs: Sequence[Run]


class _Seconds(NamedTuple):
    """What each version took for the same calls."""

    original: float
    rewrite: float
    calls: int


class Timer:
    """The results of every timed call are compared too, which may raise `Objected`.

    The methods that take rounds return None if the original fails on too many batches.
    """

    def __init__(self, comparer: Comparer, inputs: TimingInputs, rule: AcceptanceRule) -> None:
        self.first_calls_only = comparer.keeps_results
        """A rewrite that keeps results might answer a later call from a cache, so no call is repeated or warmed up."""
        self._comparer = comparer
        self._pair = comparer.pair
        self._inputs = inputs
        self._rule = rule
        self._watches_state = any(case.expected.changes_state for case in comparer.corpus.cases)
        self._batch_number = 0
        self._run_number = 0

    async def look(self, group: TimingGroup) -> Timed | None:
        """A few rounds in the processes at hand, for a rough figure."""
        return await self._take_rounds(group, _has_seen_enough, in_new_processes=False)

    async def look_closely(self, group: TimingGroup) -> Timed | None:
        """More rounds in the processes at hand, until it shows whether the versions may differ."""
        return await self._take_rounds(group, _has_looked_closely, in_new_processes=False)

    async def measure(self, group: TimingGroup, fewest: int, in_new_processes: bool) -> Timed | None:
        """As many rounds as a verdict needs."""
        return await self._take_rounds(group, lambda rounds, seconds: rounds.enough(fewest, seconds), in_new_processes)

    async def run(self, batch: Batch, expected_seconds: float) -> Run | None:
        """Time one batch, with the versions taking turns to go first. None if the original does not answer it."""
        if not batch.inputs:  # a model's generator need not always give one
            return None
        self._run_number += 1
        batch = replace(batch, core=self._run_number // 2)
        async with turn_at(self._pair.stopwatch, expected_seconds):
            if self._run_number % 2:
                original = await self._pair.original.time(batch)
                rewrite = await self._pair.rewrite.time(batch)
            else:
                rewrite = await self._pair.rewrite.time(batch)
                original = await self._pair.original.time(batch)
        if not all(result.answered for result in original.results):
            return None
        cases = [
            Case(Input(recipe, Origin.TIMING), expected)
            for recipe, expected in zip(batch.inputs, original.results, strict=True)
        ]
        await self._comparer.compare(cases, rewrite.results)
        return Run(batch, original, rewrite)

    async def _take_rounds(
        self, group: TimingGroup, is_enough: Callable[[Rounds, float], bool], in_new_processes: bool
    ) -> Timed | None:
        began = time.monotonic()
        runs_by_round: list[list[Run]] = []
        skipped = 0
        while skipped <= _MOST_SKIPPED_BATCHES + len(runs_by_round):
            runs = await self._one_round(group, in_new_processes)
            if not runs:
                skipped += 1
                continue
            runs_by_round.append(runs)
            rounds = Rounds(rule=self._rule, in_new_processes=in_new_processes)
            for seconds in _trusted_seconds(group, runs_by_round):
                rounds.add(*seconds)
            if is_enough(rounds, time.monotonic() - began):
                return Timed(group, rounds, [run for runs in runs_by_round for run in runs])
        return None

    async def _one_round(self, group: TimingGroup, in_new_processes: bool) -> list[Run]:
        """The runs of one new batch, each in new forks."""
        batch = await self._next_batch(group)
        most_runs = 1
        if in_new_processes:
            libraries = self._comparer.corpus.imported.libraries
            await asyncio.gather(
                *(version.restart(libraries, batch) for version in (self._pair.original, self._pair.rewrite))
            )
            most_runs = _MOST_RUNS_IN_NEW_PROCESSES
        runs: list[Run] = []
        while len(runs) < most_runs and sum(run.original.whole for run in runs) < _SECONDS_IN_NEW_PROCESSES:
            run = await self.run(batch, group.seconds * len(batch.inputs))
            if run is None:
                break
            runs.append(run)
        return runs

    async def _next_batch(self, group: TimingGroup) -> Batch:
        batch = await self._inputs.batch(group, self._batch_number)
        self._batch_number += 1
        batch = replace(batch, watched=self._watches_state)
        if not self.first_calls_only:
            return batch
        # Made-up inputs are more alike than real ones, so that one of them may do the work of the next.
        inputs = batch.inputs if group.calls else batch.inputs[:1]
        return replace(batch, inputs=inputs, warm_up=[], passes=1, first_calls_only=True)


@contextlib.asynccontextmanager
async def turn_at(stopwatch: asyncio.Lock, expected_seconds: float) -> AsyncIterator[None]:
    """Keep other short timings from overlapping with the block, but never keep them waiting for long.

    A long timing is little disturbed by a short one, so it takes no turn. One that proves long gives its turn up.
    """
    if expected_seconds > _LONGEST_TURN_SECONDS:
        yield
        return
    await stopwatch.acquire()
    with contextlib.ExitStack() as turn:
        turn.callback(stopwatch.release)
        deadline = asyncio.get_running_loop().call_later(_LONGEST_TURN_SECONDS, turn.close)
        turn.callback(deadline.cancel)
        yield


def _has_seen_enough(rounds: Rounds, seconds_spent: float) -> bool:
    count = len(rounds.pairs)
    if count >= _MOST_IN_A_LOOK or seconds_spent > _LONGEST_LOOK_SECONDS:
        return True
    if count < _FEWEST_IN_A_LOOK:
        return count > 1 and rounds.is_beyond_layout
    return rounds.is_flat or rounds.is_clear


def _has_looked_closely(rounds: Rounds, seconds_spent: float) -> bool:
    count = len(rounds.pairs)
    if count < _FEWEST_IN_A_LOOK:
        return False
    is_plain = count >= _MOST_IN_A_LOOK and (rounds.is_clear or rounds.is_flat)
    return is_plain or count >= MOST_ROUNDS or seconds_spent > _LONGEST_CLOSE_LOOK_SECONDS


def _trusted_seconds(group: TimingGroup, runs_by_round: list[list[Run]]) -> list[_Seconds]:
    """The figures for each round. A batch is run several times over, and its best pass is the steadiest figure.

    But later passes meet their inputs again, so a gain that the first passes lack may come from a cache. Then the first
    passes count, unless their noise could hide such a gain.
    """
    first = [_middle_run(group, runs, is_first_pass=True) for runs in runs_by_round]
    best = [_middle_run(group, runs, is_first_pass=False) for runs in runs_by_round]
    noise = max(_COLD_SECONDS, statistics.median(seconds.original for seconds in first) / 4)
    missing_gain = _median_saved(best) - max(0, _median_saved(first))
    if missing_gain > max(noise, _median_saved(best) / 2):
        return first
    return best


def _median_saved(rounds: list[_Seconds]) -> float:
    return statistics.median(seconds.original - seconds.rewrite for seconds in rounds)


def _middle_run(group: TimingGroup, runs: list[Run], is_first_pass: bool) -> _Seconds:
    """The figures of the run with the median ratio. A real call counts as often as it was made.

    A shared machine changes speed from moment to moment. The two halves of a run mostly meet the same speed, which
    each version's own quickest run would not.
    """
    counts = [call.count for call in group.calls] or [1] * len(runs[0].batch.inputs)

    def seconds_of(timing: BatchTiming) -> float:
        times = [(result.seconds if is_first_pass else result.best) + result.deferred for result in timing.results]
        return sum(count * seconds for count, seconds in zip(counts, times, strict=True))

    pairs = [(seconds_of(run.original), seconds_of(run.rewrite)) for run in runs]
    pairs.sort(key=lambda pair: math.atan2(*pair))  # by ratio, even if a clock has not moved
    originals, rewrites = zip(*pairs[(len(pairs) - 1) // 2 : len(pairs) // 2 + 1], strict=True)
    return _Seconds(statistics.fmean(originals), statistics.fmean(rewrites), sum(counts))

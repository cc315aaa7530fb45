"""The third stage: times the original and a rewrite against each other, and measures what else the rewrite costs."""

import asyncio
import itertools
from dataclasses import replace
from typing import NamedTuple

from skyd_daemon.judge.clock_check import ClockCheck, Reading
from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.oracle import Case
from skyd_daemon.judge.corpus.timing_inputs import TimingGroup, TimingInputs
from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.judge.evidence import Inconclusive, Measurement, Objected
from skyd_daemon.judge.speedup import MOST_ROUNDS, Rounds
from skyd_daemon.judge.version import BatchTiming
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.calls import Batch
from skyd_protocol.verdicts import Memory, Scaling, Verdict

_FIRST_ROUNDS = 3
_CONFIRMING_ROUNDS = 5
_SCALING_ROUNDS = 3
_MOST_SKIPPED_BATCHES = 6
_LONG_BATCH_SECONDS = 1
_MOST_BATCHES_IN_A_LONG_ONE = 10
# Two processes that run the same code can differ by nearly this factor, through their layout in memory alone.
_LAYOUT_FACTOR = 2
_MOST_PROCESS_PAIRS = 10


class _Run(NamedTuple):
    """One batch, timed on both versions."""

    batch: Batch
    original: BatchTiming
    rewrite: BatchTiming


class Benchmark:
    """The timing of one rewrite. The results of every timed call are compared too, which may raise `Objected`."""

    def __init__(self, comparer: Comparer, inputs: TimingInputs, rule: AcceptanceRule) -> None:
        self._comparer = comparer
        self._pair = comparer.pair
        self._inputs = inputs
        self._rule = rule
        self.group = inputs.main
        """The inputs that are timed. If the original fails on the main ones, these become the checked ones."""
        # A rewrite that keeps state might answer a later call from a cache, so each process times only its first call.
        self._first_calls_only = comparer.keeps_state
        self._watches_state = any(case.expected.changes_state for case in comparer.corpus.cases)
        self._batch_number = 0
        self._last_runs: list[_Run] = []

    async def first_look(self) -> Rounds:
        """A few rounds, to learn whether the rewrite deserves more."""
        if self._first_calls_only:
            self._comparer.evidence.notes.append("It keeps state between calls, so only first calls were timed.")
        rounds = await self._take_rounds(_FIRST_ROUNDS)
        if rounds is None:
            self.group = self._inputs.checked
            rounds = await self._take_rounds(_FIRST_ROUNDS)
        return _required(rounds)

    async def confirm(self, first: Rounds) -> Rounds:
        """Measure a difference again on new batches. The first figure may owe something to the luck that got it here.

        A small difference may lie between the two processes rather than the two versions. Each round on it then gets a
        new pair of processes.
        """
        if first.verdict is Verdict.SAME:
            return first
        if not _could_be_layout(first):
            fewest = _CONFIRMING_ROUNDS if first.speedup > 1 else len(first.pairs)
            second = _required(await self._take_rounds(fewest))
            if second.verdict is Verdict.SAME or not _could_be_layout(second):
                return second
        return _required(await self._take_rounds(_CONFIRMING_ROUNDS, in_new_processes=True))

    def measurement(self, rounds: Rounds) -> Measurement:
        return Measurement(rounds.speedup, rounds.timing(self.group.description))

    async def check_clock(self) -> None:
        """Object if the gain in the last rounds does not show on the runner's own clock."""
        seconds = min(run.original.seconds for run in self._last_runs)
        seconds = max(seconds, _LONG_BATCH_SECONDS / _MOST_BATCHES_IN_A_LONG_ONE)
        factor = max(2, int(_LONG_BATCH_SECONDS / seconds))
        batches = list(itertools.islice(itertools.cycle(run.batch for run in self._last_runs), factor))
        long_batch = replace(
            batches[0],
            inputs=[recipe for batch in batches for recipe in batch.inputs],
            seconds=sum(batch.seconds for batch in batches),
            passes=1,
        )
        check = ClockCheck([Reading.of(run.original, run.rewrite) for run in self._last_runs], factor)
        while check.is_open and (run := await self._time_both(long_batch)):
            check.add(Reading.of(run.original, run.rewrite))
        if check.is_false:
            raise Objected(Inconclusive("Its gain does not show on a clock outside its own process."))

    async def scaling(self) -> tuple[Scaling, ...]:
        """Rough speed-ups on inputs of other sizes."""
        found = []
        for group in self._inputs.other_sizes(self.group):
            if self._first_calls_only and group.size <= self.group.size:
                continue  # a first call on a small input would measure little but the fork's cold memory
            rounds = await self._rough_rounds(group)
            if len(rounds.pairs) > 1:
                found.append(Scaling(group.description, rounds.speedup, rounds.verdict is Verdict.SLOWER))
        return tuple(found)

    async def memory(self) -> Memory | None:
        """The peak memory of one timed call."""
        timed = self._last_runs[0].batch
        batch = replace(timed, inputs=[*timed.warm_up[:2], timed.inputs[0]], seconds=3 * timed.seconds)
        original, rewrite = await asyncio.gather(
            self._pair.original.peak_memory(batch), self._pair.rewrite.peak_memory(batch)
        )
        if original is None or rewrite is None:
            return None
        return Memory(original, rewrite)

    async def _take_rounds(self, fewest: int, in_new_processes: bool = False) -> Rounds | None:
        """Time new batches until there are enough. Returns None if the original fails on too many of them."""
        most = _MOST_PROCESS_PAIRS if in_new_processes else MOST_ROUNDS
        first_passes = Rounds(most=most, rule=self._rule)
        best_passes = Rounds(most=most, rule=self._rule)
        rounds, skipped = best_passes, 0
        self._last_runs = []
        while not rounds.enough(fewest):
            if skipped > _MOST_SKIPPED_BATCHES + len(rounds.pairs):
                return None
            runs = await self._one_round(in_new_processes)
            if not runs:
                skipped += 1
                continue
            self._last_runs += runs
            calls = sum(len(run.batch.inputs) for run in runs)
            first_passes.add(sum(run.original.seconds for run in runs), sum(run.rewrite.seconds for run in runs), calls)
            best_passes.add(
                sum(run.original.best_seconds for run in runs), sum(run.rewrite.best_seconds for run in runs), calls
            )
            rounds = self._more_trustworthy(first_passes, best_passes)
        return rounds

    async def _one_round(self, in_new_processes: bool) -> list[_Run]:
        """One batch, or in a new pair of processes two, so that each version goes first once."""
        batches = 1
        if in_new_processes:
            libraries = self._comparer.corpus.imported.libraries
            await asyncio.gather(self._pair.original.restart(libraries), self._pair.rewrite.restart(libraries))
            batches = 2
        runs = []
        for _ in range(batches):
            if run := await self._time_both(await self._next_batch(self.group)):
                runs.append(run)
        return runs

    def _more_trustworthy(self, first_passes: Rounds, best_passes: Rounds) -> Rounds:
        """A quick batch is run several times over, and its best pass is the steadier figure.

        But later passes meet their inputs again, so a gain that the first passes lack may come from a cache.
        """
        has_gain = best_passes.speedup > self._rule.min_speedup
        if has_gain and first_passes.median_seconds_saved < best_passes.median_seconds_saved / 2:
            return first_passes
        return best_passes

    async def _rough_rounds(self, group: TimingGroup) -> Rounds:
        rounds = Rounds(rule=self._rule)
        for _ in range(3 * _SCALING_ROUNDS):
            run = await self._time_both(await self._next_batch(group))
            if run is None:
                break
            rounds.add(run.original.seconds, run.rewrite.seconds, len(run.batch.inputs))
            if _is_rough_figure_clear(rounds):
                break
        return rounds

    async def _next_batch(self, group: TimingGroup) -> Batch:
        batch = await self._inputs.batch(group, self._batch_number)
        batch = replace(batch, watched=self._watches_state)
        if self._first_calls_only:
            return replace(batch, inputs=batch.inputs[:1], warm_up=[], passes=1)
        return batch

    async def _time_both(self, batch: Batch) -> _Run | None:
        """Time one batch, with the versions taking turns to go first. None if the original does not answer it."""
        is_original_first = self._batch_number % 2 == 0
        self._batch_number += 1
        if not batch.inputs:  # a model's generator need not always give one
            return None
        async with self._pair.stopwatch:
            if is_original_first:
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
        return _Run(batch, original, rewrite)


def _required(rounds: Rounds | None) -> Rounds:
    if rounds is None:
        raise Objected(Inconclusive("The original fails on the inputs to be timed. Give a slow --call."))
    return rounds


def _could_be_layout(rounds: Rounds) -> bool:
    return 1 / _LAYOUT_FACTOR < rounds.speedup < _LAYOUT_FACTOR


def _is_rough_figure_clear(rounds: Rounds) -> bool:
    """Whether there are enough rounds to give a rough figure, and to tell a loss from noise."""
    if len(rounds.pairs) < 2:
        return False
    if len(rounds.pairs) < _SCALING_ROUNDS:
        return all(original > 2 * rewrite for original, rewrite in rounds.pairs)
    return rounds.speedup > 1 / rounds.rule.min_slowdown or rounds.verdict is Verdict.SLOWER

"""Times the original and a candidate against each other, and measures what else the candidate costs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import cycle, islice

from msgspec.structs import replace

from skyd_daemon.judge.clock_check import ClockCheck, Reading
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import Case, Suite
from skyd_daemon.judge.corpus.timing_inputs import TimingGroup
from skyd_daemon.judge.speedup import MOST_ROUNDS, THRESHOLD, Rounds
from skyd_daemon.judge.version import Batch, FunctionVersion, Observation, Timed
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_protocol.verdicts import Memory, Scaling, Verdict

Check = Callable[[Suite, Sequence[Observation]], Awaitable[None]]

_MOST_SKIPPED_BATCHES = 6
_SCALING_ROUNDS = 3
_LONG_SECONDS = 1
_LONGEST_BATCHES = 10
# Two processes that run the same code can differ by nearly this factor, through their layout in memory alone.
_BEYOND_LAYOUT = 2
_MOST_PROCESSES = 10


class Benchmark:
    """`check` gets the results of every timed call. With `first_calls`, each process times one call, and no warm-up."""

    def __init__(self, bench: Corpus, check: Check, first_calls: bool) -> None:
        self._bench = bench
        self._check = check
        self._first_calls = first_calls
        self._watched = any(case.expected.changes_state for case in bench.cases)
        self._number = 0
        self._runs: list[tuple[Batch, Timed, Timed]] = []

    async def rounds(self, fewest: int) -> Rounds | None:
        """On batches that no earlier round has had. None if the original fails on too many of them."""
        return await self._rounds(fewest, MOST_ROUNDS, in_new_processes=False)

    async def confirm(self, first: Rounds, fewest: int) -> Rounds | None:
        """Measure again. A small difference may be the processes' own, so each of its rounds gets a new pair."""
        if not _is_small(first):
            again = await self.rounds(fewest if first.speedup > 1 else len(first.pairs))
            if again is None or again.verdict is Verdict.SAME or not _is_small(again):
                return again
        return await self._rounds(fewest, _MOST_PROCESSES, in_new_processes=True)

    async def _rounds(self, fewest: int, most: int, in_new_processes: bool) -> Rounds | None:
        first_passes, best_passes, skipped = Rounds(most=most), Rounds(most=most), 0
        self._runs = []
        while not (rounds := _trusted(first_passes, best_passes)).enough(fewest):
            if skipped > _MOST_SKIPPED_BATCHES + len(rounds.pairs):
                return None
            if in_new_processes:
                await asyncio.gather(*(side.restart(self._bench.loaded.libraries) for side in self._sides))
            runs = []
            for _ in range(2 if in_new_processes else 1):  # once in each order
                batch = await self._batch(self._bench.workload.main)
                if timed := await self._round(batch):
                    runs.append((batch, *timed))
            if not runs:
                skipped += 1
                continue
            self._runs += runs
            calls = sum(len(batch.inputs) for batch, _, _ in runs)
            ours, theirs = [timed for _, timed, _ in runs], [timed for _, _, timed in runs]
            first_passes.add(_total(ours, best=False), _total(theirs, best=False), calls)
            best_passes.add(_total(ours, best=True), _total(theirs, best=True), calls)
        return rounds

    @property
    def _sides(self) -> list[FunctionVersion]:
        return [self._bench.original, self._bench.candidate]

    async def hides_time(self) -> bool:
        """Whether the runner's own clock belies the last rounds' gain."""
        seconds = min(ours.seconds for _, ours, _ in self._runs)
        factor = max(2, int(_LONG_SECONDS / max(seconds, _LONG_SECONDS / _LONGEST_BATCHES)))
        batches = list(islice(cycle(batch for batch, *_ in self._runs), factor))
        inputs = [recipe for batch in batches for recipe in batch.inputs]
        batch = replace(batches[0], inputs=inputs, seconds=sum(each.seconds for each in batches), passes=1)
        audit = ClockCheck([Reading.of(ours, theirs) for _, ours, theirs in self._runs], factor)
        while audit.is_open and (timed := await self._round(batch)):
            audit.add(Reading.of(*timed))
        return audit.is_false

    async def scaling(self) -> list[Scaling]:
        """A first call on a small input would measure little but the fork's cold memory."""
        found, workload = [], self._bench.workload
        for load in (each for each in workload.others if not self._first_calls or each.size > workload.main.size):
            rounds = Rounds()
            for _ in range(3 * _SCALING_ROUNDS):
                batch = await self._batch(load)
                if not (timed := await self._round(batch)):
                    break
                rounds.add(timed[0].seconds, timed[1].seconds, len(batch.inputs))
                if _is_clear(rounds):
                    break
            if len(rounds.pairs) > 1:
                found.append(Scaling(load.description, rounds.speedup, rounds.verdict is Verdict.SLOWER))
        return found

    async def memory(self) -> Memory | None:
        batch = self._runs[0][0]
        batch = replace(batch, inputs=[*batch.warm_up[:2], batch.inputs[0]], seconds=3 * batch.seconds)
        ours, theirs = await asyncio.gather(
            *(side.peak_memory(batch) for side in (self._bench.original, self._bench.candidate))
        )
        return None if ours is None or theirs is None else Memory(ours, theirs)

    async def _batch(self, load: TimingGroup) -> Batch:
        batch = replace(await self._bench.workload.batch(load, self._number), watched=self._watched)
        return replace(batch, inputs=batch.inputs[:1], warm_up=[], passes=1) if self._first_calls else batch

    async def _round(self, batch: Batch) -> tuple[Timed, Timed] | None:
        if not batch.inputs:  # a generator need not always give one
            self._number += 1
            return None
        sides = self._sides
        async with self._bench.stopwatch:
            timed = {side: await side.time(batch) for side in (sides[::-1] if self._number % 2 else sides)}
        self._number += 1
        ours, theirs = (timed[side] for side in sides)
        if not all(result.answered for result in ours.results):
            return None
        cases = [
            Case(Input(each, Origin.TIMING), result) for each, result in zip(batch.inputs, ours.results, strict=True)
        ]
        await self._check(cases, theirs.results)
        return ours, theirs


def _total(runs: list[Timed], best: bool) -> float:
    return sum(each.best_seconds if best else each.seconds for each in runs)


def _trusted(first_passes: Rounds, best_passes: Rounds) -> Rounds:
    """Later passes are steadier, but meet their inputs again. A gain that the first ones lack may be a cache's."""
    if best_passes.pairs and best_passes.speedup > THRESHOLD and first_passes.saved < best_passes.saved / 2:
        return first_passes
    return best_passes


def _is_small(rounds: Rounds) -> bool:
    return 1 / _BEYOND_LAYOUT < rounds.speedup < _BEYOND_LAYOUT


def _is_clear(rounds: Rounds) -> bool:
    """Whether there are enough to give a rough figure, and to tell a loss from noise."""
    if len(rounds.pairs) < _SCALING_ROUNDS:
        return len(rounds.pairs) > 1 and all(ours > 2 * theirs for ours, theirs in rounds.pairs)
    return rounds.speedup > 1 / THRESHOLD or rounds.verdict is Verdict.SLOWER

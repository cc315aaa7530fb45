"""The third stage: finds the figure that decides a rewrite's speed, and measures what else the rewrite costs."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace

from skyd_daemon.judge.clock_check import ClockCheck, Reading
from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.timing_inputs import TimingGroup, TimingInputs
from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.judge.evidence import Inconclusive, Measurement, Objected
from skyd_daemon.judge.scaling import SizeSurvey
from skyd_daemon.judge.sites import site_number
from skyd_daemon.judge.timer import Run, Timed, Timer
from skyd_protocol.verdicts import BreakEven, Memory, Scaling, Verdict

_CONFIRMING_ROUNDS = 5
_PROCESS_PAIRS = 6
# The second group is tried first only if its speed-up looks this many times as great as the main one's.
_CLEARLY_GREATER = 1.2
# A gain holds on variations of the real calls if this power of it remains.
_HOLDING_POWER = 1 / 3
_LEAST_STRETCHED_GAIN = 1.2
_LONG_BATCH_SECONDS = 1
_MOST_BATCHES_IN_A_LONG_ONE = 10
# Tracing its allocations makes a call several times as slow.
_SLOWEST_TRACED_SECONDS = 1


class Benchmark:
    """The timing of one rewrite. Call `measure` first. Any method may raise `Objected`."""

    def __init__(self, comparer: Comparer, inputs: TimingInputs, rule: AcceptanceRule) -> None:
        self._timer = Timer(comparer, inputs, rule)
        self._pair = comparer.pair
        self._notes = comparer.evidence.notes
        self._is_boundary = comparer.corpus.is_boundary
        self._inputs = inputs
        self._rule = rule
        self._timed: dict[TimingGroup, Timed] = {}
        """The best figure so far for the main group and for the second."""
        self._headline: Timed

    async def measure(self) -> Measurement:
        """The figure that decides the verdict."""
        if self._timer.first_calls_only:
            self._notes.append("It keeps state between calls, so only first calls were timed.")
        headline = await self._best_of_two_sizes() or await self._settle(self._inputs.checked)
        if headline is None:
            raise Objected(Inconclusive("The original fails on the inputs to be timed. Give a slow --call."))
        self._headline = headline

        group, rounds = self._headline.group, self._headline.rounds
        gains = [timed.rounds.seconds for timed in self._timed.values() if timed.rounds.verdict is Verdict.FASTER]
        most_saved = max((original - rewrite for original, rewrite in gains), default=0.0)
        are_working = group.has_working_size or self._inputs.source.is_from_workload
        working_calls = sum(call.count for call in group.calls) if are_working else 0
        return Measurement(rounds.speedup, rounds.timing(group.description, group.size_name), most_saved, working_calls)

    async def gain_on_any(self, stretched: Sequence[TimingGroup]) -> Measurement | None:
        """The first plainly greater gain on one of these. It is measured anew, since the groups were picked for it."""
        least_gain = _LEAST_STRETCHED_GAIN * max(1.0, self._headline.rounds.speedup)
        for group in stretched:
            timed = await self._confirmed(group)
            if timed and timed.rounds.timing().low > least_gain:
                self._notes.append(f"It shows little or no gain on {self._headline.group.description}.")
                self._headline = timed
                original, rewrite = timed.rounds.seconds
                timing = timed.rounds.timing(group.description)
                return Measurement(timed.rounds.speedup, timing, original - rewrite, is_stretched=True)
        return None

    async def check_clock(self) -> None:
        """Object if the gain does not show on the runner's own clock."""
        runs = self._headline.runs
        seconds = min(run.original.seconds for run in runs)
        factor = max(2, int(_LONG_BATCH_SECONDS / max(seconds, _LONG_BATCH_SECONDS / _MOST_BATCHES_IN_A_LONG_ONE)))
        check = _clock_check(runs, factor)
        if check.is_open and runs[0].batch.passes > 1:
            # The further passes would count as overhead, which the long batches do not have.
            batches = [replace(run.batch, passes=1) for run in runs[:_CONFIRMING_ROUNDS]]
            runs = [run for batch in batches if (run := await self._timer.run(batch, seconds))]
            if len(runs) < 2:
                return
            check = _clock_check(runs, factor)

        batches = list(itertools.islice(itertools.cycle(run.batch for run in runs), factor))
        long_batch = replace(
            batches[0],
            inputs=[recipe for batch in batches for recipe in batch.inputs],
            seconds=sum(batch.seconds for batch in batches),
        )
        while check.is_open and (run := await self._timer.run(long_batch, factor * seconds)):
            check.add(Reading.of(run.original, run.rewrite))
        if check.is_false:
            raise Objected(Inconclusive("Its gain does not show on a clock outside its own process."))

    async def by_size(self) -> tuple[tuple[Scaling, ...], BreakEven | None]:
        """Rough speed-ups on inputs of other sizes than the headline's, and the size at which the gain ends."""
        survey = SizeSurvey(self._timer, self._inputs, list(self._timed.values()))
        await survey.time_other_sizes()
        break_even = await survey.break_even()
        return survey.rows(without=self._headline), break_even

    async def memory(self) -> Memory | None:
        """The peak memory of the slowest call in a timed batch."""
        timed, original_timing, _ = self._headline.runs[0]
        seconds, recipe = max(zip((result.seconds for result in original_timing.results), timed.inputs, strict=True))
        if seconds > _SLOWEST_TRACED_SECONDS:
            return None
        batch = replace(timed, inputs=[*timed.warm_up[:2], recipe], seconds=3 * timed.seconds)
        original, rewrite = await asyncio.gather(
            self._pair.original.peak_memory(batch), self._pair.rewrite.peak_memory(batch)
        )
        if original is None or rewrite is None:
            return None
        return Memory(original, rewrite)

    async def _best_of_two_sizes(self) -> Timed | None:
        """A gain at either size counts, unless the rewrite is slower at the larger."""
        main, second = self._inputs.main, self._inputs.second
        # A first call on a small input would measure little but the fork's cold memory.
        if second is None or (self._timer.first_calls_only and main is self._inputs.grown):
            return await self._settle(main)
        likelier, other = await self._timer.look(main), await self._timer.look(second)
        if likelier is None or other is None:
            return await self._settle(main if likelier else second, likelier or other)
        # If the original takes no longer on larger inputs, they come second and stay so.
        if main is self._inputs.grown and other.rounds.speedup > _CLEARLY_GREATER * likelier.rounds.speedup:
            likelier, other = other, likelier
        self._timed[other.group] = other

        first = await self._settle(likelier.group, likelier)
        if first and first.rounds.verdict is Verdict.SLOWER and first.group is self._inputs.grown:
            return first
        has_gain = first is not None and first.rounds.verdict is Verdict.FASTER
        # A loss on small inputs counts only if they are real, and nothing is gained for it.
        loss_counts = other.group is self._inputs.grown or (bool(other.group.calls) and not has_gain)
        may_lose = loss_counts and other.rounds.speedup < 1 / self._rule.min_slowdown
        may_gain = not has_gain and other.rounds.speedup > 1
        if may_lose or may_gain:
            settled = await self._settle(other.group, other)
            verdict = settled.rounds.verdict if settled else None
            if (verdict is Verdict.SLOWER and loss_counts) or (verdict is Verdict.FASTER and not has_gain):
                return settled
        return first

    async def _settle(self, group: TimingGroup, look: Timed | None = None) -> Timed | None:
        """A figure for a group that is good enough for a verdict."""
        timed = await self._confirmed(group, look)
        if timed is None:
            return None
        if group.calls and timed.rounds.verdict is Verdict.FASTER:
            timed = await self._unless_known_by_heart(timed)
        self._timed[group] = timed
        return timed

    async def _confirmed(self, group: TimingGroup, look: Timed | None = None) -> Timed | None:
        """Measure a difference again, since a first look may owe something to the luck that got it here.

        A small difference may lie between the two processes rather than the two versions. Each round on it then gets a
        new pair of processes. A slow group gets those at once, since they cost less than a first look would.
        """
        if not group.is_slow:
            look = look or await self._timer.look(group)
            if look is None or look.rounds.is_flat:
                return look
            if look.rounds.is_beyond_layout:
                second = await self._timer.measure(group, _CONFIRMING_ROUNDS, in_new_processes=False)
                if second is None or second.rounds.is_beyond_layout:
                    return second
            elif self._is_boundary or any(site_number(recipe) is not None for recipe in look.runs[0].batch.inputs):
                # Only a likely difference is worth new processes for each of many boundaries, or new runs of the tests.
                second = await self._timer.look_closely(group)
                if second is None or not second.rounds.may_differ:
                    return second
        return await self._timer.measure(group, _PROCESS_PAIRS, in_new_processes=True)

    async def _unless_known_by_heart(self, real: Timed) -> Timed:
        """The rewrite's author may have seen the real calls. If slight variations lose the gain, they count."""
        if self._inputs.source.traits.space.is_real_only:
            return real
        varied = await self._inputs.variations_of(real.group)
        look = await self._timer.look(varied) if varied else None
        holding = real.rounds.speedup**_HOLDING_POWER
        if look is None or look.rounds.speedup > holding:
            return real
        timed = await self._confirmed(look.group, look)
        if timed is None or timed.rounds.timing().high > holding:
            return real
        self._notes.append("It gains far more on the real calls than on slight variations of them, so those count.")
        return timed


def _clock_check(runs: Sequence[Run], factor: int) -> ClockCheck:
    return ClockCheck([Reading.of(run.original, run.rewrite) for run in runs], factor)

"""Judges a step on top of those before it. It must be right by itself, and make the whole faster but not different."""

import asyncio
import dataclasses
import itertools
import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.judge.speedup import Rounds
from skyd_daemon.problems.change.judging import run_tests
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.workload.end_to_end import EndToEnd
from skyd_daemon.problems.workload.functions import Functions
from skyd_daemon.problems.workload.runs import Runs
from skyd_daemon.problems.workload.steps import Step, texts_of
from skyd_protocol.specs import WorkloadSpec
from skyd_protocol.verdicts import ChangeRow, Judgement, Verdict

_FEWEST_ROUNDS = 3
_MOST_DRIFT = 1.15


@dataclass(frozen=True)
class Leader:
    """The best stack so far. At first it has no steps."""

    steps: Sequence[Step] = ()
    files: Overlay = field(default_factory=dict)
    judgement: Judgement | None = None
    score: float = 1.0
    seconds: list[float] = field(default_factory=list)
    """What its runs have taken."""


@dataclass(frozen=True)
class Judged:
    judgement: Judgement
    gain: float = 1.0
    """By how much it is faster than the leader, if it is."""
    seconds: list[float] = field(default_factory=list)


class StackJudge:
    def __init__(
        self, spec: WorkloadSpec, options: OpenOptions, runs: Runs, end_to_end: EndToEnd, functions: Functions
    ) -> None:
        self._spec = spec
        self._options = options
        self._runs = runs
        self._end_to_end = end_to_end
        self._functions = functions

    async def judge(self, steps: Sequence[Step], files: Overlay, leader: Leader) -> Judged:
        """Only the last of the steps is new. Raises `BadProblem` if the command fails without it.

        Opening a function takes several runs, so that waits until the step has proved to be worth it.
        """
        tree = Snapshot(files)
        rounds, objection = await self._time(tree, leader)
        if rounds and rounds.verdict is not Verdict.FASTER:
            return Judged(self._without_gain(rounds, leader))

        if rounds is None:
            assert objection
            by_itself = await self._judge_last(steps, leader)
            is_wrong = by_itself.verdict in (Verdict.DIFFERENT, Verdict.FAILED)
            return Judged(by_itself if is_wrong else objection)  # a small call says more than the whole output

        testing = asyncio.create_task(self._run_tests(steps, tree))
        try:
            by_itself = await self._judge_last(steps, leader)
            if by_itself.verdict is not Verdict.SAME:
                return Judged(by_itself)
            by_tests = await testing
        finally:
            testing.cancel()
            await asyncio.gather(testing, return_exceptions=True)
        if by_tests.verdict is not Verdict.SAME:
            return Judged(by_tests)

        seconds = [after for _, after in rounds.pairs]
        whole = await self._against_original(seconds) if leader.steps else rounds
        if whole.speedup <= 1:
            return Judged(Judgement(Verdict.UNVERIFIED, error="The machine's speed has changed too much to time it."))
        by_itself = replace(by_itself, notes=tuple(note for note in by_itself.notes if note not in by_tests.notes))
        judgement = self._with_gain(steps[-1], rounds.speedup, whole, by_itself, leader.judgement)
        judgement = replace(judgement, passed_tests=by_tests.passed_tests, notes=judgement.notes + by_tests.notes)
        return Judged(judgement, rounds.speedup, seconds)

    async def _judge_last(self, steps: Sequence[Step], leader: Leader) -> Judgement:
        """The last step may replace one whose imports or helpers a later step of the leader has relied on."""
        *others, step = steps
        by_itself = await self._functions.judge(step, others)
        later = itertools.dropwhile(lambda other: other.target != step.target, leader.steps)
        for other in [other for other in later if other in others and other.file == step.file]:
            if by_itself.verdict is Verdict.SAME:
                again = await self._functions.judge(other, others[: others.index(other)])
                by_itself = by_itself if again.verdict is Verdict.SAME else again
        return by_itself

    async def _run_tests(self, steps: Sequence[Step], tree: Snapshot) -> Judgement:
        trees = self._runs.trees
        trees = dataclasses.replace(trees, base=Snapshot(await texts_of(steps, trees.root)), head=tree)
        return await run_tests(trees, self._spec.tests, self._options)

    async def _time(self, tree: Snapshot, leader: Leader) -> tuple[Rounds | None, Judgement | None]:
        """Every run's output is compared. The leader's earlier runs serve in every other round, while they last."""
        end_to_end = self._end_to_end
        known = leader.seconds if leader.steps else end_to_end.original_seconds
        spare = known[-_FEWEST_ROUNDS:]
        rounds, began = Rounds(in_new_processes=True), time.monotonic()
        while not rounds.enough(
            2 if rounds.pairs and rounds.is_beyond_layout else _FEWEST_ROUNDS, time.monotonic() - began
        ):
            async with self._options.machine.stopwatch:
                run = await end_to_end.run(tree)
            if objection := await end_to_end.objection(tree, run):
                return None, objection
            if spare and len(rounds.pairs) % 2 == 0:
                before = spare.pop()
            else:
                async with self._options.machine.stopwatch:
                    of_leader = await end_to_end.run(Snapshot(leader.files))
                self._runs.require_success(of_leader)
                before = of_leader.seconds
                known.append(before)
            rounds.add(before, run.seconds, calls=1)
        return rounds, None

    async def _against_original(self, seconds: list[float]) -> Rounds:
        """The original's earlier runs serve only if a new one shows that the machine has kept its pace."""
        earlier = self._end_to_end.original_seconds
        usual = statistics.median(earlier)
        async with self._options.machine.stopwatch:
            now = (await self._end_to_end.run_original()).seconds
            if max(now / usual, usual / now) > _MOST_DRIFT:
                del earlier[:-1]
                await self._end_to_end.run_original()
        rounds = Rounds(in_new_processes=True)
        for before, after in zip(reversed(self._end_to_end.original_seconds), seconds, strict=False):
            rounds.add(before, after, calls=1)
        return rounds

    def _without_gain(self, rounds: Rounds, leader: Leader) -> Judgement:
        name = self._spec.workload.name
        timing = rounds.timing(f"{name}, against the best so far" if leader.steps else name)
        note = "It adds nothing to the whole, so it is left out, and was not judged by itself."
        return Judgement(rounds.verdict, rounds.speedup, timing, notes=(note,), command=name)

    def _with_gain(
        self, step: Step, gain: float, whole: Rounds, by_itself: Judgement, earlier: Judgement | None
    ) -> Judgement:
        rows = {row.target: row for row in earlier.changes} if earlier else {}
        if step.target in rows:
            gain *= rows[step.target].speedup or 1
        rows[step.target] = ChangeRow(step.target, Verdict.FASTER, gain, inputs=by_itself.inputs, notes=by_itself.notes)
        saved = _parts_of(whole, {target: row.speedup or 1 for target, row in rows.items()})
        name = self._spec.workload.name
        return Judgement(
            Verdict.FASTER,
            whole.speedup,
            whole.timing(name),
            inputs=sum(row.inputs for row in rows.values()),
            notes=(*self._end_to_end.notes, *(f"{row.target}: {note}" for row in rows.values() for note in row.notes)),
            tolerance=by_itself.tolerance,
            assumptions=tuple(dict.fromkeys([*(earlier.assumptions if earlier else ()), *by_itself.assumptions])),
            changes=tuple(replace(row, saved_seconds=saved[row.target]) for row in rows.values()),
            command=name,
        )


def _parts_of(whole: Rounds, gains: dict[str, float]) -> dict[str, float]:
    """Return the seconds that each step saves, in its turn. They are scaled to add up to what the whole saves."""
    exponent = math.log(whole.speedup) / math.log(math.prod(gains.values()))
    seconds, _ = whole.seconds
    parts = {}
    for target, gain in gains.items():
        parts[target] = seconds - seconds / gain**exponent
        seconds -= parts[target]
    return parts

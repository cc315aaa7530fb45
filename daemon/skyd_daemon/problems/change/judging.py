"""Takes a change through its steps: finds what differs, traces the tests, judges each boundary, and decides."""

import asyncio
import contextlib
import dataclasses
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.judge.assumptions import require_applying
from skyd_daemon.problems.change import boundaries, decide, scripts
from skyd_daemon.problems.change.boundaries import BoundaryPlan, Visit
from skyd_daemon.problems.change.boundary import Outcome, judge_boundary
from skyd_daemon.problems.change.tracing import trace_tests
from skyd_daemon.problems.change.trees import TracedRun, Trees
from skyd_daemon.problems.change.working_tree import TreeChange, python_files
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.workload.end_to_end import EndToEnd
from skyd_daemon.problems.workload.runs import Runs
from skyd_daemon.runner.messages.changes import Change, ChangeStudy, StudyChange
from skyd_protocol.errors import BadProblem
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import ChangeSpec, Tests
from skyd_protocol.verdicts import Boundary, ChangeJudgement, ChangeRow, Judgement, Verdict

_MOST_AT_ONCE = 4
_LATEST_ENTRY_SECONDS = 90
_MOST_FAILED_TESTS = 20
_NAMES_IN_A_NOTE = 5


class Named(NamedTuple):
    """A function that a user has named, and that so is always a boundary."""

    key: str
    generator: str | None


async def judge_change(
    change: TreeChange, spec: ChangeSpec, options: OpenOptions, named: Named | None = None
) -> ChangeJudgement:
    """Raises `BadProblem` if nothing can be judged."""
    trees = await Trees.open(change, spec, options)
    reader = RunnerClient(trees.sandbox)
    try:
        return await _Judging(change, spec, options, trees, reader).run(named)
    finally:
        await reader.close()


async def run_tests(trees: Trees, named: tuple[Tests, ...], options: OpenOptions) -> Judgement:
    """Judge a change only by the tests that may reach it. If they have no objection, the verdict is `same`."""
    reader = RunnerClient(trees.sandbox)
    try:
        study = await _study(TreeChange(trees.root, trees.base, trees.head), "", reader)
    finally:
        await reader.close()
    traces = await trace_tests(trees, study, named)
    failing = await scripts.failing_test(trees, traces.runs, options.machine.worker)
    return failing or Judgement(Verdict.SAME, notes=tuple(traces.notes), passed_tests=_count_passed(traces.runs))


async def _study(change: TreeChange, named: str, reader: RunnerClient) -> ChangeStudy:
    if not (change.base.sources or change.head.sources or change.data_files):
        return ChangeStudy()
    files = await asyncio.to_thread(python_files, change.root)
    base, head = dict(change.base.sources), dict(change.head.sources)
    reply = await reader.load(StudyChange(str(change.root), files, base, head, change.data_files, named))
    if not reply.items:
        raise BadProblem(f"The change could not be read: {reply.explain_failure()}.")
    return reply.items[0]


def _without_data(trees: Trees, files: set[str]) -> Trees:
    """Files that nothing reads need not be put in place, which would take a copy of the project."""
    return dataclasses.replace(trees, base=trees.base.without(files), head=trees.head.without(files))


def _count_passed(runs: list[TracedRun]) -> int:
    return len({test for run in runs for test in run.head.passed})


class _Judging:
    """`reader` is the runner that reads the two trees."""

    def __init__(
        self, change: TreeChange, spec: ChangeSpec, options: OpenOptions, trees: Trees, reader: RunnerClient
    ) -> None:
        self._change = change
        self._spec = spec
        self._options = options
        self._trees = trees
        self._reader = reader
        self._notes: list[str] = []
        self._began = time.monotonic()

    async def run(self, named: Named | None) -> ChangeJudgement:
        study = await _study(self._change, named.key if named else "", self._reader)
        if study.syntax_error:
            return ChangeJudgement(Verdict.FAILED, reason=study.syntax_error)
        await self._tell("Finding the tests that reach the change")
        workload = (self._spec.workload.as_tests,) if self._spec.workload else ()
        traces = await trace_tests(self._trees, study, (*self._spec.tests, *workload))
        self._notes += traces.notes
        runs, read = traces.runs, traces.seen
        changes = [change for change in study.changes if not change.is_only_if_read or change.file in read]
        unread = {change.file for change in study.changes if change not in changes}
        # A shell or `make` may read what no Python does. A new file stays on both sides, as it may be the input.
        for_workload = _without_data(self._trees, unread & set(self._trees.base.side.absent))
        self._trees = _without_data(self._trees, unread)

        visits = await traces.visits(self._reader)
        plan = boundaries.choose(changes, visits, study.named)
        if named and study.named:
            plan.boundaries[0].generator = named.generator
        outcomes = await self._judge_boundaries(plan.boundaries, study)
        self._require_assumptions_to_apply(outcomes)
        outcomes += await self._judge_entry(changes, study, visits, outcomes)
        self._note_what_is_left_out(plan.left_out, outcomes)

        broken = await self._breakages(changes)
        rows = [
            ChangeRow(decide.target_of(change), found.verdict, line=change.line, reason=found.error)
            if (found := broken.get(decide.target_of(change)))
            else decide.row_for(change, study, outcomes)
            for change in changes
        ]
        rows += [ChangeRow(file, Verdict.UNVERIFIED, reason=why) for file, why in self._change.unseen.items()]
        failing = await scripts.failing_test(self._trees, runs, self._options.machine.worker)
        others = [*broken.values(), failing, await self._failing_import(study, outcomes)]
        if rows or for_workload.base.has_other_data:
            others.append(await self._end_to_end(for_workload))
        return replace(
            decide.verdict_of(rows, outcomes, list(filter(None, others))),
            boundaries=tuple(Boundary(outcome.plan.target, outcome.judgement) for outcome in outcomes),
            passed_tests=_count_passed(runs),
            failed_tests=failing.failed_tests[:_MOST_FAILED_TESTS] if failing else (),
            notes=tuple(self._notes),
        )

    async def _tell(self, text: str) -> None:
        if self._options.tell:
            await self._options.tell(text)

    # The boundaries.

    async def _judge_boundaries(self, plans: list[BoundaryPlan], study: ChangeStudy) -> list[Outcome]:
        room = asyncio.Semaphore(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0))))

        async def judge(plan: BoundaryPlan) -> Outcome:
            async with room:
                await self._tell(f"Judging {plan.function.name} ({plans.index(plan) + 1} of {len(plans)})")
                return await judge_boundary(plan, self._spec, self._trees, study, self._options)

        tasks = [asyncio.create_task(judge(plan)) for plan in plans]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _judge_entry(
        self, changes: list[Change], study: ChangeStudy, visits: list[Visit], outcomes: list[Outcome]
    ) -> list[Outcome]:
        """It is only a further source of inputs, so it does not count if it cannot be judged."""
        judged = {outcome.plan.function for outcome in outcomes}
        undecided = decide.undecided(changes, study, outcomes)
        plan = boundaries.entry_to(undecided.changes, visits, judged)
        if plan is None:
            return []
        if time.monotonic() - self._began > _LATEST_ENTRY_SECONDS:
            self._notes.append(f"The tests get there by {plan.function.name}, which there was no time to compare.")
            return []
        plan.is_timed = undecided.needs_timing
        await self._tell(f"Judging {plan.function.name}, by which the tests get there")
        outcome = await judge_boundary(plan, self._spec, self._trees, study, self._options)
        return [] if outcome.judgement.verdict is Verdict.UNVERIFIED and not outcome.seems_different else [outcome]

    def _require_assumptions_to_apply(self, outcomes: list[Outcome]) -> None:
        if outcomes and all(outcome.had_inputs for outcome in outcomes):
            applying = [condition for outcome in outcomes for condition in outcome.judgement.assumptions]
            names = some_of([outcome.plan.function.name for outcome in outcomes], _NAMES_IN_A_NOTE)
            require_applying(self._spec.assume, applying, f"any function at which the change is compared ({names})")

    def _note_what_is_left_out(self, callers: list[str], outcomes: list[Outcome]) -> None:
        if callers:
            names = some_of(callers, _NAMES_IN_A_NOTE)
            self._notes.append(f"These also lead to the change, and only the tests checked them: {names}.")
        for call in self._spec.calls:
            if not any(call in outcome.calls for outcome in outcomes):
                self._notes.append(f"The call {call} gives no input to any function that was compared.")

    # What no boundary shows.

    async def _breakages(self, changes: Iterable[Change]) -> dict[str, Judgement]:
        return {
            decide.target_of(change): await scripts.breakage(self._trees, change)
            for change in changes
            if change.breakage
        }

    async def _end_to_end(self, trees: Trees) -> Judgement | None:
        """A workload is one more boundary."""
        if self._spec.workload is None:
            return None
        await self._tell(f"Comparing what {self._spec.workload.name} puts out")
        runs = Runs(self._spec.workload, trees)
        async with contextlib.aclosing(await EndToEnd.open(runs, self._spec.tolerance)) as end_to_end:
            whole = await end_to_end.judge(trees.head)
        self._notes += whole.notes
        return None if whole.verdict is Verdict.SAME else whole

    async def _failing_import(self, study: ChangeStudy, outcomes: list[Outcome]) -> Judgement | None:
        """A boundary imports its own module. Any other file that has changed is imported here."""
        files = set(study.altered_files) - {outcome.plan.function.file for outcome in outcomes if outcome.had_inputs}
        return await scripts.failing_import(self._trees, sorted(files)) if files else None

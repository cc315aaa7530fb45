"""Takes a change through its steps: finds what differs, traces the tests, judges each boundary, and decides."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.judge.assumptions import require_applying
from skyd_daemon.judge.corpus.git_status import git_status
from skyd_daemon.judge.in_tests import ServerAccess
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change import boundaries, decide, scripts
from skyd_daemon.problems.change.boundaries import BoundaryPlan, Visit
from skyd_daemon.problems.change.boundary import Outcome, judge_boundary
from skyd_daemon.problems.change.trees import TracedRun, Trees
from skyd_daemon.problems.change.working_tree import TreeChange, python_files
from skyd_daemon.problems.function.sandbox import make_sandbox
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.runner.messages.changes import Change, ChangeStudy, FindBoundaries, StudyChange, Tracing
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import ChangeSpec, Isolation, Tests
from skyd_protocol.verdicts import Boundary, ChangeJudgement, ChangeRow, Judgement, Verdict

_STUDY_SECONDS = 120
# The tests that skyd finds are tried in turns, the likeliest first, until they have reached every change.
_FIRST_FILES = 2
_FIRST_SECONDS = 5
_FURTHER_SECONDS = 20
_FINISHED = (0, 1, 5)
"""The statuses of a pytest that has run all its tests."""
_MOST_AT_ONCE = 4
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
    sandbox = await make_sandbox(spec, change.root, options)
    git = await asyncio.to_thread(git_status, change.root)
    preparation = Preparation(spec.setup, git.ignored, git.databases, spec.sandbox is not Isolation.OFF)
    turn = options.machine.server_turn(None if spec.allow_connect else change.root)
    trees = Trees(change.root, change.base, change.head, sandbox, preparation, ServerAccess(spec.allow_connect, turn))
    reader = RunnerClient(sandbox)
    try:
        return await _Judging(change, spec, options, trees, reader).run(named)
    finally:
        await reader.close()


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

    async def run(self, named: Named | None) -> ChangeJudgement:
        study = await self._study(named.key if named else "")
        if study.syntax_error:
            return ChangeJudgement(Verdict.FAILED, reason=study.syntax_error)
        runs = await self._trace_tests(study)
        self._note_uncollected_tests(runs)
        read = {sighting.key for run in runs for sighting in (*run.base.sightings, *run.head.sightings)}
        changes = [change for change in study.changes if not change.is_only_if_read or change.file in read]
        self._leave_out_data({change.file for change in study.changes if change not in changes})

        plan = boundaries.choose(changes, await self._visits(runs), study.named)
        if named and study.named:
            plan.boundaries[0].generator = named.generator
        outcomes = await self._judge_boundaries(plan.boundaries, study)
        self._require_assumptions_to_apply(outcomes)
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
        return replace(
            decide.verdict_of(rows, outcomes, list(filter(None, others))),
            boundaries=tuple(Boundary(outcome.plan.target, outcome.judgement) for outcome in outcomes),
            passed_tests=len({test for run in runs for test in run.head.passed}),
            failed_tests=failing.failed_tests[:_MOST_FAILED_TESTS] if failing else (),
            notes=tuple(self._notes),
        )

    async def _study(self, named: str) -> ChangeStudy:
        change = self._change
        if not (change.base.sources or change.head.sources or change.data_files):
            return ChangeStudy()
        files = await asyncio.to_thread(python_files, change.root)
        base, head = dict(change.base.sources), dict(change.head.sources)
        reply = await self._reader.load(StudyChange(str(change.root), files, base, head, change.data_files, named))
        if not reply.items:
            raise BadProblem(f"The change could not be read: {reply.explain_failure()}.")
        return reply.items[0]

    # The tests.

    async def _trace_tests(self, study: ChangeStudy) -> list[TracedRun]:
        """Run the tests that the user named, and then as many of the project's others as it takes."""
        wanted = [change for change in study.changes if not change.is_only_if_read]
        if not wanted and not self._spec.tests:
            return []
        base = self._trees.base.watching(study.base, [], study.layouts)
        head = self._trees.head.watching(study.head, [], study.layouts)
        trees = dataclasses.replace(self._trees, base=base, head=head)
        runs = [await trees.trace(tests, Tracing([], seconds=None)) for tests in self._spec.tests]
        for run in runs:
            if run.base.error or not (run.base.files or run.base.sightings or run.base.status == 0):
                raise BadProblem(f"The tests did not run: {run.base.error or run.base.output.strip()[-300:]}")

        paths = [str(trees.root / file) for file in study.test_files]
        if paths:
            runs.append(await trees.trace(Tests(tuple(paths[:_FIRST_FILES])), Tracing(study.hints, _FIRST_SECONDS)))
            if runs[-1].base.error:
                self._notes.append(f"The project's tests were not run: {runs[-1].base.error}.")
                return runs
            if runs[-1].base.status in _FINISHED:
                paths = paths[_FIRST_FILES:]

        base, head = _with_rest(base, [run.base for run in runs]), _with_rest(head, [run.head for run in runs])
        if paths and not _reach_all(runs, wanted, base, head):
            trees = dataclasses.replace(trees, base=base, head=head)
            runs.append(await trees.trace(Tests(tuple(paths)), Tracing(study.hints, _FURTHER_SECONDS)))
        return runs

    def _note_uncollected_tests(self, runs: list[TracedRun]) -> None:
        files = {file: why for run in runs for file, why in run.base.failed.items() if file not in run.base.files}
        if files:
            names, first_cause = some_of(list(files), _NAMES_IN_A_NOTE), next(iter(files.values()))
            self._notes.append(f"pytest cannot collect {names}: {first_cause.rstrip('.')}.")

    async def _visits(self, runs: list[TracedRun]) -> list[Visit]:
        visits = []
        for run in runs:
            for is_head, sightings in ((False, run.base.sightings), (True, run.head.sightings)):
                stacks = list(dict.fromkeys(tuple(stack) for seen in sightings for stack in seen.stacks))
                if not stacks:
                    continue
                reply = await self._reader.run(FindBoundaries(list(map(list, stacks)), is_head), _STUDY_SECONDS)
                found = dict(zip(stacks, reply.items, strict=False))
                for seen in sightings:
                    if run.base.files and seen.test not in run.base.files:
                        continue
                    lines = frozenset((is_head, line) for line in seen.lines or [0])
                    functions = dict.fromkeys(found.get(tuple(stack)) for stack in seen.stacks)
                    visits += [
                        Visit(run.tests, seen.test, seen.key, lines, each, seen.seconds) for each in functions if each
                    ]
        return visits

    def _leave_out_data(self, unread: set[str]) -> None:
        """Files that nothing reads need not be put in place, which would take a copy of the project."""
        base, head = self._trees.base.without(unread), self._trees.head.without(unread)
        self._trees = dataclasses.replace(self._trees, base=base, head=head)

    # The boundaries.

    async def _judge_boundaries(self, plans: list[BoundaryPlan], study: ChangeStudy) -> list[Outcome]:
        room = asyncio.Semaphore(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0))))

        async def judge(plan: BoundaryPlan) -> Outcome:
            async with room:
                return await judge_boundary(plan, self._spec, self._trees, study, self._options)

        tasks = [asyncio.create_task(judge(plan)) for plan in plans]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.gather(*tasks, return_exceptions=True)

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

    async def _failing_import(self, study: ChangeStudy, outcomes: list[Outcome]) -> Judgement | None:
        """A boundary imports its own module. Any other file that has changed is imported here."""
        files = set(study.altered_files) - {outcome.plan.function.file for outcome in outcomes if outcome.had_inputs}
        return await scripts.failing_import(self._trees, sorted(files)) if files else None


def _with_rest(tree: Snapshot, runs: list[TestRun]) -> Snapshot:
    """Return the tree, with only those statements wanted that these runs have not reached."""
    lines: dict[str, set[int]] = {}
    for sighting in (sighting for run in runs for sighting in run.sightings if sighting.test):
        lines.setdefault(sighting.key, set()).update(sighting.lines)
    watched = [dataclasses.replace(each, wanted=each.unrun(lines.get(each.key, ()))) for each in tree.side.watched]
    return tree.watching(watched, [], tree.side.layouts)


def _reach_all(runs: list[TracedRun], changes: list[Change], *trees: Snapshot) -> bool:
    seen = {sighting.key for run in runs for sighting in (*run.base.sightings, *run.head.sightings) if sighting.test}
    has_unrun = any(watched.wanted for tree in trees for watched in tree.side.watched)
    return not has_unrun and all(seen & keys for keys in map(boundaries.keys_of, changes) if keys)

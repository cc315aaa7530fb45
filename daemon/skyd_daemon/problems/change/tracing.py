"""Finds the tests that reach a change, by running them on both trees, and the functions by which they get there."""

import dataclasses
from dataclasses import dataclass

from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change.boundaries import Visit, keys_of
from skyd_daemon.problems.change.trees import TracedRun, Trees
from skyd_daemon.runner.messages.changes import Change, ChangeStudy, FindWays, Sighting, Tracing
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import Tests

# The tests that skyd finds are tried in turns, the likeliest first, until they have reached every change.
_FIRST_FILES = 2
_FIRST_SECONDS = 5
_FURTHER_SECONDS = 20
_FINISHED = (0, 1, 5)
"""The statuses of a pytest that has run all its tests."""
_READING_SECONDS = 120
_FILES_IN_A_NOTE = 5


@dataclass(frozen=True)
class Traces:
    runs: list[TracedRun]
    error: str | None = None
    """Why the tests that skyd has found could not be run."""

    @property
    def seen(self) -> set[str]:
        """The keys of the functions that ran, and the names of the data files that were read."""
        return {sighting.key for run in self.runs for sighting in (*run.base.sightings, *run.head.sightings)}

    @property
    def notes(self) -> list[str]:
        notes = [f"The project's tests were not run: {self.error}."] if self.error else []
        files = {file: why for run in self.runs for file, why in run.base.failed.items() if file not in run.base.files}
        if files:
            names, first_cause = some_of(list(files), _FILES_IN_A_NOTE), next(iter(files.values()))
            notes.append(f"pytest cannot collect {names}: {first_cause.rstrip('.')}.")
        return notes

    async def visits(self, reader: RunnerClient) -> list[Visit]:
        """`reader` is the runner that has studied the change."""
        visits = []
        for run in self.runs:
            for is_head, sightings in ((False, run.base.sightings), (True, run.head.sightings)):
                in_tests = [seen for seen in sightings if seen.test in run.base.files or not run.base.files]
                visits += await _visits_in(in_tests, run.tests, is_head, reader)
        return visits


async def trace_tests(trees: Trees, study: ChangeStudy, named: tuple[Tests, ...]) -> Traces:
    """Run the tests that the user has `named`, and then as many of the project's others as it takes."""
    wanted = [change for change in study.changes if not change.is_only_if_read]
    if not wanted and not named:
        return Traces([])
    base = trees.base.watching(study.base, [], study.layouts)
    head = trees.head.watching(study.head, [], study.layouts)
    trees = dataclasses.replace(trees, base=base, head=head)
    runs = [await trees.trace(tests, Tracing([], seconds=None)) for tests in named]
    for run in runs:
        if run.base.error or not (run.base.files or run.base.sightings or run.base.status == 0):
            raise BadProblem(f"The tests did not run: {run.base.error or run.base.output.strip()[-300:]}")

    paths = [str(trees.root / file) for file in study.test_files]
    if paths:
        runs.append(await trees.trace(Tests(tuple(paths[:_FIRST_FILES])), Tracing(study.hints, _FIRST_SECONDS)))
        if runs[-1].base.error:
            return Traces(runs, runs[-1].base.error)
        if runs[-1].base.status in _FINISHED:
            paths = paths[_FIRST_FILES:]

    base, head = _with_rest(base, [run.base for run in runs]), _with_rest(head, [run.head for run in runs])
    if paths and not _reach_all(runs, wanted, base, head):
        trees = dataclasses.replace(trees, base=base, head=head)
        runs.append(await trees.trace(Tests(tuple(paths)), Tracing(study.hints, _FURTHER_SECONDS)))
    return Traces(runs)


async def _visits_in(sightings: list[Sighting], tests: Tests, is_head: bool, reader: RunnerClient) -> list[Visit]:
    stacks = list(dict.fromkeys(tuple(stack) for seen in sightings for stack in seen.stacks))
    if not stacks:
        return []
    reply = await reader.run(FindWays(list(map(list, stacks)), is_head), _READING_SECONDS)
    ways = dict(zip(stacks, reply.items, strict=False))
    visits = []
    for seen in sightings:
        lines = frozenset((is_head, line) for line in seen.lines or [0])
        instructions = frozenset((is_head, instruction) for instruction in seen.instructions)
        for way in filter(None, dict.fromkeys(ways.get(tuple(stack)) for stack in seen.stacks)):
            visits.append(Visit(tests, seen.test, seen.key, lines, instructions, way.boundary, way.entry, seen.seconds))
    return visits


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
    return not has_unrun and all(seen & keys for keys in map(keys_of, changes) if keys)

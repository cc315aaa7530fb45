"""Profiles a workload, and adds its samples up by function."""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from pathlib import Path

from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change.trees import Trees
from skyd_daemon.problems.change.working_tree import TreeChange
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.problems.workload.runs import Runs
from skyd_daemon.runner.messages.workloads import TOP_LEVEL, Samples, StackTime, WorkloadRun
from skyd_daemon.secrets.project import ProjectSecrets, SecretSources
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.profiles import CostlyLine, Hotspot, Profile, Stack
from skyd_protocol.specs import WorkloadSpec

_SHORTEST_SECONDS = 0.1
_MOST_LINES = 3
_LEAST_SHARE_OF_A_LINE = 0.1
"""Of its function's time."""
_MOST_STACKS = 5000
_DEEPEST_STACK = 100


async def profile(spec: WorkloadSpec, options: OpenOptions) -> Profile:
    """The project's secrets are masked in the result."""
    secrets = ProjectSecrets(secret_sources(spec), options.machine.scanner, options.variables)
    async with opening_masked(secrets), contextlib.aclosing(await open_runs(spec, options)) as runs:
        return await secrets.masked(await asyncio.to_thread(profile_of, await first_profiled_run(runs)))


def secret_sources(spec: WorkloadSpec) -> SecretSources:
    return SecretSources((Path(spec.root),), has_chosen_variables=True)


async def open_runs(spec: WorkloadSpec, options: OpenOptions) -> Runs:
    if not all(Path(path).is_absolute() for path in (spec.root, spec.python, spec.workload.folder)):
        raise InvalidParams("Paths and python must be absolute, as the daemon has a working folder of its own.")
    unchanged = TreeChange(Path(spec.root), Snapshot({}), Snapshot({}))
    return Runs(spec.workload, await Trees.open(unchanged, spec, options))


async def first_profiled_run(runs: Runs) -> WorkloadRun:
    """Raises `BadProblem` if the command gives nothing to work on."""
    run, name = await runs.profile(runs.trees.base), runs.workload.name
    runs.require_success(run)
    if run.seconds < _SHORTEST_SECONDS:
        raise BadProblem(f"{name} takes only {run.seconds:.2f} s, which is too short to time. Give it more to do.")
    if not (run.samples and run.samples.stacks):
        raise BadProblem(
            f"{name} spends its time outside the project: no Python code in {runs.trees.root} was seen to run, "
            "apart from any tests. Run skyd in the project whose code the command runs."
        )
    return run


def profile_of(run: WorkloadRun) -> Profile:
    samples = run.samples
    assert samples
    whole = samples.elsewhere + sum(map(_seconds_of, samples.stacks))
    within: defaultdict[str, list[StackTime]] = defaultdict(list)
    totals: defaultdict[str, float] = defaultdict(float)
    for stack in samples.stacks:
        within[stack.places[-1].target].append(stack)
        for target in {place.target for place in stack.places}:
            totals[target] += _seconds_of(stack)

    spots = [_hotspot(target, within[target], total, samples, whole) for target, total in totals.items() if total]
    spots.sort(key=lambda spot: (-spot.share, -spot.total))
    return Profile(
        run.seconds,
        hotspots=tuple(spot for spot in spots if not spot.target.endswith(TOP_LEVEL)),
        top_level=tuple(spot for spot in spots if spot.target.endswith(TOP_LEVEL)),
        elsewhere=samples.elsewhere / whole,
        stacks=_stacks_of(samples, whole),
    )


def _seconds_of(stack: StackTime) -> float:
    return stack.computing + stack.waiting


def _hotspot(target: str, stacks: list[StackTime], total: float, samples: Samples, whole: float) -> Hotspot:
    own = sum(map(_seconds_of, stacks))
    by_line: defaultdict[int, float] = defaultdict(float)
    for stack in stacks:
        by_line[stack.places[-1].line] += _seconds_of(stack)
    lines = [
        CostlyLine(line, by_line[line] / whole, samples.texts[f"{target.rpartition('::')[0]}:{line}"])
        for line in sorted(by_line, key=by_line.__getitem__, reverse=True)[:_MOST_LINES]
        if by_line[line] > _LEAST_SHARE_OF_A_LINE * own
    ]
    waiting = sum(stack.waiting for stack in stacks)
    calls, first_line = samples.calls.get(target), samples.first_lines[target]
    return Hotspot(target, own / whole, calls, waiting / whole, total / whole, first_line, tuple(lines))


def _stacks_of(samples: Samples, whole: float) -> tuple[Stack, ...]:
    """A function that calls itself, or one that is nested in it, counts as one frame."""
    alike: defaultdict[tuple[tuple[str, ...], str], list[StackTime]] = defaultdict(list)
    for stack in samples.stacks:
        targets = [target for target, _ in itertools.groupby(place.target for place in stack.places)]
        del targets[_DEEPEST_STACK - 2 : -2]
        alike[tuple(targets), stack.library].append(stack)
    stacks = [
        Stack(targets, library, sum(map(_seconds_of, times)) / whole, sum(time.waiting for time in times) / whole)
        for (targets, library), times in alike.items()
    ]
    return tuple(sorted(stacks, key=lambda stack: -stack.share)[:_MOST_STACKS])

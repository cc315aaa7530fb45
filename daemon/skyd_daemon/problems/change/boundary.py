"""Judges a change at one of its boundaries, by the same stages as the rewrite of a function."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from importlib.util import decode_source

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.judge.decide import AcceptanceRule, decide
from skyd_daemon.judge.evidence import CodeRuns, Inconclusive
from skyd_daemon.judge.snapshots import Scope, Snapshot
from skyd_daemon.problems.change.boundaries import BoundaryPlan
from skyd_daemon.problems.change.trees import Trees
from skyd_daemon.problems.function.setup import open_function
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.runner.messages.changes import ChangeStudy, Watched
from skyd_daemon.source_api import CodeAround
from skyd_protocol.errors import BadProblem, NotFound
from skyd_protocol.records import hash_of
from skyd_protocol.specs import ChangeSpec, FunctionSpec, Tests
from skyd_protocol.verdicts import Judgement, Verdict


@dataclass(frozen=True)
class Outcome:
    plan: BoundaryPlan
    judgement: Judgement
    code_runs: CodeRuns = field(default_factory=CodeRuns)
    reads: frozenset[str] = frozenset()
    """The data files that its import or its calls read."""
    calls: tuple[str, ...] = ()
    """Those of the user's calls that gave it an input."""
    working_calls: int = 0
    """As in a `Measurement`."""
    is_stretched: bool = False
    """Likewise."""
    had_inputs: bool = False
    takes_objects: bool = False
    """Whether some of its calls can be made only inside a test, with objects that are hard to vary."""
    seems_different: bool = False
    """Whether it is `unverified` only for want of a reproducer."""

    @property
    def counts(self) -> bool:
        """A boundary that only may lead to the change has no say if it could not be judged."""
        return self.plan.is_required or self.had_inputs


async def judge_boundary(
    plan: BoundaryPlan, spec: ChangeSpec, trees: Trees, study: ChangeStudy, options: OpenOptions
) -> Outcome:
    function = plan.function
    tests = [test for ids in plan.tests.values() for test in ids if test]
    base = trees.base.watching([watched for watched in study.base if watched.key in plan.keys], tests, study.layouts)
    head = trees.head.watching([watched for watched in study.head if watched.key in plan.keys], tests, study.layouts)
    base_code, head_code = [await _changed_code(tree, trees, options) for tree in (base, head)]
    has_moved = function.head_file != function.file
    head_project = trees.project_of(function.head_file) if has_moved else None
    scope = Scope(trees.root, base, head, base_code, not function.is_public, head_project)
    workload = spec.workload if spec.workload and spec.workload.as_tests in plan.tests else None
    other_tests = {named: ids for named, ids in plan.tests.items() if not (workload and named == workload.as_tests)}
    problem = FunctionSpec(
        path=str(trees.root / function.file),
        text=await _text_of(function.file, base, trees),
        python=spec.python,
        line=function.line,
        calls=spec.calls,
        sandbox=spec.sandbox,
        tests=tuple(_narrowed(named, ids, trees) for named, ids in other_tests.items()),
        tolerance=spec.tolerance,
        setup=spec.setup,
        passed=spec.passed,
        allow_connect=spec.allow_connect,
        assume=spec.assume,
        assume_for=spec.assume_for,
        generator=plan.generator,
        workload=workload,
    )
    try:
        opened = await open_function(problem, options, scope=scope)
    except (BadProblem, NotFound) as error:
        return Outcome(plan, Judgement(Verdict.UNVERIFIED, error=str(error)))

    async with contextlib.aclosing(opened):
        files = {function.head_file: await _text_of(function.head_file, head, trees)}
        source = f"{opened.target.function.original.source}\n\n{head_code}"
        names = frozenset(study.affected_names)
        candidate = CandidateCode(files, source, fingerprint=hash_of(source), affected_names=names)
        may_stretch = study.named is None and spec.workload is None
        # With a workload, a boundary that it does not call has no say in the speed.
        is_timed = plan.is_timed and workload == spec.workload
        evidence = await opened.judge.examine(candidate, True, may_stretch, is_timed)
    corpus = opened.judge.corpus
    judgement = replace(
        decide(evidence, AcceptanceRule()), slight=False, changed_lines=0, original_lines=0, candidate_lines=0
    )
    measurement, objection = evidence.measurement, evidence.objection
    return Outcome(
        plan,
        judgement,
        evidence.code_runs,
        corpus.file_access.reads,
        corpus.calls,
        working_calls=measurement.working_calls if measurement else 0,
        is_stretched=bool(measurement and measurement.is_stretched),
        had_inputs=not corpus.insufficient_reason,
        takes_objects=bool(corpus.sites),
        seems_different=isinstance(objection, Inconclusive) and objection.seems_different,
    )


async def _text_of(file: str, tree: Snapshot, trees: Trees) -> str:
    if file in tree.sources:
        return tree.sources[file]
    return decode_source(await asyncio.to_thread((trees.root / file).read_bytes))


async def _changed_code(tree: Snapshot, trees: Trees, options: OpenOptions) -> str:
    """The watched functions of one tree, with the values in their files that they use."""
    by_file: dict[str, list[Watched]] = {}
    for watched in tree.side.watched:
        by_file.setdefault(watched.file, []).append(watched)
    parts = []
    for file, functions in by_file.items():
        request = CodeAround(await _text_of(file, tree, trees), tuple(function.line for function in functions))
        parts.append(await options.machine.worker.call(request))
    return "\n\n".join(parts)


def _narrowed(tests: Tests, ids: list[str], trees: Trees) -> Tests:
    """Only the classes and functions that hold these tests need be collected."""
    if tests.command or not all(ids):
        return tests
    places = dict.fromkeys(str(trees.root / test.partition("[")[0]) for test in ids)
    return replace(tests, paths=tuple(places))

"""Judges a rewrite that changes more than its function's body as any other change, so that every caller counts."""

from msgspec.structs import replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.judge.decide import count_changed_lines
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change.judging import Named, judge_change
from skyd_daemon.problems.change.working_tree import TreeChange
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import OpenOptions
from skyd_protocol.specs import ChangeSpec, FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict


async def judge_files(target: Target, spec: FunctionSpec, files: Overlay, options: OpenOptions) -> Judgement:
    """The function's own speed decides, unless the change as a whole is slower."""
    function, root = target.function, target.project.root
    before = await target.texts_of(files)
    change = TreeChange(root, Snapshot(before), Snapshot({**before, **files}))
    name = f"{target.project.file}::{function.name}"
    named = Named(f"{name}#{function.occurrence}" if function.occurrence else name, spec.generator)
    shared = {field: getattr(spec, field) for field in ChangeSpec.__struct_fields__ if hasattr(spec, field)}
    result = await judge_change(change, ChangeSpec(root=str(root), base="", **shared), options, named)

    own = next((found.judgement for found in result.boundaries if found.target == name), Judgement(result.verdict))
    if result.verdict not in (Verdict.FASTER, Verdict.SAME):
        own = replace(
            own,
            verdict=result.verdict,
            speedup=result.speedup,
            timing=result.timing,
            counterexample=result.counterexample,
            error=None if result.counterexample else result.reason,
            reproducer=result.reproducer,
        )
    added_lines = sum(text.count("\n") - before[file].count("\n") for file, text in files.items())
    original_lines = function.original.source.count("\n")
    return replace(
        own,
        changes=result.changes,
        notes=own.notes + result.notes,
        passed_tests=result.passed_tests,
        failed_tests=result.failed_tests,
        original_lines=original_lines,
        candidate_lines=max(1, original_lines + added_lines),
        changed_lines=sum(count_changed_lines(before[file], text) for file, text in files.items()),
    )

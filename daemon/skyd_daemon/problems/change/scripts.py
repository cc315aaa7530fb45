"""The objections to a change that need no boundary. Each is shown by a script, which is run on both trees."""

from collections.abc import Sequence
from pathlib import Path

from skyd_daemon.problems.change.trees import TracedRun, Trees
from skyd_daemon.runner.messages.changes import Change
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.verdicts import Judgement, Verdict

_MOST_TESTS_TRIED = 3
_LONGEST_REASON = 300

_IMPORTING = """\
import importlib

for name in {modules!r}:
    try:
        importlib.import_module(name)
    except BaseException as error:
        print(f"cannot import {{name}}: {{type(error).__name__}}: {{error}}".splitlines()[0][:200])
"""


async def breakage(trees: Trees, change: Change) -> Judgement:
    """A public name is gone, or takes fewer calls."""
    assert change.breakage
    project = trees.project_of(change.file)
    lines = ["import inspect"] if "inspect." in change.breakage.check else []
    if folder := _import_folder(project.search_path[0], trees):
        lines += ["import sys", "", f"sys.path.insert(0, {folder!r})"]
    lines += [f"from {project.module} import {change.name.partition('.')[0]}", "", change.breakage.check]
    script = "\n".join(lines) + "\n"
    if _shows_difference(*await trees.run_script(script)):
        return Judgement(Verdict.DIFFERENT, error=change.breakage.reason, reproducer=script)
    return Judgement(Verdict.UNVERIFIED, error=f"{change.breakage.reason} skyd could not show a use that this breaks.")


async def failing_test(trees: Trees, runs: Sequence[TracedRun]) -> Judgement | None:
    """A test counts only if it fails again when it is run alone, and the base still passes it."""
    broken = {test: run for run in runs for test in run.broken}
    for test, run in list(broken.items())[:_MOST_TESTS_TRIED]:
        name = test or str(run.tests.command)
        if test:
            script = f"import sys\n\nimport pytest\n\nsys.exit(pytest.main([{test!r}]))\n"
        else:
            script = f"import subprocess\n\nsubprocess.run({name!r}, shell=True, check=True)\n"
        base, head = await trees.run_script(script)
        if _shows_difference(base, head):
            why = " ".join(next(iter(head.failed.values()), _last_line(head)).split())[:_LONGEST_REASON]
            reason = f"It fails {name}, which the base passes: {why}"
            failed = tuple(test or name for test in broken)
            return Judgement(Verdict.DIFFERENT, error=reason, failed_tests=failed, reproducer=script)
    if len(broken) <= _MOST_TESTS_TRIED:
        return None
    reason = f"{len(broken)} tests failed that the base passes, such as {next(iter(broken))}, but not when run alone."
    return Judgement(Verdict.UNVERIFIED, error=reason)


async def failing_import(trees: Trees, files: Sequence[str]) -> Judgement | None:
    """Only a module that the base can import counts."""
    modules = [trees.project_of(file).module for file in files if file in trees.base.sources]
    if not modules:
        return None
    base, head = await trees.run_script(_IMPORTING.format(modules=modules))
    for module in modules:
        mark = f"cannot import {module}: "
        if mark in head.output and mark not in base.output:
            error = head.output.partition(mark)[2].partition("\n")[0]
            return Judgement(Verdict.FAILED, error=f"With the change, {module} cannot be imported: {error}")
    return None


def _import_folder(folder: Path, trees: Trees) -> str | None:
    return None if folder == trees.root else folder.relative_to(trees.root).as_posix()


def _shows_difference(base: TestRun, head: TestRun) -> bool:
    return base.status == 0 and head.status not in (0, None)


def _last_line(run: TestRun) -> str:
    return run.output.strip().rpartition("\n")[2]

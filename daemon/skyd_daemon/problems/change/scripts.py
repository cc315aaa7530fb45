"""The objections to a change that need no boundary. Each is shown by a script, which is run on both trees."""

import asyncio
import os
from collections.abc import Sequence

from skyd_daemon.execution.service import Service
from skyd_daemon.judge.corpus.script_setting import project_setting
from skyd_daemon.judge.reproducer import first_that_holds
from skyd_daemon.judge.reproducer_api import DraftScripts, FailingTest, ScriptDraft, ScriptProcess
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
    folder = os.path.relpath(project.search_path[0], trees.root)
    importing = f"from {project.module} import {change.name.partition('.')[0]}"
    draft = ScriptDraft(
        f"sys.path.insert(0, {folder!r})\n\n{importing}\n\n{change.breakage.check}\n", ScriptProcess.NEW
    )
    if script := await first_that_holds([draft], trees.run_script):
        return Judgement(Verdict.DIFFERENT, error=change.breakage.reason, reproducer=script)
    return Judgement(Verdict.UNVERIFIED, error=f"{change.breakage.reason} skyd could not show a use that this breaks.")


async def failing_test(trees: Trees, runs: Sequence[TracedRun], worker: Service) -> Judgement | None:
    """A test counts only if it fails again when it is run alone, and the base still passes it."""
    broken = {test: run for run in runs for test in run.broken}
    if not broken:
        return None
    setting = await asyncio.to_thread(
        project_setting, trees.root, trees.search_path, trees.sandbox.variables, trees.preparation.setup
    )
    code = "\n".join(trees.head.sources.values())
    for test, run in list(broken.items())[:_MOST_TESTS_TRIED]:
        drafts = await worker.call(DraftScripts(FailingTest(run.tests, test), setting, code=code))
        if script := await first_that_holds(drafts, trees.run_script):
            name = test or str(run.tests.command)
            why = run.head.failed.get(test) or run.head.failed.get(test.partition("::")[0]) or _last_line(run.head)
            reason = f"It fails {name}, which the base passes: {' '.join(why.split())[:_LONGEST_REASON]}"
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
    base, head = await trees.run_script(f"{trees.preparation.setup or ''}\n{_IMPORTING.format(modules=modules)}")
    for module in modules:
        mark = f"cannot import {module}: "
        if mark in head.output and mark not in base.output:
            error = head.output.partition(mark)[2].partition("\n")[0]
            return Judgement(Verdict.FAILED, error=f"With the change, {module} cannot be imported: {error}")
    return None


def _last_line(run: TestRun) -> str:
    return run.output.strip().rpartition("\n")[2]

"""Imports the original for the first time, and says what to do if that fails."""

from collections.abc import Sequence
from pathlib import Path

from skyd_daemon.judge.project import Project
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.base import FailureKind, Reply
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import FunctionSpec, Isolation


async def first_import(
    original: FunctionVersion, spec: FunctionSpec, project: Project, line: int | None
) -> ImportReport:
    """Work out the original's `preparation`, and import it."""
    original.preparation = Preparation(spec.setup)
    return await import_original(original, spec, project, line)


async def import_original(
    original: FunctionVersion, spec: FunctionSpec, project: Project, line: int | None, samples: Sequence[str] = ()
) -> ImportReport:
    """Raises `BadProblem` if it cannot be imported."""
    reply = await original.load({project.file: spec.text}, line, samples=samples)
    if reply.failure:
        raise _import_error(spec, reply)
    return reply.items[0]


def _import_error(spec: FunctionSpec, reply: Reply[ImportReport]) -> BadProblem:
    failure = reply.failure
    assert failure
    file = Path(spec.path).name
    if failure.kind is FailureKind.MISSING_MODULE:
        install = advice(
            "Install it there, or name the project's Python with ", Setting("python"), ".", refers_to_cause=True
        )
        return BadProblem(f"{file} imports {failure.name!r}, which {spec.python} lacks.", install)
    if failure.kind is FailureKind.SANDBOX_REFUSAL and spec.sandbox is not Isolation.OFF:
        fix = "It runs in a sandbox, where it has no network and can write only in its working folder."
    elif failure.kind is FailureKind.MISSING_VARIABLE:
        fix = "It gets none of your shell's variables. Have it load them from a .env file, or give them defaults."
    else:
        fix = "Fix that first."
    return BadProblem(f"{file} cannot be imported: {reply.explain_failure()}. {fix}")

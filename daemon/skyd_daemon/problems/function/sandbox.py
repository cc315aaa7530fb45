"""Decides what a function's runners are shown."""

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.function.target import Target, named_test_files
from skyd_daemon.problems.kind import OpenOptions


async def make_sandbox(target: Target, options: OpenOptions) -> Sandbox:
    """It shows the project, and any tests that the user named outside it."""
    spec = target.spec
    python = await interpreter.probe(spec.python)
    return await options.machine.sandboxes.make(spec.sandbox, python, [target.project.root, *named_test_files(spec)])

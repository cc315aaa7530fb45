"""What a client may ask about a function outside any search."""

import contextlib

from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.function.kind import FunctionKind
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement


async def check(spec: FunctionSpec, rewrite: str, options: OpenOptions) -> Judgement:
    """The verdict on a rewrite that the user gives, with the project's secrets masked."""
    secrets = ProjectSecrets(FunctionKind(spec).secret_sources, options.machine.scanner, options.variables)
    async with opening_masked(secrets):
        problem = await FunctionProblem.open(spec, options)
        async with contextlib.aclosing(problem):
            judgement = await problem.check(rewrite)
        return await secrets.masked(judgement)


async def example_call(spec: FunctionSpec, machine: Machine) -> str:
    """A guess at a call of the function, for the user to correct."""
    target = await Target.find(spec, machine.worker)
    return target.function.sample_call

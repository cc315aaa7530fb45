"""What is scored: each kind of problem behind one small interface."""

from collections.abc import Mapping

from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import CallBack, GeneratorAuthor, OpenProblem
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.program.setup import open_program
from skyd_protocol.specs import FunctionSpec, ProblemSpec


async def open_problem(
    definition: ProblemSpec,
    machine: Machine,
    seed: int,
    variables: Mapping[str, str],
    call_back: CallBack,
    author: GeneratorAuthor | None,
    cluster: str | None = None,
) -> OpenProblem:
    if isinstance(definition, FunctionSpec):
        return await FunctionProblem.open(definition, machine, seed, author=author, profiled=True, cluster=cluster)
    return await open_program(definition, machine, variables, call_back, cluster)

"""What is scored: each kind of problem behind one small interface."""

from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import Problem
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_protocol.specs import FunctionSpec


async def open_problem(definition: FunctionSpec, machine: Machine, seed: int) -> Problem:
    return await FunctionProblem.open(definition, machine, seed)

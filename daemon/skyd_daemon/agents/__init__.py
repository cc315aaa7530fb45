"""Who writes code: a model, or the offline agent."""

from skyd_daemon.agents.base import Agent
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.agents.offline.agent import RuleAgent
from skyd_daemon.agents.offline.constants import ConstantAgent
from skyd_daemon.execution.machine import Machine
from skyd_protocol.specs import FunctionSpec, ProblemSpec, SearchSpec


def hire(spec: SearchSpec, problem: ProblemSpec, machine: Machine, environment: dict[str, str]) -> Agent:
    if spec.models:
        return ModelAgent(spec, machine.gateway(environment))
    return RuleAgent(machine.worker) if isinstance(problem, FunctionSpec) else ConstantAgent()

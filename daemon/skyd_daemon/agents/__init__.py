"""Who writes code: a model, or the offline agent."""

from skyd_daemon.agents.base import Agent
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.agents.offline.agent import OfflineAgent
from skyd_daemon.execution.machine import Machine
from skyd_protocol.specs import SearchSpec


def hire(spec: SearchSpec, machine: Machine, environment: dict[str, str]) -> Agent:
    if spec.models:
        return ModelAgent(spec.models, machine.gateway(environment))
    return OfflineAgent(machine.worker)

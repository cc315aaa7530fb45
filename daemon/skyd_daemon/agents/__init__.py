"""Who writes code: a model, a coding agent's command, or the offline agent."""

from pathlib import Path

from skyd_daemon.agents.base import Agent
from skyd_daemon.agents.command import CommandAgent
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.agents.offline.agent import RuleAgent
from skyd_daemon.agents.offline.constants import ConstantAgent
from skyd_daemon.agents.tools import Tools
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import Form
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.secrets import among
from skyd_protocol.specs import Isolation, ProblemSpec, SearchSpec


def keys_of(spec: SearchSpec, environment: dict[str, str]) -> dict[str, str]:
    named = {each.key_variable for each in spec.models}
    return among(environment) | {name: each for name, each in environment.items() if name in named}


def create_agent(
    spec: SearchSpec, problem: ProblemSpec, machine: Machine, environment: dict[str, str], secrets: ProjectSecrets
) -> Agent:
    if spec.command and spec.models:
        raise InvalidParams("A search has either a model or an agent command. Give one of them.")
    # An earlier search's results there would tell of its holdout scores.
    hidden = (machine.home, *([Path(spec.output_dir)] if spec.output_dir else []))
    if spec.command:
        isolation = Isolation.OFF if kind_of(problem).isolation is Isolation.OFF else Isolation.STANDARD
        return CommandAgent(spec, machine.sandboxes, isolation, environment, hidden, secrets)
    if spec.models:
        tools = Tools(Path(spec.agentic.root), hidden, secrets, machine.scanner) if spec.agentic else None
        return ModelAgent(spec, machine.gateway(environment), secrets, tools)
    offline_agents: dict[Form, Agent] = {Form.FUNCTION: RuleAgent(machine.worker), Form.PROGRAM: ConstantAgent()}
    return offline_agents[kind_of(problem).form]

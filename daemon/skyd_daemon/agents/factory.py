"""Creates the agent that a search's settings call for."""

from pathlib import Path

from skyd_daemon.agents.base import Agent
from skyd_daemon.agents.coding.agent import CommandAgent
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
    """Return the variables that hold keys: those that look like it, and those that the search's models name."""
    key_variables = {model.key_variable for model in spec.models}
    return among(environment) | {name: value for name, value in environment.items() if name in key_variables}


def create_agent(
    spec: SearchSpec, problem: ProblemSpec, machine: Machine, environment: dict[str, str], secrets: ProjectSecrets
) -> Agent:
    """Return an agent for the search's command or its models, or an offline agent if it has neither."""
    if spec.command and spec.models:
        raise InvalidParams("A search has either a model or an agent command. Give one of them.")
    # The results of an earlier search in these folders would give away its holdout scores.
    hidden = (machine.home, Path(spec.output_dir)) if spec.output_dir else (machine.home,)
    if spec.command:
        isolation = Isolation.OFF if kind_of(problem).isolation is Isolation.OFF else Isolation.STANDARD
        return CommandAgent(spec, machine, isolation, environment, hidden, secrets)
    if spec.models:
        tools = Tools(Path(spec.agentic.root), hidden, secrets, machine.scanner) if spec.agentic else None
        return ModelAgent(spec, machine.gateway(environment), secrets, tools)
    offline_agents: dict[Form, Agent] = {Form.FUNCTION: RuleAgent(machine.worker), Form.PROGRAM: ConstantAgent()}
    return offline_agents[kind_of(problem).form]

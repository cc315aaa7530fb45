"""Chooses who writes a search's candidates: models, a coding agent's command, or the offline agent."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from skyd._requests import evaluator_env, models
from skyd._requests.settings import Settings, as_tuple
from skyd.config import AgenticConfig, Config
from skyd_protocol.errors import InvalidParams
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.methods import StartParams
from skyd_protocol.projects import project_root
from skyd_protocol.specs import MOST_STEPS, AgentCommand, Agentic, KnownAgent, ModelSpec, SearchSpec

# A shell line's program and its first argument, after any `NAME=value` assignments.
_FIRST_WORDS = re.compile(r"\s*(?:\w+=\S*\s+)*(?P<program>[\w./+-]+)(?:\s+(?P<argument>[\w./+-]+))?(?=[\s;&|<>]|$)")


@dataclass(frozen=True)
class AgentChoice:
    """The fields of a request that say who writes the candidates."""

    models: tuple[ModelSpec, ...] = ()
    command: AgentCommand | None = None
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    """The variables that the agent needs, keys included."""
    agentic: Agentic | None = None
    bandit: bool = False

    @property
    def is_offline(self) -> bool:
        return not self.models and not self.command

    def applied_to(self, request: StartParams) -> StartParams:
        return replace(
            request,
            models=self.models,
            command=self.command,
            environment=self.environment,
            agentic=self.agentic,
            bandit=self.bandit,
        )


def choose(given: Settings, config: Config, settings: Settings, folder: Path) -> AgentChoice:
    """Choose the agent for a problem in `folder`.

    `given` holds only what the user gave for this search, while `settings` also holds what comes from files and the
    environment. An agent command that was not given is used only if no model is named anywhere.
    """
    if given.agent_command is not None and not given.agent_command.strip():
        fix = advice("Give its line, or ", Setting("model", "''"), " for the offline agent.", refers_to_cause=True)
        raise InvalidParams("The agent command is empty.", fix)
    if sum(map(bool, (given.agent, given.agent_command, given.model))) > 1:
        raise InvalidParams("A search has either a model or a coding agent. Give one of them.")
    if given.agent:
        return _command_agent(given.agent.value, _with_own_price(settings, given), given.agent)
    if given.agent_command:
        return _command_agent(_with_absolute_script(given.agent_command), settings)

    chosen_models, model_environment = models.choose(given, config.llm, settings)
    if not chosen_models and given.model is None:
        if settings.agent:
            return _command_agent(settings.agent.value, settings, settings.agent)
        if settings.agent_command:
            return _command_agent(settings.agent_command, settings)

    if given.agentic is None:
        is_agentic = config.agentic.enabled or bool(settings.agentic and chosen_models)
    else:
        is_agentic = given.agentic
    return AgentChoice(
        models=chosen_models,
        environment=model_environment,
        agentic=_agentic(config.agentic, settings, folder) if is_agentic else None,
        bandit=bool(given.bandit or (settings.bandit and len(chosen_models) > 1)),
    )


def environment(spec: SearchSpec) -> dict[str, str]:
    """Return the variables that a search's agent needs from this process when the search is resumed."""
    if spec.command:
        return evaluator_env.all_variables()
    return models.environment(spec.models)


def _agentic(config: AgenticConfig, settings: Settings, folder: Path) -> Agentic:
    root = Path(config.codebase_root).expanduser().absolute() if config.codebase_root else project_root(folder)
    return Agentic(str(root), settings.agentic_steps or min(config.max_steps, MOST_STEPS))


def _with_own_price(settings: Settings, given: Settings) -> Settings:
    """Where the settings name a model, their price is that model's."""
    return replace(settings, price=given.price) if settings.model else settings


def _command_agent(line: str, settings: Settings, known: KnownAgent | None = None) -> AgentChoice:
    command = AgentCommand(line, allow_write=evaluator_env.writable_paths(as_tuple(settings.agent_write)))
    if known:
        command = replace(command, known=known, price=models.parse_price(settings.price))
    if settings.agent_timeout:
        command = replace(command, timeout=settings.agent_timeout)
    return AgentChoice(command=command, environment=evaluator_env.all_variables())


def _with_absolute_script(line: str) -> str:
    """Give the file in `./agent` or `python agent.py` its full path, because the line runs in a scratch folder."""
    match = _FIRST_WORDS.match(line)
    if not match:
        return line
    for group in ("argument", "program"):  # from the right, so that the match's positions stay valid
        word = match[group] or ""
        # `solution.py` means the candidate in the scratch folder, even if there is such a file here too.
        is_file_argument = group == "argument" and "." in word and not word.startswith("solution.")
        if ("/" in word or is_file_argument) and os.path.isfile(word):
            line = line[: match.start(group)] + shlex.quote(os.path.abspath(word)) + line[match.end(group) :]
    return line

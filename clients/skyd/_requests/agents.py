"""Who writes a search's candidates: models, with or without tools, or a coding agent's command."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from skyd._requests import evaluator_env
from skyd._requests import models as _models
from skyd._requests.settings import Settings, listed
from skyd.config import Config
from skyd_protocol.errors import InvalidParams
from skyd_protocol.projects import project_root
from skyd_protocol.specs import MOST_STEPS, AgentCommand, Agentic, SearchSpec

_FIRST_WORDS = re.compile(r"\s*(?:\w+=\S*\s+)*([\w./+-]+)(?:\s+([\w./+-]+))?(?=[\s;&|<>]|$)")


def chosen(given: Settings, config: Config, standing: Settings, folder: Path) -> dict[str, Any]:
    """The fields of a request that name its agent, for a problem in `folder`. Any model beats a standing command."""
    if given.agent_command is not None and not given.agent_command.strip():
        raise InvalidParams("The agent command is empty. Give its line, or --model '' for the offline agent.")
    if given.agent_command and given.model:
        raise InvalidParams("A search has either a model or an agent command. Give one of them.")
    if given.agent_command:
        return _commanding(_anchored(given.agent_command), standing)
    models, environment = _models.chosen(given, config.llm, standing)
    if standing.agent_command and not models and given.model is None:
        return _commanding(standing.agent_command, standing)
    wish = config.agentic
    root = Path(wish.codebase_root).expanduser().absolute() if wish.codebase_root else project_root(folder)
    is_agentic = wish.enabled or (standing.agentic and models) if given.agentic is None else given.agentic
    steps = standing.agentic_steps or min(wish.max_steps, MOST_STEPS)
    return {
        "models": models,
        "environment": environment,
        "agentic": Agentic(str(root), steps) if is_agentic else None,
        "bandit": bool(given.bandit or (standing.bandit and len(models) > 1)),
    }


def environment(spec: SearchSpec) -> dict[str, str]:
    """What the agent of a search needs from this process, to resume."""
    return evaluator_env.everything() if spec.command else _models.environment(spec.models)


def _commanding(line: str, settings: Settings) -> dict[str, Any]:
    writable = tuple(map(str, evaluator_env.writable(listed(settings.agent_write))))
    timeout = {"timeout": settings.agent_timeout} if settings.agent_timeout else {}
    return {"command": AgentCommand(line, allow_write=writable, **timeout), "environment": evaluator_env.everything()}


def _anchored(line: str) -> str:
    """It runs in a scratch folder, so the file in `./agent` or `python agent.py` gets its full path."""
    match = _FIRST_WORDS.match(line)
    for group in (2, 1) if match else ():
        assert match
        word = match[group] or ""
        is_script = "/" in word or (group == 2 and "." in word and not word.startswith("solution."))
        if is_script and os.path.isfile(word):
            line = line[: match.start(group)] + shlex.quote(os.path.abspath(word)) + line[match.end(group) :]
    return line

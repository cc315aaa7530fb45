"""The interface between the search loop and whoever writes its candidates."""

import random
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from typing import Protocol

from skyd_daemon.problems.base import Brief
from skyd_protocol.records import Action, Candidate, Usage
from skyd_protocol.specs import Budget


class AgentFailed(Exception):
    """This attempt got no answer, but the next one may."""


@dataclass(frozen=True)
class Task:
    """`source` is the parent's, or for a draft the original's.

    `last_failure` tells of the newest candidate that failed; `setback`, of the last attempt on this parent if it
    gave nothing to evaluate. `known` holds the fingerprints of the candidates so far.
    """

    action: Action
    brief: Brief
    original: str
    source: str
    parent: Candidate | None
    last_failure: str | None
    setback: str | None
    known: Container[str]
    rng: random.Random
    notify: Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class ModelCall:
    model: str
    prompt: str
    usage: Usage
    cut_off: bool


@dataclass(frozen=True)
class Answer:
    """With a `call`, the text is a model's reply; without, it is source."""

    text: str
    summary: str = ""
    call: ModelCall | None = None


class Agent(Protocol):
    async def check(self, budget: Budget) -> None:
        """Raise, before anything is spent, if this agent cannot work as it is set up."""

    async def answer(self, task: Task) -> Answer | None:
        """None means that it has nothing more to offer for this action. Raises `AgentFailed` or `NeedsUser`."""

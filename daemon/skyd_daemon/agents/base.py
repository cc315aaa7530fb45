"""The interface between the search loop and whoever writes its candidates."""

import random
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from skyd_daemon.problems.base import Brief
from skyd_protocol.records import Action, Candidate, Parameter, ProblemInfo, Usage
from skyd_protocol.specs import Budget


class AgentFailed(Exception):
    """This attempt got no answer, but the next one may."""


@dataclass(frozen=True)
class Exhibit:
    candidate: Candidate
    source: str


@dataclass(frozen=True)
class Lessons:
    """What earlier searches of this problem left: their cards, and the latest winner's source."""

    cards: Sequence[str] = ()
    reference: str | None = None


@dataclass(frozen=True)
class Task:
    """`source` is the parent's; for a draft it is the `original`, which is empty when starting from scratch.

    `artifacts` are the parent's. `last_failure` tells of the newest candidate that failed; `setback`, of the last
    attempt on this parent if it gave nothing to evaluate. `known` holds the fingerprints of the candidates so far.
    `tuning` says that the search would tune any parameters that the answer declares. `steering` is what
    users have said.
    """

    action: Action
    info: ProblemInfo
    brief: Brief
    original: str
    source: str
    parent: Candidate | None
    artifacts: Mapping[str, Any]
    inspirations: Sequence[Exhibit]
    recent: Sequence[Candidate]
    lessons: Lessons
    last_failure: str | None
    setback: str | None
    steering: Sequence[str]
    known: Container[str]
    tuning: bool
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
    """With a `call`, the text is a model's reply; without, it is source. `parameters` replace the parent's."""

    text: str
    summary: str = ""
    call: ModelCall | None = None
    parameters: Mapping[str, Parameter] | None = None


class Agent(Protocol):
    async def check(self, budget: Budget, original: str | None) -> None:
        """Raise, before anything is spent, if this agent cannot work as it is set up.

        `original` is the source that it must start from, or None if there may be others.
        """

    async def answer(self, task: Task) -> Answer | None:
        """None means that it has nothing more to offer for this action. Raises `AgentFailed` or `NeedsUser`."""

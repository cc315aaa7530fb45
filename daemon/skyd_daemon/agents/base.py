"""The interface between the search loop and whoever writes its candidates."""

import math
import random
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from skyd_daemon.problems.base import PromptContext
from skyd_protocol.records import Action, Candidate, Parameter, ProblemInfo, Usage
from skyd_protocol.specs import Budget


class AgentFailed(Exception):
    """This attempt got no answer, but the next one may."""


class OutOfBudget(Exception):
    """A cap has no room for the next call."""

    def __init__(self, needed: Usage) -> None:
        super().__init__("The budget has no room for the call.")
        self.needed = needed


@dataclass(frozen=True)
class ShownCandidate:
    """`text` is its source or, for an attempt that is recalled, the diff from its `parent`."""

    candidate: Candidate
    text: str
    artifacts: Mapping[str, Any]
    parent: Candidate | None = None


@dataclass(frozen=True)
class ModelCall:
    model: str
    prompt: str
    usage: Usage
    cut_off: bool = False


class RemainingBudget(NamedTuple):
    """What remains under a search's caps."""

    tokens: float = math.inf
    usd: float = math.inf


class UsageSink(Protocol):
    """How an agent reaches the search while it works."""

    async def notify(self, text: str) -> None: ...

    def left(self) -> RemainingBudget: ...

    async def stake(self, usage: Usage) -> None:
        """Note what a call that is about to be sent may cost."""

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        """Record a reply, and the tools that it used if it is not yet the answer."""

    async def lose(self, usage: Usage) -> None:
        """Record what a call that got no answer may have cost."""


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
    users have said. `listings` are what the algorithm shows when it asks for advice, and `model` is the bandit's pick.
    """

    action: Action
    info: ProblemInfo
    prompt_context: PromptContext
    original: str
    source: str
    parent: Candidate | None
    artifacts: Mapping[str, Any]
    inspirations: Sequence[ShownCandidate]
    recalled: Sequence[ShownCandidate]
    recent: Sequence[Candidate]
    lessons: Lessons
    last_failure: str | None
    setback: str | None
    steering: Sequence[str]
    known: Container[str]
    rng: random.Random
    usage_sink: UsageSink
    tuning: bool = False
    listings: Sequence[tuple[str, str]] = ()
    model: str | None = None


@dataclass(frozen=True)
class Answer:
    """With a `call`, the text is a reply, which holds the code unless that was `left` in a file. Without, it is source.

    `parameters` replace the parent's.
    """

    text: str
    summary: str = ""
    call: ModelCall | None = None
    parameters: Mapping[str, Parameter] | None = None
    left: str | None = None


class Agent(Protocol):
    async def check(self, budget: Budget, original: str | None) -> None:
        """Raise, before anything is spent, if this agent cannot work as it is set up.

        `original` is the source that it must start from, or None if there may be others.
        """

    async def answer(self, task: Task) -> Answer | None:
        """None means that it has nothing more to offer for this action.

        Raises `AgentFailed`, `OutOfBudget` or `NeedsUser`.
        """

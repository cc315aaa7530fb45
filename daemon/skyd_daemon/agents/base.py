"""The interface between the search loop and whoever writes its candidates."""

import math
import random
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from skyd_daemon.candidate import Overlay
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
    """A candidate other than the parent that a prompt shows."""

    candidate: Candidate
    text: str
    """Its source or, for a recalled attempt, the diff from its `parent`."""
    artifacts: Mapping[str, Any]
    parent: Candidate | None = None


@dataclass(frozen=True)
class ModelCall:
    """The record of one answered call to a model or to an agent's command."""

    model: str
    prompt: str
    usage: Usage
    cut_off: bool = False
    """Whether the reply stopped at the token limit."""


class RemainingBudget(NamedTuple):
    """What remains under a search's caps."""

    tokens: float = math.inf
    usd: float = math.inf


class UsageSink(Protocol):
    """Where an agent reports its spending and its notices while it works."""

    async def notify(self, text: str) -> None:
        """Show the user a notice."""

    def left(self) -> RemainingBudget:
        """Return what the search may still spend."""

    async def stake(self, usage: Usage) -> None:
        """Record what a call that is about to be sent may cost."""

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        """Record a reply and its cost. If the reply uses tools instead of answering, `looks` describes each use."""

    async def lose(self, usage: Usage) -> None:
        """Record what a call that got no answer may have cost."""


@dataclass(frozen=True)
class Lessons:
    """What earlier searches of the same problem have left for this one."""

    cards: Sequence[str] = ()
    """A short account of each search."""
    reference: str | None = None
    """The source of the latest winner."""


@dataclass(frozen=True)
class Task:
    """All that an agent is given for one attempt."""

    action: Action
    info: ProblemInfo
    prompt_context: PromptContext
    original: str
    """The source that the search began with. It is empty for a search from scratch."""
    source: str
    """The source to change: the parent's or, for a draft, the `original`."""
    parent: Candidate | None
    artifacts: Mapping[str, Any]
    """What the evaluator reported on the parent, besides its metrics."""
    inspirations: Sequence[ShownCandidate]
    """Other candidates to learn from or to combine."""
    recalled: Sequence[ShownCandidate]
    """Earlier attempts whose changes and outcomes the algorithm wants shown."""
    recent: Sequence[Candidate]
    lessons: Lessons
    last_failure: str | None
    """What was wrong with the newest candidate that failed."""
    setback: str | None
    """Why the last attempt on this parent gave nothing to evaluate, if it gave nothing."""
    steering: Sequence[str]
    """The instructions that users have given during the search."""
    known: Container[str]
    """The fingerprints of the candidates so far."""
    rng: random.Random
    usage_sink: UsageSink
    tuning: bool = False
    """Whether the search would tune any parameters that the answer declares."""
    listings: Sequence[tuple[str, str]] = ()
    """What the algorithm shows when it asks for advice, as pairs of a caption and code."""
    model: str | None = None
    """The name of the model to ask, if the bandit has picked one."""
    files: Overlay = field(default_factory=dict)
    """For a coding agent: the project's files with the `source` in its place."""


@dataclass(frozen=True)
class Answer:
    """What an agent gives back for a task."""

    text: str
    """With a `call`, this is a reply from which the code has yet to be extracted. Without one, it is the source."""
    summary: str = ""
    call: ModelCall | None = None
    parameters: Mapping[str, Parameter] | None = None
    """The tunable parameters, which replace the parent's."""
    left: str | None = None
    """The source that an agent's command left in its file. If there is one, the reply is not searched for code."""
    files: Overlay = field(default_factory=dict)
    """Likewise for the files that it left in its copy of the project."""


class Agent(Protocol):
    """A writer of candidates: a model, a coding agent's command, or an offline agent."""

    async def check(self, budget: Budget, original: str | None) -> None:
        """Raise, before anything is spent, if this agent cannot work as it is set up.

        `original` is the source that it must start from, or None if there may be others.
        """

    async def answer(self, task: Task) -> Answer | None:
        """Return an answer, or None if the agent has nothing more to offer for this action.

        Raises `AgentFailed`, `OutOfBudget` or `NeedsUser`.
        """

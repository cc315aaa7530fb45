"""What a running search works with, and what it takes from the client that started or resumed it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from skyd_daemon.agents.base import Agent, Lessons
from skyd_daemon.execution.cores import Cores
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.base import CallBack, OpenProblem
from skyd_protocol.records import Action, Selection
from skyd_protocol.specs import ModelSpec


@dataclass(frozen=True)
class ClientLink:
    """`environment` is for the model's provider, and `variables` for the evaluator. The functions raise `NeedsUser`
    when the client fails or has gone. A search is tied to its caller by `tie`, if that is set.
    `tell` shows it a notice."""

    environment: dict[str, str]
    variables: dict[str, str]
    call_back: CallBack
    pick: Callable[[str], Awaitable[Selection | None]]
    choose: Callable[[str, Selection | None], Awaitable[Action | None]]
    tie: object | None
    stepped: bool = False
    cluster: str | None = None
    uncontained: bool = False
    models: tuple[ModelSpec, ...] = ()
    tell: Callable[[str], Awaitable[None]] | None = None


@dataclass(frozen=True)
class SearchResources:
    """A settled search has let go of all this. `secret_variables` names those of the caller's that hold a secret."""

    problem: OpenProblem
    agent: Agent
    tuner: Service
    cores: Cores
    lessons: Lessons
    client: ClientLink
    secret_variables: tuple[str, ...] = ()

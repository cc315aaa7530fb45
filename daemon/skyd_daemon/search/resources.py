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
    """What the client sent with `start` or `resume`, and the ways to call it back.

    `call_back`, `pick` and `choose` raise `NeedsUser` if the client fails or has gone.
    """

    environment: dict[str, str]
    """Keys and settings for the model's provider."""
    variables: dict[str, str]
    """The evaluator's environment, or the values of a function's variables."""
    call_back: CallBack
    """Calls an evaluator that lives in the client."""
    pick: Callable[[str], Awaitable[Selection | None]]
    """Calls a selector that lives in the client."""
    choose: Callable[[str, Selection | None], Awaitable[Action | None]]
    """Calls a policy that lives in the client."""
    tie: object | None
    """The connection whose end stops the search, if the client asked for that."""
    cluster: str | None = None

    # Only from `start`.
    stepped: bool = False
    tell: Callable[[str], Awaitable[None]] | None = None
    """Shows the client a notice while there is no search yet to have events."""

    # Only from `resume`.
    uncontained: bool = False
    models: tuple[ModelSpec, ...] = ()


@dataclass(frozen=True)
class SearchResources:
    """What a search holds while it runs, and lets go of when it settles."""

    problem: OpenProblem
    agent: Agent
    tuner: Service
    cores: Cores
    lessons: Lessons
    client: ClientLink
    secret_variables: tuple[str, ...] = ()
    """The names of the client's variables that hold a secret."""

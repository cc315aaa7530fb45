"""What the daemon asks of the gateway, and what comes back."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from skyd_daemon.execution.service import Call
from skyd_protocol.specs import ModelSpec


class Trouble(StrEnum):
    PASSING = "passing"
    """Worth another try: a rate limit, an overloaded or unreachable server."""
    REQUEST = "request"
    """This prompt will never work, but another may."""
    SETUP = "setup"
    """Nothing will work until the user changes the key, the model or the endpoint."""


class ToolCall(Struct, frozen=True):
    """`arguments` is JSON text, if the model has kept to the rules."""

    id: str
    name: str
    arguments: str


class Completion(Struct, frozen=True):
    """With `tool_calls` comes the whole `message`, which providers want back as it was, with its signed thinking."""

    text: str
    tokens: int
    cost_usd: float | None
    cut_off: bool
    tool_calls: tuple[ToolCall, ...] = ()
    message: dict[str, Any] = {}


class Failure(Struct, frozen=True):
    trouble: Trouble
    message: str
    retry_after: float | None = None


class Response(Struct, frozen=True):
    completion: Completion | None = None
    failure: Failure | None = None


class Complete(Call[Response], frozen=True):
    """One request, never retried: retries are the daemon's, where viewers can see them.

    `history` holds the messages after the prompt. With `must_answer`, the `tools` are described but may not be used.
    """

    model: ModelSpec
    prompt: str
    system: str | None
    tools: tuple[dict[str, Any], ...] = ()
    history: tuple[dict[str, Any], ...] = ()
    must_answer: bool = False


class CheckModel(Call[bool], frozen=True):
    """Whether the model's price is known. Contacts nobody; raises for a name that leads nowhere."""

    model: ModelSpec

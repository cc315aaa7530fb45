"""What the daemon asks of the gateway, and what comes back."""

from enum import StrEnum
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from skyd_daemon.execution.service import Call
from skyd_protocol.specs import ModelSpec, Price


class Trouble(StrEnum):
    PASSING = "passing"
    """Worth another try: a rate limit, an overloaded or unreachable server."""
    REQUEST = "request"
    """This prompt will never work, but another may."""
    TOO_LONG = "too long"
    """The prompt does not fit the model's context window."""
    GATEWAY = "gateway"
    """The gateway died with the call in hand."""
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
    reply_tokens: int
    cost_usd: float | None
    cut_off: bool
    tool_calls: tuple[ToolCall, ...] = ()
    message: dict[str, Any] = {}


class Failure(Struct, frozen=True):
    trouble: Trouble
    message: str
    retry_after: float | None = None
    may_be_charged: bool = False


class Response(Struct, frozen=True):
    completion: Completion | None = None
    failure: Failure | None = None


class Complete(Call[Response], frozen=True):
    """One request, never retried: retries are the daemon's, where viewers can see them.

    `history` holds the messages after the prompt. With `must_answer`, the `tools` are described but may not be used.
    """

    is_repeatable: ClassVar[bool] = False

    model: ModelSpec
    prompt: str
    system: str | None
    tools: tuple[dict[str, Any], ...] = ()
    history: tuple[dict[str, Any], ...] = ()
    must_answer: bool = False

    @property
    def size(self) -> int:
        """In bytes. No token is shorter than one."""
        return len(msgspec.json.encode([self.prompt, self.system, self.tools, self.history]))


class Terms(Struct, frozen=True):
    """`keys` names the variables that are set of those that the provider reads, and `lacking` those that it needs."""

    endpoint: str
    keys: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    price: Price | None = None
    longest_reply: int | None = None


class CheckModel(Call[Terms], frozen=True):
    """Contacts nobody. Raises for a name that leads nowhere."""

    model: ModelSpec

"""What the daemon asks of the gateway, and what comes back."""

from enum import StrEnum
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.specs import ModelSpec, Price

REPLY_LIMITS = ("max_tokens", "max_completion_tokens")
"""The two names of the parameter that limits a reply. A server may know only one."""


class FailureKind(StrEnum):
    BUSY = "busy"
    """A rate limit or an overloaded server, which waiting mends."""
    PASSING = "passing"
    """Worth a few more tries: an unreachable or failing server."""
    DECLINED = "declined"
    """The provider's content policy bars this prompt."""
    TOO_LONG = "too long"
    """The prompt does not fit the model's context window, or not with a reply of the length that was allowed."""
    PARAMETER = "parameter"
    """The server does not take one of the parameters."""
    BAD_REQUEST = "bad request"
    """The server refuses the request for some other reason."""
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
    """With `tool_calls` comes the whole `message`, which providers want back as it was, with its signed thinking.

    `refusal` says why the model would not answer, if it would not.
    """

    text: str
    tokens: int
    reply_tokens: int
    cost_usd: float | None
    cut_off: bool
    tool_calls: tuple[ToolCall, ...] = ()
    message: dict[str, Any] = {}
    refusal: str | None = None


class Failure(Struct, frozen=True):
    """`cause` has the provider's own words, and `remedy` says what the user can do.

    A server may tell the `longest_reply` that it allows for this prompt, and the `window` that the two share.
    """

    trouble: FailureKind
    cause: str
    remedy: str = ""
    retry_after: float | None = None
    may_be_charged: bool = False
    parameter: str = ""
    longest_reply: int | None = None
    window: int | None = None

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class Response(Struct, frozen=True):
    completion: Completion | None = None
    failure: Failure | None = None


class Complete(ServiceRequest[Response], frozen=True):
    """One request, never retried: retries are the daemon's, where viewers can see them.

    `history` holds the messages after the prompt. With `must_answer`, the `tools` are described but may not be used.
    Of the model's settings, only those in `parameters` are sent.
    """

    is_repeatable: ClassVar[bool] = False

    model: ModelSpec
    prompt: str
    system: str | None
    tools: tuple[dict[str, Any], ...] = ()
    history: tuple[dict[str, Any], ...] = ()
    must_answer: bool = False
    parameters: dict[str, Any] = {}

    @property
    def size(self) -> int:
        """In bytes. No token is shorter than one."""
        return len(msgspec.json.encode([self.prompt, self.system, self.tools, self.history]))

    @property
    def reply_limit(self) -> int | None:
        return next((self.parameters[name] for name in REPLY_LIMITS if name in self.parameters), None)


class ModelTerms(Struct, frozen=True):
    """`keys` names the variables that are set of those that the provider reads, and `lacking` those that it needs.

    `thinking_tokens` is the budget that the model's reasoning effort stands for, where it stands for one.
    `retired` is the date on which the provider withdrew the model, if that has passed.
    """

    endpoint: str
    keys: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    price: Price | None = None
    longest_reply: int | None = None
    thinking_tokens: int | None = None
    retired: str | None = None
    is_ollama: bool = False


class CheckModel(ServiceRequest[ModelTerms], frozen=True):
    """Contacts nobody. Raises for a name that leads nowhere, and for a parameter that may not be set."""

    model: ModelSpec

"""The requests that the daemon sends to the gateway process, and their results."""

from enum import StrEnum
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.fixes import Explanation, Fix
from skyd_protocol.specs import ModelSpec, Price

REPLY_LIMITS = ("max_tokens", "max_completion_tokens")
"""The two names of the parameter that limits a reply. A server may know only one."""

THINKING_PARAMETERS = ("reasoning_effort", "thinking")
"""The parameters that ask a model to think before it answers."""


class FailureKind(StrEnum):
    """Why a call failed, which decides whether and how it is sent again."""

    BUSY = "busy"
    """A rate limit or an overloaded server. Waiting will cure it."""
    TRANSIENT = "transient"
    """An unreachable or failing server. It is worth a few more tries."""
    DECLINED = "declined"
    """The provider's content policy bars this prompt."""
    TOO_LONG = "too long"
    """The prompt does not fit the model's context window, or not with a reply of the length that was allowed."""
    PARAMETER = "parameter"
    """The server does not take one of the parameters."""
    BAD_REQUEST = "bad request"
    """The server refuses the request for some other reason."""
    GATEWAY = "gateway"
    """The gateway process died during the call."""
    SETUP = "setup"
    """Nothing will work until the user changes the key, the model or the endpoint."""


class ToolCall(Struct, frozen=True):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: str
    """JSON text, unless the model has made a mistake."""


class Completion(Struct, frozen=True):
    """A model's reply, and what it cost."""

    text: str
    tokens: int
    """Of the prompt and the reply together."""
    reply_tokens: int
    cost_usd: float | None
    cut_off: bool
    """Whether the reply stopped at the token limit."""
    tool_calls: tuple[ToolCall, ...] = ()
    message: dict[str, Any] = {}
    """The whole message, if it calls tools. Providers want it back unchanged, with its signed thinking."""
    refusal: str | None = None
    """Why the model would not answer, if it would not."""

    @property
    def prompt_tokens(self) -> int:
        return self.tokens - self.reply_tokens


class Failure(Struct, frozen=True):
    """A call that got no reply."""

    kind: FailureKind
    cause: str
    """What happened, in a sentence that quotes the provider."""
    fix: Fix | None = None
    """What the user can do about it."""
    retry_after: float | None = None
    """The seconds that the server asks us to wait."""
    may_be_charged: bool = False
    parameter: str = ""
    """The parameter that the server refused."""
    longest_reply: int | None = None
    """The most tokens that the server allows in a reply to this prompt, if it has said so."""
    window: int | None = None
    """The tokens that the prompt and the reply share, if the server has said so."""
    headline: str = ""
    """The cause in a few words of skyd's own."""

    @property
    def explanation(self) -> Explanation:
        return Explanation(self.cause, self.fix, self.headline)


class Response(Struct, frozen=True):
    """The result of a call. Exactly one field is set."""

    completion: Completion | None = None
    failure: Failure | None = None


class Complete(ServiceRequest[Response], frozen=True):
    """Call a model once. The gateway never tries again: the daemon does that, so that viewers can see it."""

    is_repeatable: ClassVar[bool] = False

    model: ModelSpec
    prompt: str
    system: str | None
    tools: tuple[dict[str, Any], ...] = ()
    history: tuple[dict[str, Any], ...] = ()
    """The messages that follow the prompt."""
    must_answer: bool = False
    """If set, the `tools` are still described but may not be used."""
    parameters: dict[str, Any] = {}
    """The parameters to send. A setting of `model` that is not among them is not sent."""
    shared: int = 0
    """How many of the prompt's first characters a provider should cache."""

    @property
    def size(self) -> int:
        """The request's length in bytes. It bounds the number of tokens, since none is shorter than a byte."""
        return len(msgspec.json.encode([self.prompt, self.system, self.tools, self.history]))

    @property
    def reply_limit(self) -> int | None:
        """The most tokens that the reply may have, under whichever name that is sent."""
        return next((self.parameters[name] for name in REPLY_LIMITS if name in self.parameters), None)


class ModelTerms(Struct, frozen=True):
    """What is known of a model before any call to it."""

    endpoint: str
    keys: tuple[str, ...] = ()
    """The environment variables that the provider reads and that are set."""
    lacking: tuple[str, ...] = ()
    """The environment variables that the provider needs and that are not set."""
    price: Price | None = None
    longest_reply: int | None = None
    thinking_tokens: int | None = None
    """The thinking budget that the model's reasoning effort stands for, if it stands for one."""
    retired: str | None = None
    """The date on which the provider withdrew the model, if that has passed."""
    is_ollama: bool = False
    window: int | None = None
    """The most tokens that a prompt may have."""


class CheckModel(ServiceRequest[ModelTerms], frozen=True):
    """Look a model up, without contacting anyone. It raises for an unknown provider or a forbidden parameter."""

    model: ModelSpec

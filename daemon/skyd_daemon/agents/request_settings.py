"""The parameters that go with each request to one model: the user's, as far as its server has taken them."""

import math
from typing import Any

from skyd_daemon.agents.gateway_api import REPLY_LIMITS, Complete, Failure, FailureKind, ModelTerms
from skyd_protocol.specs import ModelSpec

_SHORTEST_ANSWER = 256
_SHORTEST_THINKING = 1024  # Anthropic's
# Under this, a limit on the reply is not why a request was refused.
_HARMLESS_LIMIT = 1024
_OLLAMA_WINDOW = 8192
_OLLAMA_REPLY = 8192


class RequestSettings:
    """A `limit` is the most tokens that a reply may have, by the user's setting or under a cap."""

    def __init__(self, spec: ModelSpec, terms: ModelTerms) -> None:
        self.spec = spec
        self.terms = terms
        self._refused: set[str] = set()
        self._longest_reply = spec.max_tokens or terms.longest_reply
        self._window: int | None = None
        self._ollama_window = _OLLAMA_WINDOW

    @property
    def limit_name(self) -> str | None:
        """None if the server has refused both."""
        return next((name for name in REPLY_LIMITS if name not in self._refused), None)

    @property
    def shortest_reply(self) -> int:
        """The least limit that the server takes."""
        return _SHORTEST_THINKING + _SHORTEST_ANSWER if self._thinking_tokens else 0

    def longest_reply(self, prompt_tokens: int) -> int | None:
        """None if nothing is known of it."""
        room = self._window and max(self._window - prompt_tokens, _SHORTEST_ANSWER)
        return min(filter(None, (self._longest_reply, room)), default=None)

    def parameters(self, request: Complete, prompt_tokens: int, limit: int | None) -> dict[str, Any]:
        wanted = self.spec.settings
        if request.tools and request.must_answer:
            wanted["tool_choice"] = "none"
        if limit and self.limit_name:
            wanted[self.limit_name] = limit
        if limit and (tokens := self.lowered_thinking(limit)):
            wanted.pop("reasoning_effort", None)
            wanted["thinking"] = {"type": "enabled", "budget_tokens": tokens}
        if self.terms.is_ollama:
            wanted.setdefault(
                "num_ctx", self._fit_ollama_window(prompt_tokens + (self.spec.max_tokens or _OLLAMA_REPLY))
            )
        return {name: value for name, value in wanted.items() if name not in self._refused}

    def lowered_thinking(self, limit: int) -> int | None:
        """Thinking counts toward the limit. This is its budget if the usual one leaves no room to answer."""
        if not self._thinking_tokens or limit >= self._thinking_tokens + _SHORTEST_THINKING:
            return None
        lowered = max(_SHORTEST_THINKING, limit // 2)
        return lowered if lowered < self._thinking_tokens else None

    def refuse(self, failure: Failure) -> str:
        """Stop sending the parameter that the server has refused. Returns a sentence that says so."""
        self._refused.add(failure.parameter)
        if failure.parameter in REPLY_LIMITS and self.limit_name:
            return f"{self.spec.name} now gets {failure.parameter} as {self.limit_name}."
        return f"{self.spec.name} no longer gets {failure.parameter}."

    def lower_limit(self, failure: Failure, limit: int, is_capped: bool, is_again: bool) -> int | None:
        """The limit to try next, if this one may be why the request failed. A refused request costs nothing."""
        if failure.trouble not in (FailureKind.TOO_LONG, FailureKind.BAD_REQUEST):
            return None
        if failure.longest_reply is None:
            return limit // 2 if is_capped and limit > _HARMLESS_LIMIT else None
        if failure.window:
            self._window = failure.window
        else:
            self._longest_reply = min(limit, failure.longest_reply)
        # Some servers count the prompt only as far as the overflow, and so always seem to lack one token.
        lower = min(failure.longest_reply, limit // 2 if is_again else limit - 1)
        return lower if lower >= max(_SHORTEST_ANSWER, self.shortest_reply) else None

    @property
    def _thinking_tokens(self) -> int | None:
        return None if self._refused & {"reasoning_effort", "thinking"} else self.terms.thinking_tokens

    def _fit_ollama_window(self, tokens: int) -> int:
        """Its own may be as small as 2,048. It loads the model again for each new size, so this only ever doubles."""
        self._ollama_window = max(self._ollama_window, 2 ** math.ceil(math.log2(tokens)))
        return self._ollama_window

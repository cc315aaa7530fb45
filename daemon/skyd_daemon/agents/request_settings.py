"""Builds the parameters of each request to a model: the user's settings, adapted to what its server has refused."""

import math
from typing import Any

from skyd_daemon.agents.gateway_api import REPLY_LIMITS, THINKING_PARAMETERS, Complete, Failure, FailureKind, ModelTerms
from skyd_protocol.specs import ModelSpec

# All of these are in tokens.
_SHORTEST_ANSWER = 256
_SHORTEST_THINKING = 1024  # the least budget that Anthropic takes
_HARMLESS_LIMIT = 1024  # a reply limit this low is never why a request was refused
_OLLAMA_FIRST_WINDOW = 8192
_OLLAMA_EXPECTED_REPLY = 8192


class RequestSettings:
    """The settings for one model, and what its server's refusals have taught about them.

    Throughout, a `limit` is the most tokens that a reply may have, whether the user set it or a cap requires it.
    """

    def __init__(self, spec: ModelSpec, terms: ModelTerms) -> None:
        self._spec = spec
        self._terms = terms
        self._refused_parameters: set[str] = set()
        self._longest_reply = spec.max_tokens or terms.longest_reply
        self._context_window: int | None = None
        self._ollama_window = _OLLAMA_FIRST_WINDOW

    @property
    def limit_parameter(self) -> str | None:
        """The name under which the limit is sent, or None if the server has refused both names."""
        return next((name for name in REPLY_LIMITS if name not in self._refused_parameters), None)

    @property
    def shortest_reply(self) -> int:
        """The lowest limit that the server takes."""
        return _SHORTEST_THINKING + _SHORTEST_ANSWER if self._thinking_budget else 0

    def longest_reply(self, prompt_tokens: int) -> int | None:
        """Return the highest limit for a prompt of this length, or None if nothing is known of it."""
        if not self._context_window:
            return self._longest_reply or None
        room = max(self._context_window - prompt_tokens, _SHORTEST_ANSWER)
        return min(room, self._longest_reply) if self._longest_reply else room

    def parameters(self, request: Complete, prompt_tokens: int, limit: int | None) -> dict[str, Any]:
        """Return the parameters to send with a request."""
        wanted = self._spec.settings
        if request.tools and request.must_answer:
            wanted["tool_choice"] = "none"
        if limit and self.limit_parameter:
            wanted[self.limit_parameter] = limit
        if limit and (budget := self.lowered_thinking_budget(limit)):
            wanted.pop("reasoning_effort", None)
            wanted["thinking"] = {"type": "enabled", "budget_tokens": budget}
        if self._terms.is_ollama:
            self._grow_ollama_window(prompt_tokens + (self._spec.max_tokens or _OLLAMA_EXPECTED_REPLY))
            wanted.setdefault("num_ctx", self._ollama_window)
        return {name: value for name, value in wanted.items() if name not in self._refused_parameters}

    def lowered_thinking_budget(self, limit: int) -> int | None:
        """Return a lower thinking budget if the usual one, which counts toward the limit, leaves no room to answer."""
        usual = self._thinking_budget
        if not usual or limit >= usual + _SHORTEST_THINKING:
            return None
        lowered = max(_SHORTEST_THINKING, limit // 2)
        return lowered if lowered < usual else None

    def drop_parameter(self, name: str) -> str:
        """Stop sending a parameter that the server has refused, and return a sentence that tells the user so."""
        self._refused_parameters.add(name)
        if name in REPLY_LIMITS and self.limit_parameter:
            return f"{self._spec.name} now gets {name} as {self.limit_parameter}."
        return f"{self._spec.name} no longer gets {name}."

    def lower_limit(self, failure: Failure, limit: int, *, is_from_cap: bool, was_lowered: bool) -> int | None:
        """Return the limit to try next, if this one may be why the request failed. A refused request costs nothing.

        Any sizes that the server has reported are remembered for later requests.
        """
        if failure.kind not in (FailureKind.TOO_LONG, FailureKind.BAD_REQUEST):
            return None
        if failure.longest_reply is None:
            return limit // 2 if is_from_cap and limit > _HARMLESS_LIMIT else None
        if failure.window:
            self._context_window = failure.window
        else:
            self._longest_reply = min(limit, failure.longest_reply)
        # Some servers count the prompt only as far as the overflow, so they always seem to lack just one token.
        # After a second refusal, the limit is therefore at least halved.
        ceiling = limit // 2 if was_lowered else limit - 1
        lower = min(failure.longest_reply, ceiling)
        return lower if lower >= max(_SHORTEST_ANSWER, self.shortest_reply) else None

    @property
    def _thinking_budget(self) -> int | None:
        if self._refused_parameters.intersection(THINKING_PARAMETERS):
            return None
        return self._terms.thinking_tokens

    def _grow_ollama_window(self, tokens: int) -> None:
        """Make the context window that Ollama is asked for hold this many tokens. Its default may be only 2,048.

        Ollama loads the model again for each new size, so the window only grows, and by powers of two.
        """
        self._ollama_window = max(self._ollama_window, 2 ** math.ceil(math.log2(tokens)))

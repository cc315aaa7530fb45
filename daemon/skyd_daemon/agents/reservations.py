"""Keeps model calls within a search's caps: each reserves the most that it can take, and settles once it is charged.

The provider holds a reply to its reservation, as `max_tokens`. A prompt's tokens can only be estimated.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from skyd_daemon.agents.base import OutOfBudget, RemainingBudget
from skyd_daemon.agents.gateway_api import Complete, Completion, ModelTerms
from skyd_protocol.records import Usage

_TOKENS_A_BYTE = 1 / 3
_LEEWAY = 1.1
# What a server's chat template may add to a prompt.
_TEMPLATE_TOKENS = 256
_SHORTEST_REPLY = 32
_AMPLE = 4
# For a model whose own limit is unknown, until its replies come near this.
_LONG_REPLY = 32_768


@dataclass
class _TokenEstimate:
    """The most that a model has taken so far: for a byte of its prompt, and for a reply."""

    density: float = 0.0
    reply: int = 0


@dataclass(frozen=True)
class Reservation:
    """`stake` is what to count if no answer comes. Under a cap that is the worst case, and there is a `reply_limit`."""

    stake: Usage
    reply_limit: int | None = None


@dataclass(frozen=True)
class ReplyBounds:
    """The limits on a reply that its server takes."""

    shortest: int
    longest: int | None


class Reservations:
    def __init__(self, parallel: int) -> None:
        self._parallel = parallel
        self._habits: defaultdict[str, _TokenEstimate] = defaultdict(_TokenEstimate)
        self._held: list[Usage] = []
        self._settled = asyncio.Event()

    def learn(self, request: Complete, done: Completion) -> None:
        habit = self._habits[request.model.name]
        habit.density = max(habit.density, (done.tokens - done.reply_tokens) / request.size)
        habit.reply = max(habit.reply, done.reply_tokens)

    def prompt_tokens(self, request: Complete) -> int:
        density = self._habits[request.model.name].density
        return math.ceil(request.size * (min(1, _LEEWAY * density) or _TOKENS_A_BYTE))

    def is_ample(self, request: Complete, terms: ModelTerms, left: RemainingBudget) -> bool:
        """Whether every attempt could make several more calls like this one."""
        likely, times = self._likely(request, terms), _AMPLE * self._parallel
        return times * likely.tokens <= left.tokens and times * (likely.cost_usd or 0) <= left.usd

    @contextlib.asynccontextmanager
    async def reserved(
        self, request: Complete, terms: ModelTerms, bounds: ReplyBounds, left: Callable[[], RemainingBudget]
    ) -> AsyncIterator[Reservation]:
        """While others hold too much it waits, since they will give most of that back."""
        while (reservation := self._reservation(request, terms, bounds, left())) is None:
            await self._settled.wait()
        self._held.append(reservation.stake)
        try:
            yield reservation
        finally:
            self._held.remove(reservation.stake)
            self._settled.set()
            self._settled = asyncio.Event()

    def _reservation(
        self, request: Complete, terms: ModelTerms, bounds: ReplyBounds, left: RemainingBudget
    ) -> Reservation | None:
        habit, prompt = self._habits[request.model.name], self.prompt_tokens(request)
        room = self._room(prompt, terms, left)
        if room == math.inf:
            return Reservation(self._likely(request, terms))
        longest = bounds.longest or max(_LONG_REPLY, 2 * habit.reply)
        wanted = min(longest, max(habit.reply, bounds.shortest, _SHORTEST_REPLY))
        if self._held and room < min(longest, _AMPLE * wanted):
            return None
        if room < wanted:
            raise OutOfBudget(_usage(prompt, wanted, terms))
        # The prompt may be denser than any before it. Allow for a token a byte, unless that starves the reply.
        longest_prompt = request.size + _TEMPLATE_TOKENS
        safe_room = self._room(longest_prompt, terms, left)
        if safe_room >= max(wanted, min(longest, room / 2)):
            prompt, room = longest_prompt, safe_room
        share = max(_AMPLE * wanted, room / self._parallel) if habit.reply else room
        limit = int(min(room, longest, share))
        return Reservation(_usage(prompt, limit, terms), limit)

    def _likely(self, request: Complete, terms: ModelTerms) -> Usage:
        return _usage(self.prompt_tokens(request), self._habits[request.model.name].reply, terms)

    def _room(self, prompt: int, terms: ModelTerms, left: RemainingBudget) -> float:
        """How many tokens the reply could have."""
        taken = sum(self._held, _usage(prompt, 0, terms))
        dollars, each = left.usd - (taken.cost_usd or 0), terms.price.of(0, 1) if terms.price else 0
        return min(left.tokens - taken.tokens, dollars / each if each else math.inf if dollars >= 0 else 0)


def _usage(prompt: int, reply: int, terms: ModelTerms) -> Usage:
    return Usage(prompt + reply, terms.price.of(prompt, reply) if terms.price else None)

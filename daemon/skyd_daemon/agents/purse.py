"""Keeps model calls within a search's caps: each reserves the most that it can take, and settles once it is charged.

The provider holds a reply to its reservation, as `max_tokens`. A prompt's tokens can only be estimated.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.agents.base import Left, OutOfBudget
from skyd_daemon.agents.calls import Complete, Completion, Terms
from skyd_protocol.records import Usage

_TOKENS_A_BYTE = 1 / 3
_LEEWAY = 1.1
_SHORTEST_REPLY = 32
_AMPLE = 4
# A server whose limit is unknown may refuse a `max_tokens` that is larger than its context window.
_SAFE_REPLY = 4096


@dataclass
class _Habit:
    """The most that a model has taken so far: for a byte of its prompt, and for a reply."""

    density: float = 0.0
    reply: int = 0

    def prompt(self, request: Complete) -> int:
        return math.ceil(request.size * (min(1, _LEEWAY * self.density) or _TOKENS_A_BYTE))


class Purse:
    def __init__(self, parallel: int) -> None:
        self._parallel = parallel
        self._habits: defaultdict[str, _Habit] = defaultdict(_Habit)
        self._held: list[Usage] = []
        self._settled = asyncio.Event()

    def learn(self, request: Complete, done: Completion) -> None:
        habit = self._habits[request.model.name]
        habit.density = max(habit.density, (done.tokens - done.reply_tokens) / request.size)
        habit.reply = max(habit.reply, done.reply_tokens)

    def likely(self, request: Complete, terms: Terms) -> Usage:
        habit = self._habits[request.model.name]
        return _usage(habit.prompt(request), habit.reply, terms)

    def at_stake(self, bounded: Complete, terms: Terms, left: Left) -> Usage:
        """What to count if no answer comes. A cap can only be kept by assuming the worst."""
        if left.tokens == left.usd == math.inf:
            return self.likely(bounded, terms)
        return _usage(self._habits[bounded.model.name].prompt(bounded), bounded.model.max_tokens or 0, terms)

    def is_ample(self, request: Complete, terms: Terms, left: Left) -> bool:
        """Whether every attempt could make several more calls like this one."""
        likely, times = self.likely(request, terms), _AMPLE * self._parallel
        return times * likely.tokens <= left.tokens and times * (likely.cost_usd or 0) <= left.usd

    @contextlib.asynccontextmanager
    async def reserved(self, request: Complete, terms: Terms, left: Callable[[], Left]) -> AsyncIterator[Complete]:
        """The request, bounded. While others hold too much it waits, since they will give most of that back."""
        habit = self._habits[request.model.name]
        while (room := self._room(request, terms, left())) < math.inf:
            limit = request.model.max_tokens or terms.longest_reply or max(_SAFE_REPLY, 2 * habit.reply)
            wanted = min(limit, max(habit.reply, _SHORTEST_REPLY))
            if room >= (min(limit, _AMPLE * wanted) if self._held else wanted):
                share = max(_AMPLE * wanted, room / self._parallel) if habit.reply else room
                reply = int(min(room, limit, share))
                request = replace(request, model=replace(request.model, max_tokens=reply))
                break
            if not self._held:
                raise OutOfBudget(_usage(habit.prompt(request), wanted, terms))
            await self._settled.wait()
        self._held.append(held := _usage(habit.prompt(request), request.model.max_tokens or 0, terms))
        try:
            yield request
        finally:
            self._held.remove(held)
            self._settled.set()
            self._settled = asyncio.Event()

    def _room(self, request: Complete, terms: Terms, left: Left) -> float:
        """How many tokens the reply could have."""
        taken = sum(self._held, _usage(self._habits[request.model.name].prompt(request), 0, terms))
        dollars, each = left.usd - (taken.cost_usd or 0), terms.price.of(0, 1) if terms.price else 0
        return min(left.tokens - taken.tokens, dollars / each if each else math.inf if dollars >= 0 else 0)


def _usage(prompt: int, reply: int, terms: Terms) -> Usage:
    return Usage(prompt + reply, terms.price.of(prompt, reply) if terms.price else None)

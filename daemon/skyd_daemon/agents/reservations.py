"""Keeps model calls within a search's caps on tokens and cost.

Before a call is sent it reserves the most that it can spend, and it releases that once it has been charged. The
provider holds the reply to the reservation, which is sent as `max_tokens`. The prompt's tokens can only be estimated.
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

_DEFAULT_TOKENS_PER_BYTE = 1 / 3
_ESTIMATE_MARGIN = 1.1
_CHAT_TEMPLATE_TOKENS = 256  # what a server's chat template may add to a prompt
_SHORTEST_REPLY = 32
_DEFAULT_LONGEST_REPLY = 32_768  # for a model whose own limit is unknown, until its replies come near this
_AMPLE_FACTOR = 4  # room for this many times what is expected counts as plenty


@dataclass
class _TokenEstimate:
    """The most that a model has taken so far. Both are zero before its first reply."""

    tokens_per_byte: float = 0.0
    reply_tokens: int = 0


@dataclass(frozen=True)
class Reservation:
    """The share of the budget that is set aside for one call."""

    usage: Usage
    """What counts as spent if no answer comes: the worst case under a cap, and otherwise an estimate."""
    reply_limit: int | None = None
    """The most tokens that the reply may have. It is set only under a cap."""


@dataclass(frozen=True)
class ReplyBounds:
    """The lowest and the highest limit on a reply that its server takes."""

    shortest: int
    longest: int | None


class Reservations:
    """The reservations of one search's calls in flight, of which there are at most `parallel`."""

    def __init__(self, parallel: int) -> None:
        self._parallel = parallel
        self._estimates: defaultdict[str, _TokenEstimate] = defaultdict(_TokenEstimate)
        self._held: list[Usage] = []
        self._released = asyncio.Event()

    def update_estimates(self, request: Complete, completion: Completion) -> None:
        estimate = self._estimates[request.model.name]
        estimate.tokens_per_byte = max(estimate.tokens_per_byte, completion.prompt_tokens / request.size)
        estimate.reply_tokens = max(estimate.reply_tokens, completion.reply_tokens)

    def prompt_tokens(self, request: Complete) -> int:
        """Estimate the tokens in a request, from the densest prompt that its model has read."""
        measured = self._estimates[request.model.name].tokens_per_byte
        tokens_per_byte = min(1, _ESTIMATE_MARGIN * measured) if measured else _DEFAULT_TOKENS_PER_BYTE
        return math.ceil(request.size * tokens_per_byte)

    def is_ample(self, request: Complete, terms: ModelTerms, left: RemainingBudget) -> bool:
        """Return whether every parallel attempt could make several more calls like this one."""
        likely = self._likely_usage(request, terms)
        calls = _AMPLE_FACTOR * self._parallel
        return calls * likely.tokens <= left.tokens and calls * (likely.cost_usd or 0) <= left.usd

    @contextlib.asynccontextmanager
    async def reserve(
        self, request: Complete, terms: ModelTerms, bounds: ReplyBounds, left: Callable[[], RemainingBudget]
    ) -> AsyncIterator[Reservation]:
        """Hold a reservation for a call. Raises `OutOfBudget` if the caps have no room for it.

        While other calls hold too much it waits, since they will give most of that back.
        """
        while (reservation := self._try_reserve(request, terms, bounds, left())) is None:
            await self._released.wait()
        self._held.append(reservation.usage)
        try:
            yield reservation
        finally:
            self._held.remove(reservation.usage)
            self._released.set()
            self._released = asyncio.Event()

    def _try_reserve(
        self, request: Complete, terms: ModelTerms, bounds: ReplyBounds, left: RemainingBudget
    ) -> Reservation | None:
        """Return the reservation that the call can have now, or None if it should wait for another call to end."""
        prompt_tokens = self.prompt_tokens(request)
        room = self._room_for_reply(prompt_tokens, terms, left)
        if room == math.inf:
            return Reservation(self._likely_usage(request, terms))

        longest_so_far = self._estimates[request.model.name].reply_tokens
        longest = bounds.longest or max(_DEFAULT_LONGEST_REPLY, 2 * longest_so_far)
        needed = min(longest, max(longest_so_far, bounds.shortest, _SHORTEST_REPLY))
        if self._held and room < min(longest, _AMPLE_FACTOR * needed):
            return None
        if room < needed:
            raise OutOfBudget(_usage(prompt_tokens, needed, terms))

        # The prompt may be denser than any before it. Allow one token for each byte, unless that starves the reply.
        worst_prompt_tokens = request.size + _CHAT_TEMPLATE_TOKENS
        worst_room = self._room_for_reply(worst_prompt_tokens, terms, left)
        if worst_room >= max(needed, min(longest, room / 2)):
            prompt_tokens, room = worst_prompt_tokens, worst_room

        # Once the length of a reply is known, leave room for the calls that run in parallel.
        fair_share = max(_AMPLE_FACTOR * needed, room / self._parallel) if longest_so_far else room
        limit = int(min(room, longest, fair_share))
        return Reservation(_usage(prompt_tokens, limit, terms), limit)

    def _likely_usage(self, request: Complete, terms: ModelTerms) -> Usage:
        return _usage(self.prompt_tokens(request), self._estimates[request.model.name].reply_tokens, terms)

    def _room_for_reply(self, prompt_tokens: int, terms: ModelTerms, left: RemainingBudget) -> float:
        """Return how many tokens the caps leave for a reply, after its prompt and the other calls in flight."""
        taken = sum(self._held, _usage(prompt_tokens, 0, terms))
        spare_usd = left.usd - (taken.cost_usd or 0)
        usd_per_token = terms.price.of(0, 1) if terms.price else 0
        if usd_per_token:
            affordable = spare_usd / usd_per_token
        elif spare_usd >= 0:
            affordable = math.inf
        else:
            affordable = 0
        return min(left.tokens - taken.tokens, affordable)


def _usage(prompt_tokens: int, reply_tokens: int, terms: ModelTerms) -> Usage:
    cost = terms.price.of(prompt_tokens, reply_tokens) if terms.price else None
    return Usage(prompt_tokens + reply_tokens, cost)

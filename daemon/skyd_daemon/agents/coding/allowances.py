"""Shares a search's caps among the runs of a coding agent, each of which makes many requests."""

import contextlib
import math
from collections.abc import Iterator

from skyd_daemon.agents.base import OutOfBudget, RemainingBudget
from skyd_daemon.agents.coding.meters import Meter
from skyd_protocol.records import Usage
from skyd_protocol.specs import Price

LEAST = RemainingBudget(tokens=100_000, usd=0.5)
"""An agent's first requests cannot be held back, and each has some 20,000 tokens of its own instructions."""

_REQUESTS_OF_MARGIN = 2.5
"""One may be under way by the time that the one before is read, and each is longer than the last."""


class Allowances:
    def __init__(self, parallel: int) -> None:
        self._parallel = parallel
        self._held: list[RemainingBudget] = []

    @contextlib.contextmanager
    def take(self, left: RemainingBudget) -> Iterator[RemainingBudget]:
        """Raises `OutOfBudget` if too little is free."""
        tokens = _free(left.tokens, [held.tokens for held in self._held])
        usd = _free(left.usd, [held.usd for held in self._held])
        if tokens < LEAST.tokens or usd < LEAST.usd:
            raise OutOfBudget(Usage(int(LEAST.tokens), LEAST.usd))
        runs = max(1, self._parallel - len(self._held))
        allowance = RemainingBudget(max(LEAST.tokens, tokens / runs), max(LEAST.usd, usd / runs))
        self._held.append(allowance)
        try:
            yield allowance
        finally:
            self._held.remove(allowance)


def is_nearly_spent(allowance: RemainingBudget, meter: Meter, price: Price | None) -> bool:
    spent, request = meter.tokens, meter.largest_request
    prompt, reply = (amount + _REQUESTS_OF_MARGIN * more for amount, more in zip(spent, request, strict=True))
    return prompt + reply > allowance.tokens or bool(price and price.of(prompt, reply) > allowance.usd)


def as_usage(allowance: RemainingBudget) -> Usage:
    """The most that a run may spend. Without a cap nothing is known of that."""
    tokens, usd = (amount if amount < math.inf else 0 for amount in allowance)
    return Usage(int(tokens), usd)


def _free(left: float, held: list[float]) -> float:
    return left if left == math.inf else left - sum(held)

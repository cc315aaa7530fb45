"""When a search must end, and whether there is room for one more attempt."""

import math
from typing import NamedTuple

from msgspec.structs import asdict

from skyd_daemon.agents.base import RemainingBudget
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol.records import Spend, Usage
from skyd_protocol.specs import Budget
from skyd_protocol.states import State

MOST_FRUITLESS = 10
_MOST_REJECTIONS = 3
_WORK = frozenset({"evaluations", "iterations", "seconds"})


class SearchEnd(NamedTuple):
    """For a limit that is spent, `flag` is what adds to it."""

    state: State
    reason: str
    cause: int | None = None
    flag: str = "--evaluations 10"


def exhausted(budget: Budget, ledger: Ledger) -> SearchEnd | None:
    spend, dearest = ledger.charged, ledger.dearest
    for noun, spent, limit in _counts(budget, spend):
        if spent >= limit:
            return SearchEnd(State.DONE, f"the budget of {limit} {noun}{'s' * (limit > 1)} is spent")
    if budget.seconds and spend.seconds >= budget.seconds:
        return SearchEnd(State.DONE, f"the budget of {budget.seconds:g} s is spent")
    if budget.tokens and spend.tokens + dearest.tokens > budget.tokens:
        reason = f"the budget of {budget.tokens:,} tokens has no room for another reply"
        return SearchEnd(State.DONE, reason, flag="--tokens N")
    if budget.cost_usd:
        if spend.cost_usd is None:
            reason = "a reply's cost is unknown, so the cost cap cannot be kept; cap tokens instead"
            return SearchEnd(State.PARKED, reason, flag="--tokens N")
        if spend.cost_usd + (dearest.cost_usd or 0) > budget.cost_usd:
            reason = f"the cost cap of ${budget.cost_usd:g} has no room for another reply"
            return SearchEnd(State.PARKED, reason, flag="--cost USD")
    return None


def ending(ledger: Ledger) -> SearchEnd | None:
    """Why no further attempt may start."""
    budget = ledger.spec.budget
    if spent := exhausted(budget, ledger):
        return spent
    if len(ledger.rejections) >= _MOST_REJECTIONS:
        last = ledger.rejections[-1]
        return SearchEnd(
            State.PARKED, f"the policy proposed {_MOST_REJECTIONS} impossible actions in a row; the last: {last}"
        )
    if len(ledger.fruitless) >= MOST_FRUITLESS:
        if ledger.only_repeats:
            return SearchEnd(State.DONE, "no ideas left: the replies only repeat earlier candidates")
        last = ledger.fruitless[-1].reason or ""
        return SearchEnd(State.PARKED, f"{MOST_FRUITLESS} replies in a row gave nothing to evaluate; the last: {last}")
    if budget.patience and ledger.tries_since_gain >= budget.patience:
        return SearchEnd(State.DONE, f"no gain in the last {budget.patience} tries")
    return None


def has_room(ledger: Ledger) -> bool:
    """Each attempt in flight reserves an evaluation, and as much as the dearest attempt so far."""
    budget, spend, dearest = ledger.spec.budget, ledger.charged, ledger.dearest
    attempts = len(ledger.population.in_flight) + 1
    if attempts == 1:
        return True
    if any(spent + attempts > limit for _, spent, limit in _counts(budget, spend)):
        return False
    if ledger.fruitless and len(ledger.fruitless) + attempts > MOST_FRUITLESS:
        return False
    if ledger.unheard and (budget.cost_usd or (budget.tokens and not dearest.tokens)):
        return False  # the first reply comes alone, to show what one takes; under a cost cap, each model's first
    if budget.tokens and spend.tokens + attempts * dearest.tokens > budget.tokens:
        return False
    return not budget.cost_usd or (spend.cost_usd or 0) + attempts * (dearest.cost_usd or 0) <= budget.cost_usd


def left(budget: Budget, spend: Spend | Usage) -> RemainingBudget:
    return RemainingBudget(
        (budget.tokens or math.inf) - spend.tokens, (budget.cost_usd or math.inf) - (spend.cost_usd or 0)
    )


def progress(ledger: Ledger) -> float:
    """The share that is spent or reserved of whichever limit is nearest its end."""
    budget, spend, reserved = ledger.spec.budget, ledger.spend, len(ledger.population.in_flight)
    amounts = [(spent + reserved, limit) for _, spent, limit in _counts(budget, spend)]
    others = [(spend.seconds, budget.seconds), (spend.tokens, budget.tokens), (spend.cost_usd or 0, budget.cost_usd)]
    return max((spent / limit for spent, limit in (*amounts, *others) if limit), default=0.0)


def _counts(budget: Budget, spend: Spend) -> list[tuple[str, int, int]]:
    """The limits of which an attempt takes one at most."""
    both = (("evaluation", spend.evaluations, budget.evaluations), ("iteration", spend.iterations, budget.iterations))
    return [(noun, spent, limit) for noun, spent, limit in both if limit]


def extended(ledger: Ledger, more: Budget) -> Budget:
    """Each added limit counts from the old one, or from what is spent if that is more.

    More work of one kind lifts the spent limits on the other kinds. Tokens and money are only ever raised by name.
    """
    limits, spent = asdict(ledger.spec.budget), asdict(ledger.charged)
    added = {name: amount for name, amount in asdict(more).items() if amount}
    raised = {name: amount + max(limits[name] or 0, spent.get(name) or 0) for name, amount in added.items()}
    lifted = [name for name in _WORK if added.keys() & _WORK and limits[name] and spent[name] >= limits[name]]
    return Budget(**(limits | dict.fromkeys(lifted) | raised))

"""Says when a search must end, and whether its budget has room for one more attempt."""

import math

from msgspec.structs import asdict

from skyd_daemon.agents.base import RemainingBudget
from skyd_daemon.search.state import endings
from skyd_daemon.search.state.endings import SearchEnd
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol.records import Spend, Usage
from skyd_protocol.specs import Budget

_MOST_FRUITLESS = 10
"""How many replies in a row may give nothing to evaluate."""
_MOST_REJECTIONS = 3
"""How many of the policy's proposals in a row may be rejected."""
_WORK_LIMITS = frozenset({"evaluations", "iterations", "seconds"})


def limit_reached(budget: Budget, ledger: Ledger) -> SearchEnd | None:
    """Return the end for the first limit that is spent. A cap is spent once it has no room for another reply."""
    spend, next_attempt = ledger.charged, ledger.costliest_attempt
    if budget.evaluations and spend.evaluations >= budget.evaluations:
        return endings.evaluation_limit(budget.evaluations)
    if budget.iterations and spend.iterations >= budget.iterations:
        return endings.iteration_limit(budget.iterations)
    if budget.seconds and spend.seconds >= budget.seconds:
        return endings.time_limit(budget.seconds)
    if budget.tokens and spend.tokens + next_attempt.tokens > budget.tokens:
        return endings.token_limit(budget.tokens)
    if budget.cost_usd:
        if spend.cost_usd is None:
            return endings.COST_UNKNOWN
        if spend.cost_usd + (next_attempt.cost_usd or 0) > budget.cost_usd:
            return endings.cost_limit(budget.cost_usd)
    return None


def due_end(ledger: Ledger) -> SearchEnd | None:
    """Return how the search ends, if it has reached a limit or has stopped making progress."""
    budget = ledger.spec.budget
    if end := limit_reached(budget, ledger):
        return end
    if len(ledger.rejections) >= _MOST_REJECTIONS:
        return endings.impossible_actions(_MOST_REJECTIONS, ledger.rejections[-1])
    if len(ledger.fruitless) >= _MOST_FRUITLESS:
        if ledger.only_repeats:
            return endings.ONLY_REPEATS
        return endings.unusable_replies(_MOST_FRUITLESS, ledger.fruitless[-1].reason or "")
    if budget.patience and ledger.tries_since_gain >= budget.patience:
        return endings.no_gain(budget.patience)
    if ledger.stall.is_too_long:
        return endings.no_gain(ledger.stall.count)
    return None


def has_room(ledger: Ledger) -> bool:
    """Whether another attempt may start beside those in flight.

    Each attempt reserves an evaluation, an iteration, and as many tokens and dollars as the costliest so far.
    """
    if not ledger.population.in_flight:
        return True
    budget, spend, per_attempt = ledger.spec.budget, ledger.charged, ledger.costliest_attempt
    attempts = len(ledger.population.in_flight) + 1
    if budget.evaluations and spend.evaluations + attempts > budget.evaluations:
        return False
    if budget.iterations and spend.iterations + attempts > budget.iterations:
        return False
    if ledger.fruitless and len(ledger.fruitless) + attempts > _MOST_FRUITLESS:
        return False
    if _is_reply_size_unknown(ledger):
        return False
    if budget.tokens and spend.tokens + attempts * per_attempt.tokens > budget.tokens:
        return False
    if budget.cost_usd:
        return (spend.cost_usd or 0) + attempts * (per_attempt.cost_usd or 0) <= budget.cost_usd
    return True


def _is_reply_size_unknown(ledger: Ledger) -> bool:
    """Whether attempts must run one at a time, until a reply shows how much of a cap to reserve for each.

    Under a token cap any model's reply will do. Prices differ, so a cost cap needs a reply from every model.
    """
    budget = ledger.spec.budget
    if not ledger.models_yet_to_reply:
        return False
    if budget.cost_usd:
        return True
    return bool(budget.tokens) and not ledger.costliest_attempt.tokens


def remaining(budget: Budget, spend: Spend | Usage) -> RemainingBudget:
    """Return the tokens and dollars that are left. Without a cap, the amount is infinite."""
    tokens = (budget.tokens or math.inf) - spend.tokens
    usd = (budget.cost_usd or math.inf) - (spend.cost_usd or 0)
    return RemainingBudget(tokens, usd)


def progress(ledger: Ledger) -> float:
    """Return the share that is spent or reserved of whichever limit is nearest its end."""
    budget, spend = ledger.spec.budget, ledger.spend
    in_flight = len(ledger.population.in_flight)
    used_and_limits = (
        (spend.evaluations + in_flight, budget.evaluations),
        (spend.iterations + in_flight, budget.iterations),
        (spend.seconds, budget.seconds),
        (spend.tokens, budget.tokens),
        (spend.cost_usd or 0, budget.cost_usd),
    )
    return max((used / limit for used, limit in used_and_limits if limit), default=0.0)


def extended(ledger: Ledger, extra: Budget) -> Budget:
    """Return the search's budget with `extra` added to each limit, or to what is spent if that is more.

    Adding work of one kind (evaluations, iterations or time) removes the spent limits on the other kinds, which would
    otherwise end the search again at once. The caps on tokens and money rise only when they are named.
    """
    old_limits, spent = asdict(ledger.spec.budget), asdict(ledger.charged)
    added = {name: amount for name, amount in asdict(extra).items() if amount}
    new_limits = dict(old_limits)
    if added.keys() & _WORK_LIMITS:
        for name in _WORK_LIMITS:
            if old_limits[name] and spent[name] >= old_limits[name]:
                new_limits[name] = None
    for name, amount in added.items():
        new_limits[name] = amount + max(old_limits[name] or 0, spent.get(name) or 0)
    return Budget(**new_limits)

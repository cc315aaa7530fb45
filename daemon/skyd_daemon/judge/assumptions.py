"""The conditions that the user says all callers meet. `runner/function/assumptions.py` evaluates them."""

import itertools
from collections.abc import Sequence

from skyd_daemon.judge.corpus.oracle import Oracle, Suite
from skyd_daemon.judge.worker_api import Input, ListConditions
from skyd_daemon.runner.messages.calls import Observation
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ANY_FUNCTION, FunctionSpec

_MOST_TRIED = 6


def conditions_for(spec: FunctionSpec, file: str, name: str) -> list[str]:
    """Return those that may be meant for a function. `file` is from the project's root."""
    keys = (f"{file}::{name}", name, ANY_FUNCTION)
    conditions = [*spec.assume, *(condition for key in keys for condition in spec.assume_for.get(key, ()))]
    return list(dict.fromkeys(condition.strip() for condition in conditions))


def require_applying(conditions: Sequence[str], applying: Sequence[str], function: str) -> None:
    for condition in conditions:
        if condition.strip() not in applying:
            raise InvalidParams(
                f"The assumption `{condition}` does not fit {function}. "
                "Write a Python condition on the parameters, such as `items == sorted(items)`."
            )


async def require_met(oracle: Oracle, real: Sequence[Input]) -> None:
    """Raises `InvalidParams` if a real call breaks an assumption, which is then simply untrue."""
    conditions = oracle.space.assumptions
    if not (conditions and real):
        return
    all_met = await oracle.original.conditions_met([given.recipe for given in real], conditions)
    for given, met in zip(real, all_met, strict=True):
        for condition in conditions:
            if condition not in met:
                call = await oracle.label(given)
                raise InvalidParams(
                    f"The real call {call}, from {given.origin}, breaks the assumption `{condition}`. "
                    "Assume only what every caller meets."
                )


async def to_offer(
    oracle: Oracle, real: Sequence[Input], counterexample: str, suite: Suite, observations: Sequence[Observation]
) -> str | None:
    """Return one or two conditions that the `real` inputs meet, and under which the suite shows no difference."""
    if not real:
        return None
    conditions = await oracle.worker.call(ListConditions(counterexample))
    by_counterexample, *by_real = await oracle.original.conditions_met(
        [counterexample, *(given.recipe for given in real)], conditions
    )
    conditions = [condition for condition in conditions if all(condition in met for met in by_real)]
    if by_counterexample.issuperset(conditions):
        return None

    pairs = [(case, seen) for case, seen in zip(suite, observations, strict=True) if case.expected.seen != seen.seen]
    all_met = await oracle.original.conditions_met([case.input.recipe for case, _ in pairs], conditions)
    choices = [*itertools.combinations(conditions, 1), *itertools.combinations(conditions, 2)]
    for choice in [choice for choice in choices if not by_counterexample.issuperset(choice)][:_MOST_TRIED]:
        left = [pair for pair, met in zip(pairs, all_met, strict=True) if met.issuperset(choice)]
        if (await oracle.compare([case for case, _ in left], [seen for _, seen in left])).position is None:
            return " and ".join(choice)
    return None

"""Shrinks a counterexample until a person can read it at a glance."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import Case, patience
from skyd_daemon.judge.version import CallRequest, CallStatus
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_protocol.verdicts import Counterexample

_MOST_ROUNDS = 30
_MOST_SECONDS = 2
_TRIES_IN_A_ROUND = 60


async def shrink(bench: Corpus, case: Case, found: Counterexample) -> Counterexample:
    """A difference that the one call does not show by itself stays as it is, and says so."""
    deadline = time.monotonic() + _MOST_SECONDS
    if case.expected.seconds > _MOST_SECONDS:
        return found
    if not (alone := await _simplest(bench, [case.input.recipe], case)):
        return replace(found, candidate=f"{found.candidate}, when it is not the first call")
    recipe = case.input.recipe
    for _ in range(_MOST_ROUNDS):
        forms = await bench.reference.worker.call(
            worker_api.Simplify(bench.reference.domain, recipe, _TRIES_IN_A_ROUND)
        )
        if time.monotonic() > deadline or not (simpler := await _simplest(bench, forms, case)):
            break
        recipe = simpler[0]
    recipe, found = (recipe != case.input.recipe and await _simplest(bench, [recipe], case)) or alone
    bench.revealed.add(recipe)
    return found


async def _simplest(bench: Corpus, recipes: Sequence[str], like: Case) -> tuple[str, Counterexample] | None:
    """Where the original returned, it must still, or the example would shrink into input that nobody would give."""
    seconds = patience(like.expected.seconds) if len(recipes) == 1 else 0.05 + 3 * like.expected.seconds
    orders = [CallRequest(each, seconds, like.expected.depth) for each in recipes]
    expected, seen = await asyncio.gather(bench.original.observe(orders), bench.candidate.observe(orders))
    pairs = [
        (Case(Input(recipe, Origin.AIMED), ours), theirs)
        for recipe, ours, theirs in zip(recipes, expected, seen, strict=False)
        if theirs.answered and ours.status in (CallStatus.RETURNED, like.expected.status)
    ]
    comparison = await bench.reference.compare([case for case, _ in pairs], [theirs for _, theirs in pairs])
    if comparison.position is None or comparison.counterexample is None:
        return None
    return pairs[comparison.position][0].input.recipe, comparison.counterexample

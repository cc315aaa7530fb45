"""Shrinks a counterexample until a person can read it at a glance."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import Case, Oracle, time_limit
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.worker_api import Input, Origin, Simplify
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus
from skyd_protocol.verdicts import Counterexample

_MOST_ROUNDS = 30
_MOST_SECONDS = 2
_TRIES_IN_A_ROUND = 60


class Shrunk(NamedTuple):
    recipe: str
    counterexample: Counterexample


async def shrink(oracle: Oracle, rewrite: Version, case: Case, counterexample: Counterexample) -> Shrunk:
    """Try simpler forms of the input for as long as the two versions still differ on one of them."""
    deadline = time.monotonic() + _MOST_SECONDS
    recipe = case.input.recipe
    if case.expected.seconds > _MOST_SECONDS:
        return Shrunk(recipe, counterexample)

    unshrunk = await _simplest_difference(oracle, rewrite, [recipe], case)
    if unshrunk is None:
        # The call agrees when it is made alone, so the difference comes from the calls before it.
        did = f"{counterexample.candidate}, when it is not the first call"
        return Shrunk(recipe, replace(counterexample, candidate=did))

    for _ in range(_MOST_ROUNDS):
        simpler_recipes = await oracle.worker.call(Simplify(oracle.space, recipe, _TRIES_IN_A_ROUND))
        if time.monotonic() > deadline:
            break
        simpler = await _simplest_difference(oracle, rewrite, simpler_recipes, case)
        if simpler is None:
            break
        recipe = simpler.recipe

    if recipe == unshrunk.recipe:
        return unshrunk
    # It was found among other calls, and must show the difference alone too.
    return await _simplest_difference(oracle, rewrite, [recipe], case) or unshrunk


async def _simplest_difference(oracle: Oracle, rewrite: Version, recipes: Sequence[str], like: Case) -> Shrunk | None:
    """The simplest of these inputs on which the two differ.

    If the original returned on the first case, it must return on this one too. Otherwise the example would shrink into
    an input that nobody would give.
    """
    usual_seconds = like.expected.seconds
    seconds = time_limit(usual_seconds) if len(recipes) == 1 else 0.05 + 3 * usual_seconds
    requests = [CallRequest(recipe, seconds, like.expected.depth) for recipe in recipes]
    all_expected, all_seen = await asyncio.gather(oracle.original.observe(requests), rewrite.observe(requests))

    cases, observations = [], []
    for recipe, expected, seen in zip(recipes, all_expected, all_seen, strict=False):
        if seen.answered and expected.status in (CallStatus.RETURNED, like.expected.status):
            cases.append(Case(Input(recipe, Origin.AIMED), expected))
            observations.append(seen)

    comparison = await oracle.compare(cases, observations)
    if comparison.position is None or comparison.counterexample is None:
        return None
    return Shrunk(cases[comparison.position].input.recipe, comparison.counterexample)

"""Shrinks a counterexample until a person can read it at a glance."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import Case, Oracle, Suite, requests_for, time_limit
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.reproducer_api import DifferingCalls
from skyd_daemon.judge.worker_api import Comparison, Input, Origin, Simplify
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus, Observation
from skyd_protocol.verdicts import Counterexample

_MOST_ROUNDS = 30
_MOST_SECONDS = 2
_TRIES_IN_A_ROUND = 60


class Shrunk(NamedTuple):
    calls: DifferingCalls
    counterexample: Counterexample


async def shrink(
    oracle: Oracle, rewrite: Version, suite: Suite, observations: Sequence[Observation], found: Comparison
) -> Shrunk:
    """Try simpler forms of the input for as long as the two versions still differ on one of them."""
    assert found.position is not None
    assert found.counterexample
    deadline = time.monotonic() + _MOST_SECONDS
    case, seen = suite[found.position], observations[found.position]
    recipe = case.input.recipe
    if case.expected.seconds > _MOST_SECONDS:
        return Shrunk(DifferingCalls([recipe], case.expected, seen), found.counterexample)

    unshrunk = await _simplest_difference(oracle, rewrite, [recipe], case)
    if unshrunk is None:
        # The call agrees when it is made alone, so the difference comes from the calls before it.
        calls = await _with_fewest_before(oracle, rewrite, list(suite[: found.position]), case, seen)
        did = f"{found.counterexample.candidate}, when it is not the first call"
        if len(calls.recipes) == 2 and calls.recipes[0] != recipe:
            did += f" but follows {await oracle.label(Input(calls.recipes[0], Origin.AIMED))}"
        return Shrunk(calls, replace(found.counterexample, candidate=did))

    for _ in range(_MOST_ROUNDS):
        simpler_recipes = await oracle.worker.call(Simplify(oracle.space, recipe, _TRIES_IN_A_ROUND))
        if time.monotonic() > deadline:
            break
        simpler = await _simplest_difference(oracle, rewrite, simpler_recipes, case)
        if simpler is None:
            break
        recipe = simpler.calls.recipes[-1]

    if recipe == case.input.recipe:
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
    case = cases[comparison.position]
    calls = DifferingCalls([case.input.recipe], case.expected, observations[comparison.position])
    return Shrunk(calls, comparison.counterexample)


async def _with_fewest_before(
    oracle: Oracle, rewrite: Version, earlier: list[Case], last: Case, seen: Observation
) -> DifferingCalls:
    """Drop ever shorter runs of the earlier calls, for as long as the last one still differs."""
    deadline = time.monotonic() + _MOST_SECONDS
    if twice := await _if_last_differs(oracle, rewrite, [last, last]):
        return twice
    fewest = DifferingCalls([case.input.recipe for case in (*earlier, last)], last.expected, seen)
    run_length, start = math.ceil(len(earlier) / 2), 0
    while run_length and len(earlier) > 1 and time.monotonic() < deadline:
        fewer = earlier[:start] + earlier[start + run_length :]
        if calls := await _if_last_differs(oracle, rewrite, [*fewer, last]):
            earlier, fewest = fewer, calls
        else:
            start += run_length
        if start >= len(earlier) or run_length >= len(earlier):
            run_length, start = run_length // 2, 0
    return fewest


async def _if_last_differs(oracle: Oracle, rewrite: Version, cases: list[Case]) -> DifferingCalls | None:
    requests = requests_for(cases)
    all_expected, all_seen = await asyncio.gather(oracle.original.observe(requests), rewrite.observe(requests))
    if not (len(all_expected) == len(all_seen) == len(cases) and all_expected[-1].answered and all_seen[-1].answered):
        return None
    if (await oracle.compare([Case(cases[-1].input, all_expected[-1])], all_seen[-1:])).position is None:
        return None
    return DifferingCalls([case.input.recipe for case in cases], all_expected[-1], all_seen[-1])

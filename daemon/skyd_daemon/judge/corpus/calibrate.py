"""Chooses the inputs whose time decides the verdict: ones on which the original takes long enough to measure."""

import math
import statistics
from dataclasses import replace

from skyd_daemon.judge.corpus.oracle import Case, time_limit
from skyd_daemon.judge.corpus.timing_inputs import (
    FIRST_SIZE,
    MOST_CALLS,
    TARGET_SECONDS,
    TimingGroup,
    TimingInputs,
    largest_size,
)
from skyd_daemon.judge.worker_api import Growth
from skyd_daemon.runner.messages.calls import DEPTH, FULL_DEPTH, CallRequest, CallStatus

_MEASURABLE_SECONDS = TARGET_SECONDS / 20
_TOO_SLOW_SECONDS = 6 * TARGET_SECONDS
_PROBE_SECONDS = 0.15
_BULKY_RECIPE = 75_000
_CALLS_IF_UNEVEN = 24


async def choose_main_group(inputs: TimingInputs) -> TimingGroup:
    """A slow example is what the user cares about. Failing that, inputs are grown until the original is slow."""
    cases = inputs.source.cases
    example_cases = [case for case in cases if case.input.is_example]
    slowest = max(example_cases, key=lambda case: case.expected.seconds, default=None)
    if slowest and slowest.expected.seconds >= TARGET_SECONDS:
        return await _group_like(inputs, slowest)

    grown = await _slowest_grown_group(inputs)
    # A function that takes no longer on large inputs is better timed on the varied small ones.
    if grown and grown.seconds > 4 * statistics.median(case.expected.seconds for case in cases):
        return replace(grown, description=f"inputs of {grown.description}")
    return inputs.checked


def is_better(new: TimingGroup, old: TimingGroup) -> bool:
    """Whether a group from a call that the user added should replace the one in use."""
    return new.example is not None or old.seconds < _MEASURABLE_SECONDS <= new.seconds


async def _group_like(inputs: TimingInputs, example: Case) -> TimingGroup:
    origin = example.input.origin
    group = TimingGroup(
        f"inputs like the slowest in {origin}", example.expected.seconds, count=1, example=example.input.recipe
    )
    if await _is_still_slow_when_shuffled(inputs, group):
        return group
    return replace(group, description=f"one input alone, the slowest in {origin}", is_example_alone=True)


async def _is_still_slow_when_shuffled(inputs: TimingInputs, group: TimingGroup) -> bool:
    """Not every example is. A puzzle with one clue changed may fail at once."""
    tries = 3 if group.seconds < 1 else 1
    for number in range(tries):
        recipes = await inputs.recipes(group, f"batch/{number}")
        (result,) = await inputs.original.observe([CallRequest(recipes[0], time_limit(group.seconds))])
        if recipes != [group.example] and result.status is CallStatus.RETURNED and result.seconds > group.seconds / 10:
            return True
    return False


async def _slowest_grown_group(inputs: TimingInputs) -> TimingGroup | None:
    """Try each way of growing the inputs, up to the first that makes the original slow enough."""
    growths = list(inputs.source.growths)
    if inputs.source.generator:
        growths.insert(0, Growth.GENERATED)
    groups = []
    for growth in growths:
        group = await _grow(inputs, growth)
        if group is None:
            continue
        groups.append(group)
        slow_enough = TARGET_SECONDS if growth is Growth.SQUARES else _MEASURABLE_SECONDS
        if group.seconds >= slow_enough:
            break
    return max(groups, key=lambda group: group.seconds, default=None)


async def _grow(inputs: TimingInputs, growth: Growth) -> TimingGroup | None:
    """Multiply the size until the original is slow enough. After a leap too far, bisect: it may be exponential."""
    best: TimingGroup | None = None
    too_large: int | None = None
    size, largest = FIRST_SIZE, largest_size(growth)
    while True:
        group = await _try_size(inputs, growth, size)
        if group and group.seconds <= _TOO_SLOW_SECONDS:
            best = group
            if group.seconds >= TARGET_SECONDS or group.is_bulky or size == largest:
                return best
        elif best is None:
            return group
        else:
            too_large = size

        if too_large is None:
            size = min(largest, best.size * _leap(best))
        else:
            size = round(math.sqrt(best.size * too_large))
            if not best.size * 1.05 < size < too_large:
                return best


def _leap(group: TimingGroup) -> int:
    """The factor to the next size. From 16 it is only 2, as an exponential function is slow at 32 and hangs at 64."""
    if group.seconds >= TARGET_SECONDS / 10 or group.size == 16:
        return 2
    return 16 if group.size > 10_000 else 4


async def _try_size(inputs: TimingInputs, growth: Growth, size: int) -> TimingGroup | None:
    """The group of this size, with how long a call takes. None if the original does not cope with it."""
    # How long a number takes may hang on its factors rather than its size, so numbers get more tries.
    tries = 16 if growth is Growth.NUMBERS and size > 1000 else 2
    recipes = await inputs.recipes(TimingGroup.of_size(growth, size, 0, tries), "probe")
    is_endless = inputs.source.traits.has_endless_iterators
    depth = DEPTH if is_endless else FULL_DEPTH // 10
    results = await inputs.original.observe([CallRequest(recipe, _PROBE_SECONDS, depth) for recipe in recipes])
    times = [result.seconds + result.deferred for result in results if result.status is CallStatus.RETURNED]
    if not times or not results[-1].answered or len(times) < len(recipes) / 2:
        return None
    if not is_endless and any(result.cut_short for result in results):
        return None  # the items that are not read are work that a lazy rewrite would be spared

    seconds, fewest_calls = min(times), 1
    if len(times) > 2:
        seconds = statistics.mean(times)
        if seconds > 3 * statistics.median(times):
            fewest_calls = _CALLS_IF_UNEVEN
    count = min(MOST_CALLS, max(round(TARGET_SECONDS / seconds), fewest_calls))
    return replace(TimingGroup.of_size(growth, size, seconds, count), is_bulky=len(recipes[0]) > _BULKY_RECIPE)

"""Chooses the inputs whose time decides the verdict: the real calls, and larger inputs too if those are toys."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

from skyd_daemon.judge.corpus.timing_inputs import (
    FIRST_SIZE,
    MOST_CALLS,
    TARGET_SECONDS,
    WORKING_SECONDS,
    RealCall,
    TimingGroup,
    TimingInputs,
    largest_size,
)
from skyd_daemon.judge.sites import site_number
from skyd_daemon.judge.worker_api import Growth, NameRealSize
from skyd_daemon.runner.messages.calls import DEPTH, FULL_DEPTH, CallRequest, CallStatus

_MEASURABLE_SECONDS = TARGET_SECONDS / 20
_TOO_SLOW_SECONDS = 6 * TARGET_SECONDS
_PROBE_SECONDS = 0.15
_BULKY_RECIPE = 75_000
_BULKY_OUTCOME = 400_000
_CALLS_IF_UNEVEN = 24
_MOST_BISECTING_SECONDS = 4
# No import or other first-call cost is likely to explain so long a call.
_SURELY_WORKING_SECONDS = 3
_LEAST_GROWTH = 4
_MOST_SITES_FOR_TOYS = 3
# The length of small inputs if there are no real ones, and the size of large ones if the original takes no longer.
_SMALL_LENGTH = 16
_LARGE_SIZE = 1024


async def real_group(inputs: TimingInputs) -> TimingGroup | None:
    """The real calls. If some seem of a working size they are timed once more, since the corpus's times are cold."""
    source = inputs.source
    if not source.real_calls:
        return None
    group = TimingGroup.of_calls(source.real_calls)
    if not group.has_working_size:
        return TimingGroup.of_calls(_with_few_sites(group.calls))
    if max(call.seconds for call in group.calls) >= _SURELY_WORKING_SECONDS:
        return group
    batch = await inputs.batch(group, 0)
    if any(case.expected.keeps_state for case in source.cases):
        batch = replace(batch, passes=1)
    results = (await inputs.original.time(batch)).results
    if not all(result.answered for result in results):
        return group
    calls = zip(group.calls, results, strict=True)
    group = TimingGroup.of_calls([RealCall(call.recipe, call.count, seen.best + seen.deferred) for call, seen in calls])
    return group if group.has_working_size else TimingGroup.of_calls(_with_few_sites(group.calls))


def _with_few_sites(toys: Sequence[RealCall]) -> list[RealCall]:
    """Each site must be set up anew for each round. So the weightiest stand for the others that are nearest in time."""
    at_sites = [call for call in toys if site_number(call.recipe) is not None]
    left_out = sorted(at_sites, key=lambda call: call.count * call.seconds)[:-_MOST_SITES_FOR_TOYS]
    counts = {call: call.count for call in toys if call not in left_out}
    for call in left_out:
        distances = {kept: abs(kept.seconds - call.seconds) for kept in counts}
        counts[min(distances, key=distances.__getitem__)] += call.count
    return [replace(call, count=count) for call, count in counts.items()]


async def choose_groups(inputs: TimingInputs, real: TimingGroup | None) -> None:
    """Set the groups that are timed. Real calls of a working size are what the user cares about, and need no others."""
    inputs.main = real or inputs.checked
    if inputs.main.has_working_size or inputs.source.is_from_workload:
        return
    grown = await slowest_grown_group(inputs)
    if not (grown and grown.growth):
        return
    size_matters = await _takes_longer_when_grown(inputs, grown)
    if real and (size_matters or grown.growth is not Growth.NUMBERS):
        name = await inputs.worker.call(NameRealSize([call.recipe for call in real.calls], grown.growth))
        inputs.main = real = replace(real, size_name=name)

    if size_matters:
        inputs.main = inputs.grown = await inputs.named(grown)
        inputs.second = real
        if not real and grown.growth is not Growth.NUMBERS and grown.size >= _SMALL_LENGTH**2:
            inputs.second = await inputs.resized(_SMALL_LENGTH)
    elif grown.size > FIRST_SIZE:
        # The small inputs are the more varied. A rewrite must still not be slower on large ones.
        inputs.second = inputs.grown = await inputs.named(replace(grown, size=min(grown.size, _LARGE_SIZE)))


def is_measurable(group: TimingGroup) -> bool:
    return group.has_working_size or group.seconds >= _MEASURABLE_SECONDS


async def _takes_longer_when_grown(inputs: TimingInputs, grown: TimingGroup) -> bool:
    if grown.seconds >= WORKING_SECONDS:
        return grown.seconds > _LEAST_GROWTH * statistics.median(case.expected.seconds for case in inputs.source.cases)
    # So short a probe is mostly the cost of a cold fork.
    large, small = [await _warm_seconds(inputs, replace(grown, size=size)) for size in (grown.size, FIRST_SIZE)]
    return large > _LEAST_GROWTH * small


async def _warm_seconds(inputs: TimingInputs, group: TimingGroup) -> float:
    batch = await inputs.batch(replace(group, count=min(group.count, _CALLS_IF_UNEVEN)), 0)
    if not batch.inputs:
        return 0
    timing = await inputs.original.time(batch)
    return timing.best_seconds / len(batch.inputs)


async def slowest_grown_group(inputs: TimingInputs) -> TimingGroup | None:
    """Try each way of growing the inputs, up to the first that makes the original slow enough."""
    growths = list(inputs.source.growths)
    if inputs.source.generator:
        growths.insert(0, Growth.GENERATED)
    groups: list[TimingGroup] = []
    for growth in growths:
        if growth is Growth.REPEATS and any(group.growth is Growth.LENGTHS and _is_full(group) for group in groups):
            continue  # it is for a function that refuses the items which are made up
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
    size = FIRST_SIZE
    slow_enough = TARGET_SECONDS
    deadline = time.monotonic() + _MOST_BISECTING_SECONDS
    while True:
        group = await _try_size(inputs, growth, size)
        if group and group.seconds <= _TOO_SLOW_SECONDS:
            if best is None:  # a fixed cost says nothing about how large the inputs can be
                slow_enough = max(TARGET_SECONDS, _LEAST_GROWTH * group.seconds)
            best = group
            if group.seconds >= slow_enough or _is_full(group):
                return best
        elif best is None or time.monotonic() > deadline:
            return best or group
        else:
            too_large = size

        if too_large is None:
            size = min(largest_size(growth), best.size * _leap(best))
        else:
            size = round(math.sqrt(best.size * too_large))
            if not best.size * 1.05 < size < too_large:
                return best


def _is_full(group: TimingGroup) -> bool:
    """Whether no larger inputs of its kind are made."""
    return group.is_bulky or (group.growth is not None and group.size == largest_size(group.growth))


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
        seconds = statistics.mean(times[1:])  # the first call is cold
        if seconds > 3 * statistics.median(times):
            fewest_calls = _CALLS_IF_UNEVEN
    count = min(MOST_CALLS, max(round(TARGET_SECONDS / seconds), fewest_calls))
    is_bulky = len(recipes[0]) > _BULKY_RECIPE or len(results[0].seen) > _BULKY_OUTCOME
    return replace(TimingGroup.of_size(growth, size, seconds, count), is_bulky=is_bulky)

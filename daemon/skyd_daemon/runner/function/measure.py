"""The jobs that measure what calls cost: their time, their memory, and each line's share of the time."""

import collections
import contextlib
import gc
import itertools
import math
import os
import resource
import sys
import time
import tracemalloc
import types
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from .. import repeatable
from ..effects.watcher import Effects, no_effects
from ..messages.calls import Batch, LineProfile, MeasureMemory, Observation, Profile, TimeBatch
from ..repeatable.clock import CLOCK
from ..sandbox import kernel
from . import call as calling
from .call import Call
from .limits import hard_limit, soft_limit
from .load import LoadedFunction

_PROFILE_SECONDS = 0.5
_NO_LINE = 0
_LEAST_REAL_SHARE = 0.1
# A pass this long drowns the clock, and the cold start after building its calls. A shorter one gets copies of them.
_LONG_PASS_SECONDS = 200e-6
_MOST_CALLS_IN_A_PASS = 500
_MOST_BUILDING_SECONDS = 0.003
# A version that is far slower than the batch was planned for makes no more passes after this long.
_MOST_REPEATING_SECONDS = 1


def time_batch(target: LoadedFunction, job: TimeBatch) -> Iterator[Observation]:
    """Warm up on some inputs, then time the others. Each is new to the process, so no cache can have it.

    One reading of a short batch cannot be trusted, so it has further passes, and the best of them is reported too.
    """
    batch = job.batch
    if batch.core is not None:
        _move_to_core(batch.core)
    parts = [[recipe] for recipe in batch.inputs] if batch.separately else [batch.inputs]
    if not (target.site and target.site.is_in_place):
        with hard_limit(2 * batch.seconds):
            target.state.make_constants()
    with contextlib.closing(Effects(target, closely=False)) as effects:
        repeatable.begin_call()
        warm_up = _build_calls(target, batch.warm_up, batch.depth)
        calls_by_part = [_build_calls(target, recipes, batch.depth) for recipes in parts]
        gc.collect()  # otherwise building the inputs would decide in which call the next collection falls
        if target.site and not target.site.is_in_place and not warm_up:
            kernel.copy_shared_pages()  # a call that cannot be warmed up would spend most of its time on that
        with hard_limit(2 * batch.seconds):
            calling.make(warm_up)
            warm_up.clear()  # the timed calls then get memory that has been touched, as they would in a program
            with effects.listening():
                first_times = [_time(calling.make, calls) / len(calls) for calls in calls_by_part]

        # The effects of the whole batch are reported with its last call.
        *earlier_calls, last_call = itertools.chain.from_iterable(calls_by_part)
        observations = [call.report(no_effects) for call in earlier_calls]
        observations.append(last_call.report(partial(effects.take, is_last=True, with_state=batch.watched)))

        times = []
        deadline = time.perf_counter() + _MOST_REPEATING_SECONDS
        for recipes, calls, first in zip(parts, calls_by_part, first_times, strict=True):
            best = min(first, _best_of_further_passes(target, batch, recipes, calls, deadline))
            times += [(first, best)] * len(calls)
    for observation, (first, best) in zip(observations, times, strict=True):
        yield replace(observation, seconds=first, best=best)


def _best_of_further_passes(
    target: LoadedFunction, batch: Batch, recipes: list[str], made: list[Call], deadline: float
) -> float:
    """Return the seconds that one call takes in the quickest further pass over some inputs, which have been `made`."""
    make = calling.make_without_results if all(map(calling.returned_plain_value, made)) else calling.make
    errors = sum(call.error is not None for call in made)
    share = len(recipes) / len(batch.inputs)
    best, copies = math.inf, 1
    for _ in range(batch.passes - 1):
        began = time.perf_counter()
        if began > deadline:
            break
        repeatable.begin_call()
        calls = _build_calls(target, recipes * copies, batch.depth)
        building_seconds = time.perf_counter() - began
        with hard_limit(batch.seconds):
            seconds = _time(make, calls)
        if sum(call.error is not None for call in calls) != errors * copies:
            break  # it does other work when it is called again
        best = min(best, seconds / len(calls))
        wanted = _LONG_PASS_SECONDS / max(seconds, 1e-9)
        affordable = share * min(_MOST_BUILDING_SECONDS / building_seconds, _MOST_CALLS_IN_A_PASS / len(calls))
        copies = max(1, int(copies * min(wanted, affordable)))
    return best


def _move_to_core(number: int) -> None:
    """The process is then free again, so that its threads can use other cores, and it can leave a busy one."""
    cores = sorted(os.sched_getaffinity(0))
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, [cores[number % len(cores)]])
        os.sched_setaffinity(0, cores)


def _build_calls(target: LoadedFunction, recipes: list[str], depth: int) -> list[Call]:
    return [Call(target, recipe, depth, is_assumed=False) for recipe in recipes]


def _time(
    make: Callable[[list[Call]], float], calls: list[Call], processor_clock: Callable[[], float] = time.thread_time
) -> float:
    """Return the seconds that the calls take. If they never waited, leave out any time that others had the core."""
    earlier_cost = CLOCK.cost_of_readings()
    usage_before = resource.getrusage(resource.RUSAGE_SELF)
    began = processor_clock()
    elapsed = make(calls)
    processor_seconds = processor_clock() - began
    usage_after = resource.getrusage(resource.RUSAGE_SELF)

    was_preempted = usage_after.ru_nivcsw > usage_before.ru_nivcsw
    has_waited = usage_after.ru_nvcsw > usage_before.ru_nvcsw
    if was_preempted and not has_waited and math.isfinite(elapsed):  # a pass that was cut short must not count
        elapsed = min(elapsed, processor_seconds)
    # The shared clock is slower to read than the real one, which would swell the gain from reading it less.
    return max(elapsed - (CLOCK.cost_of_readings() - earlier_cost), elapsed * _LEAST_REAL_SHARE)


def measure_memory(target: LoadedFunction, job: MeasureMemory) -> Iterator[int]:
    """Yield the most bytes that the last call has allocated at once, through Python or NumPy."""
    repeatable.begin_call()
    *warm_up, call = _build_calls(target, job.batch.inputs, job.batch.depth)
    with hard_limit(job.batch.seconds):
        calling.make(warm_up)
        tracemalloc.start()
        calling.make([call])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield peak_bytes


def profile(target: LoadedFunction, job: Profile) -> Iterator[LineProfile]:
    """Yield each line's share of the time, including that of what it calls. Only the start of a long call counts."""
    own_lines = range(target.node.lineno, (target.node.end_lineno or 0) + 1)
    seconds_by_line: dict[int, float] = collections.defaultdict(float)
    current_line = _NO_LINE
    line_began = 0.0

    def trace(frame: types.FrameType, event: str, _: Any) -> Any:
        nonlocal current_line, line_began
        if event == "call" and not (frame.f_code.co_filename == target.path and frame.f_lineno in own_lines):
            return None  # another function is not traced, so its time goes to the line that called it
        seconds_by_line[current_line] += time.perf_counter() - line_began
        running = frame.f_back if event == "return" else frame
        current_line = running.f_lineno if running and running.f_code.co_filename == target.path else _NO_LINE
        line_began = time.perf_counter()
        return trace

    repeatable.begin_call()
    calls = _build_calls(target, job.batch.inputs, job.batch.depth)
    with soft_limit(_PROFILE_SECONDS):
        sys.settrace(trace)
        calling.make(calls)
    sys.settrace(None)

    total_seconds = sum(seconds_by_line[line] for line in own_lines)
    for line in own_lines:
        if seconds_by_line[line]:
            yield LineProfile(target.lines[line - 1].strip(), seconds_by_line[line] / total_seconds)

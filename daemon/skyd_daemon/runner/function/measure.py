"""The jobs that measure what calls cost: their time, their memory, and each line's share of the time."""

import collections
import contextlib
import gc
import math
import resource
import sys
import time
import tracemalloc
import types
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..effects.watcher import Effects, no_effects
from ..messages.calls import LineProfile, MeasureMemory, Observation, Profile, TimeBatch
from . import call as calling
from .call import Call
from .limits import hard_limit, soft_limit
from .load import LoadedFunction

_PROFILE_SECONDS = 0.5
_NO_LINE = 0


def time_batch(target: LoadedFunction, job: TimeBatch) -> Iterator[Observation]:
    """Warm up on some inputs, then time the others together. Each is new to the process, so no cache can have it.

    A batch that is too short for one reading to be trusted has further passes, and the best of them is reported too.
    """
    batch = job.batch
    with contextlib.closing(Effects(target, closely=False)) as effects:
        calling.seed_generators()
        warm_up = _build_calls(target, batch.warm_up, batch.depth)
        calls = _build_calls(target, batch.inputs, batch.depth)
        gc.collect()  # otherwise building the inputs would decide in which call the next collection falls
        with hard_limit(2 * batch.seconds):
            calling.make(warm_up)
            warm_up.clear()  # the timed calls then get memory that has been touched, as they would in a program
            with effects.listening():
                first_seconds = _time(calling.make, calls)

        # The effects of the whole batch are reported with its last call.
        observations = [call.report(no_effects) for call in calls[:-1]]
        observations.append(calls[-1].report(partial(effects.take, is_last=True, with_state=batch.watched)))

        best_seconds = first_seconds
        make_again = calling.make_without_results if all(map(calling.returned_plain_value, calls)) else calling.make
        for _ in range(batch.passes - 1):
            calling.seed_generators()
            calls = _build_calls(target, batch.inputs, batch.depth)
            with hard_limit(batch.seconds):
                best_seconds = min(best_seconds, _time(make_again, calls))
    for observation in observations:
        yield replace(observation, seconds=first_seconds / len(calls), best=best_seconds / len(calls))


def _build_calls(target: LoadedFunction, recipes: list[str], depth: int) -> list[Call]:
    return [Call(target, recipe, depth) for recipe in recipes]


def _time(
    make: Callable[[list[Call]], float], calls: list[Call], processor_clock: Callable[[], float] = time.thread_time
) -> float:
    """Return the seconds that the calls take. If they never waited, leave out any time that others had the core."""
    usage_before = resource.getrusage(resource.RUSAGE_SELF)
    began = processor_clock()
    elapsed = make(calls)
    processor_seconds = processor_clock() - began
    usage_after = resource.getrusage(resource.RUSAGE_SELF)

    was_preempted = usage_after.ru_nivcsw > usage_before.ru_nivcsw
    has_waited = usage_after.ru_nvcsw > usage_before.ru_nvcsw
    if was_preempted and not has_waited and math.isfinite(elapsed):  # a pass that was cut short must not count
        return min(elapsed, processor_seconds)
    return elapsed


def measure_memory(target: LoadedFunction, job: MeasureMemory) -> Iterator[int]:
    """Yield the most bytes that the last call has allocated at once, through Python or NumPy."""
    calling.seed_generators()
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

    calling.seed_generators()
    calls = _build_calls(target, job.batch.inputs, job.batch.depth)
    with soft_limit(_PROFILE_SECONDS):
        sys.settrace(trace)
        calling.make(calls)
    sys.settrace(None)

    total_seconds = sum(seconds_by_line[line] for line in own_lines)
    for line in own_lines:
        if seconds_by_line[line]:
            yield LineProfile(target.lines[line - 1].strip(), seconds_by_line[line] / total_seconds)

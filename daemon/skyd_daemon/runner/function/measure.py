"""The jobs that measure what calls cost: their time, their memory, and the share of each line."""

import collections
import contextlib
import gc
import resource
import sys
import time
import tracemalloc
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..effects.watcher import Effects, no_effects
from ..wire import Message
from . import call as calling
from .call import Call
from .load import LoadedFunction

_PROFILE_SECONDS = 0.5


def time_batch(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Warm up on some inputs, then time the others in one go. Each is new to the process, so no cache can hit.

    A batch that is over too soon to trust one reading has further `passes`, of which the `best` is reported too.
    """

    def built(key: str) -> list[Call]:
        return [Call(target, recipe, params["depth"]) for recipe in params[key]]

    with contextlib.closing(Effects(target, closely=False)) as effects:
        calling.seed()
        warm_up, calls = built("warm_up"), built("inputs")
        gc.collect()  # or building the inputs would decide in which call the next collection falls
        with calling.limit(2 * params["seconds"]):
            calling.make(warm_up)
            warm_up.clear()  # the timed calls get memory that has been touched, as they would in a program
            with effects.listening():
                first = _time(calling.make, calls)
        take_effects = partial(effects.take, is_last=True, with_state=params["watched"])
        reports = [call.report(take_effects if call is calls[-1] else no_effects) for call in calls]
        best = first
        run_again = calling.repeat if all(map(calling.is_finished, calls)) else calling.make
        for _ in range(params["passes"] - 1):
            calling.seed()
            calls = built("inputs")
            with calling.limit(params["seconds"]):
                best = min(best, _time(run_again, calls))
    for report in reports:
        yield {**report, "seconds": first / len(calls), "best": best / len(calls)}


def _time(
    run: Callable[[list[Call]], float], calls: list[Call], clock: Callable[[], float] = time.thread_time
) -> float:
    """If the calls never waited, the time for which another process had the core is left out."""
    before, began = resource.getrusage(resource.RUSAGE_SELF), clock()
    elapsed = run(calls)
    worked, after = clock() - began, resource.getrusage(resource.RUSAGE_SELF)
    was_only_preempted = after.ru_nivcsw > before.ru_nivcsw and after.ru_nvcsw == before.ru_nvcsw
    return min(elapsed, worked) if was_only_preempted else elapsed


def peak_memory(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """The most that one call has allocated at once, through Python or NumPy."""
    calling.seed()
    *warm_up, call = (Call(target, recipe, params["depth"]) for recipe in params["inputs"])
    with calling.limit(params["seconds"]):
        calling.make(warm_up)
        tracemalloc.start()
        calling.make([call])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield {"bytes": peak}


def profile(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Each line's share of the time, with that of what it calls. A long call is profiled for its first part."""
    spent: dict[int, float] = collections.defaultdict(float)
    lines = range(target.node.lineno, (target.node.end_lineno or 0) + 1)
    line, since = 0, 0.0

    def trace(frame: types.FrameType, event: str, _: Any) -> Any:
        nonlocal line, since
        if event == "call" and not (frame.f_code.co_filename == target.path and frame.f_lineno in lines):
            return None
        spent[line] += time.perf_counter() - since
        caller = frame.f_back if event == "return" else frame
        line = caller.f_lineno if caller and caller.f_code.co_filename == target.path else 0
        since = time.perf_counter()
        return trace

    calling.seed()
    calls = [Call(target, recipe, params["depth"]) for recipe in params["inputs"]]
    with calling.gentle_limit(_PROFILE_SECONDS):
        sys.settrace(trace)
        calling.make(calls)
    sys.settrace(None)
    total = sum(spent[number] for number in lines)
    for number in lines:
        if spent[number]:
            yield {"text": target.lines[number - 1].strip(), "share": spent[number] / total}

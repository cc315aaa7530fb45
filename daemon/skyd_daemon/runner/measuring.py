"""The jobs that measure what calls cost: their time, their memory, and the share of each line."""

import collections
import gc
import sys
import time
import tracemalloc
import types
from collections.abc import Iterator
from typing import Any

from . import calling
from .calling import Call
from .effects import Effects
from .loading import Target
from .wire import Message

_PROFILE_SECONDS = 0.5


def time_batch(target: Target, params: Message) -> Iterator[Message]:
    """Warm up on some inputs, then time the others in one go. Each is called once, so no cache can hit."""
    effects = Effects(target, params["watched"])
    calling.seed()
    warm_up, calls = (
        [Call(target, recipe, params["depth"]) for recipe in params[key]] for key in ("warm_up", "inputs")
    )
    gc.collect()  # or building the inputs would decide in which call the next collection falls
    with calling.limit(params["seconds"]):
        calling.make(warm_up)
        effects.forget()
        took = calling.make(calls)
    done = effects.take(everything=True)
    for call in calls:
        yield {**call.report(done if call is calls[-1] else {}), "seconds": took / len(calls)}


def peak_memory(target: Target, params: Message) -> Iterator[Message]:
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


def profile(target: Target, params: Message) -> Iterator[Message]:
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

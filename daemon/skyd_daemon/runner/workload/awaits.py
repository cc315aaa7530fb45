"""Charges the time for which an event loop waits to the coroutines that it waits for.

No sample shows them, since a coroutine that awaits is on no thread's stack.
"""

import asyncio
import itertools
import sys
import time
from asyncio.selector_events import BaseSelectorEventLoop
from types import FrameType
from typing import Any

from .tallies import Stack, awaited

_SHORTEST_WAIT_SECONDS = 0.001
_MOST_TASKS = 50
# The functions of asyncio in which a task waits for other tasks.
_JOINING = ("_wait", "_aexit", "__aexit__", "_wait_for_one")
_seconds = time.perf_counter


def install() -> None:
    real_init = BaseSelectorEventLoop.__init__

    def init(loop: Any, *arguments: Any, **options: Any) -> None:
        real_init(loop, *arguments, **options)
        real_select = loop._selector.select

        def select(timeout: float | None = None) -> Any:
            began = _seconds()
            ready = real_select(timeout)
            if (seconds := _seconds() - began) > _SHORTEST_WAIT_SECONDS:
                _charge(loop, seconds)
            return ready

        loop._selector.select = select

    BaseSelectorEventLoop.__init__ = init  # type: ignore[method-assign,assignment]


def _charge(loop: asyncio.AbstractEventLoop, seconds: float) -> None:
    below = _places_of(_thread_frames())
    stacks = [
        _frames_of(task) for task in itertools.islice(filter(_waits_itself, asyncio.all_tasks(loop)), _MOST_TASKS)
    ]
    stacks = [frames for frames in stacks if frames and frames[-1].f_code.co_name not in _JOINING] or [[]]
    for frames in stacks:
        stack = below + _places_of(frames)
        awaited[stack] = awaited.get(stack, 0) + seconds / len(stacks)


def _waits_itself(task: Any) -> bool:
    future = getattr(task, "_fut_waiter", None)
    return not isinstance(future, asyncio.Task) and not hasattr(future, "_children")  # the second is a `gather`


def _frames_of(task: "asyncio.Task[Any]") -> list[FrameType]:
    frames = []
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append(frame)
        coroutine = coroutine.cr_await
    return frames


def _thread_frames() -> list[FrameType]:
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _places_of(frames: list[FrameType]) -> Stack:
    return tuple((frame.f_code.co_filename, frame.f_lineno or 0) for frame in frames)

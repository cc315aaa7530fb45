"""One call of the target: building its input, making it under a limit, and saying what it did."""

import collections
import contextlib
import inspect
import itertools
import json
import random
import signal
import sys
import time
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from . import examples, recipes
from .loading import Target, explain, message_of
from .recipes import is_lazy
from .trees import Drained, Writer
from .wire import TWICE, Message

_HELD_ITEMS = 2
_CONTAINERS = (list, dict, set, collections.deque)
_LAZY_KINDS = (types.CoroutineType, types.AsyncGeneratorType)


class Late(BaseException):
    """Ends a call that is taking too long, where the job can go on without it."""


class Call:
    """One input, built and ready to be made. Iterators are read up to `depth` items."""

    def __init__(self, target: Target, recipe: str, depth: int) -> None:
        self._target = target
        self._arguments = build(target, recipe)
        twice = self._arguments.pop(TWICE, False)
        bound = recipes.bind(target.signature, self._arguments)
        self.begin = partial(target.function, *bound.args, **bound.kwargs)
        self.depth = depth
        self._held: dict[str, Any] = {}
        self._is_deep = '{"deep": ' in recipe
        self.result: Any = None
        self.error: BaseException | None = None
        if twice:
            make([self])
            self.result = self.error = None
            for each in self._arguments.values():
                _rearrange(each)

    def hold(self) -> None:
        """Keep the containers within the arguments, as a caller may have, to tell changing one from replacing it."""
        for name, value in self._arguments.items():
            if type(value) in (list, dict):
                first = itertools.islice(value.items() if type(value) is dict else enumerate(value), _HELD_ITEMS)
                parts = {f"{name}[{key!r}]": each for key, each in first if type(key) in (int, str)}
            else:
                parts = {f"{name}.{key}": each for key, each in getattr(value, "__dict__", {}).items()}
            self._held |= {f"what was {key}": each for key, each in parts.items() if type(each) in _CONTAINERS}

    def report(self, effects: Message, earlier: dict[int, Any] | None = None) -> Message:
        """`seen` is JSON text, which only the worker reads. `earlier` gathers the objects of each result, by id."""
        writer = Writer(self.depth)
        try:
            if isinstance(self.error, (RecursionError, MemoryError)):
                raise self.error
            write = writer.top if self._is_deep else writer.tree
            seen = {"arguments": {name: write(value) for name, value in self._arguments.items()}, **effects}
            if self._held and not self._is_deep:
                seen["held"] = {name: Writer(0).tree(each) for name, each in self._held.items()}
            writer.opaque.clear()
            given, writer.cut_short = len(writer.mutable), False
            if self.error is None:
                seen["returned"] = writer.tree(self.result)
            else:
                seen |= {"raised": type(self.error).__qualname__, "message": message_of(self.error)}
            if earlier is not None:
                made = {id(each): each for each in writer.mutable[given:]}
                seen["reused"] = not earlier.keys().isdisjoint(made)
                earlier |= made
            text = json.dumps(seen)
        except (RecursionError, MemoryError) as error:
            return {"status": "exhausted", "error": type(error).__name__}
        return {
            "status": "returned" if self.error is None else "raised",
            "error": explain(self.error, self._target.root) if self.error is not None else None,
            "seen": text,
            "opaque": next(iter(writer.opaque), None),
            "depth": self.depth,
            "cut_short": writer.cut_short,
            "acts": effects.get("acts", []),
            "sets": list(effects.get("globals", ())),
            "reused": seen.get("reused", False),
            "deferred": writer.draining,
        }


def _rearrange(argument: Any) -> None:
    """Change it in place, but not in size, as a caller might between two calls."""
    if type(argument) is list:
        argument.reverse()
    elif type(argument) is dict and len(set(map(type, argument.values()))) == 1:
        argument.update(zip(list(argument), reversed(list(argument.values())), strict=True))


def build(target: Target, recipe: str) -> dict[str, Any]:
    return recipes.build(recipe, partial(examples.replay, target))


def make(calls: list[Call], clock: Callable[[], float] = time.perf_counter) -> float:
    """Make the calls, with any work that they put off, and return the seconds that it took.

    The clock is bound before any of the user's code runs, and under no name that a patch would find.
    """
    began = clock()
    for call in calls:
        try:
            result = call.begin()
            if type(result) in _LAZY_KINDS:
                result = _run_async(result, call.depth)
            call.result = Drained(result, call.depth) if hasattr(result, "__next__") and is_lazy(result) else result
        except BaseException as error:  # noqa: BLE001 - whatever it raises is its behaviour
            call.error = error
    return clock() - began


def _run_async(result: Any, depth: int) -> Any:
    import asyncio  # slow to import, and few functions need it

    def failing(items: list[Any], error: Exception) -> Iterator[Any]:
        yield from items
        raise error

    async def finish() -> Any:
        if inspect.iscoroutine(result):
            return await result
        items: list[Any] = []
        try:
            async for item in result:
                items.append(item)
                if len(items) == depth:
                    break
        except Exception as error:  # noqa: BLE001 - the user's code
            return failing(items, error)
        return iter(items)

    return asyncio.run(finish())


@contextlib.contextmanager
def limit(seconds: float) -> Iterator[None]:
    """Processor time, so that a busy machine drops no input. The signal kills: no handler can put it off."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextlib.contextmanager
def gentle_limit(seconds: float) -> Iterator[None]:
    """Raises `Late`, and kills only if that is not enough."""

    def late(*_: Any) -> None:
        raise Late

    signal.signal(signal.SIGVTALRM, late)
    with contextlib.suppress(Late), limit(2 * seconds + 0.1):
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def seed() -> None:
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)

"""One call of the target: building its input, making it under a limit, and saying what it did."""

import collections
import contextlib
import inspect
import itertools
import json
import math
import random
import signal
import sys
import tempfile
import time
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..effects.access import denial
from ..effects.reach import Project
from ..effects.watcher import Taken
from ..values import databases, recipes
from ..values.introspection import is_lazy
from ..values.trees import IteratorContents, Writer
from ..wire import CIRCUMSTANCES, TWICE, Message
from . import callbacks, examples
from .load import LoadedFunction, explain, message_of

_HELD_ITEMS = 2
_CONTAINERS = (list, dict, set, collections.deque)
_FINISHED_KINDS = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set})
_LAZY_KINDS = (types.CoroutineType, types.AsyncGeneratorType)


class CallTimeout(BaseException):
    """Ends a call that is taking too long, where the job can go on without it."""


class Call:
    """One input, built and ready to be made. Iterators are read up to `depth` items."""

    def __init__(self, target: LoadedFunction, recipe: str, depth: int) -> None:
        self._target = target
        self._arguments = build(target, recipe)
        self.circumstances = {name: value for name in CIRCUMSTANCES if (value := self._arguments.pop(name, None))}
        bound = recipes.bind(target.signature, self._arguments)
        self.begin = partial(target.function, *bound.args, **bound.kwargs)
        self.depth = depth
        self._held: dict[str, Any] = {}
        self._callbacks: list[Any] = []
        self._is_deep = '{"deep": ' in recipe
        self.result: Any = None
        self.error: BaseException | None = None
        if TWICE in self.circumstances:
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

    def note_callbacks(self) -> None:
        procedures = {name: each for name, each in self._arguments.items() if callbacks.is_procedure(each)}
        if procedures:
            noted = {name: callbacks.noting(name, each, self._callbacks) for name, each in procedures.items()}
            bound = recipes.bind(self._target.signature, self._arguments | noted)
            self.begin = partial(self._target.function, *bound.args, **bound.kwargs)

    def report(self, take_effects: Callable[[Writer], Taken], earlier: dict[int, Any] | None = None) -> Message:
        """`seen` is JSON text, which only the worker reads. `earlier` gathers the objects of each result, by id."""
        writer = Writer(self.depth)
        try:
            if isinstance(self.error, (RecursionError, MemoryError)):
                raise self.error
            seen, opaque = self._outcome(writer, earlier)
            effects = take_effects(writer)  # only now, since reading the result's iterators may have had some
            seen |= effects.compared
            text = json.dumps(seen)
        except (RecursionError, MemoryError) as error:
            take_effects(writer)
            return {"status": "exhausted", "error": type(error).__name__}
        if self.error and self._target.is_original and databases.could_not_store(self.error):
            # Such an input is none of the function's, and would only show how much of a batch came before it.
            return {**effects.facts, "status": "unbuilt", "error": explain(self.error, self._target.root)}
        if denied := effects.denial or denial(self.error):
            return {**effects.facts, "status": "denied", "error": denied, "is_attempt": bool(effects.denial)}
        return {
            **effects.facts,
            "status": "returned" if self.error is None else "raised",
            "error": explain(self.error, self._target.root) if self.error is not None else None,
            "seen": text.replace(self._target.folder.path, "."),
            "opaque": opaque,
            "depth": self.depth,
            "cut_short": writer.cut_short,
            "reused": seen.get("reused", False),
            "deferred": writer.draining,
        }

    def _outcome(self, writer: Writer, earlier: dict[int, Any] | None) -> tuple[Message, str | None]:
        """The arguments and the result, and what of them cannot be compared, as the rest of a sentence."""
        write = writer.top if self._is_deep else writer.tree
        seen: Message = {"arguments": {name: write(value) for name, value in self._arguments.items()}}
        if self._held and not self._is_deep:
            seen["held"] = {name: Writer(0).tree(each) for name, each in self._held.items()}
        if self._callbacks:
            seen["callbacks"] = ["seq", "list", self._callbacks]
        opaque = [f"is given a {each}" for each in writer.opaque]
        writer.opaque, writer.code, writer.cut_short = [], [], False
        given = len(writer.mutable)
        if self.error is None:
            seen["returned"] = writer.tree(self.result)
        else:
            seen |= {"raised": type(self.error).__qualname__, "message": message_of(self.error)}
            if carried := _carried_by(self.error, self._target.root):
                seen["carried"] = writer.tree(carried)
        if earlier is not None:
            made = {id(each): each for each in writer.mutable[given:]}
            seen["reused"] = not earlier.keys().isdisjoint(made)
            earlier |= made
        opaque += [f"returns a {each}" for each in (*writer.code, *writer.opaque)]
        return seen, next(iter(opaque), None)

    def finish(self) -> None:
        """Do the work that the result has put off."""
        if type(self.result) in _LAZY_KINDS:
            self.result = _run_async(self.result, self.depth)
        if hasattr(type(self.result), "__next__") and is_lazy(self.result):
            self.result = IteratorContents(self.result, self.depth)


def _carried_by(error: BaseException, root: str) -> dict[str, Any]:
    """What a handler would act on: an exit status, or the attributes of the project's own kind, less its message."""
    if isinstance(error, SystemExit):
        return {"code": 1 if isinstance(error.code, str) else error.code or 0}
    if not Project(root).has_class(type(error)):
        return {}
    text = message_of(error)
    return {name: each for name, each in sorted(vars(error).items()) if not (type(each) is str and each == text)}


def _rearrange(argument: Any) -> None:
    """Change it in place, but not in size, as a caller might between two calls."""
    if type(argument) is list:
        argument.reverse()
    elif type(argument) is dict and len(set(map(type, argument.values()))) == 1:
        argument.update(zip(list(argument), reversed(list(argument.values())), strict=True))


def build(target: LoadedFunction, recipe: str) -> dict[str, Any]:
    return recipes.build(recipe, partial(examples.replay, target))


def make(calls: list[Call], clock: Callable[[], float] = time.perf_counter) -> float:
    """Make the calls, with any work that they put off, and return the seconds that it took.

    The clock is bound before any of the user's code runs, and under no name that a patch would find.
    """
    finished = _FINISHED_KINDS
    began = clock()
    for call in calls:
        try:
            call.result = result = call.begin()
            if type(result) not in finished:
                call.finish()
        except BaseException as error:  # noqa: BLE001 - whatever it raises is its behaviour
            call.error = error
    return clock() - began


def repeat(calls: list[Call], clock: Callable[[], float] = time.perf_counter) -> float:
    """Time calls whose results are not needed, in a loop that costs less than the quickest function does.

    That loop cannot pass keywords, so such calls are timed by `make`. A pass that raises, or that returns anything
    lazy, has not done all the work, and takes an infinite time.
    """
    if any(call.begin.keywords for call in calls):
        return make(calls)
    results = itertools.starmap(calls[0].begin.func, [call.begin.args for call in calls])
    began = clock()
    try:
        returned = list(results)
    except BaseException:  # noqa: BLE001 - a pass that stops short has no time
        return math.inf
    seconds = clock() - began
    return seconds if _FINISHED_KINDS.issuperset(map(type, returned)) else math.inf


def is_finished(call: Call) -> bool:
    """Whether it returned a plain value, which puts off no work."""
    return call.error is None and type(call.result) in _FINISHED_KINDS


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
    """Raises `CallTimeout`, and kills only if that is not enough."""

    def late(*_: Any) -> None:
        raise CallTimeout

    signal.signal(signal.SIGVTALRM, late)
    with contextlib.suppress(CallTimeout), limit(2 * seconds + 0.1):
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def seed() -> None:
    """Also the names of temporary files, which a call may leave or return."""
    random.seed(0)
    tempfile._get_candidate_names().rng.seed(0)  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)

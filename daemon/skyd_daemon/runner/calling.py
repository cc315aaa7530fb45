"""The jobs that call the target: to observe each call, or to time a batch of them."""

import contextlib
import inspect
import json
import random
import reprlib
import signal
import sys
import types
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

from . import examples, recipes
from .effects import Acts, Globals, Printed
from .loading import Target, explain, message_of
from .trees import Drained, Writer, is_lazy
from .wire import MOST_ITEMS, Message

_LAZY_KINDS = (types.CoroutineType, types.AsyncGeneratorType)


class _Call:
    """One input, built and ready to be made."""

    def __init__(self, target: Target, recipe: str) -> None:
        self._target = target
        self._arguments = recipes.build(recipe, partial(examples.replay, target))
        bound = recipes.bind(target.signature, self._arguments)
        self.make = partial(target.function, *bound.args, **bound.kwargs)
        self.result: Any = None
        self.error: BaseException | None = None

    def report(self, effects: Message) -> Message:
        """Say what the call did. `seen` is JSON text, which only the worker reads."""
        writer = Writer()
        try:
            if isinstance(self.error, (RecursionError, MemoryError)):
                raise self.error
            seen = {"arguments": {name: writer.tree(value) for name, value in self._arguments.items()}, **effects}
            writer.opaque.clear()
            if self.error is None:
                seen["returned"] = writer.tree(self.result)
            else:
                seen |= {"raised": type(self.error).__qualname__, "message": message_of(self.error)}
            text = json.dumps(seen)
        except (RecursionError, MemoryError) as error:
            return {"status": "exhausted", "error": type(error).__name__}
        return {
            "status": "returned" if self.error is None else "raised",
            "error": explain(self.error, self._target.root) if self.error is not None else None,
            "seen": text,
            "opaque": next(iter(writer.opaque), None),
            "cut_short": writer.cut_short,
            "acted": bool(effects.get("acts")),
        }


def observe(target: Target, params: Message) -> Iterator[Message]:
    """Make each call under its own limit of processor time, and report all that it did."""
    printed, state, acts = Printed(), Globals(target), Acts()
    inputs = params["inputs"]
    for number, (recipe, seconds) in enumerate(inputs, 1):
        _seed()
        try:
            with _limit(seconds + 1):
                call = _Call(target, recipe)
        except Exception as error:  # noqa: BLE001 - constructors are the user's code
            yield {"status": "unbuilt", "error": explain(error, target.root)}
            continue
        printed.take()
        acts.take()
        with _limit(seconds):
            took = _make([call])
        changed = state.take(everything=number == len(inputs))
        shared = {name: tree for name, tree in changed.items() if name in target.shared}
        effects = {"acts": acts.take(), "printed": printed.take(), "globals": shared}
        yield {**call.report(effects), "seconds": took, "keeps_state": bool(changed)}


def find_monotony(target: Target, params: Message) -> Iterator[Message]:
    """Yield the one thing that all the calls do, unless any differs from the rest or changes an argument."""
    printed, state, acts = Printed(), Globals(target), Acts()
    deeds = set()
    for recipe, seconds in params["inputs"]:
        _seed()
        with _limit(seconds + 1):
            unmade, call = _Call(target, recipe), _Call(target, recipe)
            _make([call])
        before, after = (json.loads(each.report({})["seen"])["arguments"] for each in (unmade, call))
        effects = [printed.take(), acts.take(), state.take(everything=False)]
        deeds.add(json.dumps([Writer().tree(call.result), type(call.error).__name__, effects]))
        if before != after or len(deeds) > 1:
            return
    yield {"result": "an iterator" if isinstance(call.result, Drained) else reprlib.repr(call.result)}


def time_batch(target: Target, params: Message) -> Iterator[Message]:
    """Warm up on some inputs, then time the others in one go. Each is called once, so no cache can hit."""
    printed = Printed()
    _seed()
    warm_up, calls = ([_Call(target, recipe) for recipe in params[key]] for key in ("warm_up", "inputs"))
    with _limit(params["seconds"]):
        _make(warm_up)
        printed.take()
        took = _make(calls)
    for call in calls:
        yield {**call.report({"printed": printed.take()}), "seconds": took / len(calls)}


def _make(calls: list[_Call]) -> float:
    """Make the calls, with any work that they put off, and return the seconds that it took."""
    began = perf_counter()
    for call in calls:
        try:
            result = call.make()
            if type(result) in _LAZY_KINDS:
                result = _run_async(result)
            call.result = Drained(result) if hasattr(result, "__next__") and is_lazy(result) else result
        except BaseException as error:  # noqa: BLE001 - whatever it raises is its behaviour
            call.error = error
    return perf_counter() - began


def _run_async(result: Any) -> Any:
    import asyncio  # slow to import, and few functions need it

    async def finish() -> Any:
        if inspect.iscoroutine(result):
            return await result
        items = []
        async for item in result:
            items.append(item)
            if len(items) == MOST_ITEMS:
                break
        return iter(items)

    return asyncio.run(finish())


@contextlib.contextmanager
def _limit(seconds: float) -> Iterator[None]:
    """Processor time, so that a busy machine drops no input. The signal kills: no handler can put it off."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _seed() -> None:
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)

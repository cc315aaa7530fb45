"""Runs what an `async def` function returns, so that its result can be written as a tree like any other."""

import inspect
import types
from collections.abc import Iterator
from typing import Any

ASYNC_TYPES = (types.CoroutineType, types.AsyncGeneratorType)


def run_async(result: Any, depth: int) -> Any:
    """Return a coroutine's result, or an ordinary iterator that does what an asynchronous generator did.

    A generator is read up to `depth` items.
    """
    import asyncio  # slow to import, and few functions need it

    if inspect.iscoroutine(result):
        return asyncio.run(result)
    return asyncio.run(_read_async_generator(result, depth))


async def _read_async_generator(generator: Any, depth: int) -> Iterator[Any]:
    items: list[Any] = []
    try:
        async for item in generator:
            items.append(item)
            if len(items) == depth:
                break
    except Exception as error:  # noqa: BLE001 - the user's code
        return _yield_then_raise(items, error)
    return iter(items)


def _yield_then_raise(items: list[Any], error: Exception) -> Iterator[Any]:
    yield from items
    raise error

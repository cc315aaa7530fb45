"""Lends each evaluation a warm slot of its own, making more as they are needed."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from typing import Generic, Protocol, TypeVar

# About what a slot takes to start. If loans are shorter, it is quicker to queue for a warm one.
_START_SECONDS = 0.1


class Closable(Protocol):
    async def close(self) -> None: ...


S = TypeVar("S", bound=Closable)


class Pool(Generic[S]):
    def __init__(self, make: Callable[[], S], size: int) -> None:
        self._make = make
        self._room = asyncio.Semaphore(size)
        self._idle: asyncio.LifoQueue[S] = asyncio.LifoQueue()
        self._all: list[S] = []
        self._shortest_loan = _START_SECONDS

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[S]:
        async with self._room:
            slot, began = await self._take(), time.monotonic()
            try:
                yield slot
            finally:
                self._shortest_loan = min(self._shortest_loan, time.monotonic() - began)
                self._idle.put_nowait(slot)

    async def _take(self) -> S:
        is_worth_a_wait = self._shortest_loan < _START_SECONDS / 2 and len(self._all) >= (os.cpu_count() or 1)
        if is_worth_a_wait or not self._idle.empty():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2 * _START_SECONDS):
                    return await self._idle.get()
        self._all.append(self._make())
        return self._all[-1]

    async def close(self) -> None:
        await asyncio.gather(*(slot.close() for slot in self._all))

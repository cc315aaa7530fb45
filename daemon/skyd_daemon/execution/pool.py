"""Lends each evaluation a warm slot of its own, making more as they are needed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    async def close(self) -> None: ...


S = TypeVar("S", bound=Closable)


class Pool(Generic[S]):
    def __init__(self, make: Callable[[], S], size: int) -> None:
        self._make = make
        self._room = asyncio.Semaphore(size)
        self._idle: list[S] = []
        self._all: list[S] = []

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[S]:
        async with self._room:
            if not self._idle:
                self._all.append(self._make())
                self._idle.append(self._all[-1])
            slot = self._idle.pop()
            try:
                yield slot
            finally:
                self._idle.append(slot)

    async def close(self) -> None:
        await asyncio.gather(*(slot.close() for slot in self._all))

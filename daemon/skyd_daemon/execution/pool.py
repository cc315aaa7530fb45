"""Lends each evaluation a slot of its own. Slots are reused, and more are made as they are needed."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from typing import Generic, Protocol, TypeVar

# About how long a slot takes to start. If loans are much shorter, waiting for a used one is quicker.
_START_SECONDS = 0.1


class Closable(Protocol):
    async def close(self) -> None: ...


Slot = TypeVar("Slot", bound=Closable)


class Pool(Generic[Slot]):
    """Lends out at most `size` slots at a time. A slot is anything that is slow to start, such as a runner."""

    def __init__(self, make: Callable[[], Slot], size: int) -> None:
        self._make = make
        self._loans = asyncio.Semaphore(size)
        self._idle_slots: asyncio.LifoQueue[Slot] = asyncio.LifoQueue()
        self._slots: list[Slot] = []
        self._shortest_loan_seconds = _START_SECONDS

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[Slot]:
        async with self._loans:
            slot = await self._take()
            began = time.monotonic()
            try:
                yield slot
            finally:
                self._shortest_loan_seconds = min(self._shortest_loan_seconds, time.monotonic() - began)
                self._idle_slots.put_nowait(slot)

    async def _take(self) -> Slot:
        """Return an idle slot if there is one or soon will be, and otherwise a new one."""
        loans_are_short = self._shortest_loan_seconds < _START_SECONDS / 2
        has_slot_for_each_core = len(self._slots) >= (os.cpu_count() or 1)
        if not self._idle_slots.empty() or (loans_are_short and has_slot_for_each_core):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2 * _START_SECONDS):
                    return await self._idle_slots.get()
        slot = self._make()
        self._slots.append(slot)
        return slot

    async def close(self) -> None:
        await asyncio.gather(*(slot.close() for slot in self._slots))

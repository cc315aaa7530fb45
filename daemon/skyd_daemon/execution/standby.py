"""Keeps one thing that holds processes for a short while after its use, in case it is wanted again at once."""

import asyncio
from typing import Protocol


class Closable(Protocol):
    async def aclose(self) -> None: ...


class Standby:
    """What is kept is closed when its time is up, when something else is kept, or when the standby is closed."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._kept: tuple[str, Closable, asyncio.TimerHandle] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def keep(self, key: str, resource: Closable) -> None:
        self._release()
        self._kept = key, resource, asyncio.get_running_loop().call_later(self._seconds, self._release)
        if self._is_closed:
            self._release()

    def take(self, key: str) -> Closable | None:
        """Return what was kept under this key, which the caller must then close or keep again."""
        if self._kept is None or self._kept[0] != key:
            return None
        (_, resource, timer), self._kept = self._kept, None
        timer.cancel()
        return resource

    async def close(self) -> None:
        self._is_closed = True
        self._release()
        await asyncio.gather(*self._closing)

    def _release(self) -> None:
        if self._kept and (resource := self.take(self._kept[0])):
            task = asyncio.create_task(resource.aclose())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

"""Ends a side process that nobody has used for a while. Its next use starts it again."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Coroutine, Iterator

IDLE_SECONDS = 60 * float(os.environ.get("SKYD_IDLE_MINUTES", 30))


class IdleTimer:
    def __init__(self) -> None:
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None
        self._ending: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def in_use(self, end: Callable[[], Coroutine[None, None, None]]) -> Iterator[None]:
        self.cancel()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire, end)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _expire(self, end: Callable[[], Coroutine[None, None, None]]) -> None:
        async def unless_used_again() -> None:
            if not self._users:
                await end()

        self._ending = asyncio.create_task(unless_used_again())

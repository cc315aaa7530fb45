"""Ends a side process that nobody has used for a while. Its next use starts it again."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Coroutine, Iterator

IDLE_SECONDS = 60 * float(os.environ.get("SKYD_IDLE_MINUTES", 30))


class IdleTimer:
    """Counts the time since a process was last in use."""

    def __init__(self) -> None:
        self._use_count = 0
        self._timer: asyncio.TimerHandle | None = None
        self._ending: asyncio.Task[None] | None = None
        """Kept here because the event loop holds only a weak reference to a task."""

    @contextlib.contextmanager
    def in_use(self, end: Callable[[], Coroutine[None, None, None]]) -> Iterator[None]:
        """Count the process as in use within this block. If it then stays idle for too long, `end` is called."""
        self.cancel()
        self._use_count += 1
        try:
            yield
        finally:
            self._use_count -= 1
            if not self._use_count:
                self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire, end)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _expire(self, end: Callable[[], Coroutine[None, None, None]]) -> None:
        async def end_unless_in_use() -> None:
            if not self._use_count:
                await end()

        self._ending = asyncio.create_task(end_unless_in_use())

"""Shares the cores among searches, so that one with many attempts in flight does not crowd out one with few."""

import asyncio
import contextlib
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from pathlib import Path

_RECHECK_SECONDS = 0.05
# A search that is between two evaluations has not given up its share.
_ACTIVE_SECONDS = 1


def _runnable() -> int:
    """How many threads, other than this one, want a core at this instant."""
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1


class Cores:
    """A search may always run its equal share of evaluations, and more while no other wants the cores, or they idle."""

    def __init__(self, count: int | None = None, load: Callable[[], int] = _runnable) -> None:
        self._count = count or len(os.sched_getaffinity(0))
        self._load = load
        self._running: Counter[str] = Counter()
        self._seen: dict[str, float] = {}
        self._exceeded = 0.0
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def turn(self, search: str) -> AsyncIterator[None]:
        while not self._has_room(search):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._freed.wait(), _RECHECK_SECONDS)
        self._running[search] += 1
        try:
            yield
        finally:
            self._running -= Counter([search])
            self._seen[search] = time.monotonic()
            self._freed.set()
            self._freed = asyncio.Event()

    def _has_room(self, search: str) -> bool:
        self._seen = {name: last for name, last in self._seen.items() if time.monotonic() - last < _ACTIVE_SECONDS}
        active = len({search, *self._running, *self._seen})
        return active == 1 or self._running[search] < max(1, self._count // active) or self._may_exceed()

    def _may_exceed(self) -> bool:
        """Evaluations that only wait leave the cores idle. One at a time is let in, since it is not yet running."""
        if time.monotonic() - self._exceeded < _RECHECK_SECONDS:
            return False
        self._exceeded = time.monotonic()
        return self._load() < self._count

"""Shares the cores among searches, so that one with many attempts in flight does not crowd out one with few."""

import asyncio
import contextlib
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from pathlib import Path

_RECHECK_SECONDS = 0.05
# A search that is between two evaluations keeps its share for this long.
_ACTIVE_SECONDS = 1


def _runnable_threads() -> int:
    """Return how many threads on the machine, other than this one, want a core at this instant."""
    runnable_of_total = Path("/proc/loadavg").read_text().split()[3]  # such as "3/512"
    runnable, _, _ = runnable_of_total.partition("/")
    return int(runnable) - 1


class Cores:
    """Decides when a search may start an evaluation.

    A search may always use an equal share of the cores. It may use more if no other search is active, or if cores
    are idle.
    """

    def __init__(self, count: int | None = None, load: Callable[[], int] = _runnable_threads) -> None:
        self._count = count or len(os.sched_getaffinity(0))
        self._load = load
        self._running: Counter[str] = Counter()
        """How many evaluations each search is running. A search with none has no entry."""
        self._last_finished: dict[str, float] = {}
        self._last_load_check = 0.0
        self._evaluation_finished = asyncio.Event()

    @contextlib.asynccontextmanager
    async def turn(self, search: str) -> AsyncIterator[None]:
        """Wait until the search may run one more evaluation, and count that as running within the block."""
        while not self._may_start(search):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._evaluation_finished.wait(), _RECHECK_SECONDS)
        self._running[search] += 1
        try:
            yield
        finally:
            self._running[search] -= 1
            if not self._running[search]:
                del self._running[search]
            self._last_finished[search] = time.monotonic()
            self._evaluation_finished.set()
            self._evaluation_finished = asyncio.Event()

    def _may_start(self, search: str) -> bool:
        cutoff = time.monotonic() - _ACTIVE_SECONDS
        self._last_finished = {name: finished for name, finished in self._last_finished.items() if finished > cutoff}
        active_searches = {search, *self._running, *self._last_finished}
        if len(active_searches) == 1:
            return True
        share = max(1, self._count // len(active_searches))
        return self._running[search] < share or self._has_idle_core()

    def _has_idle_core(self) -> bool:
        """Return whether a core is idle, as when evaluations mostly wait.

        The answer is yes at most once in a while, since an evaluation that was just let in is not yet in the load.
        """
        if time.monotonic() - self._last_load_check < _RECHECK_SECONDS:
            return False
        self._last_load_check = time.monotonic()
        return self._load() < self._count

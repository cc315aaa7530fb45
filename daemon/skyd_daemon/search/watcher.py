"""Watches searches' files: records when a function goes stale or fresh again, and parks on a changed evaluator."""

import asyncio
import contextlib
import logging
import os
import weakref
from collections.abc import Iterable

import watchfiles

from skyd_daemon.problems.files import changed_files, hash_on_disk, scoring_changed
from skyd_daemon.problems.kinds import kind_named_in, kind_of
from skyd_daemon.search.search import Search
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol.events import StaleChanged

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)

# The kernel reports nothing from a network drive, or from a folder that a checkout has replaced.
_RECHECK_SECONDS = 2
# A file that is being saved may yet come out the same.
_SAVING_SECONDS = 0.5


class Watcher:
    """Watches the files of a set of searches. Editors save by replacing a file, so it watches their folders."""

    def __init__(self) -> None:
        self._searches: set[Search] = set()
        self._last_hashes: weakref.WeakKeyDictionary[EventLog, str] = weakref.WeakKeyDictionary()
        """For a search on a function, the hash that its file had when it was last checked."""
        self._restart = asyncio.Event()
        self._checking = asyncio.Lock()
        self._closed = False
        self._task: asyncio.Task[None] | None = None

    def watch(self, searches: Iterable[Search]) -> None:
        """Watch these searches from now on, and no others."""
        wanted = {search for search in searches if _watched_files(search)}
        if wanted != self._searches and not self._closed:
            self._searches = wanted
            self._restart.set()
            if not self._task or self._task.done():
                self._task = asyncio.create_task(self._run())

    async def catch_up(self, search: Search) -> None:
        """Look once at the file of a search that nobody has been watching."""
        if _watched_files(search) and search not in self._searches:
            await self._check(search)

    async def close(self) -> None:
        self.watch([])
        self._closed = True
        if self._task:
            await self._task

    async def _run(self) -> None:
        while self._searches:
            self._restart.clear()
            await asyncio.gather(self._check_on_change(), self._check_periodically())

    async def _check_on_change(self) -> None:
        paths = await asyncio.to_thread(_real_paths, list(self._searches))
        while paths and not self._restart.is_set():
            folders = {os.path.dirname(path) for path in paths}
            with contextlib.suppress(OSError, RuntimeError):  # the folder is gone, or the kernel has no watch to spare
                async for _ in watchfiles.awatch(
                    *folders,
                    watch_filter=lambda _, path: path in paths,
                    recursive=False,
                    stop_event=self._restart,
                ):
                    await self._check_all()
            await self._pause()

    async def _check_periodically(self) -> None:
        while not self._restart.is_set():
            await self._check_all()
            await self._pause()

    async def _pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._restart.wait(), _RECHECK_SECONDS)

    async def _check_all(self) -> None:
        for search in list(self._searches):
            await self._check(search)

    async def _check(self, search: Search) -> None:
        problem = search.ledger.started.problem
        try:
            if kind_named_in(problem).edited_file(problem):
                async with self._checking:
                    await self._record_staleness(search.event_log)
            else:
                await _park_if_scoring_changed(search)
        except Exception:
            log.exception("Cannot tell whether the files of %s have changed", search.ref)

    async def _record_staleness(self, event_log: EventLog) -> None:
        problem = event_log.ledger.started.problem
        file_hash = await asyncio.to_thread(hash_on_disk, problem.path)
        if file_hash == self._last_hashes.get(event_log):
            return
        reason = None
        if file_hash != problem.on_disk:
            reason = await asyncio.to_thread(kind_of(await event_log.definition()).stale_reason, problem)
        if reason != event_log.ledger.stale:
            await event_log.annotate(StaleChanged(reason))
        self._last_hashes[event_log] = file_hash


async def _park_if_scoring_changed(search: Search) -> None:
    files = search.ledger.started.problem.files
    if not await asyncio.to_thread(changed_files, files):
        return
    await asyncio.sleep(_SAVING_SECONDS)
    if changed := await asyncio.to_thread(changed_files, files):
        search.park(scoring_changed(changed[0]))


def _watched_files(search: Search) -> list[str]:
    problem = search.ledger.started.problem
    if edited_file := kind_named_in(problem).edited_file(problem):
        return [edited_file]
    return [] if search.ledger.state.settled else list(problem.files)


def _real_paths(searches: list[Search]) -> set[str]:
    return {os.path.realpath(path) for search in searches for path in _watched_files(search)}

"""Watches the files of function searches, and records when a change on disk makes one stale, or fresh again."""

import asyncio
import contextlib
import logging
import os
import weakref
from collections.abc import Iterable

import watchfiles

from skyd_daemon.problems.files import hash_on_disk
from skyd_daemon.problems.function.problem import KIND
from skyd_daemon.problems.function.staleness import why_stale
from skyd_daemon.search.record import Record
from skyd_protocol.events import StaleChanged
from skyd_protocol.specs import FunctionSpec

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)

# The kernel reports nothing from a network drive, or from a folder that a checkout has replaced.
_RECHECK_SECONDS = 2


class Watcher:
    """Editors save by replacing a file, so it is the folders that are watched."""

    def __init__(self) -> None:
        self._records: set[Record] = set()
        self._seen: weakref.WeakKeyDictionary[Record, str] = weakref.WeakKeyDictionary()
        self._restart = asyncio.Event()
        self._checking = asyncio.Lock()
        self._closed = False
        self._task: asyncio.Task[None] | None = None

    def watch(self, records: Iterable[Record]) -> None:
        """These searches from now on, and no others."""
        wanted = {each for each in records if each.ledger.started.problem.kind == KIND}
        if wanted != self._records and not self._closed:
            self._records = wanted
            self._restart.set()
            if not self._task or self._task.done():
                self._task = asyncio.create_task(self._run())

    async def catch_up(self, record: Record) -> None:
        """Look once at the file of a search that nobody has been watching."""
        if record.ledger.started.problem.kind == KIND and record not in self._records:
            await self._check(record)

    async def close(self) -> None:
        self.watch([])
        self._closed = True
        if self._task:
            await self._task

    async def _run(self) -> None:
        while self._records:
            self._restart.clear()
            await asyncio.gather(self._follow(), self._recheck())

    async def _follow(self) -> None:
        paths = await asyncio.to_thread(_real_paths, list(self._records))
        while not self._restart.is_set():
            with contextlib.suppress(OSError, RuntimeError):  # the folder is gone, or the kernel has no watch to spare
                async for _ in watchfiles.awatch(
                    *set(map(os.path.dirname, paths)),
                    watch_filter=lambda _, path: path in paths,
                    recursive=False,
                    stop_event=self._restart,
                ):
                    await self._check_all()
            await self._pause()

    async def _recheck(self) -> None:
        while not self._restart.is_set():
            await self._check_all()
            await self._pause()

    async def _pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._restart.wait(), _RECHECK_SECONDS)

    async def _check_all(self) -> None:
        for record in list(self._records):
            await self._check(record)

    async def _check(self, record: Record) -> None:
        try:
            async with self._checking:
                await self._compare(record)
        except Exception:
            log.exception("Cannot tell whether %s is stale", record.ledger.started.ref)

    async def _compare(self, record: Record) -> None:
        problem = record.ledger.started.problem
        now = await asyncio.to_thread(hash_on_disk, problem.path)
        if now == self._seen.get(record):
            return
        reason = None
        if now != problem.on_disk:
            spec = await record.definition()
            assert isinstance(spec, FunctionSpec)
            reason = await asyncio.to_thread(why_stale, spec, problem.name)
        if reason != record.ledger.stale:
            await record.remark(StaleChanged(reason))
        self._seen[record] = now


def _real_paths(records: list[Record]) -> set[str]:
    return {os.path.realpath(each.ledger.started.problem.path) for each in records}

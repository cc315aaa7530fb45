"""Every search's events, and the texts that they name by hash, in one SQLite file."""

import asyncio
import contextlib
import logging
import os
import re
import sqlite3
import sys
import weakref
import zlib
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from cachetools import LRUCache

from skyd_daemon.problems.kinds import kind_named_in
from skyd_daemon.store import schema
from skyd_daemon.store.reserve import Reserve
from skyd_daemon.store.tail import Tail
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Event, Learned, Moved, Started
from skyd_protocol.records import hash_of

T = TypeVar("T")

log = logging.getLogger(__name__)

_HASH = re.compile(r'"([0-9a-f]{64})"')
_CACHED_BYTES = 1 << 20
_QUICKEST = 1
_decode_event = msgspec.json.Decoder(Event).decode


class Journal:
    """All SQL runs on one thread of its own, so a slow disk never blocks the event loop."""

    def __init__(self, path: Path, reserve: Path | None = None) -> None:
        self.path = path
        self.reserve = Reserve(reserve)
        self._thread = ThreadPoolExecutor(1, "journal")
        self._alarms: weakref.WeakValueDictionary[str, asyncio.Event] = weakref.WeakValueDictionary()
        """For whoever waits on the real path of a file."""
        self._tails: weakref.WeakValueDictionary[str, Tail] = weakref.WeakValueDictionary()
        self._texts: LRUCache[str, str] = LRUCache(_CACHED_BYTES, getsizeof=sys.getsizeof)
        self._removing = asyncio.Lock()
        self._named_meanwhile: set[str] | None = None
        self._db = self._thread.submit(self.reserve.writing, partial(schema.connect, path)).result()

    async def append(
        self, events: Sequence[Event], texts: Sequence[str], settled: bool, is_activity: bool = True
    ) -> None:
        """Commit one search's events with the texts that they name: all of it, durably, or none.

        With `is_activity`, they make it the latest search.
        """
        first = events[0]
        path = kind_named_in(first.problem).edited_file(first.problem) if isinstance(first, Started) else None

        def write() -> str:
            with self._db:
                search, file = self._db.execute(
                    "INSERT INTO searches (ref, active, settled, file) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (ref) "
                    "DO UPDATE SET active = iif(?5, active, ?2), settled = ?3 RETURNING id, file",
                    (first.ref, events[-1].time, settled, path and os.path.realpath(path), not is_activity),
                ).fetchone()
                if isinstance(first, Moved):
                    file = os.path.realpath(first.path)
                    self._db.execute("UPDATE searches SET file = ? WHERE id = ?", (file, search))
                packed = [(hash_of(each), zlib.compress(each.encode(), _QUICKEST)) for each in texts]
                self._db.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", packed)
                rows = [(search, event.seq, msgspec.json.encode(event).decode()) for event in events]
                self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
                if self._named_meanwhile is not None:
                    self._named_meanwhile.update(*(_HASH.findall(body) for *_, body in rows))
                lessons = [(search, each.scope, each.card, each.winner) for each in events if isinstance(each, Learned)]
                self._db.executemany("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?)", lessons)
            return file or ""

        self._wake(await self._run(partial(self.reserve.writing, write)))
        if tail := self._tails.get(first.ref):
            tail.extend(events, last=settled)

    async def check_room(self) -> None:
        """Raises `DiskFull` if there is none for a search to start or resume."""
        await self._run(self.reserve.restore)

    async def events(self, ref: str, after: int = 0, limit: int = -1) -> list[Event]:
        query = "SELECT body FROM events JOIN searches ON id = search WHERE ref = ? AND seq > ? ORDER BY seq LIMIT ?"
        return await self._run(
            lambda: [_decode_event(body) for (body,) in self._db.execute(query, (ref, after, limit))]
        )

    async def follow(self, ref: str, after: int, limit: int) -> AsyncGenerator[Sequence[Event], None]:
        """A search's events in pages, as they come, until it is removed."""
        tail = self._tails.setdefault(ref, Tail())
        while True:
            news = tail.news
            if tail.ended:
                return
            page = tail.after(after)
            if page := await self.events(ref, after, limit) if page is None else page:
                yield page
                after = page[-1].seq
            else:
                await news.wait()

    async def remove(self, ref: str) -> None:
        """Delete a search, and the texts that no other names."""

        def named_by(each: str) -> set[str]:
            bodies = self._db.execute("SELECT body FROM events JOIN searches ON id = search WHERE ref = ?", (each,))
            return {digest for (body,) in bodies for digest in _HASH.findall(body)}

        def delete(texts: set[str]) -> str:
            with self._db:
                row = self._db.execute("DELETE FROM searches WHERE ref = ? RETURNING id, file", (ref,)).fetchone()
                search, file = row or (None, None)
                self._db.execute("DELETE FROM events WHERE search = ?", (search,))
                self._db.execute("DELETE FROM lessons WHERE search = ?", (search,))
                self._db.executemany("DELETE FROM texts WHERE hash = ?", [(each,) for each in texts - spared])
            return file or ""

        async with self._removing:
            spared = self._named_meanwhile = set()
            try:
                texts = await self._run(partial(named_by, ref))
                # A search at a time, so that those which are running can commit in between.
                for other in set(await self.refs()) - {ref}:
                    texts -= await self._run(partial(named_by, other))
                self._wake(await self._run(partial(self.reserve.writing, partial(delete, texts))))
            finally:
                self._named_meanwhile = None
                self._texts.clear()
        if tail := self._tails.pop(ref, None):
            tail.end()

    async def shrink(self) -> None:
        """Give free space back to the disk. If that fails, as on a full one, later searches use the space instead."""
        try:
            await self._run(partial(schema.shrink, self._db))
        except sqlite3.OperationalError as error:
            log.warning("The journal could not shrink: %s", error)

    async def refs_on(self, path: str, known: tuple[str, ...] | None) -> tuple[str, ...]:
        """For each function in a file, the newest search that runs, or else the last that did; once not as `known`."""
        file = await self._run(lambda: os.path.realpath(path))
        query = """
            SELECT ref FROM (
                SELECT ref, row_number() OVER (
                    PARTITION BY json_extract(body, '$.problem.name'),
                        ifnull(json_extract(body, '$.problem.occurrence'), 0)
                    ORDER BY settled, iif(settled, active, id) DESC
                ) AS place FROM searches JOIN events ON search = id AND seq = 1 WHERE file = ?
            ) WHERE place = 1 ORDER BY ref
        """
        while True:
            alarm = self._alarms.setdefault(file, asyncio.Event())
            if (refs := tuple(await self._column(query, file))) != known:
                return refs
            await alarm.wait()

    async def text(self, digest: str) -> str:
        """The same few parents are read for attempt after attempt, so the latest are kept at hand."""
        if digest in self._texts:
            return self._texts[digest]
        if not (found := await self._column("SELECT body FROM texts WHERE hash = ?", digest)):
            raise NotFound("That search has been removed.")
        text = found[0] if isinstance(found[0], str) else zlib.decompress(found[0]).decode()
        with contextlib.suppress(ValueError):  # it is larger than the whole cache
            self._texts[digest] = text
        return text

    async def refs(self, prefix: str = "", offset: int = 0, limit: int = -1) -> list[str]:
        """The most recently active first."""
        query = "SELECT ref FROM searches WHERE substr(ref, 1, length(?1)) = ?1 ORDER BY active DESC LIMIT ?2 OFFSET ?3"
        return await self._column(query, prefix, limit, offset)

    async def files(self) -> list[str]:
        """The real path of each file that has a search on a function."""
        return await self._column("SELECT DISTINCT file FROM searches WHERE file IS NOT NULL")

    async def refs_moved_from(self, path: str) -> list[str]:
        """The searches that began on a function in this file, and have followed it to another."""
        query = """
            SELECT ref FROM searches JOIN events ON search = id AND seq = 1
            WHERE file != realpath(?1) AND json_extract(body, '$.problem.path') = ?1
        """
        return await self._column(query, path)

    async def unsettled(self) -> list[str]:
        return await self._column("SELECT ref FROM searches WHERE NOT settled")

    async def lessons(self, scope: str, limit: int) -> list[Learned]:
        """The newest first, and of a resumed search only its last."""
        query = """
            SELECT card, winner, ref FROM lessons JOIN searches ON id = search
            WHERE scope = ? ORDER BY lessons.rowid DESC LIMIT ?
        """
        rows = await self._run(lambda: self._db.execute(query, (scope, limit)).fetchall())
        return [Learned(scope, card, winner, ref=ref) for card, winner, ref in rows]

    async def close(self) -> None:
        await self._run(self._db.close)
        self._thread.shutdown()

    def _wake(self, file: str) -> None:
        if alarm := self._alarms.pop(file, None):
            alarm.set()

    async def _column(self, query: str, *values: object) -> list[str]:
        return await self._run(lambda: [value for (value,) in self._db.execute(query, values)])

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

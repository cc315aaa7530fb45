"""Every search's events, and the texts that they name by hash, in one SQLite file."""

import asyncio
import contextlib
import logging
import os
import re
import sqlite3
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from cachetools import LRUCache

from skyd_daemon.problems.kinds import kind_named_in
from skyd_daemon.store import schema, snapshots
from skyd_daemon.store import texts as stored_texts
from skyd_daemon.store.reserve import Reserve
from skyd_daemon.store.snapshots import SnapshotKind
from skyd_daemon.store.tail import Tail
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Event, Learned, Moved, Started

T = TypeVar("T")

log = logging.getLogger(__name__)

_HASH = re.compile(r'"([0-9a-f]{64})"')
_CACHED_TEXT_BYTES = 1 << 20
_NO_LIMIT = -1
_REMOVED = "That search has been removed."
_decode_event = msgspec.json.Decoder(Event).decode


class Journal:
    """The database of all searches. Its SQL runs on a thread of its own, so a slow disk never blocks the event loop."""

    def __init__(self, path: Path, reserve: Path | None = None) -> None:
        self.path = path
        self.reserve = Reserve(reserve)
        self._thread = ThreadPoolExecutor(1, "journal")
        self._file_signals: weakref.WeakValueDictionary[str, asyncio.Event] = weakref.WeakValueDictionary()
        """By the real path of a file. Each is set when a search on that file changes."""
        self._tails: weakref.WeakValueDictionary[str, Tail] = weakref.WeakValueDictionary()
        self._text_cache: LRUCache[str, str] = LRUCache(_CACHED_TEXT_BYTES, getsizeof=sys.getsizeof)
        self._removing = asyncio.Lock()
        self._named_during_removal: set[str] | None = None
        """While a search is being removed, the hashes that new events name. Their texts must stay."""
        self._db = self._thread.submit(self.reserve.run_write, partial(schema.connect, path)).result()

    async def append(
        self, events: Sequence[Event], texts: Sequence[str], settled: bool, is_activity: bool = True
    ) -> None:
        """Commit one search's events with the texts that they name: all of it, durably, or none.

        With `is_activity`, they make it the most recently active search.
        """
        file = await self._write(partial(self._insert, events, texts, settled, is_activity))
        self._signal_change_on(file)
        if tail := self._tails.get(events[0].ref):
            tail.extend(events, last=settled)

    def _insert(self, events: Sequence[Event], texts: Sequence[str], settled: bool, is_activity: bool) -> str | None:
        """The transaction of `append`. Returns the file of the search's function, if it has one."""
        first = events[0]
        with self._db:
            search_id, file = self._db.execute(
                """
                INSERT INTO searches (ref, active, settled, file) VALUES (:ref, :time, :settled, :file)
                ON CONFLICT (ref) DO UPDATE SET active = iif(:is_activity, :time, active), settled = :settled
                RETURNING id, file
                """,
                {
                    "ref": first.ref,
                    "time": events[-1].time,
                    "settled": settled,
                    "file": _file_named_by(first),
                    "is_activity": is_activity,
                },
            ).fetchone()
            if isinstance(first, Moved):
                file = os.path.realpath(first.path)
                self._db.execute("UPDATE searches SET file = ? WHERE id = ?", (file, search_id))
            for text in texts:
                stored_texts.insert(self._db, text)
            for event in events:
                self._insert_event(search_id, event)
        return str(file) if file else None

    def _insert_event(self, search_id: int, event: Event) -> None:
        body = msgspec.json.encode(event).decode()
        self._db.execute("INSERT INTO events VALUES (?, ?, ?)", (search_id, event.seq, body))
        if self._named_during_removal is not None:
            self._named_during_removal.update(_HASH.findall(body))
        if isinstance(event, Learned):
            lesson = (search_id, event.scope, event.card, event.winner)
            self._db.execute("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?)", lesson)

    async def check_room(self) -> None:
        """Raise `DiskFull` if the disk has no room for a search to start or resume."""
        await self._run(self.reserve.restore)

    async def events(self, ref: str, after: int = 0, limit: int = _NO_LIMIT) -> list[Event]:
        query = "SELECT body FROM events JOIN searches ON id = search WHERE ref = ? AND seq > ? ORDER BY seq LIMIT ?"

        def read() -> list[Event]:
            return [_decode_event(body) for (body,) in self._db.execute(query, (ref, after, limit))]

        return await self._run(read)

    async def follow(self, ref: str, after: int, limit: int) -> AsyncGenerator[Sequence[Event], None]:
        """Yield a search's events in pages, as they come, until the search is removed."""
        tail = self._tails.setdefault(ref, Tail())
        while not tail.ended:
            news = tail.news  # taken before reading, so that a commit during the read is not missed
            page = tail.after(after)
            if page is None:
                page = await self.events(ref, after, limit)
            if page:
                yield page
                after = page[-1].seq
            else:
                await news.wait()

    async def remove(self, ref: str) -> None:
        """Delete a search, and the texts that no other search names."""
        async with self._removing:
            self._named_during_removal = set()
            try:
                unshared = await self._run(partial(self._hashes_named_by, ref))
                # One search at a time, so that running searches can commit in between.
                for other_ref in set(await self.refs()) - {ref}:
                    unshared -= await self._run(partial(self._hashes_named_by, other_ref))
                file = await self._write(partial(self._delete, ref, unshared, self._named_during_removal))
                self._signal_change_on(file)
            finally:
                self._named_during_removal = None
                self._text_cache.clear()
        if tail := self._tails.pop(ref, None):
            tail.end()

    def _hashes_named_by(self, ref: str) -> set[str]:
        bodies = self._db.execute("SELECT body FROM events JOIN searches ON id = search WHERE ref = ?", (ref,))
        return {digest for (body,) in bodies for digest in _HASH.findall(body)}

    def _delete(self, ref: str, unshared: set[str], named_meanwhile: set[str]) -> str | None:
        """The transaction of `remove`. Returns the file of the search's function, if it had one."""
        with self._db:
            row = self._db.execute("DELETE FROM searches WHERE ref = ? RETURNING id, file", (ref,)).fetchone()
            if row is None:
                return None
            search_id, file = row
            self._db.execute("DELETE FROM events WHERE search = ?", (search_id,))
            self._db.execute("DELETE FROM lessons WHERE search = ?", (search_id,))
            self._db.execute("DELETE FROM snapshots WHERE search = ?", (search_id,))
            stored_texts.delete(self._db, unshared - named_meanwhile)
        return str(file) if file else None

    async def shrink(self) -> None:
        """Give free space back to the disk. If that fails, as on a full one, later searches use the space instead."""
        try:
            await self._run(partial(schema.shrink, self._db))
        except sqlite3.OperationalError as error:
            log.warning("The journal could not shrink: %s", error)

    async def refs_on(self, path: str) -> tuple[str, ...]:
        """Return a search for each function in a file: the newest that is running, or else the last that was."""
        query = """
            SELECT ref FROM (
                SELECT ref, row_number() OVER (
                    PARTITION BY json_extract(body, '$.problem.name'),
                        ifnull(json_extract(body, '$.problem.occurrence'), 0)
                    ORDER BY settled, iif(settled, active, id) DESC
                ) AS place FROM searches JOIN events ON search = id AND seq = 1 WHERE file = ?
            ) WHERE place = 1 ORDER BY ref
        """
        return tuple(await self._column(query, await self._real_path(path)))

    async def wait_for_other_refs_on(self, path: str, known: tuple[str, ...]) -> tuple[str, ...]:
        """Return `refs_on(path)` as soon as it differs from `known`."""
        file = await self._real_path(path)
        while True:
            changed = self._file_signals.setdefault(file, asyncio.Event())
            refs = await self.refs_on(file)
            if refs != known:
                return refs
            await changed.wait()

    async def text(self, digest: str) -> str:
        """Return the text with this hash. The latest are cached, since attempts read the same few parents."""
        if digest in self._text_cache:
            return self._text_cache[digest]
        text = await self._run(partial(stored_texts.read, self._db, digest))
        if text is None:
            raise NotFound(_REMOVED)
        with contextlib.suppress(ValueError):  # it is larger than the whole cache
            self._text_cache[digest] = text
        return text

    async def texts(self, digests: Sequence[str]) -> list[str]:
        """Return many texts, far sooner than `text` would one by one."""
        if len(digests) <= 1:
            return [await self.text(digest) for digest in digests]
        found = await self._run(lambda: [stored_texts.read(self._db, digest) for digest in digests])
        if None in found:
            raise NotFound(_REMOVED)
        return [text or "" for text in found]

    async def last_seq(self, ref: str) -> int:
        query = "SELECT max(seq) FROM events WHERE search = (SELECT id FROM searches WHERE ref = ?)"
        return await self._run(lambda: self._db.execute(query, (ref,)).fetchone()[0] or 0)

    async def keep_snapshot(self, ref: str, kind: SnapshotKind, body: bytes) -> None:
        await self._run(partial(snapshots.write, self._db, ref, kind, body))

    async def snapshot(self, ref: str, kind: SnapshotKind) -> bytes | None:
        return await self._run(partial(snapshots.read, self._db, ref, kind))

    async def refs(self, prefix: str = "", offset: int = 0, limit: int = _NO_LIMIT) -> list[str]:
        """Return the refs that start with `prefix`, the most recently active first."""
        query = "SELECT ref FROM searches WHERE substr(ref, 1, length(?1)) = ?1 ORDER BY active DESC LIMIT ?2 OFFSET ?3"
        return await self._column(query, prefix, limit, offset)

    async def files(self) -> list[str]:
        """Return the real path of each file that has a search on a function."""
        return await self._column("SELECT DISTINCT file FROM searches WHERE file IS NOT NULL")

    async def refs_moved_from(self, path: str) -> list[str]:
        """Return the searches that began on a function in this file, and have followed it to another."""
        query = """
            SELECT ref FROM searches JOIN events ON search = id AND seq = 1
            WHERE file != realpath(?1) AND json_extract(body, '$.problem.path') = ?1
        """
        return await self._column(query, path)

    async def unsettled(self) -> list[str]:
        return await self._column("SELECT ref FROM searches WHERE NOT settled")

    async def lessons(self, scope: str, limit: int) -> list[Learned]:
        """Return what the searches of one scope have left, the newest first. A search has one entry at most."""
        query = """
            SELECT card, winner, ref FROM lessons JOIN searches ON id = search
            WHERE scope = ? ORDER BY lessons.rowid DESC LIMIT ?
        """
        rows = await self._run(lambda: self._db.execute(query, (scope, limit)).fetchall())
        return [Learned(scope, card, winner, ref=ref) for card, winner, ref in rows]

    async def close(self) -> None:
        await self._run(self._db.close)
        self._thread.shutdown()

    def _signal_change_on(self, file: str | None) -> None:
        if file and (changed := self._file_signals.pop(file, None)):
            changed.set()

    async def _real_path(self, path: str) -> str:
        return await self._run(lambda: os.path.realpath(path))

    async def _write(self, transaction: Callable[[], T]) -> T:
        return await self._run(partial(self.reserve.run_write, transaction))

    async def _column(self, query: str, *values: object) -> list[str]:
        return await self._run(lambda: [value for (value,) in self._db.execute(query, values)])

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


def _file_named_by(event: Event) -> str | None:
    """Return the real path of the function's file, if this event starts a search on a function."""
    if not isinstance(event, Started):
        return None
    path = kind_named_in(event.problem).edited_file(event.problem)
    return os.path.realpath(path) if path else None

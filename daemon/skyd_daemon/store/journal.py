"""Every search's events, and the texts that they name by hash, in one SQLite file."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import msgspec

from skyd_protocol.errors import Refused
from skyd_protocol.events import Event, Learned
from skyd_protocol.records import hash_of

T = TypeVar("T")

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE searches (
    id INTEGER PRIMARY KEY,
    ref TEXT NOT NULL UNIQUE,
    active REAL NOT NULL,
    settled INTEGER NOT NULL
);
CREATE TABLE events (
    search INTEGER NOT NULL REFERENCES searches,
    seq INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (search, seq)
) WITHOUT ROWID;
CREATE TABLE texts (hash TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE lessons (
    search INTEGER NOT NULL UNIQUE REFERENCES searches,
    scope TEXT NOT NULL,
    card TEXT NOT NULL,
    winner TEXT NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_decode_event = msgspec.json.Decoder(Event).decode


class Journal:
    """All SQL runs on one thread of its own, so a slow disk never blocks the event loop."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(1, "journal")
        self._appended: dict[str, asyncio.Event] = {}
        self._db = self._thread.submit(_connect, path).result()

    async def append(self, events: Sequence[Event], texts: Sequence[str], settled: bool) -> None:
        """Commit one search's events with the texts that they name: all of it, durably, or none."""
        ref = events[0].ref

        def write() -> None:
            with self._db:
                (search,) = self._db.execute(
                    "INSERT INTO searches (ref, active, settled) VALUES (?1, ?2, ?3) "
                    "ON CONFLICT (ref) DO UPDATE SET active = ?2, settled = ?3 RETURNING id",
                    (ref, events[-1].time, settled),
                ).fetchone()
                self._db.executemany(
                    "INSERT OR IGNORE INTO texts VALUES (?, ?)", [(hash_of(each), each) for each in texts]
                )
                rows = [(search, event.seq, msgspec.json.encode(event).decode()) for event in events]
                self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
                lessons = [(search, each.scope, each.card, each.winner) for each in events if isinstance(each, Learned)]
                self._db.executemany("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?)", lessons)

        await self._run(write)
        if appended := self._appended.pop(ref, None):
            appended.set()

    async def events(self, ref: str, after: int = 0, limit: int = -1) -> list[Event]:
        query = "SELECT body FROM events JOIN searches ON id = search WHERE ref = ? AND seq > ? ORDER BY seq LIMIT ?"
        return await self._run(
            lambda: [_decode_event(body) for (body,) in self._db.execute(query, (ref, after, limit))]
        )

    async def next_events(self, ref: str, after: int, limit: int) -> list[Event]:
        """Like `events`, but waits until there is one."""
        while True:
            appended = self._appended.setdefault(ref, asyncio.Event())
            if events := await self.events(ref, after, limit):
                return events
            await appended.wait()

    async def text(self, digest: str) -> str:
        (text,) = await self._column("SELECT body FROM texts WHERE hash = ?", digest)
        return text

    async def refs(self, prefix: str = "", offset: int = 0, limit: int = -1) -> list[str]:
        """The most recently active first."""
        query = "SELECT ref FROM searches WHERE substr(ref, 1, length(?1)) = ?1 ORDER BY active DESC LIMIT ?2 OFFSET ?3"
        return await self._column(query, prefix, limit, offset)

    async def unsettled(self) -> list[str]:
        return await self._column("SELECT ref FROM searches WHERE NOT settled")

    async def lessons(self, scope: str, limit: int) -> list[Learned]:
        """The newest first, and of a resumed search only its last."""
        query = "SELECT scope, card, winner FROM lessons WHERE scope = ? ORDER BY rowid DESC LIMIT ?"
        return await self._run(lambda: [Learned(*row) for row in self._db.execute(query, (scope, limit))])

    async def close(self) -> None:
        await self._run(self._db.close)
        self._thread.shutdown()

    async def _column(self, query: str, *values: object) -> list[str]:
        return await self._run(lambda: [value for (value,) in self._db.execute(query, values)])

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


def _connect(path: Path) -> sqlite3.Connection:
    try:
        db = sqlite3.connect(path)
        (version,) = db.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        raise Refused(f"Cannot open the journal {path}: {error}. Move it aside to start a new one.") from error
    if version > FORMAT_VERSION:
        db.close()
        raise Refused(
            f"The journal {path} has format {version}, and this skyd reads up to {FORMAT_VERSION}. Upgrade skyd."
        )
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    if version == 0:
        db.executescript(_SCHEMA)
    return db

"""Takes snapshots of the connected databases before and after a call, and traces their connections in between.

What is committed is read through a connection of our own. One of the tests' connections is read through only when it
may see something else: when its transaction has written, or when there are temporary tables.
"""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..changes import Change
from . import libpq
from .drivers import DriverConnection, Drivers, open_connections
from .libpq import Status, Unreadable
from .row_changes import RowChanges, changed_tables
from .snapshot import Sessions, Snapshot, read_sessions, read_snapshot
from .statements import Statements

_BUSY = "uses a connection to PostgreSQL that is in the middle of a query when the call begins or ends"


@dataclass(frozen=True)
class PostgresEffects:
    changes: list[Change] = field(default_factory=list)
    queries: int = 0
    sockets: set[int] = field(default_factory=set)
    """The inodes of the sockets whose traffic this accounts for."""
    opaque: str | None = None


class PostgresWatch:
    """Watches every connection that is open now, or is opened before `take` or `stop`."""

    def __init__(self) -> None:
        self._databases: dict[object, _Database] = {}
        self._failure: str | None = None
        self._lock = threading.RLock()
        """A pool may connect in threads of its own."""
        with self._lock:
            Drivers.on_connect = self._on_connect
            self._watch(open_connections(), are_new=False)

    def _on_connect(self, connection: DriverConnection | None) -> None:
        with self._lock:
            raw = connection and connection.raw()
            if not connection or not raw or raw.status is Status.CLOSED:
                self._failure = "fails to connect to PostgreSQL, or does so in a way that skyd cannot follow"
            elif Drivers.on_connect == self._on_connect:
                self._watch([connection], are_new=True)

    def _watch(self, connections: list[DriverConnection], are_new: bool) -> None:
        _kept_open = [connection.keep_open() for connection in connections]
        sessions: dict[_Database, list[_Session]] = {}
        for connection in connections:
            raw = connection.raw()
            if raw and raw.status not in (Status.BUSY, Status.CLOSED):  # traffic on any other is unexplained
                sessions.setdefault(self._database_of(raw), []).append(_Session(connection, raw, are_new))
        for database, its_sessions in sessions.items():
            database.add(its_sessions)

    def _database_of(self, raw: libpq.Connection) -> "_Database":
        settings = raw.settings()
        name = settings[b"dbname"].decode("utf-8", "replace")
        place = (settings.get(b"hostaddr") or settings.get(b"host"), settings.get(b"port"), name)
        if place not in self._databases:
            namesakes = sum(database.name.partition(" #")[0] == name for database in self._databases.values())
            label = f"{name} #{namesakes + 1}" if namesakes else name
            self._databases[place] = _Database(label, raw.functions, settings)
        return self._databases[place]

    def stop(self) -> None:
        with self._lock:
            Drivers.on_connect = None
            for database in self._databases.values():
                for session in database.sessions:
                    session.stop_tracing()

    def take(self) -> PostgresEffects:
        databases = sorted(self._databases.values(), key=lambda database: database.name)
        _kept_open = [session.connection.keep_open() for database in databases for session in database.sessions]
        self.stop()
        changes: list[Change] = []
        opaque = self._failure
        for database in databases:
            try:
                changes += database.changes()
            except Unreadable as error:
                opaque = opaque or str(error)
        sessions = [session for database in databases for session in database.sessions]
        return PostgresEffects(
            changes=changes,
            queries=sum(session.statements.count for session in sessions),
            sockets={session.socket for session in sessions if session.is_new or session.has_talked},
            opaque=opaque,
        )


class _Session:
    """One of the tests' connections, during the call."""

    def __init__(self, connection: DriverConnection, raw: libpq.Connection, is_new: bool) -> None:
        self.connection = connection
        self.is_new = is_new
        self.socket = os.fstat(raw.descriptor).st_ino
        self.had_failed = raw.status is Status.FAILED
        self.view_before: Snapshot | None = None
        """None if it saw what was committed."""
        self.has_talked = False
        self.statements = Statements.from_trace("", {})
        self._prepared = connection.prepared_statements()
        self._trace: libpq.Trace | None = None

    @property
    def status(self) -> Status:
        raw = self.connection.raw()
        return raw.status if raw else Status.CLOSED

    @property
    def are_settings_its_own(self) -> bool:
        return self.is_new or self.status is Status.CLOSED

    def start_tracing(self) -> None:
        if raw := self.connection.raw():
            self._trace = libpq.Trace(raw)

    def stop_tracing(self) -> None:
        trace, self._trace = self._trace, None
        if self.status is Status.BUSY:  # another thread may be writing to the trace
            self.has_talked = True
        elif trace:
            text = trace.finish(self.connection.raw())
            self.has_talked = bool(text)
            self.statements = Statements.from_trace(text, self._prepared)

    def raw_with_own_view(self, sessions: Sessions) -> libpq.Connection | None:
        """Its connection, if that can be read through and may see something else than what is committed."""
        raw = self.connection.raw()
        if not raw or raw.status not in (Status.IDLE, Status.IN_TRANSACTION):
            return None
        has_written = raw.status is Status.IN_TRANSACTION and raw.server_process not in sessions.without_writes
        return raw if has_written or sessions.have_temporary_tables else None

    def check_statements(self) -> None:
        """Raise `Unreadable` if they show that the snapshots cannot tell all."""
        if self.status is Status.BUSY:
            raise Unreadable(_BUSY)
        # Nothing can be read in a failed transaction. All that the call wrote in it is lost, unless it set a savepoint.
        if self.status is Status.FAILED and self.statements.leaves_savepoint:
            raise Unreadable("leaves a failed transaction in PostgreSQL, from which a savepoint could save its writes")
        if unseen := self.statements.unseen_effect(self.are_settings_its_own, self.status is not Status.IDLE):
            raise Unreadable(unseen)


class _Database:
    """One database, and the tests' connections to it."""

    def __init__(self, name: str, functions: Any, settings: dict[bytes, bytes]) -> None:
        self.name = name
        self.sessions: list[_Session] = []
        self._functions = functions
        self._settings = settings
        self._before: Snapshot | Unreadable | None = None
        """A failure to read it matters only if the call uses this database."""
        self._transaction_starts: list[float] = []

    def add(self, sessions: list[_Session]) -> None:
        """The first time, take the snapshots. Any later connection is new, and so sees what is committed."""
        if self._before is None:
            try:
                self._before = self._read_before(sessions)
            except Unreadable as error:
                self._before = error.with_traceback(None)
        self.sessions += sessions
        for session in sessions:
            session.start_tracing()

    def _read_before(self, sessions: list[_Session]) -> Snapshot:
        with libpq.connected(self._functions, self._settings) as own:
            others = read_sessions(own)
            for session in sessions:
                if raw := session.raw_with_own_view(others):
                    session.view_before = read_snapshot(raw)
            self._transaction_starts = list(others.transaction_starts.values())
            return read_snapshot(own)

    def changes(self) -> list[Change]:
        """Raise `Unreadable` if they cannot all be told."""
        used = [session for session in self.sessions if session.has_talked]
        if not used:
            return []
        before = self._before
        if not isinstance(before, Snapshot):
            raise Unreadable(str(before))
        for session in used:
            session.check_statements()
        after, views_after = self._read_after(before, used)

        views_before = [session.view_before for session in self.sessions if session.view_before]
        rows = RowChanges(self.name, [before, *views_before], [after, *views_after.values()], self._transaction_starts)
        changes = list(rows.between(before, after))
        views = 0
        for session in used:
            suffix = f" as connection {views + 1} sees it" if views else " as its connection sees it"
            seen = list(self._seen_by(session, rows, (before, after), views_after.get(session, after), suffix))
            changes += seen
            views += bool(seen)
        return [*changes, *rows.of_sequences()]

    def _read_after(self, before: Snapshot, used: list[_Session]) -> tuple[Snapshot, dict[_Session, Snapshot]]:
        views = {}
        with libpq.connected(self._functions, self._settings) as own:
            after = read_snapshot(own)
            others = read_sessions(own)
            for session in used:
                changed = changed_tables(before, after)
                raw = session.raw_with_own_view(others)
                if raw:
                    views[session] = read_snapshot(raw)
                    changed += changed_tables(session.view_before or before, views[session])
                if unseen := session.statements.unseen_routine(raw or own, changed, session.are_settings_its_own):
                    raise Unreadable(unseen)
        return after, views

    def _seen_by(
        self, session: _Session, rows: RowChanges, committed: tuple[Snapshot, Snapshot], view: Snapshot, suffix: str
    ) -> Iterator[Change]:
        """Yield the changes as a connection sees them, unless it sees just what is committed."""
        has_failed = session.status is Status.FAILED
        if has_failed != session.had_failed:
            yield [f"whether the transaction in {self.name} has failed,{suffix}", has_failed]
        before, after = committed
        view_before = session.view_before or before
        if not has_failed and (view_before.tables != before.tables or view.tables != after.tables):
            yield from rows.between(view_before, view, suffix)

"""Finds what a call has changed in the SQLite databases that its test has open, however it reached them."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..values.connections import database_contents, query
from ..values.formats import Tree
from ..values.frameworks import open_sessions
from ..values.trees import Writer
from .changes import ABSENT, Change, changes
from .queries import is_usable, open_connections


class _Database(NamedTuple):
    connection: Any
    counters: tuple[Any, ...]
    tables: dict[str, Tree]


class _SessionCommits:
    """A test's session is often within an outer transaction, so the database cannot tell whether it has committed."""

    def __init__(self) -> None:
        self.has_uncommitted_writes = False
        if "sqlalchemy.orm" in sys.modules:
            listen, session_class = sys.modules["sqlalchemy.event"].listen, sys.modules["sqlalchemy.orm"].Session
            listen(session_class, "after_flush", lambda *_: self._note(True))
            listen(session_class, "after_commit", lambda _: self._note(False))
            listen(session_class, "do_orm_execute", self._on_execute)

    def _on_execute(self, state: Any) -> None:
        if not state.is_select:
            self._note(True)

    def _note(self, has_uncommitted_writes: bool) -> None:
        self.has_uncommitted_writes = has_uncommitted_writes


class Tables:
    """Reads the databases now, to compare with later. With `may_roll_back`, it can tell what has been committed."""

    def __init__(self, connections: list[Any], may_roll_back: bool) -> None:
        self.connections = connections
        self._may_roll_back = may_roll_back
        self._models = [model for session in open_sessions() for model in session.identity_map.values()]
        self._failures: list[Change] = []
        self._sessions = _SessionCommits()
        self.read_again()

    def read_again(self) -> None:
        self._databases = [_Database(found, _counters_of(found), _tables_of(found)) for found in self.connections]

    def flush(self) -> None:
        """Have SQLAlchemy send what it has put off, so that it makes no difference when a version sends it."""
        for session in open_sessions():
            try:
                if session.is_active and (session.new or session.dirty or session.deleted):
                    session.flush()
            except Exception as error:  # noqa: BLE001 - a constraint has failed
                self._failures.append(["the session", ["text", "failing", f"one that raises {type(error).__name__}"]])

    def take(self, may_have_written: bool, on_servers: list[Change]) -> list[Change]:
        """Return what has changed. If anything has, the databases are of no further use."""
        all_changes, self._failures = [*self._failures, *on_servers], []
        changed = []
        for connection, counters, before in [*self._databases, *self._new_databases()]:
            if not is_usable(connection):
                continue
            if may_have_written or _counters_of(connection) != counters:
                after = _tables_of(connection)
                all_changes += _changes_in_tables("{}", before, after)
                if after != before:
                    changed.append((connection, after))
                elif counters and counters[0] and not connection.in_transaction:
                    all_changes.append(["the open transaction", ["text", "ended", "ended"]])
        if (changed or on_servers) and self._sessions.has_uncommitted_writes:
            all_changes.append(["the session", ["text", "open", "one that is not committed"]])
        if changed and self._may_roll_back:
            all_changes += self._stale_models()
            for connection, after in changed:
                connection.rollback()
                all_changes += _changes_in_tables("{}, after a rollback,", after, _tables_of(connection))
        return all_changes

    def _new_databases(self) -> list[_Database]:
        """Those that the call has opened and written to, and that something still holds."""
        known = {id(database.connection) for database in self._databases}
        return [_Database(new, (), {}) for new in open_connections() if id(new) not in known and new.total_changes]

    def _stale_models(self) -> Iterator[Change]:
        """A bulk update may leave the models that the caller holds with their old values."""
        for model in self._models:
            state = model._sa_instance_state
            loaded = {
                column.key: state.dict[column.key] for column in state.mapper.column_attrs if column.key in state.dict
            }
            if not state.persistent or not loaded:
                continue
            with contextlib.suppress(Exception):  # its row has gone
                state.session.refresh(model, list(loaded))
                for name, value in loaded.items():
                    if value != state.dict[name]:
                        yield [f"{name} of the loaded {type(model).__name__} {state.identity}", Writer(0).tree(value)]


def _counters_of(connection: Any) -> tuple[Any, ...]:
    """These change with any write, whether this connection makes it or another."""
    versions = [query(connection, f"pragma {name}") for name in ("schema_version", "data_version", "user_version")]
    return connection.in_transaction, connection.total_changes, versions


def _tables_of(connection: Any) -> dict[str, Tree]:
    return {name: Writer(0).tree(rows) for name, rows in database_contents(connection).items()}


def _changes_in_tables(label: str, before: dict[str, Tree], after: dict[str, Tree]) -> Iterator[Change]:
    for table in sorted({*before, *after}):
        for name, tree in changes(table, before.get(table, ABSENT), after.get(table, ABSENT)):
            yield [label.format(name), tree]

"""Counts the statements that a call sends to SQLite."""

import gc
import sys
from typing import Any

from ..values.connections import OWN_QUERY, is_connection

_READING = ("SELECT", "WITH")
_WRITING = ("INSERT", "UPDATE", "DELETE", "REPLACE")
_CONNECTING_MODULES = ("sqlite3", "sqlite3.dbapi2")


def open_connections() -> list[Any]:
    """Return the connections to SQLite that this process has made since `gc.freeze`, and that this thread may use."""
    if "sqlite3" not in sys.modules:
        return []
    return [value for value in gc.get_objects() if is_connection(value) and is_usable(value)]


def is_usable(connection: Any) -> bool:
    try:
        sys.modules["sqlite3"].Cursor(connection).close()
    except sys.modules["sqlite3"].ProgrammingError:  # it is closed, or another thread's
        return False
    return True


class Queries:
    """Counts on these connections, and on any that are made from now on. Counting would slow a timed call."""

    def __init__(self, connections: list[Any]) -> None:
        self.count = 0
        self.has_sent_others = False
        """Whether there has been a statement that is no plain query."""
        for connection in connections:
            if is_usable(connection):
                connection.set_trace_callback(self._on_statement)
        for name in _CONNECTING_MODULES:
            if name in sys.modules:
                self._hook(sys.modules[name])

    def reset(self) -> None:
        self.count = 0
        self.has_sent_others = False

    def _hook(self, module: Any) -> None:
        real = module.connect

        def connect(*arguments: Any, **options: Any) -> Any:
            connection = real(*arguments, **options)
            connection.set_trace_callback(self._on_statement)
            return connection

        module.connect = connect

    def _on_statement(self, sql: str) -> None:
        if sql.startswith((OWN_QUERY, "--")):  # the second starts what SQLite does for another statement
            return
        start = sql.lstrip()[:10].upper()
        if start.startswith((*_READING, *_WRITING)):
            self.count += 1
        if not start.startswith(_READING):
            self.has_sent_others = True

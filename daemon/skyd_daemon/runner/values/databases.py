"""Reads SQLite databases by their schema and rows, since equal ones need not have equal bytes."""

import contextlib
import gc
import os
import shutil
import sys
import tempfile
from typing import Any

from ..effects.timestamps import without_now

HEADER = b"SQLite format 3\0"
LOGS = ("-wal", "-journal")
"""The endings of the files that hold what is on its way into a database."""
_SETTINGS = ("foreign_keys", "ignore_check_constraints", "journal_mode", "locking_mode", "query_only", "synchronous")


def committed(path: str, private: str) -> dict[str, Any]:
    """What the next program to open the file would find. It is a copy that is opened, so no lock is in the way."""
    import sqlite3  # some builds of Python lack it

    with tempfile.TemporaryDirectory(dir=private) as folder:
        copy = os.path.join(folder, "copy")
        for ending in ("", *LOGS):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(path + ending, copy + ending)
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            return contents(connection)


def could_not_store(error: BaseException) -> bool:
    """Whether a value was too large for SQLite, or of a type that it lacks."""
    if isinstance(error, OverflowError):
        return "SQLite" in str(error)
    return type(error).__module__ == "sqlite3" and str(error).startswith("Error binding parameter")


def close_abandoned() -> None:
    """A connection that a call left open holds its locks until it is collected, and the next call would wait."""
    if "sqlite3" in sys.modules:
        gc.collect()


def is_connection(value: Any) -> bool:
    return "sqlite3" in sys.modules and issubclass(type(value), sys.modules["sqlite3"].Connection)


def connection_parts(connection: Any) -> dict[str, Any]:
    try:
        is_pending = connection.in_transaction
    except sys.modules["sqlite3"].ProgrammingError:
        return {"closed": True}
    return {
        "in_transaction": is_pending,
        "isolation_level": connection.isolation_level,
        "row_factory": connection.row_factory,
        **{name: _rows(connection, f"pragma {name}")[0][0] for name in _SETTINGS},
        "database": contents(connection),
    }


def after_rollback(connection: Any) -> dict[str, Any] | None:
    """What is left when that which was not committed is given up, if there is any such."""
    if not connection_parts(connection).get("in_transaction"):
        return None
    connection.rollback()
    return contents(connection)


def contents(connection: Any) -> dict[str, Any]:
    """Those of temporary and attached databases too, under their prefixes."""
    found = _contents(connection, "main")
    for _, database, _ in _rows(connection, "pragma database_list"):
        if database != "main" and (more := _contents(connection, database))["the schema"]:
            found |= {f"{database}.{name}": each for name, each in more.items()}
    return found


def _contents(connection: Any, database: str) -> dict[str, Any]:
    """Each table's rows, in the order in which it gives them, and then the schema."""
    prefix = _quoted(database)
    entries = _rows(connection, f"select type, name, sql from {prefix}.sqlite_master where sql not null order by name")
    found: dict[str, Any] = {}
    for kind, name, _ in entries:
        if kind == "table" and not str(name).startswith("sqlite_stat"):
            rows = _rows(connection, f"select * from {prefix}.{_quoted(name)}")
            found[name] = list(map(_without_now, rows)) if ":" in repr(rows) else rows
    found["the schema"] = [" ".join(str(sql).split()) for _, _, sql in entries]
    found["user_version"] = _rows(connection, f"pragma {prefix}.user_version")[0][0]
    return found


def _rows(connection: Any, query: str) -> list[Any]:
    """A bare cursor has none of the connection's row factory."""
    return list(sys.modules["sqlite3"].Cursor(connection).execute(query))


def _without_now(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(without_now(each) if type(each) is str else each for each in row)


def _quoted(name: str) -> str:
    return '"{}"'.format(str(name).replace('"', '""'))

"""Reads SQLite databases by their schema and rows, since equal ones need not have equal bytes."""

import contextlib
import os
import shutil
import sys
import tempfile
from typing import Any

from .timestamps import without_now

HEADER = b"SQLite format 3\0"
LOGS = ("-wal", "-journal")
"""The endings of the files that hold what is on its way into a database."""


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
        "database": contents(connection),
    }


def after_rollback(connection: Any) -> dict[str, Any] | None:
    """What is left when that which was not committed is given up, if there is any such."""
    if not connection_parts(connection).get("in_transaction"):
        return None
    connection.rollback()
    return contents(connection)


def contents(connection: Any) -> dict[str, Any]:
    """Each table's rows, in the order in which it gives them, and then the schema."""
    cursor = sys.modules["sqlite3"].Cursor(connection)
    entries = cursor.execute("select type, name, sql from sqlite_master where sql is not null order by name").fetchall()
    found: dict[str, Any] = {}
    for kind, name, _ in entries:
        if kind == "table" and not str(name).startswith("sqlite_stat"):
            rows = cursor.execute('select * from "{}"'.format(str(name).replace('"', '""'))).fetchall()
            found[name] = [tuple(without_now(each) if type(each) is str else each for each in row) for row in rows]
    found["the schema"] = ["".join(each + " " for each in str(sql).split()).strip() for _, _, sql in entries]
    found["user_version"] = cursor.execute("pragma user_version").fetchone()[0]
    return found

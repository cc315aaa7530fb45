"""Deals with the SQLite databases that a call leaves behind."""

import contextlib
import gc
import os
import shutil
import sys
import tempfile
from typing import Any

from .connections import connection_parts, database_contents

LOGS = ("-wal", "-journal")
"""The suffixes of the files beside a database that hold changes on their way into it."""


def committed(path: str, private: str) -> dict[str, Any]:
    """Return what the next program to open a database file would find.

    It opens a copy, made in the folder `private`, so that no lock is in the way.
    """
    import sqlite3  # some builds of Python lack it

    with tempfile.TemporaryDirectory(dir=private) as folder:
        copy = os.path.join(folder, "copy")
        for suffix in ("", *LOGS):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(path + suffix, copy + suffix)
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            return database_contents(connection)


def after_rollback(connection: Any) -> dict[str, Any] | None:
    """Roll back a connection's open transaction and return what is left, or None if it has no open transaction."""
    if not connection_parts(connection).get("in_transaction"):
        return None
    connection.rollback()
    return database_contents(connection)


def could_not_store(error: BaseException) -> bool:
    """Return whether an error says that a value was too large for SQLite, or of a type that SQLite lacks."""
    if isinstance(error, OverflowError):
        return "SQLite" in str(error)
    return type(error).__module__ == "sqlite3" and str(error).startswith("Error binding parameter")


def close_abandoned() -> None:
    """Close the connections that a call left open. Until they are collected, their locks make the next call wait."""
    if "sqlite3" in sys.modules:
        gc.collect()

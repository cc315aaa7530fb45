"""Varies the rows in a test's SQLite databases, since they are as much the function's input as its arguments are."""

import contextlib
import sys
from typing import Any

from ..function.work_folder import WorkFolder
from ..sqlite_files import is_database
from ..values.connections import query, quoted
from ..values.frameworks import open_sessions
from ..wire import OTHER_ROWS, REVERSED_ROWS

# Frameworks keep their own records in these tables, and rely on them.
_BOOKKEEPING = ("sqlite_", "django_", "auth_permission", "alembic_")
_REVERSE = "pragma reverse_unordered_selects = on"


def vary(connections: list[Any], folder: WorkFolder, how: str) -> None:
    """Vary the databases that are open, and those in the `folder` that the call may open itself."""
    sqlite3 = sys.modules["sqlite3"]
    if how == REVERSED_ROWS:
        for connection in connections:
            query(connection, _REVERSE)
        for module in (sqlite3, sqlite3.dbapi2):
            _reverse_new_connections(module)
        return

    open_files = {file for connection in connections for _, _, file in query(connection, "pragma database_list")}
    for connection in connections:
        _change_rows(connection, how)
    for entry in folder.entries():
        if entry.path not in open_files and entry.is_file() and is_database(entry.path, entry.stat().st_size):
            with contextlib.closing(sqlite3.connect(entry.path)) as connection:
                _change_rows(connection, how)
    if how == OTHER_ROWS:
        for session in open_sessions():
            session.expire_all()


def _reverse_new_connections(module: Any) -> None:
    real = module.connect

    def connect(*arguments: Any, **options: Any) -> Any:
        connection = real(*arguments, **options)
        query(connection, _REVERSE)
        return connection

    module.connect = connect


def _change_rows(connection: Any, how: str) -> None:
    """No row is deleted from a table that another refers to, so that every reference still holds."""
    tables = query(connection, "select name, sql from sqlite_master where type = 'table' order by name")
    spared = set(_BOOKKEEPING)
    referred_to: set[str] = set()
    for name, sql in tables:
        referred_to.update(key[2].lower() for key in query(connection, f"pragma foreign_key_list({quoted(name)})"))
        if "VIRTUAL TABLE" in sql.upper() or "WITHOUT ROWID" in sql.upper():
            spared.add(name)  # the tables that hold an index's data begin with its name

    was_in_transaction = connection.in_transaction
    for name, _ in tables:
        if name.startswith(tuple(spared)):
            continue
        if how == OTHER_ROWS:
            _pass_values_on(connection, quoted(name))
        elif name.lower() not in referred_to:
            doomed = _row_numbers(connection, quoted(name))[::2]
            query(connection, f"delete from {quoted(name)} where rowid in ({', '.join(map(str, doomed))})")
    if not was_in_transaction:
        connection.commit()


def _pass_values_on(connection: Any, table: str) -> None:
    """Give each row the values of the next, in the columns that are no part of a key or of a unique index."""
    fixed = {key[3] for key in query(connection, f"pragma foreign_key_list({table})")}
    for _, index, is_unique, *_ in query(connection, f"pragma index_list({table})"):
        if is_unique:
            fixed.update(column[2] for column in query(connection, f"pragma index_info({quoted(index)})"))
    all_columns = query(connection, f"pragma table_info({table})")
    columns = [quoted(name) for _, name, _, _, _, key_position in all_columns if not key_position and name not in fixed]
    if not columns:
        return
    numbers = _row_numbers(connection, table)
    # The plus sign keeps the driver from converting a value by its column's type.
    rows = query(connection, f"select {', '.join(f'+{column}' for column in columns)} from {table} order by rowid")
    update = f"update {table} set {', '.join(f'{column} = ?' for column in columns)} where rowid = ?"
    for number, values in zip(numbers, [*rows[1:], *rows[:1]], strict=True):
        query(connection, update, [*values, number])


def _row_numbers(connection: Any, table: str) -> list[int]:
    return [number for (number,) in query(connection, f"select rowid from {table} order by rowid")]

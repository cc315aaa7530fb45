"""Reads an SQLite connection's settings, schema and rows, since equal databases need not have equal bytes."""

import sys
from collections.abc import Sequence
from typing import Any

from ..effects.timestamps import without_now

_PRAGMAS = ("foreign_keys", "ignore_check_constraints", "journal_mode", "locking_mode", "query_only", "synchronous")
_SCHEMA_KEY = "the schema"
OWN_QUERY = "/* skyd */ "
"""This starts our own statements, so that they are not counted as the call's."""


def is_connection(value: Any) -> bool:
    """Return whether a value is an SQLite connection, without importing `sqlite3`."""
    return "sqlite3" in sys.modules and issubclass(type(value), sys.modules["sqlite3"].Connection)


def connection_parts(connection: Any) -> dict[str, Any]:
    """Return all that a caller could notice of a connection, by name."""
    settings = connection_settings(connection)
    if "closed" in settings:
        return settings
    return {"in_transaction": connection.in_transaction, **settings, "database": database_contents(connection)}


def connection_settings(connection: Any) -> dict[str, Any]:
    try:
        pragmas = {name: query(connection, f"pragma {name}")[0][0] for name in _PRAGMAS}
    except sys.modules["sqlite3"].ProgrammingError:
        return {"closed": True}
    return {
        "isolation_level": connection.isolation_level,
        "row_factory": connection.row_factory,
        **pragmas,
    }


def database_contents(connection: Any) -> dict[str, Any]:
    """Return each table's rows, and the schema. A temporary or attached database adds its own, under its prefix."""
    contents = _contents_of_one(connection, "main")
    for _, database, _ in query(connection, "pragma database_list"):
        if database == "main":
            continue
        attached = _contents_of_one(connection, database)
        if attached[_SCHEMA_KEY]:
            contents |= {f"{database}.{name}": part for name, part in attached.items()}
    return contents


def _contents_of_one(connection: Any, database: str) -> dict[str, Any]:
    """The rows of a table are in the order in which SQLite gives them."""
    prefix = quoted(database)
    entries = query(connection, f"select type, name, sql from {prefix}.sqlite_master where sql not null order by name")
    contents: dict[str, Any] = {}
    for kind, name, _ in entries:
        if kind == "table" and not str(name).startswith("sqlite_stat"):
            rows = query(connection, f"select * from {prefix}.{quoted(name)}")
            may_hold_times = ":" in repr(rows)
            contents[name] = list(map(_row_without_now, rows)) if may_hold_times else rows
    contents[_SCHEMA_KEY] = [" ".join(str(sql).split()) for _, _, sql in entries]
    contents["user_version"] = query(connection, f"pragma {prefix}.user_version")[0][0]
    return contents


def query(connection: Any, sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """The rows are tuples, because a cursor that is made directly does not get the connection's row factory."""
    return list(sys.modules["sqlite3"].Cursor(connection).execute(OWN_QUERY + sql, values))


def _row_without_now(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(without_now(cell) if type(cell) is str else cell for cell in row)


def quoted(identifier: str) -> str:
    return '"{}"'.format(str(identifier).replace('"', '""'))

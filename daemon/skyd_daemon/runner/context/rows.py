"""Varies the rows in a test's SQLite databases, since they are as much the function's input as its arguments are."""

from typing import Any

from ..values.connections import query, quoted
from ..wire import FEWER_ROWS, REVERSED_ROWS

# Frameworks keep their own records in these tables, and rely on them.
_BOOKKEEPING = ("sqlite_", "django_", "auth_permission", "alembic_")


def vary(connections: list[Any], how: str) -> None:
    for connection in connections:
        if how == REVERSED_ROWS:
            query(connection, "pragma reverse_unordered_selects = on")
        elif how == FEWER_ROWS:
            _delete_every_other_row(connection)


def _delete_every_other_row(connection: Any) -> None:
    """A table that another refers to is left whole, so that every reference still holds."""
    tables = query(connection, "select name, sql from sqlite_master where type = 'table' order by name")
    spared = set(_BOOKKEEPING)
    referred_to: set[str] = set()
    for name, sql in tables:
        referred_to.update(key[2].lower() for key in query(connection, f"pragma foreign_key_list({quoted(name)})"))
        if "VIRTUAL TABLE" in sql.upper() or "WITHOUT ROWID" in sql.upper():
            spared.add(name)  # the tables that hold an index's data begin with its name

    was_in_transaction = connection.in_transaction
    for name, _ in tables:
        if name.lower() not in referred_to and not name.startswith(tuple(spared)):
            rows = query(connection, f"select rowid from {quoted(name)} order by rowid")
            doomed = ", ".join(str(number) for (number,) in rows[::2])
            query(connection, f"delete from {quoted(name)} where rowid in ({doomed})")
    if not was_in_transaction:
        connection.commit()

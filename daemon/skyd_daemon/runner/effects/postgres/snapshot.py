"""Reads a database's tables through a connection, and leaves that connection and its transaction as they were."""

import collections
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .libpq import Connection, Status, Unreadable

MOST_ROWS = 20_000
"""Of a table with more, it is only noted whether anything in it changes."""
_MOST_BYTES = 128 << 20

# These make the text of a value the same on any connection. They end with the transaction or the savepoint.
_SETTINGS = """
    set local role none; set local row_security = off; set local search_path = pg_catalog;
    set local client_encoding = 'UTF8'; set local timezone = 'UTC'; set local datestyle = 'ISO';
    set local intervalstyle = 'postgres'; set local bytea_output = 'hex'; set local extra_float_digits = 3;
    set local lock_timeout = '1s'; set local statement_timeout = '20s'
"""
# Whatever the user has made has an oid of at least 16384.
_RELATIONS = """
    select json_build_object(
        'name', c.oid::regclass::text,
        'step', (select seqincrement from pg_sequence where seqrelid = c.oid),
        'locker', locker,
        'is_empty', case when locker is null then pg_relation_size(c.oid) = 0 end,
        'bytes', case when locker is null then pg_table_size(c.oid) end,
        'columns', array(
            select json_build_array(
                quote_ident(attname), atttypid::regtype::text, atttypmod,
                exists(select from pg_constraint where conrelid = c.oid and contype = 'p' and attnum = any(conkey))
            )
            from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum
        )
    )
    from pg_class c
    left join (
        select relation, min(virtualtransaction) as locker from pg_locks
        where mode = 'AccessExclusiveLock' and granted and pid is distinct from pg_backend_pid()
            and database = (select oid from pg_database where datname = current_database())
        group by relation
    ) locks on relation = c.oid
    where relkind in ('r', 'm', 'S') and relispopulated and c.oid >= 16384 and not pg_is_other_temp_schema(relnamespace)
"""
_SERIAL_COLUMNS = """
    select json_build_array(attrelid::regclass::text, quote_ident(attname), objid::regclass::text)
    from pg_sequence
    join pg_depend on classid = 'pg_class'::regclass and objid = seqrelid and deptype in ('a', 'i')
    join pg_attribute on attrelid = refobjid and attnum = refobjsubid
"""
_FOREIGN_KEYS = """
    select json_build_array(
        conrelid::regclass::text, quote_ident(own.attname), confrelid::regclass::text, quote_ident(other.attname)
    )
    from pg_constraint
    cross join unnest(conkey, confkey) as pair(own_number, other_number)
    join pg_attribute own on own.attrelid = conrelid and own.attnum = own_number
    join pg_attribute other on other.attrelid = confrelid and other.attnum = other_number
    where contype = 'f' order by conname
"""
_SESSIONS = """
    select json_build_array(pid, extract(epoch from xact_start)::float8, backend_xid is not null)
    from pg_stat_activity where datname = current_database() and state is not null
"""

Row = tuple[str | None, ...]
ColumnName = tuple[str, str]
"""A table and a column."""


class Column(NamedTuple):
    name: str
    type: str
    modifier: int
    """For a timestamp, the number of its decimal places, or -1 for all six."""
    is_in_key: bool


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: collections.Counter[Row] | None = None
    """None if there are too many, or if it is locked."""
    fingerprint: str | None = None
    """If there are too many, something that changes whenever a row is written."""
    locker: str | None = None
    """The transaction that keeps others from reading it. While that lasts, what is committed cannot change."""


class Sequence(NamedTuple):
    next_value: int
    step: int


@dataclass(frozen=True)
class Snapshot:
    """A database as one connection sees it. Names are as SQL would have them."""

    tables: dict[str, Table]
    sequences: dict[str, Sequence]
    serial_columns: dict[ColumnName, str]
    """The sequence that fills each of them."""
    foreign_keys: dict[ColumnName, ColumnName]
    clock: float
    """When it was taken, by the server's clock."""
    utc_offset: int
    """That of the connection's time zone, in seconds."""


@dataclass(frozen=True)
class Sessions:
    """What a database's other connections are doing, by the id of the server's process for each."""

    transaction_starts: dict[int, float]
    without_writes: set[int]
    """Those that have written nothing which is not committed."""
    have_temporary_tables: bool


@contextlib.contextmanager
def reading(connection: Connection) -> Iterator[int]:
    """Make a place for our queries, after which their settings, locks and errors are undone. Yield the UTC offset."""
    if connection.status is Status.IDLE:
        begin, end = "begin isolation level repeatable read", "rollback"
    else:
        begin, end = "savepoint skyd_reading", "rollback to savepoint skyd_reading; release savepoint skyd_reading"
    connection.query(begin)
    try:
        (utc_offset,) = connection.query("select extract(timezone from now())::int")
        connection.query(_SETTINGS)
        yield int(utc_offset)
    finally:
        connection.query(end)


def json_rows(connection: Connection, sql: str) -> list[Any]:
    return [json.loads(row) for row in connection.query(sql)]


def read_sessions(connection: Connection) -> Sessions:
    sessions = json_rows(connection, _SESSIONS)
    return Sessions(
        transaction_starts={process: start for process, start, _ in sessions if start},
        without_writes={process for process, _, has_written in sessions if not has_written},
        have_temporary_tables=bool(connection.query("select 1 from pg_class where relpersistence = 't' limit 1")),
    )


def read_snapshot(connection: Connection) -> Snapshot:
    with reading(connection) as utc_offset:
        relations = json_rows(connection, _RELATIONS)
        if sum(relation["bytes"] or 0 for relation in relations) > _MOST_BYTES:
            raise Unreadable(f"uses a PostgreSQL database of over {_MOST_BYTES >> 20} MiB, which is too large to read")
        tables = {}
        sequences = {}
        for relation in relations:
            if relation["step"] and not relation["locker"]:
                sequences[relation["name"]] = _read_sequence(connection, relation["name"], relation["step"])
            else:
                tables[relation["name"]] = _read_table(connection, relation)
        serial_columns = {(table, column): name for table, column, name in json_rows(connection, _SERIAL_COLUMNS)}
        foreign_keys = {(row[0], row[1]): (row[2], row[3]) for row in json_rows(connection, _FOREIGN_KEYS)}
        (clock,) = connection.query("select extract(epoch from clock_timestamp())")
    return Snapshot(tables, sequences, serial_columns, foreign_keys, float(clock), utc_offset)


def _read_sequence(connection: Connection, name: str, step: int) -> Sequence:
    (next_value,) = connection.query(f"select last_value::numeric + {step} * is_called::int from {name}")
    return Sequence(int(next_value), step)


def _read_table(connection: Connection, relation: dict[str, Any]) -> Table:
    columns = tuple(Column(*column) for column in relation["columns"])
    if relation["locker"]:
        return Table(columns, locker=relation["locker"])
    if relation["is_empty"]:
        return Table(columns, collections.Counter())
    table = f"only {relation['name']}"
    cells = ", ".join(f"{column.name}::text" for column in columns)
    (rows,) = json_rows(
        connection,
        f"""
        select coalesce(json_agg(cells), '[]')
        from (select to_json(array[{cells}]::text[]) as cells from {table} limit {MOST_ROWS + 1}) some_rows
        """,
    )
    if len(rows) <= MOST_ROWS:
        return Table(columns, collections.Counter(map(tuple, rows)))
    # Each write gives a row a new place, and the number of the transaction that made it.
    (fingerprint,) = connection.query(f"select sum(hashtextextended(ctid::text || xmin::text, 0)) from {table}")
    return Table(columns, fingerprint=fingerprint)

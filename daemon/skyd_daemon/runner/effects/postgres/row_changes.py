"""Lists what a call changed in a database, in terms that are the same each time that the tests are run.

Two things move on from run to run even when the tests set up the same data:

- Serial ids, since a rollback does not give them back. So an id is told by its place: `next + 1` is the second that its
  sequence gives out during the call, and `newest - 1` is the second highest that its table had before. The same goes
  for a foreign key to such a column. Different ids never get the same name.
- The server's clock. A timestamp is `now` if it lies within the call, or is the start of a transaction that was open.

Of a row that is updated, only the cells that change are listed, since the others may hold an earlier `now()`.
"""

import calendar
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..changes import Change
from .libpq import Unreadable
from .snapshot import MOST_ROWS, Column, ColumnName, Row, Snapshot, Table

_INTEGER_TYPES = ("smallint", "integer", "bigint")
_FLOAT_TYPES = ("real", "double precision")
_TIMESTAMP_TYPES = ("timestamp with time zone", "timestamp without time zone")
_TIMESTAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d) (\d\d):(\d\d):(\d\d)(\.\d+)?(?:\+00)?")
_TIMESTAMP_PLACES = 6


class RowChanges:
    """Words one call's changes to one database. `before` and `after` have what is committed, and then other views."""

    def __init__(
        self, name: str, before: Sequence[Snapshot], after: Sequence[Snapshot], transaction_starts: Iterable[float]
    ) -> None:
        self._name = name
        self._before = before
        self._sequences_before = {name: state for view in before for name, state in view.sequences.items()}
        self._sequences_after = {name: state for view in after for name, state in view.sequences.items()}
        self._serial_columns = {column: name for view in before for column, name in view.serial_columns.items()}
        self._foreign_keys = {column: other for view in before for column, other in view.foreign_keys.items()}
        self._present = [(before[0].clock, after[0].clock), *((start, start) for start in transaction_starts)]
        self._utc_offsets = sorted({view.utc_offset for view in (*before, *after)} - {0})
        self._old_ids: dict[ColumnName, dict[int, int]] = {}

    def of_sequences(self) -> Iterator[Change]:
        for name, after in sorted(self._sequences_after.items()):
            before = self._sequences_before.get(name, after)
            if before != after:
                yield [f"the advance of {self._label(name)}", after.next_value - before.next_value]

    def between(self, before: Snapshot, after: Snapshot, suffix: str = "") -> Iterator[Change]:
        """Raise `Unreadable` if something has changed that cannot be listed."""
        if _schema_of(before) != _schema_of(after):
            raise Unreadable(f"changes which tables or columns the database {self._name} has")
        for name in changed_tables(before, after):
            for part, tree in self._in_table(name, before.tables[name], after.tables[name]):
                yield [part + suffix, tree]

    def _in_table(self, name: str, before: Table, after: Table) -> Iterator[Change]:
        label = self._label(name)
        if before.locker or after.locker:
            raise Unreadable(f"locks or unlocks the whole table {label}, so that skyd cannot read what is committed")
        if before.rows is None or after.rows is None:
            raise Unreadable(f"writes to {label}, which has over {MOST_ROWS:,} rows and is too large to compare")
        gone = list((before.rows - after.rows).elements())
        new = list((after.rows - before.rows).elements())
        columns = after.columns
        everything = range(len(columns))
        key = [index for index in everything if columns[index].is_in_key]
        gone_by_key, new_by_key = _by_key(gone, key), _by_key(new, key)
        # A deferred constraint lets rows share a key for a while.
        if not key or len(gone_by_key) < len(gone) or len(new_by_key) < len(new):
            key = list(everything)
        else:
            kept = gone_by_key.keys() & new_by_key.keys()
            updates = (self._updates(name, columns, gone_by_key[each], new_by_key[each]) for each in kept)
            yield from sorted((change for update in updates for change in update), key=lambda change: change[0])
            gone = [row for each, row in gone_by_key.items() if each not in kept]
            new = [row for each, row in new_by_key.items() if each not in kept]
        if gone:
            yield [f"what is gone from {label}", self._rows(name, columns, gone, key)]
        if new:
            yield [f"what is new in {label}", self._rows(name, columns, new, everything)]

    def _updates(self, table: str, columns: Sequence[Column], before: Row, after: Row) -> Iterator[Change]:
        key = ", ".join(
            f"{column.name}={self._id_name((table, column.name), text) or repr(text)}"
            for column, text in zip(columns, after, strict=True)
            if column.is_in_key
        )
        for column, old_text, text in zip(columns, before, after, strict=True):
            if old_text != text:
                yield [f"{self._label(table)}[{key}].{column.name}", self._cell(table, column, text)]

    def _rows(self, table: str, columns: Sequence[Column], rows: list[Row], shown: Collection[int]) -> Any:
        trees = []
        for row in rows:
            pairs = [(columns[index].name, self._cell(table, columns[index], row[index])) for index in shown]
            trees.append(["map", "dict", [part for pair in pairs for part in pair]])
        return ["seq", "list", sorted(trees, key=json.dumps)]

    def _cell(self, table: str, column: Column, text: str | None) -> Any:
        if text is None:
            return None
        if column.type in _INTEGER_TYPES:
            id_name = self._id_name((table, column.name), text)
            return ["text", "id", id_name] if id_name else int(text)
        if column.type in _FLOAT_TYPES and math.isfinite(float(text)):
            return float(text)
        if column.type in _TIMESTAMP_TYPES:
            return self._timestamp(column, text)
        return text

    def _timestamp(self, column: Column, text: str) -> Any:
        parts = _TIMESTAMP.fullmatch(text)
        if not parts:
            return text
        seconds = calendar.timegm(tuple(map(int, parts.groups()[:6]))) + float(parts[7] or 0)
        rounding = 10 ** -(column.modifier if column.modifier >= 0 else _TIMESTAMP_PLACES)
        offsets = [0] if text.endswith("+00") else [0, *self._utc_offsets]
        for offset in offsets:
            if any(start - rounding <= seconds - offset <= end + rounding for start, end in self._present):
                return ["text", "timestamp", "now, in local time" if offset else "now"]
        return text

    def _id_name(self, column: ColumnName, text: str | None) -> str | None:
        """Tell an id by its place. None if the column holds no serial ids, or if this one has no place."""
        serial = self._serial_behind(column)
        if not serial or not text or not text.removeprefix("-").isdecimal():
            return None
        place = self._places_of_old_ids(serial).get(int(text))
        if place is not None:
            return f"newest - {place}" if place else "newest"
        sequence = self._serial_columns[serial]
        before, after = self._sequences_before.get(sequence), self._sequences_after.get(sequence)
        given_out = range(before.next_value, after.next_value, before.step) if before and after else range(0)
        if int(text) not in given_out:
            return None
        place = given_out.index(int(text))
        return f"next + {place}" if place else "next"

    def _serial_behind(self, column: ColumnName) -> ColumnName | None:
        """The serial column that this one is, or that its foreign keys lead to."""
        for _ in range(len(self._foreign_keys) + 1):  # they may form a cycle
            if column in self._serial_columns:
                return column
            if column not in self._foreign_keys:
                break
            column = self._foreign_keys[column]
        return None

    def _places_of_old_ids(self, serial: ColumnName) -> dict[int, int]:
        if serial not in self._old_ids:
            table_name, column_name = serial
            ids: set[int] = set()
            for table in (view.tables.get(table_name) for view in self._before):
                if table and table.rows:
                    index = [column.name for column in table.columns].index(column_name)
                    if table.columns[index].type in _INTEGER_TYPES:
                        ids.update(int(text) for row in table.rows if (text := row[index]))
            self._old_ids[serial] = {old_id: place for place, old_id in enumerate(sorted(ids, reverse=True))}
        return self._old_ids[serial]

    def _label(self, relation: str) -> str:
        return f"{self._name}.{relation.removeprefix('public.')}"


def changed_tables(before: Snapshot, after: Snapshot) -> list[str]:
    return sorted(name for name, table in after.tables.items() if table != before.tables.get(name))


def _schema_of(snapshot: Snapshot) -> object:
    return {name: table.columns for name, table in snapshot.tables.items()}, snapshot.sequences.keys()


def _by_key(rows: list[Row], key: Sequence[int]) -> dict[Row, Row]:
    return {tuple(row[index] for index in key): row for row in rows}

"""Keeps what is slow to work out from a search's events. These run on the journal's thread.

A snapshot is only a short cut. One that is missing, or was made by another version of skyd, is worked out again.
"""

import contextlib
import sqlite3
from enum import StrEnum

from skyd_protocol import __version__


class SnapshotKind(StrEnum):
    SUMMARY = "summary"
    SELECTOR = "selector"


def write(db: sqlite3.Connection, ref: str, kind: SnapshotKind, body: bytes) -> None:
    query = "INSERT OR REPLACE INTO snapshots SELECT id, ?, ?, ? FROM searches WHERE ref = ?"
    with contextlib.suppress(sqlite3.OperationalError), db:  # the disk is full
        db.execute(query, (kind, __version__, body, ref))


def read(db: sqlite3.Connection, ref: str, kind: SnapshotKind) -> bytes | None:
    query = "SELECT body FROM snapshots JOIN searches ON id = search WHERE ref = ? AND kind = ? AND version = ?"
    row = db.execute(query, (ref, kind, __version__)).fetchone()
    return bytes(row[0]) if row else None

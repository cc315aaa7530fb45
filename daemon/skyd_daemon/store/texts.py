"""Keeps each text once, compressed, under its hash. These run on the journal's thread, within its transactions.

A program that is a folder is one text, and most of its files are as in its parent. So such a text is cut at each file's
heading, and each piece is kept once.
"""

import itertools
import sqlite3
import zlib
from collections.abc import Collection

from skyd_protocol import folders
from skyd_protocol.records import hash_of

_IN_PIECES = b""
"""The body of a text that is in pieces. No compressed text is empty."""


def insert(db: sqlite3.Connection, text: str) -> None:
    digest = hash_of(text)
    starts = [heading.start() for heading in folders.HEADING.finditer(text)] if "# skyd: file " in text else []
    body = _IN_PIECES if starts else _compressed(text)
    is_new = db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (digest, body)).rowcount
    if is_new and starts:
        for position, (start, end) in enumerate(itertools.pairwise([0, *starts, len(text)])):
            piece = text[start:end]
            db.execute("INSERT OR IGNORE INTO pieces VALUES (?, ?)", (hash_of(piece), _compressed(piece)))
            db.execute("INSERT INTO text_pieces VALUES (?, ?, ?)", (digest, position, hash_of(piece)))


def read(db: sqlite3.Connection, digest: str) -> str | None:
    row = db.execute("SELECT body FROM texts WHERE hash = ?", (digest,)).fetchone()
    if row is None:
        return None
    if isinstance(row[0], str):  # before format 4, texts were plain
        return row[0]
    rows = [row]
    if row[0] == _IN_PIECES:
        query = "SELECT body FROM text_pieces JOIN pieces ON hash = piece WHERE text = ? ORDER BY position"
        rows = db.execute(query, (digest,)).fetchall()
    return "".join(zlib.decompress(body).decode() for (body,) in rows)


def delete(db: sqlite3.Connection, digests: Collection[str]) -> None:
    for digest in digests:
        db.execute("DELETE FROM texts WHERE hash = ?", (digest,))
        db.execute("DELETE FROM text_pieces WHERE text = ?", (digest,))
    db.execute("DELETE FROM pieces WHERE hash NOT IN (SELECT piece FROM text_pieces)")


def _compressed(text: str) -> bytes:
    return zlib.compress(text.encode(), zlib.Z_BEST_SPEED)

"""The journal's tables, as the steps from each format to the next. A step that has been released never changes."""

import contextlib
import os
import sqlite3
from pathlib import Path

from skyd_daemon.store.reserve import is_out_of_room, primary_code
from skyd_protocol.errors import Refused

_STEPS = (
    # Format 1.
    """
    CREATE TABLE searches (
        id INTEGER PRIMARY KEY,
        ref TEXT NOT NULL UNIQUE,
        active REAL NOT NULL,
        settled INTEGER NOT NULL
    );
    CREATE TABLE events (
        search INTEGER NOT NULL REFERENCES searches,
        seq INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (search, seq)
    ) WITHOUT ROWID;
    CREATE TABLE texts (hash TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE lessons (
        search INTEGER NOT NULL UNIQUE REFERENCES searches,
        scope TEXT NOT NULL,
        card TEXT NOT NULL,
        winner TEXT NOT NULL
    );
    """,
    # Format 2. Function searches can be found by their file. There are also types of event that format 1 lacks.
    """
    ALTER TABLE searches ADD COLUMN file TEXT;
    CREATE INDEX searches_by_file ON searches (file);
    UPDATE searches SET file = (
        SELECT realpath(json_extract(body, '$.problem.path')) FROM events
        WHERE search = id AND seq = 1 AND json_extract(body, '$.problem.kind') = 'function'
    );
    """,
    # Format 3 has the same tables, and types of event, an operator and an outcome that format 2 lacks.
    "",
    # Format 4. New texts are compressed, as blobs. The old ones stay as they are. There is one more type of event.
    "",
    # Format 5 has the same tables. A model's temperature may be null, and there are two more types of event.
    "",
    # Format 6 has the same tables. There is one more kind of problem, the workload, and one more type of event.
    "",
    # Format 7. A text that holds several files is kept as pieces, which texts share. There is one more operator.
    """
    CREATE TABLE pieces (hash TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE text_pieces (
        text TEXT NOT NULL,
        position INTEGER NOT NULL,
        piece TEXT NOT NULL REFERENCES pieces,
        PRIMARY KEY (text, position)
    ) WITHOUT ROWID;
    """,
    # Format 8. What is slow to work out from a search's events can be kept beside them.
    """
    CREATE TABLE snapshots (
        search INTEGER NOT NULL REFERENCES searches,
        kind TEXT NOT NULL,
        version TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (search, kind)
    );
    """,
)


def connect(path: Path) -> sqlite3.Connection:
    """Open a journal, making it or bringing it up to the newest format. Each step is done whole or not at all.

    On a full disk it raises SQLite's own error, and may be tried again.
    """
    try:
        with contextlib.ExitStack() as on_failure:
            db = on_failure.enter_context(contextlib.closing(sqlite3.connect(path)))
            _prepare(db, path)
            on_failure.pop_all()
    except sqlite3.DatabaseError as error:
        if is_out_of_room(error):
            raise
        is_damaged = primary_code(error) in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
        fix = "Move it aside to start a new one." if is_damaged else "Check that you may write it and its folder."
        raise Refused(f"Cannot open the journal {path}: {error}. {fix}") from error
    return db


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(_STEPS):
        raise Refused(
            f"The journal {path} has format {version}, and this skyd reads up to {len(_STEPS)}. Upgrade skyd."
        )
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.create_function("realpath", 1, os.path.realpath)
    for number, step in enumerate(_STEPS[version:], version + 1):
        db.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")


def shrink(db: sqlite3.Connection) -> None:
    """Give the journal's free pages back to the disk."""
    (has_auto_vacuum,) = db.execute("PRAGMA auto_vacuum").fetchone()
    if has_auto_vacuum:
        db.executescript("PRAGMA incremental_vacuum;")
    else:
        db.executescript("VACUUM;")  # this rewrites an older journal once, and turns `auto_vacuum` on
    db.executescript("PRAGMA wal_checkpoint(TRUNCATE);")

"""A file that holds some of the journal's disk in reserve. It is given up when that disk is full."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from skyd_protocol.errors import DiskFull

T = TypeVar("T")

_BYTES = 1 << 20


def primary_code(error: sqlite3.DatabaseError) -> int:
    """Return SQLite's result code without its extended part."""
    return error.sqlite_errorcode & 0xFF


def is_out_of_room(error: sqlite3.DatabaseError) -> bool:
    """Whether the disk is full. SQLite reports a quota, or a limit on a file's size, as an I/O error."""
    return primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Reserve:
    """The reserve file. While it `is_spent`, the journal is using its space, and no search may go on."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.is_spent = False

    @property
    def error(self) -> DiskFull:
        folder = self._path.parent if self._path else "the journal"
        return DiskFull(f"The disk that holds {folder} is full, or cannot be written. Free some space there first.")

    def restore(self) -> None:
        """Make the reserve file. Raises `DiskFull` unless there is room for it twice over."""
        if self._path is None:
            return
        try:
            with self._path.open("ab") as file:
                os.posix_fallocate(file.fileno(), 0, 2 * _BYTES)
                file.truncate(_BYTES)
        except OSError as error:
            self._spend()
            raise self.error from error
        self.is_spent = False

    def run_write(self, transaction: Callable[[], T]) -> T:
        """Run a transaction. If the disk is full, give up the reserve and run it once more."""
        for _ in range(2):
            try:
                return transaction()
            except sqlite3.OperationalError as error:
                if not is_out_of_room(error):
                    raise
                self._spend()
        raise self.error

    def _spend(self) -> None:
        self.is_spent = True
        if self._path:
            self._path.unlink(missing_ok=True)

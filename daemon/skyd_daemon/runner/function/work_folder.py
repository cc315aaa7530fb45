"""The folder in which a function's module is imported and its calls are made."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..sandbox import scratch
from .borrowed_files import BorrowedFiles


class WorkFolder:
    """Jobs share it with their subject, since a module may have opened files in it. It is put back after each job.

    `private` is the scratch folder of the process that is inside, for what the calls are not to see.
    """

    def __init__(self, borrowed: BorrowedFiles) -> None:
        self.borrowed = borrowed
        self.private = os.getcwd()
        self.path = os.path.realpath(tempfile.mkdtemp())
        self._saved: dict[str, bytes | None] = {}
        self._offsets: dict[int, int] = {}
        borrowed.put_in(self.path)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self.private = os.getcwd()
        _move_to(self.path)
        try:
            yield
        finally:
            _move_to(self.private)

    def entries(self) -> list[os.DirEntry[str]]:
        """All that it holds, each folder before its contents."""
        found = _listed(self.path)
        for entry in found:  # the list grows meanwhile
            if entry.is_dir(follow_symlinks=False):
                found += _listed(entry.path)
        return found

    def save(self) -> None:
        for entry in self.entries():
            is_file = entry.is_file(follow_symlinks=False)
            self._saved[entry.path] = Path(entry.path).read_bytes() if is_file else None
        if self._saved:
            self._offsets = _file_offsets()

    def restore(self) -> None:
        """Files are written in place, and their offsets put back, for the sake of those that the module holds open."""
        for entry in self.entries():
            if entry.path not in self._saved:
                scratch.remove(entry.path)
        for name, content in self._saved.items():
            path = Path(name)
            if content is None:
                if not os.path.lexists(path):
                    path.mkdir()
            elif not path.is_file() or path.read_bytes() != content:
                if not path.is_file():
                    scratch.remove(path)
                path.write_bytes(content)
        for descriptor, offset in self._offsets.items():
            os.lseek(descriptor, offset, os.SEEK_SET)


def _move_to(folder: str) -> None:
    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = folder


def _listed(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _file_offsets() -> dict[int, int]:
    """A fork shares these with its parent."""
    offsets = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # one of them was the listing's own
            if descriptor > 2 and stat.S_ISREG(os.fstat(descriptor).st_mode):
                offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return offsets

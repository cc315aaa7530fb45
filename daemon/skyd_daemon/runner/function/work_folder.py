"""Keeps the folder in which a function's module is imported and its calls are made."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..sandbox import scratch
from .borrowed_files import BorrowedFiles

_LAST_STANDARD_DESCRIPTOR = 2


class WorkFolder:
    """The current folder and the temporary folder of the code under test.

    A job cannot have a new one, because the module may have opened files in it while it was imported. So all jobs use
    the same folder: it is saved after the import, and restored after each job.
    """

    def __init__(self, borrowed: BorrowedFiles) -> None:
        self.borrowed = borrowed
        self.path = os.path.realpath(tempfile.mkdtemp())
        self.private = os.getcwd()
        """The scratch folder of the process that has entered, for files of ours that the calls are not to see."""
        self._saved_contents: dict[str, bytes | None] = {}
        """The bytes of each saved file, by its path. A folder or a link has None."""
        self._saved_offsets: dict[int, int] = {}
        borrowed.put_in(self.path)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Make it this process's current and temporary folder, within this block."""
        self.private = os.getcwd()
        _move_to(self.path)
        try:
            yield
        finally:
            _move_to(self.private)

    def entries(self) -> list[os.DirEntry[str]]:
        """Everything in it, at any depth. A folder comes before its contents."""
        entries = _sorted_entries(self.path)
        for entry in entries:  # the list grows meanwhile
            if entry.is_dir(follow_symlinks=False):
                entries += _sorted_entries(entry.path)
        return entries

    def save(self) -> None:
        """Remember what it holds, for `restore`."""
        for entry in self.entries():
            is_file = entry.is_file(follow_symlinks=False)
            self._saved_contents[entry.path] = Path(entry.path).read_bytes() if is_file else None
        if self._saved_contents:
            self._saved_offsets = _offsets_of_open_files()

    def restore(self) -> None:
        """Undo what has been done to it since `save`."""
        for entry in self.entries():
            if entry.path not in self._saved_contents:
                scratch.remove(entry.path)
        for path, content in self._saved_contents.items():
            if content is not None:
                _restore_file(Path(path), content)
            elif not os.path.lexists(path):
                os.mkdir(path)
        # A fork shares the offsets of open files with its parent, so a job moves them for all later jobs.
        for descriptor, offset in self._saved_offsets.items():
            os.lseek(descriptor, offset, os.SEEK_SET)


def _restore_file(path: Path, content: bytes) -> None:
    """A file that is still there is written in place and not replaced, since the module may hold it open."""
    if not path.is_file():
        scratch.remove(path)
        path.write_bytes(content)
    elif path.read_bytes() != content:
        path.write_bytes(content)


def _move_to(folder: str) -> None:
    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = folder


def _sorted_entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _offsets_of_open_files() -> dict[int, int]:
    """The position in each regular file that this process has open, by descriptor."""
    offsets = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # one descriptor was that of the listing itself, and is closed
            if descriptor > _LAST_STANDARD_DESCRIPTOR and stat.S_ISREG(os.fstat(descriptor).st_mode):
                offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return offsets

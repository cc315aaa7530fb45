"""Keeps the folder in which a function's module is imported and its calls are made."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..sandbox import scratch
from .borrowed_files import BorrowedFiles
from .open_files import OpenFiles

_chmod, _utime = os.chmod, os.utime  # `effects/files.py` replaces these, to record what a call asks for


class _Saved(NamedTuple):
    """A file, a folder or a link. A link's content is where it leads, and a folder has none."""

    mode: int
    content: bytes = b""
    modified: int = 0


class WorkFolder:
    """The current folder and the temporary folder of the code under test. By default, both are a new, empty one.

    A job cannot have a new one, because the module may have opened files in it while it was imported. So all jobs use
    the same folder: it is saved after the import, and restored after each job.
    """

    def __init__(
        self, borrowed: BorrowedFiles, path: str | None = None, current: str | None = None, temporary: str | None = None
    ) -> None:
        self.borrowed = borrowed
        self.path = path or os.path.realpath(tempfile.mkdtemp())
        self.private = os.getcwd()
        """The scratch folder of the process that has entered, for files of ours that the calls are not to see."""
        self._current = current or self.path
        self._temporary = temporary or self.path
        self._saved: dict[str, _Saved] = {}
        self.open_files = OpenFiles()
        borrowed.put_in(self.path)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Make it this process's current and temporary folder, within this block."""
        self.private = os.getcwd()
        _move_to(self._current, self._temporary)
        try:
            yield
        finally:
            _move_to(self.private, self.private)

    def entries(self) -> list[os.DirEntry[str]]:
        """Everything in it that is to be watched. A folder comes before its contents."""
        return walk(self.path)

    def removed(self) -> list[str]:
        """The paths that the last call of `entries` found to be gone, of those that it does not otherwise list."""
        return []

    def save(self) -> None:
        """Remember what it holds, for `restore`."""
        self._saved = {entry.path: _read(entry.path) for entry in self.entries()}
        self.open_files.save(self.path, self.private)

    def restore(self) -> None:
        """Undo what has been done to it since `save`."""
        for entry in self.entries():
            if entry.path not in self._saved:
                scratch.remove(entry.path)
        for path, saved in self._saved.items():
            self.open_files.put_back(path)
            _restore(path, saved)
        self.open_files.restore()


def walk(folder: str) -> list[os.DirEntry[str]]:
    """Everything in a folder, at any depth. A folder comes before its contents."""
    entries = _sorted_entries(folder)
    for entry in entries:  # the list grows meanwhile
        if entry.is_dir(follow_symlinks=False):
            entries += _sorted_entries(entry.path)
    return entries


def _read(path: str) -> _Saved:
    """A file that is missing, or cannot be read, has the mode 0."""
    try:
        status = os.lstat(path)
        mode = status.st_mode
        if stat.S_ISLNK(mode):
            return _Saved(mode, os.fsencode(os.readlink(path)))
        return _Saved(mode, Path(path).read_bytes(), status.st_mtime_ns) if stat.S_ISREG(mode) else _Saved(mode)
    except OSError:
        return _Saved(0)


def _restore(path: str, saved: _Saved) -> None:
    """A file that is still there is written in place and not replaced, since the module may hold it open."""
    found = _read(path)
    if found == saved or not saved.mode:
        return
    if stat.S_IFMT(found.mode) != stat.S_IFMT(saved.mode) or stat.S_ISLNK(saved.mode):
        scratch.remove(path)
    if stat.S_ISLNK(saved.mode):
        os.symlink(saved.content, path)
        return
    if stat.S_ISDIR(saved.mode):
        os.makedirs(path, exist_ok=True)
    elif stat.S_ISREG(saved.mode) and (found.mode, found.content) != (saved.mode, saved.content):
        if not os.access(path, os.W_OK):
            scratch.remove(path)
        with open(path, "wb", opener=lambda path, flags: os.open(path, flags, stat.S_IMODE(saved.mode))) as file:
            file.write(saved.content)
    with contextlib.suppress(OSError):  # Landlock refuses both
        _chmod(path, stat.S_IMODE(saved.mode))
        if saved.modified:
            _utime(path, ns=(saved.modified, saved.modified))


def _move_to(current: str, temporary: str) -> None:
    os.chdir(current)
    os.environ["TMPDIR"] = tempfile.tempdir = temporary


def _sorted_entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []

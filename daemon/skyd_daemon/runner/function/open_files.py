"""Saves and restores the files that a process has open. A fork shares these with it, positions and all."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from ..sandbox import scratch
from ..user_code import is_within

_LAST_STANDARD_DESCRIPTOR = 2


class _OpenFile(NamedTuple):
    descriptor: int
    inode: int
    offset: int
    content: bytes | None
    """Only for a temporary file that has no name, and that this process can write."""

    @property
    def is_open(self) -> bool:
        """Its descriptor may have been closed, and then used for another file."""
        try:
            return os.fstat(self.descriptor).st_ino == self.inode
        except OSError:
            return False


class OpenFiles:
    def __init__(self) -> None:
        self._files: list[_OpenFile] = []
        self._spare_names: dict[str, str] = {}
        """For each file in the work folder, a hard link to it that lies outside."""

    def save(self, folder: str, private: str) -> None:
        """A file in `folder` gets a second name in `private`, since SQLite insists on finding its very file again."""
        self._files = []
        for descriptor, status in _regular_files():
            with contextlib.suppress(OSError):  # it is open only for writing, or an old Landlock refuses the link
                is_own_temporary_file = status.st_nlink == 0 and not _is_read_only(descriptor)
                content = os.pread(descriptor, status.st_size, 0) if is_own_temporary_file else None
                self._files.append(_OpenFile(descriptor, status.st_ino, os.lseek(descriptor, 0, os.SEEK_CUR), content))
                path = os.readlink(f"/proc/self/fd/{descriptor}")
                if content is None and is_within(path, folder) and path not in self._spare_names:
                    spare_name = os.path.join(private, f"open-{status.st_ino}")
                    os.link(path, spare_name)
                    self._spare_names[path] = spare_name

    def put_back(self, path: str) -> None:
        """If an open file was at this path, and has been removed or replaced, give it its name again."""
        spare_name = self._spare_names.get(path)
        if spare_name and not (os.path.isfile(path) and os.path.samefile(path, spare_name)):
            scratch.remove(path)
            os.link(spare_name, path)

    def restore(self) -> None:
        for file in self._files:
            if not file.is_open:
                continue
            if file.content is not None and file.content != _content_of(file):
                os.ftruncate(file.descriptor, 0)
                os.pwrite(file.descriptor, file.content, 0)
            os.lseek(file.descriptor, file.offset, os.SEEK_SET)

    def nameless(self) -> list[bytes]:
        """What the saved files that have no name hold now."""
        return [_content_of(file) for file in self._files if file.content is not None]


def paths_of_open_files() -> set[str]:
    return {os.path.realpath(f"/proc/self/fd/{descriptor}") for descriptor, _ in _regular_files()}


def _is_read_only(descriptor: int) -> bool:
    """What changes in such a file is another process's doing, as in the log of the sandbox's connections."""
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY


def _content_of(file: _OpenFile) -> bytes:
    return os.pread(file.descriptor, os.fstat(file.descriptor).st_size, 0) if file.is_open else b""


def _regular_files() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            status = os.fstat(descriptor)
        except OSError:  # it was that of the listing itself
            continue
        if descriptor > _LAST_STANDARD_DESCRIPTOR and stat.S_ISREG(status.st_mode):
            yield descriptor, status

"""Finds what a call left in the work folder, whoever wrote it."""

import contextlib
import gzip
import hashlib
import io
import os
import pickle
import stat
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..function.work_folder import WorkFolder
from ..values import databases
from ..values.trees import Writer
from .changes import ABSENT, Change, changes
from .output import comparable
from .timestamps import RECENT_SECONDS, without_now

_PICKLE_HEADERS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))

_metadata: dict[int, dict[str, Any]] = {}
"""What has been set on files, by inode."""


def record_metadata() -> None:
    """Landlock cannot let a mode or a time be set in one folder alone. So it is noted, under every sandbox alike."""
    for name, label in (("chmod", "mode"), ("fchmod", "mode"), ("utime", "times")):
        setattr(os, name, _recording(getattr(os, name), label))


def _recording(real: Callable[..., None], label: str) -> Callable[..., None]:
    def change(path: Any, *values: Any, **options: Any) -> None:
        inode = os.stat(path, dir_fd=options.get("dir_fd")).st_ino
        with contextlib.suppress(PermissionError):
            real(path, *values, **options)
        value: Any = values[0] if values else options.get(label)
        told = oct(stat.S_IMODE(value)) if label == "mode" else _time_of_change(value, options.get("ns"))
        _metadata.setdefault(inode, {})[label] = told

    return change


def _time_of_change(seconds: tuple[float, float] | None, nanoseconds: tuple[int, int] | None) -> str:
    now = time.time()
    changed = nanoseconds[1] / 1e9 if nanoseconds else (seconds or (now, now))[1]
    return "now" if abs(now - changed) < RECENT_SECONDS else f"{changed:.0f}"


class Files:
    def __init__(self, folder: WorkFolder) -> None:
        self._folder = folder
        self._contents: dict[str, bytes] = {}
        self._trees: dict[str, Any] = {}
        self.take()

    def take(self) -> list[Change]:
        """What has changed since the last time."""
        entries = self._folder.entries()
        if not entries and not self._trees:
            return []
        before, self._trees = self._trees, {}
        contents, self._contents = self._contents, {}
        for entry in entries:
            name = os.path.relpath(entry.path, self._folder.path)
            if not _is_incidental(name, entry.path):
                self._read(entry, name, contents.get(name), before.get(name))
        for inode in _metadata.keys() - {entry.inode() for entry in entries}:
            del _metadata[inode]  # its number may be used again
        found: list[Change] = []
        for name in sorted({*before, *self._trees}):
            old, new = before.get(name, ABSENT), self._trees.get(name, ABSENT)
            if isinstance(old, str) and isinstance(new, str) and old and old != new and new.startswith(old):
                found.append([f"the end of {name}", comparable(new[len(old) :])])
            elif old is not new:
                found += changes(name, old, new)
        return [[name, _shortened(tree)] for name, tree in found]

    def _read(self, entry: os.DirEntry[str], name: str, old_content: bytes | None, old_tree: Any) -> None:
        if entry.is_symlink():
            self._trees[name] = ["text", "link", f"a link to {os.readlink(entry.path)}"]
            return
        if not entry.is_file():
            self._trees[name] = ["text", "folder", "a folder"]
        else:
            content = self._contents[name] = _content(entry.path)
            self._trees[name] = old_tree if content == old_content else self._tree(entry.path, content)
        found = entry.stat()
        metadata = {"mode": oct(stat.S_IMODE(found.st_mode)), **_metadata.get(found.st_ino, {})}
        if entry.is_file() and found.st_nlink > 1:
            metadata["links"] = str(found.st_nlink)
        for label, value in metadata.items():
            self._trees[f"the {label} of {name}"] = ["text", label, value]

    def _tree(self, path: str, content: bytes) -> Any:
        if content.startswith(databases.HEADER):
            with contextlib.suppress(Exception):  # it only begins like one
                return Writer(0).tree(databases.committed(path, self._folder.private))
        return _unpacked(content)


def _unpacked(content: bytes) -> Any:
    """An archive holds the time at which it was written, and a pickle tells which equal texts were one object."""
    with contextlib.suppress(Exception):  # it only begins like one of these
        if content.startswith(b"\x1f\x8b"):
            return ["seq", "gzip", [_summary(gzip.decompress(content))]]
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            return [
                "map",
                "zip",
                [part for each in archive.namelist() for part in (each, _summary(archive.read(each)))],
            ]
        if content[257:262] == b"ustar":
            return ["map", "tar", list(_tar_members(content))]
        if content.startswith(_PICKLE_HEADERS):
            return _unpickled(content)
    return _text(content)


def _tar_members(content: bytes) -> Iterator[Any]:
    import tarfile  # slow to import, and few functions need it

    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isfile() else None
            yield f"{member.name} ({member.mode:o})"
            yield _summary(file.read()) if file else member.linkname


def _unpickled(content: bytes) -> Any:
    stream, writer, trees = io.BytesIO(content), Writer(0), []
    while stream.tell() < len(content):
        trees.append(writer.tree(pickle.load(stream)))
    return _text(content) if writer.opaque else ["seq", "pickle", trees]


def _content(path: str) -> bytes:
    """A database's includes its logs, so that a change in those is noticed."""
    try:
        content = Path(path).read_bytes()
    except PermissionError:
        return b""
    if content.startswith(databases.HEADER):
        for ending in databases.LOGS:
            with contextlib.suppress(FileNotFoundError):
                content += Path(path + ending).read_bytes()
    return content


def _is_incidental(name: str, path: str) -> bool:
    """A database's own logs, and the folder that `multiprocessing` keeps for itself."""
    for ending in (*databases.LOGS, "-shm"):
        if name.endswith(ending) and os.path.isfile(path.removesuffix(ending)):
            return True
    return name.startswith("pymp-")


def _text(content: bytes) -> Any:
    try:
        return without_now(content.decode())
    except UnicodeDecodeError:
        return ["text", "bytes", f"{len(content):,} bytes with SHA-256 {hashlib.sha256(content).hexdigest()[:16]}"]


def _summary(content: bytes) -> Any:
    return _shortened(_unpacked(content))


def _shortened(tree: Any) -> Any:
    return comparable(tree) if isinstance(tree, str) else tree

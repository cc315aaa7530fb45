"""Finds what a call has left in the work folder, whether Python, C code or another process wrote it."""

import contextlib
import gzip
import hashlib
import io
import os
import pickle
import stat
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from ..function.work_folder import WorkFolder
from ..sqlite_files import HEADER
from ..values import databases
from ..values.trees import Writer
from .changes import ABSENT, Change, changes
from .metadata import requested_metadata
from .output import comparable
from .timestamps import without_now

_GZIP_HEADER = b"\x1f\x8b"
_ZIP_HEADER = b"PK\x03\x04"
_TAR_MAGIC = b"ustar"
_TAR_MAGIC_OFFSET = 257
_PICKLE_HEADERS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))

_REMOVED = ["text", "absent", "removed"]


class _ParsedFile(NamedTuple):
    content: bytes
    tree: Any


class Files:
    """Watches the work folder, by reading all of it after each call."""

    def __init__(self, folder: WorkFolder) -> None:
        self._folder = folder
        self._trees: dict[str, Any] = {}
        """The last reading: a tree for each relative path, and for each piece of metadata ("the mode of a.txt")."""
        self._parsed: dict[str, _ParsedFile] = {}
        """The files in the last reading. One that is unchanged is not parsed again."""
        self.take()

    def take(self) -> list[Change]:
        """Return what has changed since the last `take`."""
        entries = self._folder.entries()
        nameless = self._folder.open_files.nameless()
        if not (entries or self._trees or nameless or self._folder.removed()):
            return []
        old_trees = self._trees
        self._read_folder(entries)
        for path in self._folder.removed():
            self._trees[os.path.relpath(path, self._folder.path)] = _REMOVED
        for number, content in enumerate(nameless, 1):
            self._trees[f"temporary file {number}"] = tree_of_content(content)

        file_changes: list[Change] = []
        for name in sorted({*old_trees, *self._trees}):
            old = old_trees.get(name, ABSENT)
            new = self._trees.get(name, ABSENT)
            if _was_appended_to(old, new):
                file_changes.append([f"the end of {name}", comparable(new[len(old) :])])
            elif old is not new:
                file_changes += changes(name, old, new)
        return [[name, _comparable_tree(tree)] for name, tree in file_changes]

    def _read_folder(self, entries: list[os.DirEntry[str]]) -> None:
        parsed_before = self._parsed
        self._trees = {}
        self._parsed = {}
        for entry in entries:
            name = os.path.relpath(entry.path, self._folder.path)
            if is_incidental(name, entry.path):
                continue
            if entry.is_symlink():
                self._trees[name] = ["text", "link", f"a link to {os.readlink(entry.path)}"]
                continue
            if entry.is_file():
                self._read_file(name, entry.path, parsed_before.get(name))
            else:
                self._trees[name] = ["text", "folder", "a folder"]
            for label, value in _metadata_of(entry).items():
                self._trees[f"the {label} of {name}"] = ["text", label, value]

        # The inode of a deleted file may be used again.
        for inode in requested_metadata.keys() - {entry.inode() for entry in entries}:
            del requested_metadata[inode]

    def _read_file(self, name: str, path: str, parsed: _ParsedFile | None) -> None:
        content = _read_bytes(path)
        if parsed is None or parsed.content != content:
            parsed = _ParsedFile(content, self._tree_of_file(path, content))
        self._parsed[name] = parsed
        self._trees[name] = parsed.tree

    def _tree_of_file(self, path: str, content: bytes) -> Any:
        if content.startswith(HEADER):
            with contextlib.suppress(Exception):  # it only begins like a database
                return Writer(0).tree(databases.committed(path, self._folder.private))
        return tree_of_content(content)


def _was_appended_to(old: Any, new: Any) -> bool:
    """Whether these are the trees of a text file that had some text, and now has more after it."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    return 0 < len(old) < len(new) and new.startswith(old)


def is_incidental(name: str, path: str) -> bool:
    """Whether this is a library's own working file: a log of SQLite's, or the folder of `multiprocessing`."""
    for suffix in (*databases.LOGS, "-shm"):
        if name.endswith(suffix) and os.path.isfile(path.removesuffix(suffix)):
            return True
    return name.startswith("pymp-")


def _metadata_of(entry: os.DirEntry[str]) -> dict[str, str]:
    status = entry.stat()
    metadata = {"mode": oct(stat.S_IMODE(status.st_mode)), **requested_metadata.get(status.st_ino, {})}
    if entry.is_file() and status.st_nlink > 1:
        metadata["links"] = str(status.st_nlink)
    return metadata


def _read_bytes(path: str) -> bytes:
    """Read a file. A database is followed by its logs, so that a change in those is noticed."""
    try:
        content = Path(path).read_bytes()
    except PermissionError:
        return b""
    if content.startswith(HEADER):
        for suffix in databases.LOGS:
            with contextlib.suppress(FileNotFoundError):
                content += Path(path + suffix).read_bytes()
    return content


def tree_of_content(content: bytes) -> Any:
    """The tree by which a file is compared.

    Archives and pickles are unpacked, because their bytes can differ where their contents do not. An archive holds
    the time at which it was written, and a pickle records which equal strings were one object.
    """
    with contextlib.suppress(Exception):  # it only begins like one of these formats
        if content.startswith(_GZIP_HEADER):
            return ["seq", "gzip", [_tree_of_member(gzip.decompress(content))]]
        if content.startswith(_ZIP_HEADER):
            return _tree_of_zip(content)
        if content.startswith(_TAR_MAGIC, _TAR_MAGIC_OFFSET):
            return _tree_of_tar(content)
        if content.startswith(_PICKLE_HEADERS):
            return _tree_of_pickles(content)
    return _tree_of_plain_file(content)


def _tree_of_zip(content: bytes) -> Any:
    archive = zipfile.ZipFile(io.BytesIO(content))
    names_and_trees = []
    for name in archive.namelist():
        names_and_trees += [name, _tree_of_member(archive.read(name))]
    return ["map", "zip", names_and_trees]


def _tree_of_tar(content: bytes) -> Any:
    import tarfile  # slow to import, and few functions need it

    names_and_trees = []
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isfile() else None
            tree = _tree_of_member(file.read()) if file else member.linkname
            names_and_trees += [f"{member.name} ({member.mode:o})", tree]
    return ["map", "tar", names_and_trees]


def _tree_of_member(content: bytes) -> Any:
    """The tree of a file within an archive."""
    return _comparable_tree(tree_of_content(content))


def _tree_of_pickles(content: bytes) -> Any:
    """The trees of the one or more pickles in a file. If a value cannot be compared, the bytes are compared instead."""
    stream = io.BytesIO(content)
    writer = Writer(0)
    trees = []
    while stream.tell() < len(content):
        trees.append(writer.tree(pickle.load(stream)))
    if writer.opaque:
        return _tree_of_plain_file(content)
    return ["seq", "pickle", trees]


def _tree_of_plain_file(content: bytes) -> Any:
    """The text of a text file, or the size and hash of a binary one."""
    try:
        return without_now(content.decode())
    except UnicodeDecodeError:
        return ["text", "bytes", f"{len(content):,} bytes with SHA-256 {hashlib.sha256(content).hexdigest()[:16]}"]


def _comparable_tree(tree: Any) -> Any:
    return comparable(tree) if isinstance(tree, str) else tree

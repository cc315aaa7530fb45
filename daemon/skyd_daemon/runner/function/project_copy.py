"""Makes the writable copy of a project in which its tests are run.

The project's own files are copied. So are those that git ignores, as far as they are few and small, since tests may
write to them. The rest are linked, where a sandbox keeps anything from being written through a link. What can be
neither copied nor linked is left out: see `left_out.py`.
"""

import base64
import contextlib
import importlib.util
import io
import os
import re
import struct
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import LoadError
from ..messages.changes import Side
from ..messages.loading import LoadFunction
from . import overlay
from .left_out import make_placeholder
from .project_files import MOST_OWN_FILES, Entry, Kind, entries_to_copy

_MOST_OWN_BYTES = 500 << 20
_LARGEST_IGNORED_DATABASE_BYTES = 100 << 20
_CHUNK_BYTES = 1 << 30
_BYTECODE_HEADER = struct.Struct("<4sIII")


@dataclass(frozen=True)
class _Allowance:
    """How much of what git ignores is copied."""

    files: int
    size: int


_ALLOWANCE_WITH_LINKS = _Allowance(files=1000, size=50 << 20)
_ALLOWANCE_WITHOUT_LINKS = _Allowance(files=200_000, size=2 << 30)


class ProjectCopy:
    """A copy of the project at `root`, in the folder `path`."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root = root
        self.path = path

    @classmethod
    def make(cls, request: LoadFunction, path: Path) -> "ProjectCopy":
        """Copy the project to `path`, with the overlay applied. Raises `LoadError` if it is too large."""
        entries = entries_to_copy(request)
        sizes = [entry.size for entry in entries if entry.kind is Kind.OWN_FILE]
        if len(sizes) >= MOST_OWN_FILES or sum(sizes) > _MOST_OWN_BYTES:
            raise LoadError(
                f"{request.root} is too large to copy, with over {MOST_OWN_FILES:,} files or {_MOST_OWN_BYTES >> 20} "
                "MB. Name its data in a .gitignore, or put a pyproject.toml at the root of the function's own project"
            )
        copy = cls(Path(request.root), path)
        try:
            copy._fill(entries, may_link=request.preparation.is_project_read_only)
            for file, text in request.overlay.items():
                copy.write(file, text, overlay.is_source(file, request))
            if request.side:
                copy._apply(request.side)
        except OSError as error:
            raise LoadError(f"{request.root} cannot be copied: {error}") from error
        return copy

    def write(self, file: str, text: str, is_source: bool) -> None:
        """Replace or add a file. Python source is written in the encoding that it declares."""
        encoding = "utf-8"
        path = self.path / file
        if is_source:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
            # The old bytecode would pass for this file's if the two were of one size, and written in one second.
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        _make_anew(path)
        path.write_text(text, encoding)

    def _apply(self, side: Side) -> None:
        for file in side.absent:
            (self.path / file).unlink(missing_ok=True)
        for file, content in side.data.items():
            _make_anew(self.path / file)
            (self.path / file).write_bytes(base64.b64decode(content))

    def with_copied_paths(self, text: str) -> str:
        """Make the paths in a text that lead into the project lead into the copy."""
        whole_root = rf"(?<![\w./-]){re.escape(str(self.root))}(?![\w.-])"
        return re.sub(whole_root, lambda _: str(self.path), text)

    def with_real_paths(self, text: str) -> str:
        return text.replace(str(self.path), str(self.root))

    def _fill(self, entries: list[Entry], may_link: bool) -> None:
        small = _small_ignored_files(entries, _ALLOWANCE_WITH_LINKS if may_link else _ALLOWANCE_WITHOUT_LINKS)
        self.path.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            source, destination = f"{self.root}/{entry.name}", f"{self.path}/{entry.name}"
            if entry.kind is Kind.FOLDER:
                os.mkdir(destination)
            elif entry.kind is Kind.LINKED_FOLDER:
                os.symlink(self._link_target(Path(source)), destination)
            elif (
                (entry.kind is Kind.IGNORED_DATABASE and entry.size <= _LARGEST_IGNORED_DATABASE_BYTES)
                or entry.kind is Kind.OWN_FILE
                or entry.name in small
            ):
                _copy_file(source, destination, entry)
            elif entry.kind is Kind.IGNORED_FILE and may_link:
                os.symlink(source, destination)
            else:
                make_placeholder(destination)

    def _link_target(self, folder: Path) -> Path:
        """A link that leads to another folder of the project must lead to that folder's copy."""
        real_folder = folder.resolve()
        if real_folder != folder and real_folder.is_relative_to(self.root):
            return self.path / real_folder.relative_to(self.root)
        return real_folder


def _make_anew(path: Path) -> None:
    """Put an empty file in place of what is there, which may be a link. An executable file stays so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    is_executable = os.access(path, os.X_OK)
    path.unlink(missing_ok=True)
    path.touch(0o777 if is_executable else 0o666, exist_ok=False)


def _small_ignored_files(entries: Iterable[Entry], allowance: _Allowance) -> set[str]:
    """Choose the ignored files to copy. Data comes in many files of one type, so the rarest of a folder go first."""
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        if entry.kind is Kind.IGNORED_FILE:
            folder, _, name = entry.name.rpartition("/")
            suffix = name.rpartition(".")[2] if "." in name else ""
            groups.setdefault((folder, suffix), []).append(entry)

    chosen: set[str] = set()
    bytes_left = allowance.size
    for group in sorted(groups.values(), key=lambda group: (len(group), sum(entry.size for entry in group))):
        if len(chosen) + len(group) > allowance.files:
            break
        for entry in group:
            if entry.size <= bytes_left:
                chosen.add(entry.name)
                bytes_left -= entry.size
    return chosen


def _copy_file(source: str, destination: str, entry: Entry) -> None:
    """The mode is given as the file is made, since the sandbox may refuse to change it."""
    assert entry.info
    with contextlib.ExitStack() as stack:
        try:
            reader = os.open(source, os.O_RDONLY)
        except OSError:  # the sandbox hides it
            make_placeholder(destination)
            return
        stack.callback(os.close, reader)
        writer = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.info.st_mode & 0o777 | 0o600)
        stack.callback(os.close, writer)
        while os.sendfile(writer, reader, None, _CHUNK_BYTES):
            pass
    if source.endswith(".py"):
        _copy_bytecode(source, destination, entry.info)


def _copy_bytecode(source: str, destination: str, source_info: os.stat_result) -> None:
    """Bring a module's bytecode along if it is valid, so that the copy need not be compiled.

    Bytecode names the time of its source. The sandbox may refuse to give the copy that time, so it names the copy's.
    """
    try:
        with open(importlib.util.cache_from_source(source), "rb") as file:
            header, code = file.read(_BYTECODE_HEADER.size), file.read()
    except OSError:
        return
    if header != _bytecode_header(source_info):
        return
    cached = importlib.util.cache_from_source(destination)
    with contextlib.suppress(OSError):  # PYTHONPYCACHEPREFIX may name a folder that the sandbox protects
        os.makedirs(os.path.dirname(cached), exist_ok=True)
        with open(cached, "wb") as file:
            file.write(_bytecode_header(os.stat(destination)) + code)


def _bytecode_header(source_info: os.stat_result) -> bytes:
    """The start of bytecode that is valid for a source file: see PEP 552."""
    time, size = int(source_info.st_mtime) & 0xFFFFFFFF, source_info.st_size & 0xFFFFFFFF
    return _BYTECODE_HEADER.pack(importlib.util.MAGIC_NUMBER, 0, time, size)

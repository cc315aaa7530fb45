"""Lists a project's files: its own, for finding tests, and all that a copy of it needs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from ..messages.loading import LoadFunction
from ..sqlite_files import is_database
from ..tool_folders import is_environment, is_tool_state

MOST_OWN_FILES = 30_000

_DATABASE_LOGS = ("-wal", "-shm", "-journal")
# Each entry of a copy is looked at after every call, so past this many, folders of ignored data are linked as a whole.
_MOST_ENTRIES_FOR_DATA = 4000
_MOST_IGNORED_SEEN = 200_000


class Kind(Enum):
    FOLDER = auto()
    LINKED_FOLDER = auto()
    """An environment, a link to a folder, or a folder of ignored data. What it holds is not listed."""
    LEFT_OUT_FOLDER = auto()
    """A folder of ignored data that is past all limits, and may not be linked."""
    OWN_FILE = auto()
    IGNORED_FILE = auto()
    IGNORED_DATABASE = auto()
    """A SQLite file, or one of its logs."""


@dataclass(frozen=True)
class Entry:
    name: str
    """Its path from the project's root."""
    kind: Kind
    info: os.stat_result | None = None
    """Given for a file."""

    @property
    def size(self) -> int:
        return self.info.st_size if self.info else 0


def project_files(request: LoadFunction) -> list[Path]:
    """Return the project's own files, up to a limit. Those that git ignores and those of environments are left out."""
    entries = _Listing(request, with_ignored=False).entries()
    return [Path(request.root, entry.name) for entry in entries if entry.kind is Kind.OWN_FILE]


def entries_to_copy(request: LoadFunction) -> list[Entry]:
    """Return all that is in the project, with each folder before its contents. It stops at `MOST_OWN_FILES`."""
    return _Listing(request, with_ignored=True).entries()


class _Listing:
    def __init__(self, request: LoadFunction, with_ignored: bool) -> None:
        self._root = request.root
        self._with_ignored = with_ignored
        self._may_link = request.preparation.is_project_read_only
        # These are never linked, since writing a changed file through the link would change the real project.
        self._changed_folders = {str(folder) for file in request.overlay for folder in Path(file).parents}
        # An ignored folder that holds the function is the user's work all the same, with its tests.
        self._ignored = set(request.preparation.ignored) - self._changed_folders
        self._own_files_left = MOST_OWN_FILES
        self._ignored_files_left = _MOST_IGNORED_SEEN

    def entries(self) -> list[Entry]:
        entries = list(self._contents("", is_in_ignored=False))
        return self._with_large_folders_linked(entries) if self._may_link else entries

    def _contents(self, folder: str, is_in_ignored: bool) -> Iterator[Entry]:
        prefix = f"{folder}/" if folder else ""
        for child in _scan(os.path.join(self._root, folder)):
            name = prefix + child.name
            is_ignored = is_in_ignored or name in self._ignored
            if not self._own_files_left:
                return
            if is_ignored and not self._with_ignored:
                continue
            try:
                if child.is_file():
                    yield self._file(child, name, is_ignored)
                elif child.is_dir() and not is_tool_state(child.name):
                    yield from self._folder(child, name, is_ignored)
            except OSError:  # the sandbox hides it, or it has just been removed
                continue

    def _file(self, file: os.DirEntry[str], name: str, is_ignored: bool) -> Entry:
        info = file.stat()
        if not is_ignored:
            self._own_files_left -= 1
            return Entry(name, Kind.OWN_FILE, info)
        self._ignored_files_left -= 1
        if name.endswith(_DATABASE_LOGS) or is_database(file.path, info.st_size):
            return Entry(name, Kind.IGNORED_DATABASE, info)
        return Entry(name, Kind.IGNORED_FILE, info)

    def _folder(self, folder: os.DirEntry[str], name: str, is_ignored: bool) -> list[Entry]:
        link = [Entry(name, Kind.LINKED_FOLDER)]
        if name in self._changed_folders:
            return [Entry(name, Kind.FOLDER), *self._contents(name, is_ignored)]
        if folder.is_symlink() or is_environment(Path(folder.path)):
            return link
        if is_ignored and self._ignored_files_left <= 0:
            return link if self._may_link else [Entry(name, Kind.LEFT_OUT_FOLDER)]
        return [Entry(name, Kind.FOLDER), *self._contents(name, is_ignored)]

    def _with_large_folders_linked(self, entries: list[Entry]) -> list[Entry]:
        """Nothing can be saved in a linked folder. So the outer and the smaller ones stay real, while there is room."""
        linkable = _folders_around(entry for entry in entries if entry.kind is Kind.IGNORED_FILE)
        if not linkable:
            return entries
        linkable -= self._changed_folders | _folders_around(filter(self._must_be_copied, entries))
        sizes = Counter(_parent(entry.name) for entry in entries if entry.kind is not Kind.OWN_FILE)

        linked = set()
        room = _MOST_ENTRIES_FOR_DATA
        for folder in sorted(linkable, key=lambda folder: (folder.count("/"), sizes[folder], folder)):
            if _parent(folder) in linked or sizes[folder] > room // 2:  # half is kept for those further in
                linked.add(folder)
            else:
                room -= sizes[folder]

        kept = []
        hidden = set(linked)
        for entry in entries:
            if _parent(entry.name) in hidden:
                hidden.add(entry.name)
            else:
                kept.append(Entry(entry.name, Kind.LINKED_FOLDER) if entry.name in linked else entry)
        return kept

    def _must_be_copied(self, entry: Entry) -> bool:
        """Code would find the real project from its own path, and a database is written to even by reading it."""
        if entry.kind is Kind.OWN_FILE:
            return entry.name.endswith(".py") or is_database(os.path.join(self._root, entry.name), entry.size)
        return entry.kind is Kind.IGNORED_DATABASE


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _folders_around(entries: Iterable[Entry]) -> set[str]:
    """The folders that hold any of these entries, at any depth."""
    folders = set()
    for entry in entries:
        folder = _parent(entry.name)
        while folder and folder not in folders:
            folders.add(folder)
            folder = _parent(folder)
    return folders


def _scan(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as children:
            return sorted(children, key=lambda child: child.name)
    except OSError:
        return []

"""Records the files that a corpus may depend on, to tell later whether it still holds. Everything here blocks.

skyd cannot see every file that code looks at: C code and child processes open files unseen, and code may act on a
folder's listing or on a file's absence. So the footprint is all of the project, whether git ignores it or not, and any
change to it counts. The one exception is the file in which the user writes the rewrite: see `is_only_a_rewrite`.
"""

import fnmatch
import os
import re
import stat
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.execution.stamps import Stamp, Stamps, stamps_of
from skyd_daemon.runner.tool_folders import is_environment, is_tool_state

_MOST_PATHS = 100_000
_EDITOR_FILE = re.compile(r"\..*\.sw[a-p]|.*~|\.#.*|#.*#|\.idea|\.vscode")
_FOLDER = Stamp(0, 0, 0)
"""A folder counts only by what is in it, since editors come and go there with their own files."""

_SECOND_NS = 10**9
# Two writes within one tick of the file system's clock may leave the same stamp.
_TICK_NS = 20 * 10**6
_COARSE_TICK_NS = 2 * _SECOND_NS

_LOADED_BY_NAME = ("test_*.py", "*_test.py", "tests.py", "conftest.py", "__*__.py", "*customize.py", "manage.py")
_SETTINGS_SUFFIXES = (".toml", ".cfg", ".ini", ".yaml", ".yml", ".json", ".sh", "Makefile")
_LOADS_MODULES = re.compile(rb"import_module|__import__|spec_from_file|FileLoader|runpy|pkgutil|\bexec\(")
_LARGEST_SEARCHED_BYTES = 4 << 20


class Footprint(Struct, frozen=True):
    """The stamps of everything in some `trees`, and of some single `paths`."""

    trees: list[str]
    paths: list[str]
    hidden: list[str]
    """Folders that the code cannot see, such as the daemon's own."""
    stamps: Stamps
    taken_ns: int

    @classmethod
    def take(cls, trees: list[str], paths: list[str], hidden: list[str]) -> "Footprint | None":
        """Call this before any of the files is read. None if there are too many, or if a change could go unnoticed."""
        stamps = _stamps_within(trees, hidden)
        if stamps is None:
            return None
        stamps |= stamps_of(paths)
        now = time.time_ns()
        times = [stamp.changed_ns for stamp in stamps.values() if stamp]
        if any(changed % _SECOND_NS == 0 and abs(now - changed) < _COARSE_TICK_NS for changed in times):
            return None
        if any(abs(now - changed) < _TICK_NS for changed in times):
            time.sleep(_TICK_NS / _SECOND_NS)
        return cls(trees, paths, hidden, stamps, now)

    def including(self, paths: Iterable[str]) -> "Footprint | None":
        """Add paths that the code turned out to use. None if one of them has changed since the footprint was taken."""
        new = stamps_of(set(paths) - self.stamps.keys())
        if any(stamp and stamp.changed_ns > self.taken_ns - _TICK_NS for stamp in new.values()):
            return None
        return replace(self, paths=[*self.paths, *new], stamps=self.stamps | new)

    def changed_paths(self) -> set[str] | None:
        """Return what has been changed, added or removed. None if there are now too many files to tell."""
        stamps = _stamps_within(self.trees, self.hidden)
        if stamps is None:
            return None
        stamps |= stamps_of(self.paths)
        return {path for path, _ in stamps.items() ^ self.stamps.items()}

    def is_only_a_rewrite(self, path: str, function_name: str, imported: Collection[str], options: bytes) -> bool:
        """Whether a file is a version of the function that nothing uses, so that editing it changes no answer.

        `imported` are the files that the original is known to use. `options` is the code in the user's request.
        """
        if not path.endswith(".py") or path in imported or _is_loaded_by_name(path):
            return False
        if not re.search(rb"\bdef\s+%s\b" % re.escape(function_name.encode()), _content(path)):
            return False
        module = os.fsencode(Path(path).stem)
        if _names_module(options, module) or _LOADS_MODULES.search(options):
            return False
        for other in self.stamps.keys() - {path}:
            if other.endswith(".py"):
                code = _content(other)
                may_run = other in imported or _is_loaded_by_name(other)
                if _names_module(code, module) or (may_run and _LOADS_MODULES.search(code)):
                    return False
            elif other.endswith(_SETTINGS_SUFFIXES) and re.search(rb"\b%s\b" % re.escape(module), _content(other)):
                return False
        return True


def _stamps_within(trees: list[str], hidden: list[str]) -> Stamps | None:
    stamps: Stamps = {}
    entered: set[tuple[int, int]] = set()  # links may lead in a circle
    paths = list(trees)
    for path in paths:  # the list grows meanwhile
        if len(paths) > _MOST_PATHS:
            return None
        try:
            status = os.stat(path)
        except OSError:
            stamps[path] = None
            continue
        if not stat.S_ISDIR(status.st_mode):
            stamps[path] = Stamp(status.st_ino, status.st_size, status.st_ctime_ns)
            continue
        stamps[path] = _FOLDER
        if path not in hidden and (status.st_dev, status.st_ino) not in entered:
            entered.add((status.st_dev, status.st_ino))
            paths += _own_entries(path, is_tree=path in trees)
    return stamps


def _own_entries(folder: str, is_tree: bool) -> list[str]:
    """What is in a folder, without what tools keep there. An environment's packages count as the interpreter's."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    if not is_tree and is_environment(Path(folder)):
        return []
    own = [name for name in names if not is_tool_state(name) and not _EDITOR_FILE.fullmatch(name)]
    return [os.path.join(folder, name) for name in own]


def _is_loaded_by_name(path: str) -> bool:
    """Whether Python or a test runner may load a file that no code names."""
    return any(fnmatch.fnmatch(os.path.basename(path), pattern) for pattern in _LOADED_BY_NAME)


def _names_module(code: bytes, module: bytes) -> bool:
    """Whether code has the name in an import, before a dot or at the end of a string, rather than as a mere word."""
    if module not in code:
        return False
    forms = (rb"\bimport\s*\([^)]*\b%s\b", rb"\b(import|from)\b(.|\\\n)*\b%s\b", rb"\b%s\.\w", rb"\b%s\\?['\":]")
    return any(re.search(form % re.escape(module), code) for form in forms)


def _content(path: str) -> bytes:
    """The start of a file. Nothing for one that cannot be read, or that is not a regular file."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(_LARGEST_SEARCHED_BYTES)
    except OSError:
        return b""

"""Records which files an evaluator reads, since its scores depend on them.

An audit hook would see more, but it slows such calls as `id`, and an evaluator may be timing those.
"""

import builtins
import contextlib
import io
import os
import sys
from typing import Any

from ..user_code import RUNNER_FOLDER, is_within

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/run")
_IGNORED_FOLDERS = (*_SYSTEM_FOLDERS, *map(os.path.realpath, (sys.prefix, sys.base_prefix, RUNNER_FOLDER)))

_opened_paths: set[str] = set()
_loaded_modules: set[str] = set()


class _RecordingOpen:
    """Stands in for `open`. It is an object because a function, unlike `open`, would become a method in a class."""

    def __init__(self) -> None:
        self._real_open = io.open

    def __call__(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        opened = self._real_open(file, mode, *arguments, **options)
        if "r" in mode and not isinstance(file, int):
            with contextlib.suppress(OSError):  # the working folder is gone
                _record(os.path.abspath(os.fsdecode(file)))
        return opened

    def __reduce__(self) -> str:
        """Pickle it by name, as the real one is."""
        return "open"


def _record(path: str) -> None:
    # The subject reads /proc after every job, under a new name each time, and each later job would inherit those.
    if not path.startswith("/proc/"):
        _opened_paths.add(path)


def watch() -> None:
    """Start recording, in this process and its later forks."""
    stand_in: Any = _RecordingOpen()
    stand_in.__module__ = "builtins"
    builtins.open = io.open = stand_in


def note_loaded() -> None:
    """Call this once the evaluator is loaded. A module that is imported later counts as a file that was read."""
    _loaded_modules.update(sys.modules)


def files_read(scratch_folders: list[str]) -> list[str]:
    """Return the real paths of the files read so far, other than the system's, Python's and those in scratch."""
    ignored_folders = [*_IGNORED_FOLDERS, *map(os.path.realpath, scratch_folders)]
    files = []
    for path in sorted({os.path.realpath(opened) for opened in (*_opened_paths, *_imported_since_loading())}):
        is_installed_package = f"-packages{os.sep}" in path
        if not is_installed_package and not any(is_within(path, folder) for folder in ignored_folders):
            files.append(path)
    return files


def _imported_since_loading() -> list[str]:
    """A library may have a thousand modules, so Python's own folders are left out before any path is resolved."""
    modules = [sys.modules.get(name) for name in sys.modules.keys() - _loaded_modules]
    paths = [getattr(module, "__dict__", {}).get("__file__") for module in modules]
    pythons = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    return [path for path in paths if isinstance(path, str) and not path.startswith(pythons)]

"""Imports a library that was installed without bytecode, as uv installs them, from the daemon's cache.

No sandbox may write bytecode, since one candidate could then change what a later one imports. So a runner only reads
the cache, and reports each file that it had to compile. `execution/bytecode.py` compiles those from their source.
"""

import mmap
import os
import sys
from importlib import machinery
from typing import Any

from .user_code import is_within

_compiled = mmap.mmap(-1, 1 << 18)
"""Paths, a line each. All the runner's forks share this memory, which unlike a file they cannot close or trip over."""


def use_cache(folder: str, libraries: list[str]) -> None:
    """From now on, let the modules in the folders of `libraries` have their bytecode in `folder`."""

    class CachedSourceFileLoader(machinery.SourceFileLoader):
        def get_data(self, path: str) -> bytes:
            try:
                return super().get_data(path)
            except FileNotFoundError:
                if not path.endswith(".pyc"):
                    raise
            return super().get_data(cached_path(folder, self.path))  # Python checks it against the source

        def source_to_code(self, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
            _note_compiled(self.path)
            return super().source_to_code(*arguments, **options)

    def finder_for(path: str) -> machinery.FileFinder:
        if not (any(is_within(path, library) for library in libraries) and os.path.isdir(path)):
            raise ImportError("not a library's folder")
        return machinery.FileFinder(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (CachedSourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()


def cached_path(folder: str, source: str) -> str:
    return f"{folder}{source}c"


def _note_compiled(path: str) -> None:
    line, start = os.fsencode(path) + b"\n", _compiled.find(b"\0", 0)
    if 0 <= start < len(_compiled) - len(line):
        _compiled[start : start + len(line)] = line


def take_compiled() -> list[str]:
    """Return the files that have been compiled since the last call, in this process or its forks."""
    lines = _compiled[: _compiled.find(b"\0", 0)]
    _compiled.madvise(mmap.MADV_REMOVE)  # all of it is cleared, or a job could leave a message there for the next
    return lines.decode("utf-8", "replace").splitlines()

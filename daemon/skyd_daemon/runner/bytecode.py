"""Imports a library that was installed without bytecode, as uv installs them, from the daemon's cache.

No sandbox may write bytecode, since one candidate could then change what a later one imports. So a runner only reads
the cache, and reports each file that it had to compile. `execution/bytecode.py` compiles those from their source.

Each Python that an evaluator starts may import this module, so it imports nothing else of the runner's.
"""

import mmap
import os
import sys
import warnings
from collections.abc import Callable
from importlib import machinery

_compiled = mmap.mmap(-1, 1 << 18)
"""Paths, a line each. All the runner's forks share this memory, which unlike a file they cannot close or trip over."""


def note_compiled(path: str) -> None:
    line, start = os.fsencode(path) + b"\n", _compiled.find(b"\0", 0)
    if 0 <= start < len(_compiled) - len(line):
        _compiled[start : start + len(line)] = line


class CachedSourceFileLoader(machinery.SourceFileLoader):
    """Loads the modules in the folders of `libraries`. One that has no bytecode of its own may have it in `folder`."""

    folder: str
    libraries: list[str]
    report: Callable[[str], None]

    def get_data(self, path: str) -> bytes:
        try:
            return super().get_data(path)
        except FileNotFoundError:
            if not path.endswith(".pyc") or sys.flags.optimize:  # the cache has no optimised bytecode
                raise
        return super().get_data(cached_path(self.folder, self.path))  # Python checks it against the source

    def source_to_code(self, *arguments: object, **options: object) -> object:  # type: ignore[override]
        CachedSourceFileLoader.report(self.path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # or the first import would differ from those that find the bytecode
            return super().source_to_code(*arguments, **options)  # type: ignore[arg-type]


def use_cache(folder: str, libraries: list[str], report: Callable[[str], None] = note_compiled) -> None:
    loader = CachedSourceFileLoader
    loader.folder, loader.libraries, loader.report = folder, libraries, report
    sys.path_hooks.insert(0, _finder_for)
    sys.path_importer_cache.clear()


def _finder_for(path: str) -> machinery.FileFinder:
    is_library = any((path + os.sep).startswith(folder + os.sep) for folder in CachedSourceFileLoader.libraries)
    if not (is_library and os.path.isdir(path)):
        raise ImportError("not a library's folder")
    return machinery.FileFinder(
        path,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (CachedSourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def cached_path(folder: str, source: str) -> str:
    return f"{folder}{source}c"


def take_compiled() -> list[str]:
    """Return the files that have been compiled since the last call, in this process or its forks."""
    lines = _compiled[: _compiled.find(b"\0", 0)]
    _compiled.madvise(mmap.MADV_REMOVE)  # all of it is cleared, or a job could leave a message there for the next
    return lines.decode("utf-8", "replace").splitlines()

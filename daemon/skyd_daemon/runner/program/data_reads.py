"""Notes which files an evaluator opens to read, since its scores depend on them.

An audit hook would see more, but it slows such calls as `id`, and an evaluator may be timing those.
"""

import builtins
import contextlib
import io
import os
import sys
from typing import Any

from ..user_code import RUNNER_FOLDER, is_within

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/run")

_opened: set[str] = set()


class _Open:
    """Stands in for `open`. Unlike a function, and like the real one, it does not become a method in a class."""

    def __init__(self) -> None:
        self._real = io.open

    def __call__(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        opened = self._real(file, mode, *arguments, **options)
        if "r" in mode and not isinstance(file, int):
            with contextlib.suppress(OSError):  # the working folder is gone
                _opened.add(os.path.abspath(os.fsdecode(file)))
        return opened

    def __reduce__(self) -> str:
        return "open"


def watch() -> None:
    stand_in: Any = _Open()
    stand_in.__module__ = "builtins"
    builtins.open = io.open = stand_in


def files_read(scratch: list[str]) -> list[str]:
    """By their real paths, less the system's, the interpreter's and those in `scratch` folders."""
    foreign = [os.path.realpath(each) for each in (*scratch, sys.prefix, sys.base_prefix, RUNNER_FOLDER)]
    paths = set(map(os.path.realpath, _opened))
    return sorted(
        path
        for path in paths
        if f"-packages{os.sep}" not in path and not any(is_within(path, folder) for folder in (*_SYSTEM, *foreign))
    )

"""Tells whether files have changed, without reading them. Everything here blocks."""

import os
from collections.abc import Iterable
from typing import NamedTuple


class Stamp(NamedTuple):
    """Any write to a file gives it a new stamp. So does adding an entry to a folder, or removing one."""

    inode: int
    size: int
    changed_ns: int
    """The time of its last change, which unlike its modification time cannot be set back."""


Stamps = dict[str, Stamp | None]
"""By path. None stands for a path at which there is nothing."""


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_ino, status.st_size, status.st_ctime_ns)


def stamps_of(paths: Iterable[str]) -> Stamps:
    return {path: stamp_of(path) for path in paths}

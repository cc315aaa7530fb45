"""Gives an evaluator a working folder that reads like the client's, which the sandbox does not let it write to.

The *mirror* is a scratch folder full of links to the client's files. A relative path then reads what it would read if
the evaluator were run by hand, and new files land in scratch.
"""

import os
import re
import shutil
import tempfile
from collections import deque
from pathlib import Path

_MOST_LINKS = 1000
_LINKED_WHOLE = re.compile(r"\.|(__pycache__|node_modules|venv)$")


def enter_mirror_of(folder: Path) -> None:
    """Make a mirror of a folder within the current one, which is scratch, and move into it."""
    mirror = Path(tempfile.mkdtemp())
    for neighbour in _entries(folder.parent):  # for paths that start with `..`
        Path(neighbour.name).symlink_to(neighbour)

    # A recursive search does not follow links. So subfolders are mirrored too, the nearest first, while that is cheap.
    pending = deque(_entries(folder))
    links_left = _MOST_LINKS
    while pending:
        source = pending.popleft()
        destination = mirror / source.relative_to(folder)
        if source.is_dir() and not source.is_symlink() and not _LINKED_WHOLE.match(source.name):
            contents = _entries(source)
            if len(contents) < links_left:
                destination.mkdir()
                pending += contents
                links_left -= len(contents)
                continue
        destination.symlink_to(source)
    os.chdir(mirror)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def copy_contents(folder: str, destination: str) -> None:
    """Copy a mirror for one job. The destination exists, and may lie within the folder.

    `shutil.copytree` will not do, since it sets modes and times afterwards, which the strict sandbox refuses.
    """
    for entry in os.scandir(folder):
        copy = os.path.join(destination, entry.name)
        if entry.is_symlink():
            os.symlink(os.readlink(entry), copy)
        elif entry.is_file():
            Path(copy).touch(entry.stat().st_mode)
            shutil.copyfile(entry, copy)
        elif entry.is_dir() and entry.path != destination:
            os.mkdir(copy)
            copy_contents(entry.path, copy)

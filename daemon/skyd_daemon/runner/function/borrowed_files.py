"""Copies into the work folder those of the project's files that the original looks for there, such as its `.env`.

Without them, code that falls back on a default would be judged under settings that its user does not have.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from ..sqlite_files import HEADER
from ..user_code import is_within

_LARGEST_COPY_BYTES = 5 << 20
_stat = os.stat  # `effects/access.py` hooks this, and the hook asks for a source


class BorrowedFiles:
    """The project's files and folders that are to appear in the work folder, under the relative paths in `names`.

    Each is looked for beside the module at `path`, and then in each folder above it, up to the project's `root`.
    """

    def __init__(self, root: str, path: str, names: Sequence[str]) -> None:
        self._search_folders = [str(folder) for folder in Path(path).parents if is_within(str(folder), root)]
        self.sources: dict[str, str] = {}
        """For each name that was found, its path in the project."""
        for name in names:
            source = self.source_of(name)
            if source:
                self.sources[name] = source

    def source_of(self, name: str) -> str | None:
        """The path of the project's file or folder with this name, or None if it has none."""
        for folder in self._search_folders:
            path = os.path.join(folder, name)
            with contextlib.suppress(OSError, ValueError):
                if stat.S_IFMT(_stat(path).st_mode) in (stat.S_IFDIR, stat.S_IFREG):
                    return path
        return None

    def put_in(self, work_folder: str) -> None:
        """Copy the files in. A folder or a large file is linked instead, so the sandbox refuses writes to it."""
        for name, source in sorted(self.sources.items()):
            destination = Path(work_folder, name)
            if destination.exists():  # it lies in a folder that has been linked already
                continue
            if os.path.isfile(source) and not _may_borrow(source):
                continue
            destination.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isdir(source) or os.path.getsize(source) > _LARGEST_COPY_BYTES:
                destination.symlink_to(source)
            else:
                shutil.copyfile(source, destination)


def _may_borrow(path: str) -> bool:
    """A developer's own database is left out, and so is a file that cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(len(HEADER)) != HEADER
    except OSError:
        return False

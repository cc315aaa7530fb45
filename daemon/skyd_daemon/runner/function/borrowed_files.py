"""Puts into the work folder those of the project's files that the original looks for there, such as its `.env`.

Without them, code that falls back on a default would be judged under settings that its user does not have.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..user_code import is_within
from ..values import databases

_LARGEST_COPY = 5 << 20


class BorrowedFiles:
    """A file is sought beside the module at `path`, and then above it, up to the project's `root`."""

    def __init__(self, root: str, path: str, names: Sequence[str]) -> None:
        self._folders = [str(each) for each in Path(path).parents if is_within(str(each), root)]
        self.sources = {name: source for name in names if (source := self.source_of(name))}

    def source_of(self, name: str) -> str | None:
        """None if the project has no such file or folder."""
        places = (os.path.join(folder, name) for folder in self._folders)
        return next((each for each in places if os.path.isdir(each) or os.path.isfile(each)), None)

    def put_in(self, work: str) -> None:
        """A folder or a large file is a link, and so cannot be written to. A developer's database is left out."""
        for name, source in sorted(self.sources.items()):
            place = Path(work, name)
            is_in_linked_folder = place.exists()
            if is_in_linked_folder or (os.path.isfile(source) and _is_database(source)):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isdir(source) or os.path.getsize(source) > _LARGEST_COPY:
                place.symlink_to(source)
            else:
                shutil.copyfile(source, place)


def _is_database(path: str) -> bool:
    """Or a file that cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(len(databases.HEADER)) == databases.HEADER
    except OSError:
        return True

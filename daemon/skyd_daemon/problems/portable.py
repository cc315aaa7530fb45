"""What the kinds of problem share in order to run on a cluster, where their files lie under other paths."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from skyd_protocol.errors import BadProblem

WRONG_PATH_HINT = (
    "A worker has the project under another path. Name its files from the working folder, or from `__file__`."
)


def contains_home(folder: Path) -> bool:
    """Whether it is the home folder or above, and so far too much to send."""
    return Path.home().resolve().is_relative_to(folder.resolve())


def folder_to_send(project: Path, folder: Path) -> Path:
    """The project around a problem's folder. A home folder may be under git, which does not make it a project."""
    if contains_home(folder):
        raise BadProblem(f"The problem lies in {folder}, all of which would go to the cluster. Move it into a folder.")
    return folder if contains_home(project) else project


def python_on_worker(named: str | None) -> str:
    """The interpreter that the user named if this machine has it too, or else the worker's own."""
    if named and os.path.exists(named):
        return named
    return sys.executable


class PathMap:
    """Translates paths for a worker, which has a copy of each of the daemon's `roots` at its old path under `tree`."""

    def __init__(self, roots: Sequence[str], tree: Path) -> None:
        self._tree = str(tree)
        any_root = "|".join(map(re.escape, roots)) or "(?!)"
        self._start_of_root = re.compile(rf"(?<![\w./-])(?=(?:{any_root})(?![\w.-]))")

    def to_worker(self, text: str) -> str:
        """The text, with each path under a root pointing at the copy."""
        return self._start_of_root.sub(lambda _: self._tree, text)

    def copied_folder(self, folder: str | None) -> str | None:
        """The copy of a folder, or None if it was not sent."""
        copy = self.to_worker(folder or "")
        if copy.startswith(self._tree) and os.path.isdir(copy):
            return copy
        return None

    def to_daemon(self, text: str) -> str:
        """A message with the daemon's paths. If it is about one of those being missing here, it says why."""
        translated = text.replace(self._tree, "")
        if "No such file" in text and self._start_of_root.search(text):
            return f"{translated}\n{WRONG_PATH_HINT}"
        return translated

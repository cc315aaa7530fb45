"""Finds the data that a program's score depends on, so that a search can tell when it changes. All of it blocks."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import files

_MOST_FILES = 1000
_FILE_NAME = re.compile(r"""(?<=["'/])(?!/)[\w./-]{1,200}\.\w{1,20}(?=["'\s])""")
# A key may be replaced in the middle of a search, and a cache or a log comes and goes.
_NOT_DATA = re.compile(r"/\.cache/|/\.[^/]*$|(secrets?|credentials?|/token)\.\w+$|\.(env|log|pyc)$", re.IGNORECASE)
# A file's time comes from a clock that may lag by a tick.
_TICK_SECONDS = 0.02


def named_in(scripts: Iterable[Path], folder: Path) -> list[Path]:
    """The folder's files that these scripts name. Another program, or a library in C, may read them unseen."""
    names: set[Path] = set()
    for script in scripts:
        names.update(map(Path, _FILE_NAME.findall(script.read_text("utf-8", "replace"))))
    # A path may have been joined from parts, so each name is sought one folder down too.
    subfolders = glob.glob(os.path.join(glob.escape(str(folder)), "*", ""))
    places = [folder, *map(Path, subfolders)]
    guesses = [place / name for name in sorted(names) if name.suffix != ".py" for place in places]
    existing = [path.resolve() for path in guesses if os.path.isfile(path)]
    return list(dict.fromkeys(existing))[:_MOST_FILES]


def within(paths: Iterable[Path]) -> list[Path]:
    """The first thousand files among these paths, and in those that are folders."""
    return list(itertools.islice(_files_within(paths), _MOST_FILES))


def _files_within(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from filter(Path.is_file, itertools.chain([path], path.rglob("*")))


class DataFiles:
    """The data of one problem."""

    def __init__(self, sandbox: Sandbox, known: Iterable[Path]) -> None:
        self._sandbox = sandbox
        self.known = [path for path in known if not sandbox.may_write(path)]
        """The files that every evaluation is taken to read. One that the scoring code may write could be its output."""
        self._outputs: set[Path] = set()

    def hashes(self, opened: Iterable[str], since: float) -> dict[str, str]:
        """The hashes of the data of an evaluation that began at this Unix time. What it wrote itself is no data."""
        paths = [path for path in (*self.known, *map(Path, opened)) if not _NOT_DATA.search(str(path))]
        for path in filter(self._sandbox.may_write, paths):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime >= since - _TICK_SECONDS:
                    self._outputs.add(path)
        inputs = [path for path in paths if path not in self._outputs]
        return files.hashes(inputs[:_MOST_FILES])

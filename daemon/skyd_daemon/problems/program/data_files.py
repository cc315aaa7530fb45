"""Finds the data on which a program's score depends, so that a search can tell when that has changed."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import files

_MOST_FILES = 1000
_FILE_NAME = re.compile(r"""(?<=["'/])(?!/)[\w./-]{1,200}\.\w{1,20}(?=["'\s])""")
# A key may be replaced in the middle of a search, and a cache or a log comes and goes.
_NOT_DATA = re.compile(r"/\.cache/|/\.[^/]*$|(secrets?|credentials?|/token)\.\w+$|\.(env|log|pyc)$", re.IGNORECASE)
# A file's time comes from a clock that may lag by a tick.
_TICK_SECONDS = 0.02


def named_in(code: Iterable[Path], folder: Path) -> list[Path]:
    """The folder's files that the scoring code names. Another program, or a library in C, may be what reads them."""
    named = {Path(name) for each in code for name in _FILE_NAME.findall(each.read_text("utf-8", "replace"))}
    # A path may have been joined from parts, so it is sought one folder down too.
    places = [folder, *map(Path, glob.glob(os.path.join(glob.escape(str(folder)), "*", "")))]
    found = (place / name for name in sorted(named) for place in places if name.suffix != ".py")
    return list(dict.fromkeys(each.resolve() for each in found if os.path.isfile(each)))[:_MOST_FILES]


def within(paths: Iterable[Path]) -> list[Path]:
    """The first thousand files among these, and in those that are folders."""
    found = (each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
    return list(itertools.islice(found, _MOST_FILES))


class DataFiles:
    """`known` are those that every evaluation is taken to read."""

    def __init__(self, sandbox: Sandbox, known: Iterable[Path]) -> None:
        self._sandbox = sandbox
        # Where the scoring code may write, a file that it names may be its output.
        self.known = [each for each in known if not sandbox.may_write(each)]
        self._outputs: set[Path] = set()

    def hashes(self, opened: Iterable[str], since: float) -> dict[str, str]:
        """For an evaluation that began at this Unix time. What it has written itself is no data. It blocks."""
        paths = [each for each in (*self.known, *map(Path, opened)) if not _NOT_DATA.search(str(each))]
        for path in filter(self._sandbox.may_write, paths):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime >= since - _TICK_SECONDS:
                    self._outputs.add(path)
        return files.hashes([each for each in paths if each not in self._outputs][:_MOST_FILES])

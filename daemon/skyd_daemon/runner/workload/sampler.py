"""Has py-spy sample a command's stacks from outside, so that nothing is installed in the user's Python.

py-spy does not say whether a thread was running. So one copy of it samples all threads, and one only those that run.
Only one of them can pause the command while it reads a stack. That is the second, since a stack that changes meanwhile
is misread or dropped, and that of a waiting thread does not change.
"""

import contextlib
import json
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..errors import LoadError

RATE = 150
"""Samples a second."""
_OPTIONS = ("record", "--subprocesses", "--full-filenames", "--format=speedscope", f"--rate={RATE}")
_WITH_IDLE = ("--idle", "--nonblocking")
_ENDING_SECONDS = 1
_WRITING_SECONDS = 60


class Frame(NamedTuple):
    path: str
    line: int
    name: str


class Thread(NamedTuple):
    process: str
    name: str


Counts = Counter[tuple[Thread, tuple[Frame, ...]]]
"""How often each stack was seen in each thread. A stack's outermost frame comes first."""


class Sampler:
    def __init__(self, profiler: str, pid: int, output: Path, with_idle: bool) -> None:
        self._output = output
        self._log = output.with_suffix(".log")
        command = [profiler, *_OPTIONS, f"--pid={pid}", f"--output={output}", *(_WITH_IDLE if with_idle else ())]
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={})

    def finish(self) -> Counts:
        """Call this once the command has ended."""
        try:
            self._process.wait(_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.kill(self._process.pid, signal.SIGINT)
                self._process.wait(_WRITING_SECONDS)
        if self._output.exists():
            return _counts_in(self._output)
        if "ermission" in self._log.read_text(errors="replace"):
            raise LoadError("this machine does not let py-spy trace another process")
        return Counter()  # the command has ended before any sample was taken


def _counts_in(path: Path) -> Counts:
    """The file is in the format of speedscope, with a profile for each thread."""
    recording = json.loads(path.read_bytes())
    frames = [Frame(each["file"] or "", each["line"] or 0, each["name"]) for each in recording["shared"]["frames"]]
    counts: Counts = Counter()
    for profile in recording["profiles"]:
        thread = Thread(profile["name"].partition(" Thread")[0], profile["name"])
        for indexes, count in Counter(map(tuple, profile["samples"])).items():
            counts[thread, tuple(frames[index] for index in indexes if frames[index].path)] += count
    return counts

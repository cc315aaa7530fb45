"""Has py-spy sample a command's stacks from outside, so that nothing is installed in the user's Python.

py-spy does not say whether a thread was running. So one copy of it samples all threads, and one only those that run.
Only one of them can pause the command while it reads a stack. That is the second, since a stack that changes meanwhile
is misread or dropped, and that of a waiting thread does not change.

py-spy takes a tenth of a second to attach, and ends with the Python that it was given. So each Python that the command
starts is held until it has two copies of its own. They also follow the processes that it starts in turn.
"""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..errors import LoadError
from .names import WAITING_FOLDER

RATE = 150
"""Samples a second."""
_OPTIONS = ("record", "--subprocesses", "--full-filenames", "--format=speedscope", f"--rate={RATE}")
_WITH_IDLE = ("--idle", "--nonblocking")
_ATTACHED = b"Sampling process"
_ATTACHING_SECONDS = 5
_POLLING_SECONDS = 0.002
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


class Samplers:
    """All the copies of py-spy for one run. `notes` is a folder that the command can write to."""

    def __init__(self, profiler: str, notes: Path) -> None:
        self._profiler = profiler
        self._notes = notes
        self._waiting = notes / WAITING_FOLDER
        self._waiting.mkdir()
        self._pairs: list[_Pair] = []
        self.held_seconds = 0.0
        """For how long they have kept the command waiting."""

    def attach_to_waiting(self) -> None:
        for request in self._waiting.iterdir():
            pid = int(request.name)
            ancestors = _ancestors_of(pid)
            if not any(pair.pid in ancestors for pair in self._pairs):
                began = time.perf_counter()
                self._attach(pid)
                self.held_seconds += time.perf_counter() - began
            request.unlink()

    def finish(self) -> tuple[Counts, Counts]:
        """Return the samples of all threads, and of those that ran. Call this once the command has ended."""
        everything: Counts = Counter()
        running: Counts = Counter()
        for pair in self._pairs:
            everything += pair.of_all.finish()
            running += pair.of_running.finish()
        return everything, running

    def _attach(self, pid: int) -> None:
        for earlier in self._pairs:
            if earlier.pid == pid:  # it has called `exec`, which py-spy cannot follow
                earlier.of_all.stop()
                earlier.of_running.stop()
        number = len(self._pairs)
        of_all = _Sampler(self._profiler, pid, self._notes / f"all-{number}.json", with_idle=True)
        of_running = _Sampler(self._profiler, pid, self._notes / f"running-{number}.json", with_idle=False)
        self._pairs.append(_Pair(pid, of_all, of_running))
        of_all.wait_until_attached()
        of_running.wait_until_attached()


class _Pair(NamedTuple):
    pid: int
    of_all: "_Sampler"
    of_running: "_Sampler"


def _ancestors_of(pid: int) -> list[int]:
    """Those within the command."""
    ancestors = []
    with contextlib.suppress(OSError):  # one of them has ended
        while (pid := _parent_of(pid)) not in (0, os.getpid()):
            ancestors.append(pid)
    return ancestors


def _parent_of(pid: int) -> int:
    _state, parent, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return int(parent)


class _Sampler:
    def __init__(self, profiler: str, pid: int, output: Path, with_idle: bool) -> None:
        self._output = output
        self._log = output.with_suffix(".log")
        command = [profiler, *_OPTIONS, f"--pid={pid}", f"--output={output}", *(_WITH_IDLE if with_idle else ())]
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={})

    def wait_until_attached(self) -> None:
        deadline = time.monotonic() + _ATTACHING_SECONDS
        while self._process.poll() is None and _ATTACHED not in self._log.read_bytes() and time.monotonic() < deadline:
            time.sleep(_POLLING_SECONDS)

    def stop(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.send_signal(signal.SIGINT)
            self._process.wait(_WRITING_SECONDS)

    def finish(self) -> Counts:
        try:
            self._process.wait(_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            self.stop()
        if self._output.exists():
            return _counts_in(self._output)
        if "ermission" in self._log.read_text(errors="replace"):
            raise LoadError("this machine does not let py-spy trace another process")
        return Counter()  # its Python has ended before any sample was taken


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

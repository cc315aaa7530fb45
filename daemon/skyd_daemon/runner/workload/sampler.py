"""Has py-spy sample a command's stacks from outside, so that nothing is installed in the user's Python.

py-spy does not say whether a thread was running. So one copy of it samples all threads, and one only those that run.
"""

import contextlib
import json
import os
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import LoadError

RATE = 250
"""Samples a second."""
_OPTIONS = ("record", "--subprocesses", "--nonblocking", "--full-filenames", "--format=speedscope", f"--rate={RATE}")
_SHARE_OF_MISREADINGS = 0.03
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
        command = [profiler, *_OPTIONS, f"--pid={pid}", f"--output={output}", *(["--idle"] if with_idle else [])]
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
            raise LoadError("this machine does not let py-spy read another process's memory")
        return Counter()  # the command has ended before any sample was taken


def _counts_in(path: Path) -> Counts:
    """The file is in the format of speedscope, with a profile for each thread."""
    recording = json.loads(path.read_bytes())
    frames = [Frame(each["file"] or "", each["line"] or 0, each["name"]) for each in recording["shared"]["frames"]]
    counts: Counts = Counter()
    for profile in recording["profiles"]:
        thread = Thread(profile["name"].partition(" Thread")[0], profile["name"])
        # The frames that have no path stand for processes.
        samples = [[index for index in sample if frames[index].path] for sample in profile["samples"]]
        for indexes, count in Counter(with_lost_callers(samples, frames)).items():
            counts[thread, tuple(frames[index] for index in indexes)] += count
    return counts


def with_lost_callers(samples: Sequence[Sequence[int]], frames: Sequence[Frame]) -> Iterator[tuple[int, ...]]:
    """Yield one thread's samples, each as indexes into `frames`.

    The thread runs on while it is read. If a generator yields meanwhile, it no longer has a caller, and the stack
    seems to start there. So a stack whose first function has callers elsewhere gets those of the last whole stack.
    """
    functions = [(frame.path, frame.name) for frame in frames]
    stacks = [tuple(sample) for sample in samples if sample]
    as_first = Counter(functions[stack[0]] for stack in stacks)
    as_called = Counter(functions[index] for stack in stacks for index in stack[1:])
    whole: tuple[int, ...] = ()
    for stack in stacks:
        first = functions[stack[0]]
        if as_called[first] > _SHARE_OF_MISREADINGS * as_first[first]:
            depth = next((depth for depth, index in enumerate(whole) if functions[index] == first), len(whole))
            yield whole[:depth] + stack
        else:
            whole = stack
            yield stack

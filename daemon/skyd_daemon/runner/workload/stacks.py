"""Turns samples into the seconds that were spent computing and waiting under each stack of the project's own lines.

Computing is added up over all threads and processes. Waiting counts only as far as it made the command take longer.
"""

import marshal
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..messages.workloads import Place, Samples, StackTime
from .counters import ProfiledFile
from .sampler import RATE, Counts, Frame, Thread

# A thread that waits in one of these may only be waiting for the program's own work elsewhere.
_JOINING = re.compile(r"/(threading|queue|subprocess)\.py$|/(multiprocessing|concurrent|joblib)/")
_AWAITS_FILE = os.path.join("workload", "awaits.py")
_CHANCE_DEVIATIONS = 1.5
"""By so many standard deviations the two samplers may disagree on a line that never waits."""
_LEAST_SHARE_OF_A_BUSY_THREAD = 0.05
_LONGEST_TEXT = 200


class _Stack(NamedTuple):
    places: tuple[Place, ...]
    library: str = ""
    is_joining: bool = False


_Seconds = defaultdict[_Stack, float]


class Stacks:
    """`files` has the project's files, under each path at which they may have run."""

    def __init__(self, files: Mapping[str, ProfiledFile]) -> None:
        self._files = files
        self._places: dict[Frame, Place | None] = {}
        self._first_lines: dict[str, int] = {}
        self._texts: dict[str, str] = {}
        self._computing: _Seconds = defaultdict(float)
        self._waiting: _Seconds = defaultdict(float)
        self._computing_by_process: defaultdict[str, float] = defaultdict(float)

    def samples(self, everything: Counts, running: Counts, tallies: Path, seconds: float) -> Samples:
        seconds -= self._counting_seconds(running)
        all_stacks, running_stacks = self._by_process(everything), self._by_process(running)
        for process in {**all_stacks, **running_stacks}:
            self._add_process(process, all_stacks[process], running_stacks[process])

        calls: Counter[str] = Counter()
        imported = set()
        by_name = {file.file: file for file in self._files.values()}
        for counts_by_file, awaited in _records_in(tallies):
            imported.update(counts_by_file)
            for name, numbers in counts_by_file.items():
                for target, number in zip(by_name[name].targets, numbers, strict=True):
                    calls[target] += number
            for lines, waited in awaited.items():
                frames = [Frame(path, line, "") for path, line in lines]
                self._waiting[_Stack(self._stack_of(frames).places)] += waited

        self._limit_waiting(seconds)
        own = [stack for stack in {**self._computing, **self._waiting} if stack.places]
        times = [StackTime(list(one.places), one.library, self._computing[one], self._waiting[one]) for one in own]
        in_project = sum(time.computing + time.waiting for time in times)
        elsewhere = max(self._computing[_Stack(())], seconds - in_project)
        imported.update(target.rpartition("::")[0] for target in self._first_lines)
        counted = {target: calls[target] for target in self._first_lines if calls[target]}
        return Samples(times, elsewhere, self._first_lines, self._texts, counted, sorted(imported))

    def _by_process(self, counts: Counts) -> defaultdict[str, Counter[tuple[Thread, _Stack]]]:
        by_process: defaultdict[str, Counter[tuple[Thread, _Stack]]] = defaultdict(Counter)
        for (thread, frames), count in counts.items():
            is_awaiting = any(frame.path.endswith(_AWAITS_FILE) for frame in frames)  # that file has its own account
            if not is_awaiting and not self._is_counting(frames):
                by_process[thread.process][thread, self._stack_of(list(frames))] += count
        return by_process

    def _counting_seconds(self, running: Counts) -> float:
        """By how much the counters have slowed the thread that they slowed most. The user's program is without them."""
        by_thread: Counter[Thread] = Counter()
        for (thread, frames), count in running.items():
            if self._is_counting(frames):
                by_thread[thread] += count
        return max(by_thread.values(), default=0) / RATE

    def _is_counting(self, frames: tuple[Frame, ...]) -> bool:
        file = self._files.get(os.path.normpath(frames[-1].path)) if frames else None
        return file is not None and file.is_added(frames[-1].line)

    def _add_process(
        self, process: str, everything: Counter[tuple[Thread, _Stack]], running: Counter[tuple[Thread, _Stack]]
    ) -> None:
        """Threads that compute take turns, and seem to wait meanwhile. Threads that wait do so all at once."""
        seen: Counter[object] = Counter()
        seen_running: Counter[object] = Counter()
        by_thread: Counter[Thread] = Counter()
        threads_at = defaultdict(set)
        for (thread, stack), count in everything.items():
            seen[_end_of(stack)] += count
            threads_at[_end_of(stack)].add(thread)
        for (thread, stack), count in running.items():
            seen_running[_end_of(stack)] += count
            by_thread[thread] += count
            self._computing[stack] += count / RATE
            self._computing_by_process[process] += count / RATE
        enough = _LEAST_SHARE_OF_A_BUSY_THREAD * max(by_thread.values(), default=0)
        busy_threads = max(1, sum(count > enough for count in by_thread.values()))
        idle_under = _under_each_place(everything)
        idle_under.subtract({place: busy_threads * count for place, count in _under_each_place(running).items()})

        for (_, stack), count in everything.items():
            end = _end_of(stack)
            # Where a short call returns while it is read, the first sampler takes its time for the caller's own.
            idle = min(seen[end] - busy_threads * seen_running[end], idle_under[stack.places[-1:]])
            if idle > _CHANCE_DEVIATIONS * math.sqrt(seen[end]) + 1:
                self._waiting[stack] += count / RATE * idle / seen[end] / len(threads_at[end])

    def _limit_waiting(self, seconds: float) -> None:
        self._waiting.pop(_Stack(()), None)
        busiest = max(self._computing_by_process.values(), default=0)
        waited = self._limit([stack for stack in self._waiting if not stack.is_joining], seconds - busiest)
        left = seconds - sum(self._computing.values()) - waited
        self._limit([stack for stack in self._waiting if stack.is_joining], left)

    def _limit(self, stacks: list[_Stack], most: float) -> float:
        """Scale down the waiting of some stacks, if it exceeds `most` in all. Return what it now is."""
        total = sum(self._waiting[stack] for stack in stacks)
        allowed = max(0, min(total, most))
        for stack in stacks:
            self._waiting[stack] *= allowed / total if total else 0
        return allowed

    def _stack_of(self, frames: list[Frame]) -> _Stack:
        places = [self._place_of(frame) for frame in frames]
        last = max((index for index, place in enumerate(places) if place), default=None)
        if last is None:
            return _Stack(())
        beyond = frames[last + 1 :]
        is_joining = any(_JOINING.search(frame.path) for frame in beyond[-3:])
        return _Stack(tuple(filter(None, places)), _name_of(beyond[0]) if beyond else "", is_joining)

    def _place_of(self, frame: Frame) -> Place | None:
        if frame not in self._places:
            self._places[frame] = None
            if file := self._files.get(os.path.normpath(frame.path)):
                line = file.own_line(frame.line)
                target, self._first_lines[target] = file.function_at(line, frame.name)
                self._texts[f"{file.file}:{line}"] = "".join(file.lines[line - 1 : line]).strip()[:_LONGEST_TEXT]
                self._places[frame] = Place(target, line)
        return self._places[frame]


def _under_each_place(counts: Counter[tuple[Thread, _Stack]]) -> Counter[tuple[Place, ...]]:
    under: Counter[tuple[Place, ...]] = Counter()
    for (_, stack), count in counts.items():
        for place in set(stack.places):
            under[place,] += count
    return under


def _end_of(stack: _Stack) -> object:
    return stack.places[-1:], stack.is_joining


def _name_of(frame: Frame) -> str:
    """Return such as `json.loads`."""
    if frame.path.startswith("<frozen importlib"):
        return "import"
    module = frame.path.removesuffix(".py").removesuffix("/__init__")
    return f"{os.path.basename(module)}.{frame.name}"


def _records_in(path: Path) -> Iterator[Any]:
    if path.exists():
        with open(path, "rb") as file:
            while file.peek(1):
                yield marshal.load(file)

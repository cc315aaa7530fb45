"""Within the running tests, notes which lines of the watched functions run, and by which callers."""

import inspect
import os
import sys
import threading
import time
from dataclasses import replace
from types import FrameType
from typing import Any

from ..messages.changes import Side, Sighting
from ..user_code import is_within

# Tracing is slow, so of each function it follows only so much in one test.
_MOST_LINE_EVENTS = 5000
_MOST_INSTRUCTION_EVENTS = 5000
_MOST_STACKS_READ = 50
_MOST_STACKS_KEPT = 6
_DEEPEST_STACK = 60
_seconds = time.perf_counter  # a test may put another clock in its place


class _Seen:
    """What has been seen of one function or file."""

    def __init__(self) -> None:
        self.lines: set[int] = set()
        self.stacks: dict[tuple[str, ...], None] = {}
        self.calls = 0
        self.events = 0
        self.instructions: set[int] = set()
        self.instruction_events = 0

    def on_line(self, frame: FrameType, event: str, _argument: Any) -> Any:
        if event == "opcode":
            self.instructions.add(frame.f_code.co_firstlineno << 20 | frame.f_lasti)
            self.instruction_events += 1
            frame.f_trace_opcodes = self.instruction_events < _MOST_INSTRUCTION_EVENTS
            return self.on_line
        self.lines.add(frame.f_lineno)
        self.events += 1
        return self.on_line if self.events < _MOST_LINE_EVENTS else None

    def some_stacks(self) -> list[list[str]]:
        return list(map(list, self.stacks))[:_MOST_STACKS_KEPT]


class Tracer:
    """Call `start`, and `take` after each test or call."""

    def __init__(self, root: str, side: Side) -> None:
        self._root = root
        self._began = _seconds()
        self._seen: dict[str, _Seen] = {}
        self._data_files = {os.path.join(root, file): file for file in (*side.data, *side.absent)}
        self._unrun = {watched.key: watched for watched in side.watched}
        self._changed = {watched.key for watched in side.watched if watched.is_changed}
        self._spans: dict[str, list[tuple[int, int, str]]] = {}
        for watched in side.watched:
            spans = self._spans.setdefault(os.path.join(root, watched.file), [])
            spans += [(first, last, watched.key) for first, last in watched.spans]

    def start(self) -> None:
        """A test may have put another tracer in its place, so it can be started again."""
        self._began = _seconds()
        sys.settrace(self._on_call)
        threading.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)

    def watch_reads(self) -> None:
        if self._data_files:
            sys.addaudithook(self._on_audit_event)

    @property
    def has_seen_all(self) -> bool:
        """Whether every watched function has run, with all its wanted statements."""
        return not self._unrun

    def take(self, test: str) -> list[Sighting]:
        all_seen, self._seen = self._seen, {}
        seconds = _seconds() - self._began
        for key in all_seen.keys() & self._unrun.keys() if test else ():
            watched = self._unrun.pop(key)
            if wanted := watched.unrun(all_seen[key].lines):
                self._unrun[key] = replace(watched, wanted=wanted)
        return [
            Sighting(test, key, sorted(seen.lines), seen.some_stacks(), seconds, sorted(seen.instructions))
            for key, seen in all_seen.items()
        ]

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        spans = self._spans.get(code.co_filename)
        if spans is None or not code.co_flags & inspect.CO_OPTIMIZED:  # a module or a class lacks the flag
            return None
        for first, last, key in spans:
            if first <= code.co_firstlineno <= last:
                seen = self._note(key, frame)
                frame.f_trace_opcodes = key in self._changed and seen.instruction_events < _MOST_INSTRUCTION_EVENTS
                return seen.on_line if seen.events < _MOST_LINE_EVENTS else None
        return None

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            file = self._data_files.get(os.path.abspath(arguments[0]))
            if file:
                self._note(file, sys._getframe(1))

    def _note(self, key: str, frame: FrameType) -> _Seen:
        seen = self._seen.setdefault(key, _Seen())
        seen.calls += 1
        if seen.calls <= _MOST_STACKS_READ:
            seen.stacks[self._stack_from(frame)] = None
        return seen

    def _stack_from(self, innermost: FrameType) -> tuple[str, ...]:
        places: dict[str, None] = {}
        frame: FrameType | None = innermost
        while frame and len(places) < _DEEPEST_STACK:
            code = frame.f_code
            if is_within(code.co_filename, self._root):
                places[f"{code.co_filename[len(self._root) + 1 :]}:{code.co_firstlineno}"] = None
            frame = frame.f_back
        return tuple(places)

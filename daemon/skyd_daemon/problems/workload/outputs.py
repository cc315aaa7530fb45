"""Compares what two runs of a command put out, apart from what differs between runs of the original. It is pure.

A line consists of *fields*, such as words, numbers and timestamps, and of what lies between them.
"""

import contextlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skyd_daemon.runner.messages.workloads import Output

FIELD = r"\w+(?:[.:+-]\w+)*"
_FIELD = re.compile(FIELD)
_PADDING = re.compile(r"(\W)\1+")
_WHOLE_LINE = -1
_MOST_NAMED_LINES = 3


class Mismatch(NamedTuple):
    """The first place at which two runs differ. Lines and fields count from 0."""

    name: str
    line: int
    field: int | None
    expected: str | None
    """The line, if the output has that many."""
    seen: str | None


class Incomparable(Exception):
    """Two runs of the original differ in more than single fields. Its argument is the name of the output."""


@dataclass
class _Expected:
    """One output of the original."""

    first: Output
    is_unordered: bool = False
    varying: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The fields that vary, by line."""

    def learn(self, other: Output) -> None:
        if other.text == self.first.text:
            return
        lines, others = self._lines_of(self.first), self._lines_of(other)
        if len(lines) != len(others):
            raise Incomparable(self.first.name)
        if sorted(lines) == sorted(others) and not self.varying:
            self.is_unordered = True
            return
        columns: Counter[tuple[str, int]] = Counter()
        for number, (line, other_line) in enumerate(zip(lines, others, strict=True)):
            if line != other_line:
                fields = _differing_fields(line, other_line)
                self.varying[number].update(fields)
                columns.update((_shape_of(line), index) for index in fields)

        # In a column of durations, some may have come out alike by chance.
        shapes = list(map(_shape_of, lines))
        sizes = Counter(shapes)
        mostly_varying = defaultdict(set)
        for (shape, index), count in columns.items():
            if 2 * count > sizes[shape]:
                mostly_varying[shape].add(index)
        for number, shape in enumerate(shapes):
            if shape in mostly_varying:
                self.varying[number].update(mostly_varying[shape])

    def mismatch(self, seen: Output, tolerance: float) -> Mismatch | None:
        if seen.text == self.first.text:
            return None
        name, lines, others = self.first.name, self._lines_of(self.first), self._lines_of(seen)
        for number, (line, other) in enumerate(zip(lines, others, strict=False)):
            excused = self.varying.get(number, set())
            if line == other or _WHOLE_LINE in excused:
                continue
            for index in sorted(set(_differing_fields(line, other, tolerance, is_padded=bool(excused))) - excused):
                return Mismatch(name, number, None if index == _WHOLE_LINE else index, line, other)
        number = min(len(lines), len(others))
        if len(lines) == len(others):
            return None
        return Mismatch(name, number, None, next(iter(lines[number:]), None), next(iter(others[number:]), None))

    def excuses(self) -> list[str]:
        name, lines = self.first.name, self._lines_of(self.first)
        phrases = [f"the current time in {name}"] if self.first.had_current_time else []
        if self.is_unordered:
            phrases.append(f"the order of the lines in {name}")
        for number, indexes in sorted(self.varying.items())[:_MOST_NAMED_LINES]:
            fields = _FIELD.findall(lines[number])
            what = "all" if _WHOLE_LINE in indexes else " and ".join(f"`{fields[index]}`" for index in sorted(indexes))
            phrases.append(f"{what} in line {number + 1} of {name}")
        if len(self.varying) > _MOST_NAMED_LINES:
            phrases.append(f"fields in {len(self.varying) - _MOST_NAMED_LINES:,} more lines of {name}")
        return phrases

    def _lines_of(self, output: Output) -> list[str]:
        lines = output.text.split("\n")
        return sorted(lines) if self.is_unordered else lines


class ExpectedOutputs:
    """The names of the files come before their contents, so files can be paired by position even if those vary."""

    def __init__(self, first: Sequence[Output], tolerance: float) -> None:
        self._outputs = [_Expected(output) for output in first]
        self._tolerance = tolerance

    def learn(self, other: Sequence[Output]) -> None:
        """Excuse what differs in another run of the original. Raises `Incomparable`."""
        for expected, output in zip(self._outputs, other, strict=False):
            expected.learn(output)

    def mismatch(self, seen: Sequence[Output]) -> Mismatch | None:
        for expected, output in zip(self._outputs, seen, strict=False):
            if found := expected.mismatch(output, self._tolerance):
                return found
        if len(seen) != len(self._outputs):  # a file has become a folder, or the reverse
            return Mismatch(self._outputs[-1].first.name, 0, None, "its files", "other files")
        return None

    @property
    def excuses(self) -> list[str]:
        return [phrase for expected in self._outputs for phrase in expected.excuses()]


def _differing_fields(line: str, other: str, tolerance: float = 0, is_padded: bool = True) -> list[int]:
    """With `is_padded`, a run of one character counts once, since it may make up for the width of a field."""
    between, other_between = _FIELD.split(line), _FIELD.split(other)
    if is_padded:
        between, other_between = ([_PADDING.sub(r"\1", text) for text in texts] for texts in (between, other_between))
    if between != other_between:
        return [_WHOLE_LINE]
    pairs = zip(_FIELD.findall(line), _FIELD.findall(other), strict=True)
    return [index for index, (one, two) in enumerate(pairs) if one != two and not _are_close(one, two, tolerance)]


def _are_close(one: str, two: str, tolerance: float) -> bool:
    with contextlib.suppress(ValueError):
        are_other_floats = "." in one and "." in two and float(one) != float(two)
        return are_other_floats and math.isclose(float(one), float(two), rel_tol=tolerance)
    return False


def _shape_of(line: str) -> str:
    return _PADDING.sub(r"\1", _FIELD.sub(lambda found: "#" if any(map(str.isdigit, found[0])) else found[0], line))

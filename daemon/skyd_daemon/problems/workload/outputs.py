"""Compares what two runs of a command put out, apart from what differs between runs of the original. It is pure.

A line consists of *fields*, such as words, numbers and timestamps, and of what lies between them.
"""

import contextlib
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from skyd_daemon.runner.messages.workloads import Output

FIELD = r"\w+(?:(?<=[0-9a-f])[.:+-](?=[0-9a-f])\w+)*"
_FIELD = re.compile(FIELD)
_DURATION = r"\b\d[\d.]* ?(?:[nµum]?s|secs?|seconds?|mins?|minutes?|h|hours?)\b"
_NUMBER_IN_PROSE = r"(?<!\S)\d{1,3}(?:,\d{3})*(?:\.\d+)?(?= [A-Za-z])"
_MEASURE = f"{_DURATION}|{_NUMBER_IN_PROSE}"
_MEASURE_OR_FIELD = re.compile(f"(?P<measure>{_MEASURE})|{FIELD}")
_TOKEN = re.compile(rf"{FIELD}|.")
_PADDING = re.compile(r"(\W)\1+")
_UNALIGNED = -1
_DIGEST = "SHA-256 "
_LONGEST_SPAN = 100
_FEW_FIELDS = 40
_MOST_VARYING_SHARE = 0.8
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


class _Span(NamedTuple):
    """Where even a line's punctuation varies, as with a sign: how many of its characters stay at either end."""

    start: int
    end: int


class _Expected:
    """One output of the original."""

    def __init__(self, first: Output) -> None:
        self.first = first
        self._others: list[str] = []
        self._is_unordered = False
        self._fields: defaultdict[int, set[int]] = defaultdict(set)
        """Those that vary, by line."""
        self._spans: dict[int, _Span] = {}

    def learn(self, other: Output) -> None:
        if other.text == self.first.text:
            return
        lines, others = self.first.text.split("\n"), other.text.split("\n")
        if len(lines) != len(others):
            raise Incomparable(self.first.name)
        self._others.append(other.text)
        unmatched = Counter(lines) - Counter(others)
        has_moved = [line != other_line and not unmatched[line] for line, other_line in zip(lines, others, strict=True)]
        self._is_unordered |= any(has_moved)

        self._fields.clear()
        self._spans.clear()
        lines = self._lines_of(self.first.text)
        for text in self._others:
            self._learn_lines(lines, self._lines_of(text))
        count = len(_FIELD.findall(self.first.text))
        if count > _FEW_FIELDS and sum(map(len, self._fields.values())) > _MOST_VARYING_SHARE * count:
            raise Incomparable(self.first.name)

    def mismatch(self, seen: Output, tolerance: float) -> Mismatch | None:
        if seen.text == self.first.text:
            return None
        name, lines, others = self.first.name, self._lines_of(self.first.text), self._lines_of(seen.text)
        for number, (line, other) in enumerate(zip(lines, others, strict=False)):
            if line == other or (number in self._spans and _differs_only_within(self._spans[number], line, other)):
                continue
            excused = self._fields.get(number, set())
            differing = set(_differing_fields(line, other, tolerance, is_padded=bool(excused))) - excused
            if differing and not (excused and _differs_only_in_measures(line, other, excused)):
                return Mismatch(name, number, None if _UNALIGNED in differing else min(differing), line, other)
        number = min(len(lines), len(others))
        if len(lines) == len(others):
            return None
        return Mismatch(name, number, None, next(iter(lines[number:]), None), next(iter(others[number:]), None))

    def excuses(self) -> list[str]:
        name, lines = self.first.name, self._lines_of(self.first.text)
        phrases = [f"the current time in {name}"] if self.first.had_current_time else []
        if self._is_unordered:
            phrases.append(f"the order of the lines in {name}")
        numbers = sorted({*self._fields, *self._spans})
        for number in numbers[:_MOST_NAMED_LINES]:
            line, span = lines[number], self._spans.get(number)
            if span:
                texts = [line[span.start : len(line) - span.end]]
            else:
                texts = [_FIELD.findall(line)[index] for index in sorted(self._fields[number])]
            phrases.append(f"{' and '.join(f'`{text}`' for text in texts)} in line {number + 1} of {name}")
        if len(numbers) > _MOST_NAMED_LINES:
            phrases.append(f"fields in {len(numbers) - _MOST_NAMED_LINES:,} more lines of {name}")
        return phrases

    def _learn_lines(self, lines: list[str], others: list[str]) -> None:
        columns: Counter[tuple[str, int]] = Counter()
        for number, (line, other) in enumerate(zip(lines, others, strict=True)):
            if line == other:
                continue
            if _DIGEST in line:  # it stands for a whole file
                raise Incomparable(self.first.name)
            fields = _differing_fields(line, other)
            if _UNALIGNED in fields or number in self._spans:
                self._widen_span(number, line, other)
            else:
                self._fields[number].update(fields)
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
                self._fields[number].update(mostly_varying[shape])

    def _widen_span(self, number: int, line: str, other: str) -> None:
        tokens, other_tokens = _TOKEN.findall(line), _TOKEN.findall(other)
        start = _common_length(tokens, other_tokens)
        end = min(_common_length(tokens[::-1], other_tokens[::-1]), len(line) - start, len(other) - start)
        known = self._spans.get(number, _Span(start, end))
        span = self._spans[number] = _Span(min(start, known.start), min(end, known.end))
        if len(line) - span.start - span.end > _LONGEST_SPAN:
            raise Incomparable(self.first.name)

    def _lines_of(self, text: str) -> list[str]:
        lines = text.split("\n")
        return sorted(lines, key=lambda line: (_shape_of(line), line)) if self._is_unordered else lines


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
        return [_UNALIGNED]
    pairs = zip(_FIELD.findall(line), _FIELD.findall(other), strict=True)
    return [index for index, (one, two) in enumerate(pairs) if one != two and not _are_close(one, two, tolerance)]


def _differs_only_in_measures(line: str, other: str, excused: set[int]) -> bool:
    """A program that reports its own speed may go from `0.45 s` to `3 ms`, or from `900 rows/s` to `52,000 rows/s`."""
    starts = [field.start() for index, field in enumerate(_FIELD.finditer(line)) if index in excused]
    pattern, end = "", 0
    for found in _MEASURE_OR_FIELD.finditer(line):
        if any(found.start() <= start < found.end() for start in starts):
            pattern += f"{re.escape(line[end : found.start()])}(?>{_MEASURE if found['measure'] else FIELD})"
            end = found.end()
    return bool(re.fullmatch(pattern + re.escape(line[end:]), other))


def _common_length(tokens: list[str], others: list[str]) -> int:
    alike = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(tokens, others, strict=False))
    return sum(len(token) for token, _ in alike)


def _differs_only_within(span: _Span, line: str, other: str) -> bool:
    has_same_ends = other.startswith(line[: span.start]) and other.endswith(line[len(line) - span.end :])
    return has_same_ends and 0 <= len(other) - span.start - span.end <= _LONGEST_SPAN


def _are_close(one: str, two: str, tolerance: float) -> bool:
    with contextlib.suppress(ValueError):
        are_other_floats = "." in one and "." in two and float(one) != float(two)
        return are_other_floats and math.isclose(float(one), float(two), rel_tol=tolerance)
    return False


def _shape_of(line: str) -> str:
    return _PADDING.sub(r"\1", _FIELD.sub(lambda found: "#" if any(map(str.isdigit, found[0])) else found[0], line))

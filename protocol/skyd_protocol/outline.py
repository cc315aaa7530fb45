"""Finds the functions in Python text, and tells whether one is still as a search saw it.

It reads only strings, brackets and indentation. So, unlike a parser, it copes with half-typed code and with syntax
newer than this Python's, and it is quick enough to run on every keystroke. It can misplace a function's end after
`@name` opens a continuation line, or an f-string nests its own quotes; the daemon parses before any edit.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from skyd_protocol.specs import FunctionSpec

_NOT_CODE = re.compile(
    r"""\#[^\n]*+ | \\\n
    | "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{3} | " (?: [^"\\\n]++ | \\. )*+ "
    | '{3} (?: [^'\\]++ | \\. | '(?!'') )*+ '{3} | ' (?: [^'\\\n]++ | \\. )*+ '
    """,
    re.VERBOSE | re.DOTALL,
)
_ROUNDED = str.maketrans("[{]}", "(())")
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+([^\s(\[:]+)")
# None of these can stand inside brackets, so one that seems to has followed a bracket that was left open.
_FRESH_START = re.compile(r"[ \t\f]*(?:(?:async +)?def |class |@\w)")
_OVERLOAD = re.compile(r"^@(\w+\.)*overload\b", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    """Lines count from 0: `first` is that of any decorator, and `header` that of `def`. `text` has no margin."""

    name: str
    first: int
    header: int
    last: int
    lines: tuple[str, ...]

    @property
    def margin(self) -> str:
        return _margin(self.lines[0])

    @cached_property
    def text(self) -> str:
        margin = self.margin
        return "".join(line.lstrip("\f").removeprefix(margin) + "\n" for line in self.lines)

    def __contains__(self, line: int) -> bool:
        return self.first <= line <= self.last


@dataclass
class _Block:
    name: str
    is_function: bool
    depth: int
    first: int
    header: int
    last: int = 0


def lines_of(text: str) -> list[str]:
    """With their endings. Unlike `str.splitlines`, and like Python and editors, it splits at no form feed."""
    return io.StringIO(text, newline="").readlines()


class Outline:
    """`functions` holds functions and methods by their qualified names, but none that is nested in a function."""

    def __init__(self, text: str) -> None:
        text = io.StringIO(text.removeprefix("\ufeff"), newline=None).read()
        self.lines = text.split("\n")
        found = (self._at(each.name, each.first, each.header, each.last) for each in _functions(text, self.lines))
        self.functions = [each for each in found if each.first == each.header or not _OVERLOAD.search(each.text)]

    def named(self, name: str) -> list[Function]:
        return [each for each in self.functions if each.name == name]

    def pick(self, name: str | None, line: int | None) -> Function | None:
        """The function around that line; or, given a name, the nearest of those that have it."""
        around = next((each for each in self.functions if line is not None and line in each), None)
        if name is None or (around and around.name == name):
            return around
        return min(self.named(name), key=lambda each: abs(each.header - (line or 0)), default=None)

    def find(self, original: "Original") -> Function | None:
        """Where a search's function is now. If it has been edited, its text differs from the original's."""
        was = original.function
        if not (namesakes := self.named(was.name)):
            return self._verbatim(was)
        likeliest = namesakes[min(original.occurrence, len(namesakes) - 1)]
        if original.has_twin:
            return likeliest
        return next((each for each in (likeliest, *reversed(namesakes)) if each.text == was.text), likeliest)

    def _verbatim(self, original: Function) -> Function | None:
        """A docstring that is half typed turns the code below it into a string."""
        opening, taken = original.text.partition("\n")[0], {each.first for each in self.functions}
        for first, line in enumerate(self.lines):
            if line.endswith(opening) and first not in taken:
                moved = first - original.first
                found = self._at(original.name, first, original.header + moved, original.last + moved)
                if found.text == original.text:
                    return found
        return None

    def _at(self, name: str, first: int, header: int, last: int) -> Function:
        return Function(name, first, header, last, tuple(self.lines[first : last + 1]))


@dataclass(frozen=True)
class Original:
    """A search's function as it was at the start, and which of the definitions with its name it was.

    If it `has_twin`, another with the same text, only its place tells it from that one.
    """

    function: Function
    occurrence: int
    has_twin: bool = False

    @classmethod
    def within(cls, outline: Outline, function: Function) -> Self:
        namesakes = outline.named(function.name)
        return cls(function, namesakes.index(function), [each.text for each in namesakes].count(function.text) > 1)

    @classmethod
    def of(cls, spec: FunctionSpec, name: str) -> Self | None:
        outline = Outline(spec.text)
        function = outline.pick(name, spec.line and spec.line - 1)
        return cls.within(outline, function) if function else None


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]


def _functions(text: str, lines: list[str]) -> list[_Block]:
    found: list[_Block] = []
    inside: list[_Block] = []
    decorated = None
    for first, last in _statements(text):
        code = lines[first].lstrip()
        if not code or code[0] == "#":
            continue
        depth, top = len(_margin(lines[first]).expandtabs()), first if decorated is None else decorated
        while inside and depth <= inside[-1].depth:
            inside.pop()
        if not (inside and inside[-1].is_function) and (definition := _DEFINITION.match(code)):
            name = f"{inside[-1].name}.{definition[2]}" if inside else definition[2]
            inside.append(_Block(name, definition[1] == "def", depth, top, first))
            if inside[-1].is_function:
                found.append(inside[-1])
        decorated = top if code[0] == "@" else None
        if inside:
            inside[-1].last = last
    return found


def _statements(text: str) -> Iterator[tuple[int, int]]:
    """The first and last line of each logical line. A string or backslash that joins lines counts as a bracket."""
    code = _NOT_CODE.sub(lambda match: "(" + "\n" * match[0].count("\n") + ")", text).translate(_ROUNDED).split("\n")
    first = depth = 0
    for number, (line, following) in enumerate(zip(code, [*code[1:], "def "], strict=True)):
        depth += line.count("(") - line.count(")")
        if depth <= 0 or _FRESH_START.match(following):
            yield first, number
            first, depth = number + 1, 0

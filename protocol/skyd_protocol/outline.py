"""Finds the functions in Python text without parsing it, and finds a search's function again after edits.

It reads only strings, brackets and indentation. So, unlike a parser, it copes with half-typed code and with syntax
newer than this Python's, and it is quick enough to run on every keystroke. It can misplace a function's end if a
continuation line starts with `@name`, or if an f-string nests its own quotes. That cannot damage a file, because the
daemon parses the file before any edit.

Lines count from 0 throughout.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from skyd_protocol.specs import FunctionSpec

# A comment, a backslash at the end of a line, or a string with any of the four kinds of quotes.
_NOT_CODE = re.compile(
    r"""\#[^\n]*+ | \\\n
    | "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{3} | " (?: [^"\\\n]++ | \\. )*+ "
    | '{3} (?: [^'\\]++ | \\. | '(?!'') )*+ '{3} | ' (?: [^'\\\n]++ | \\. )*+ '
    """,
    re.VERBOSE | re.DOTALL,
)
_TO_PARENTHESES = str.maketrans("[{]}", "(())")
_DEFINITION = re.compile(r"(?:async\s+)?(?P<keyword>def|class)\s+(?P<name>[^\s(\[:]+)")
_DEFINITION_OR_DECORATOR = re.compile(r"[ \t\f]*(?:(?:async +)?def |class |@\w)")
_OVERLOAD = re.compile(r"^@(\w+\.)*overload\b", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    """A function or a method, and where it is in its file."""

    name: str
    """Its qualified name, such as `Cart.total`."""
    first: int
    """The line of its first decorator, or of its `def` if it has none."""
    header: int
    """The line of its `def`."""
    last: int
    lines: tuple[str, ...]

    @property
    def margin(self) -> str:
        """The indentation of its first line."""
        return _margin(self.lines[0])

    @cached_property
    def text(self) -> str:
        """Its lines without the margin."""
        margin = self.margin
        return "".join(line.lstrip("\f").removeprefix(margin) + "\n" for line in self.lines)

    def __contains__(self, line: int) -> bool:
        return self.first <= line <= self.last


@dataclass
class _Definition:
    """A function or a class, whose `last` line grows as the text is read."""

    name: str
    is_function: bool
    indent: int
    first: int
    header: int
    last: int = 0


def lines_of(text: str) -> list[str]:
    """Return the lines with their endings. As in Python and editors, but not `splitlines`, a form feed ends none."""
    return io.StringIO(text, newline="").readlines()


class Outline:
    """The functions and methods of a text, apart from `@overload` stubs and those nested in another function."""

    def __init__(self, text: str) -> None:
        text = io.StringIO(text.removeprefix("\ufeff"), newline=None).read()
        self.lines = text.split("\n")
        self.functions: list[Function] = []
        for definition in _function_definitions(text, self.lines):
            function = self._function(definition.name, definition.first, definition.header, definition.last)
            is_decorated = function.first != function.header
            if not (is_decorated and _OVERLOAD.search(function.text)):
                self.functions.append(function)

    def named(self, name: str) -> list[Function]:
        """Return every definition with this qualified name."""
        return [function for function in self.functions if function.name == name]

    def pick(self, name: str | None, line: int | None) -> Function | None:
        """Return the function around a line. Given a name, return the definition of it that is nearest to the line."""
        around = None
        if line is not None:
            around = next((function for function in self.functions if line in function), None)
        if name is None or (around and around.name == name):
            return around
        return min(self.named(name), key=lambda function: abs(function.header - (line or 0)), default=None)

    def find(self, original: "Original") -> Function | None:
        """Return a search's function as it is now. If it has been edited, its text differs from the original's."""
        namesakes = self.named(original.function.name)
        if not namesakes:
            return self._find_by_text(original.function)
        in_same_position = namesakes[min(original.occurrence, len(namesakes) - 1)]
        if not original.has_twin:
            for function in (in_same_position, *reversed(namesakes)):
                if function.text == original.function.text:
                    return function
        return in_same_position

    def _find_by_text(self, original: Function) -> Function | None:
        """Find a function that the outline has missed, as when a half-typed docstring makes a string of it."""
        first_line = original.text.partition("\n")[0]
        known_starts = {function.first for function in self.functions}
        for index, line in enumerate(self.lines):
            if line.endswith(first_line) and index not in known_starts:
                shift = index - original.first
                found = self._function(original.name, index, original.header + shift, original.last + shift)
                if found.text == original.text:
                    return found
        return None

    def _function(self, name: str, first: int, header: int, last: int) -> Function:
        return Function(name, first, header, last, tuple(self.lines[first : last + 1]))


@dataclass(frozen=True)
class Original:
    """A search's function as it was when the search started."""

    function: Function
    occurrence: int
    """Which of the definitions with its name it was, counting from 0."""
    has_twin: bool = False
    """Whether another of them had the same text, so that only their positions tell them apart."""

    @classmethod
    def within(cls, outline: Outline, function: Function) -> Self:
        """Return the record for one of an outline's functions."""
        namesakes = outline.named(function.name)
        with_same_text = [namesake for namesake in namesakes if namesake.text == function.text]
        return cls(function, namesakes.index(function), has_twin=len(with_same_text) > 1)

    @classmethod
    def of(cls, spec: FunctionSpec, name: str) -> Self | None:
        """Return the record for the function that a search's spec names, if its text has that function."""
        outline = Outline(spec.text)
        line = spec.line - 1 if spec.line else None  # a spec's lines count from 1
        function = outline.pick(name, line)
        return cls.within(outline, function) if function else None


def _margin(line: str) -> str:
    """Return a line's indentation, which Python counts from the last form feed."""
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]


def _function_definitions(text: str, lines: list[str]) -> list[_Definition]:
    functions: list[_Definition] = []
    enclosing: list[_Definition] = []
    first_decorator: int | None = None
    for first, last in _logical_lines(text):
        code = lines[first].lstrip()
        if not code or code.startswith("#"):
            continue
        indent = len(_margin(lines[first]).expandtabs())
        while enclosing and indent <= enclosing[-1].indent:
            enclosing.pop()

        start = first if first_decorator is None else first_decorator
        first_decorator = start if code.startswith("@") else None
        is_inside_function = bool(enclosing) and enclosing[-1].is_function
        if not is_inside_function and (match := _DEFINITION.match(code)):
            name = f"{enclosing[-1].name}.{match['name']}" if enclosing else match["name"]
            definition = _Definition(name, match["keyword"] == "def", indent, first=start, header=first)
            enclosing.append(definition)
            if definition.is_function:
                functions.append(definition)
        if enclosing:
            enclosing[-1].last = last
    return functions


def _logical_lines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the first and the last line of each group of lines that brackets, strings or backslashes join."""
    # Once everything that can join lines has become a pair of parentheses, it is enough to count those.
    lines = _NOT_CODE.sub(_as_parentheses, text).translate(_TO_PARENTHESES).split("\n")
    first = depth = 0
    for index, line in enumerate(lines):
        depth += line.count("(") - line.count(")")
        is_last = index == len(lines) - 1
        # A definition cannot be inside brackets, so it ends a statement in which one was left open.
        if depth <= 0 or is_last or _DEFINITION_OR_DECORATOR.match(lines[index + 1]):
            yield first, index
            first, depth = index + 1, 0


def _as_parentheses(match: re.Match[str]) -> str:
    return "(" + "\n" * match[0].count("\n") + ")"

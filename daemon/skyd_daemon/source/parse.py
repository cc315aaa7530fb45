"""Parses a file, and finds its functions by name or by line."""

import ast
import difflib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import libcst as cst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from skyd_daemon.source import names
from skyd_daemon.source_api import FunctionLocation
from skyd_protocol.errors import BadProblem, NotFound

_MOST_LISTED_FUNCTIONS = 8


@dataclass(frozen=True)
class FunctionNode:
    """A function or method that is not nested in another function."""

    name: str
    """Its qualified name, such as `Cart.total`."""
    node: cst.FunctionDef
    owner: cst.ClassDef | None
    """Its class, if it is a method."""
    top_statement: cst.BaseStatement
    """The module-level statement that holds it: a class, an `if`, a `try`, or the function itself."""

    @property
    def is_overload(self) -> bool:
        decorators = [get_full_name_for_node(decorator.decorator) or "" for decorator in self.node.decorators]
        return any(name.rpartition(".")[2] == "overload" for name in decorators)


class ParsedFile:
    """A file's lines, with their own endings, and its syntax tree, in which every line ends with a line feed."""

    def __init__(self, text: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        self.module = cst.parse_module(io.StringIO(text, newline=None).read())
        self.functions: list[FunctionNode] = []
        for statement in self.module.body:
            self.functions += _find_functions(statement, prefix="", owner=None, top_statement=statement)
        self._positions: dict[cst.CSTNode, Mapping[cst.CSTNode, CodeRange]] = {}

    @cached_property
    def globals(self) -> set[str]:
        """The names that the module binds."""
        return names.bound(self.module)

    def named(self, name: str) -> list[FunctionNode]:
        """Return the definitions with this qualified name, without any `@overload` stubs."""
        return [function for function in self.functions if function.name == name and not function.is_overload]

    def function_at(self, line_index: int) -> FunctionNode | None:
        """Return the function that includes this line, counting from 0."""
        starts = reversed(self._statement_starts.items())
        top_statement = next((statement for statement, start in starts if start <= line_index), None)
        for function in self.functions:
            if function.top_statement is top_statement and line_index in self.span(function.node):
                return function
        return None

    def span(self, node: cst.CSTNode) -> range:
        """Return the indexes of the lines of a function or a module-level statement, with any decorators."""
        top_statement = next((function.top_statement for function in self.functions if function.node is node), node)
        positions = self._positions_within(top_statement)
        offset = self._statement_starts[top_statement]
        first = node.decorators[0] if isinstance(node, names.DEFINITIONS) and node.decorators else node
        return range(offset + positions[first].start.line - 1, offset + positions[node].end.line)

    def line_number(self, function: FunctionNode) -> int:
        """Return the number of a function's first line, counting from 1."""
        return self.span(function.node).start + 1

    def margin(self, node: cst.CSTNode) -> str:
        """Return the indentation of a node's first line."""
        line = self.lines[self.span(node).start]
        return line[: len(line) - len(line.lstrip())].replace("\f", "")

    def text_of(self, node: cst.CSTNode) -> str:
        """Return a node's lines without their margin, each ending with a line feed."""
        margin = self.margin(node)
        lines = [self.lines[index].rstrip("\r\n").lstrip("\f") for index in self.span(node)]
        return "".join(line.removeprefix(margin) + "\n" for line in lines)

    def indent_of(self, function: FunctionNode) -> str:
        """Return one level of indentation as the function's body has it."""
        return getattr(function.node.body, "indent", None) or self.module.default_indent

    @cached_property
    def _statement_starts(self) -> dict[cst.CSTNode, int]:
        """The index of the first line of each module-level statement, including the lines that lead up to it."""
        starts: dict[cst.CSTNode, int] = {}
        line_index = len(self.module.header)
        for statement in self.module.body:
            starts[statement] = line_index
            line_index += self.module.code_for_node(statement).count("\n")
        return starts

    def _positions_within(self, top_statement: cst.CSTNode) -> Mapping[cst.CSTNode, CodeRange]:
        """Return positions relative to one module-level statement. Those of a whole large module take seconds."""
        if top_statement not in self._positions:
            alone = MetadataWrapper(self.module.with_changes(header=(), body=[top_statement]), unsafe_skip_copy=True)
            self._positions[top_statement] = alone.resolve(PositionProvider)
        return self._positions[top_statement]


def _find_functions(
    root: cst.CSTNode, prefix: str, owner: cst.ClassDef | None, top_statement: cst.BaseStatement
) -> Iterator[FunctionNode]:
    # Simple statements and expressions hold no definitions, so skipping them only saves time.
    for node in names.walk(root, stop_at=(*names.DEFINITIONS, cst.SimpleStatementLine, cst.BaseExpression)):
        if isinstance(node, cst.FunctionDef):
            yield FunctionNode(prefix + node.name.value, node, owner, top_statement)
        elif isinstance(node, cst.ClassDef):
            yield from _find_functions(node.body, f"{prefix}{node.name.value}.", node, top_statement)


@lru_cache(maxsize=8)
def _parse_cached(text: str) -> ParsedFile:
    return ParsedFile(text)


def parse(text: str, label: str) -> ParsedFile:
    """Parse the text, or raise `BadProblem` with a message that calls it `label`."""
    try:
        return _parse_cached(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError) as error:
        raise BadProblem(_explain_parse_error(text, label, error)) from None


def _explain_parse_error(text: str, label: str, error: Exception) -> str:
    """Prefer Python's own message, since LibCST's lists every token that could have come next."""
    try:
        ast.parse(text)
    except SyntaxError as python_error:
        line, message = python_error.lineno or 1, python_error.msg.rstrip(".")
        return f"{label} has a syntax error on line {line}: {message}. Fix that first."
    except ValueError as python_error:
        return f"{label} has a syntax error: {python_error}. Fix that first."
    except RecursionError:
        pass
    place = f" near line {error.raw_line}" if isinstance(error, cst.ParserSyntaxError) else ""
    return (
        f"{label} is valid Python, but skyd's parser cannot read it{place}. It stops at a long run of joined "
        "string literals, operators or nested brackets in one expression. Split that, or move it to another module."
    )


def locate(place: FunctionLocation) -> tuple[ParsedFile, FunctionNode]:
    """Return the file and the function of a location that an earlier request has found."""
    file = _parse_cached(place.text)
    return file, file.named(place.name)[place.occurrence]


def by_line(file: ParsedFile, label: str, line: int) -> FunctionNode:
    """Return the function around a line, counting from 1. For an `@overload` stub, return its implementation."""
    function = file.function_at(line - 1)
    if function is None:
        raise NotFound(f"Line {line} of {label} is not inside a function. Give a line of one, or {label}::NAME.")
    if function.is_overload and (implementations := file.named(function.name)):
        return implementations[-1]
    return function


def by_name(file: ParsedFile, label: str, name: str) -> FunctionNode:
    """Return the one function with this qualified name, or raise an error that says what to ask for instead."""
    matches = file.named(name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        places = " or ".join(f"{label}:{file.line_number(function)}" for function in matches)
        raise NotFound(f"{label} defines {name!r} {len(matches)} times. Pick one by its line: {places}.")

    short_name = name.rpartition(".")[2]
    for outer in file.functions:
        if any(inner.name.value == short_name for inner in names.find(outer.node.body, cst.FunctionDef)):
            raise BadProblem(
                f"{name!r} is nested in {outer.name!r} and cannot be called alone. Use {label}::{outer.name}."
            )

    defined = list(dict.fromkeys(function.name for function in file.functions))
    methods = [qualified for qualified in defined if qualified.endswith(f".{name}")]
    similar = methods or difflib.get_close_matches(name, defined, n=1)
    if similar:
        raise NotFound(f"{label} has no function {name!r}. Did you mean {similar[0]!r}?")
    listing = ", ".join(defined[:_MOST_LISTED_FUNCTIONS])
    if len(defined) > _MOST_LISTED_FUNCTIONS:
        listing += ", ..."
    raise NotFound(f"{label} has no function {name!r}. It defines {listing or 'none at all'}.")

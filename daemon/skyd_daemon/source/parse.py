"""Parses a file, and finds its functions by name or by line."""

import ast
import copy
import difflib
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import libcst as cst
from libcst.helpers import get_full_name_for_node

from skyd_daemon.source import names, statements
from skyd_daemon.source.statements import Statement
from skyd_daemon.source_api import FunctionLocation
from skyd_protocol.errors import BadProblem, NotFound

_MOST_LISTED_FUNCTIONS = 8
_USUAL_INDENT = "    "
_OPENS_BLOCK = re.compile(r":[ \t]*(#.*)?\n")


@dataclass(frozen=True)
class FunctionNode:
    """A function or method that is not nested in another function."""

    name: str
    """Its qualified name, such as `Cart.total`."""
    node: cst.FunctionDef
    owner: cst.ClassDef | None
    """Its class, if it is a method."""
    top_statement: Statement
    """The module-level statement that holds it: a class, an `if`, a `try`, or the function itself."""

    @property
    def is_overload(self) -> bool:
        decorators = [get_full_name_for_node(decorator.decorator) or "" for decorator in self.node.decorators]
        return any(name.rpartition(".")[2] == "overload" for name in decorators)

    @property
    def span(self) -> range:
        """The indexes of its lines, with any decorators."""
        return self.top_statement.span(self.node)


class ParsedFile:
    """A file's lines, with their own endings, and its statements, in which every line ends with a line feed."""

    def __init__(self, text: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        self.statements = statements.split(io.StringIO(text, newline=None).read())
        self.globals = {name for statement in self.statements for name in statement.binds}
        """The names that the module binds."""

    def with_default_indent(self) -> "ParsedFile":
        """Return a copy in which every block takes its indentation from the module that it is written into."""
        file = copy.copy(self)
        file.statements = [replace(statement, clears_indents=True) for statement in self.statements]
        return file

    @property
    def docstring(self) -> str | None:
        if not self.statements or self.statements[0].binds:
            return None
        return self.statements[0].module.get_docstring()

    @cached_property
    def default_indent(self) -> str:
        """One level of indentation, as the file's first block has it."""
        for statement in self.statements:
            if _OPENS_BLOCK.search(statement.text) and isinstance(statement.node, cst.BaseCompoundStatement):
                return statement.module.default_indent
        return _USUAL_INDENT

    def all_functions(self) -> list[FunctionNode]:
        """Return every function. In a large file this is slow."""
        return _functions_in(statement for statement in self.statements if "def" in statement.text)

    def with_short_name(self, short_name: str) -> list[FunctionNode]:
        """Return the functions and methods that have this name, whatever their class."""
        functions = _functions_in(self.that_may_define(short_name))
        return [function for function in functions if function.node.name.value == short_name]

    def that_may_define(self, short_name: str) -> list[Statement]:
        heading = re.compile(rf"def[\s\\]+{re.escape(short_name)}(?!\w)")
        mentioning = [statement for statement in self.statements if short_name in statement.text]
        return [statement for statement in mentioning if heading.search(statement.text)]

    def named(self, name: str) -> list[FunctionNode]:
        """Return the definitions with this qualified name, without any `@overload` stubs."""
        functions = self.with_short_name(name.rpartition(".")[2])
        return [function for function in functions if function.name == name and not function.is_overload]

    def function_at(self, line_index: int) -> FunctionNode | None:
        """Return the function that includes this line, counting from 0."""
        begun = [statement for statement in self.statements if statement.start <= line_index]
        for function in _functions_in(begun[-1:]):
            if line_index in function.span:
                return function
        return None

    def line_number(self, function: FunctionNode) -> int:
        """Return the number of a function's first line, counting from 1."""
        return function.span.start + 1

    def margin(self, function: FunctionNode) -> str:
        """Return the indentation of a function's first line."""
        line = self.lines[function.span.start]
        return line[: len(line) - len(line.lstrip())].replace("\f", "")

    def text_of(self, function: FunctionNode) -> str:
        """Return a function's lines without their margin, each ending with a line feed."""
        margin = self.margin(function)
        lines = [self.lines[index].rstrip("\r\n").lstrip("\f") for index in function.span]
        return "".join(line.removeprefix(margin) + "\n" for line in lines)

    def indent_of(self, function: FunctionNode) -> str:
        """Return one level of indentation as the function's body has it."""
        body = function.node.body
        if isinstance(body, cst.IndentedBlock):
            return body.indent or function.top_statement.module.default_indent
        return self.default_indent


def _functions_in(top_statements: Iterable[Statement]) -> list[FunctionNode]:
    functions: list[FunctionNode] = []
    for statement in top_statements:
        functions += _find_functions(statement.node, prefix="", owner=None, top_statement=statement)
    return functions


def _find_functions(
    root: cst.CSTNode, prefix: str, owner: cst.ClassDef | None, top_statement: Statement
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
    except statements.PARSE_ERRORS as error:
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
    return statements.explain_unreadable(label, error.raw_line if isinstance(error, cst.ParserSyntaxError) else None)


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
    for outer in _functions_in(file.that_may_define(short_name)):
        if any(inner.name.value == short_name for inner in names.find(outer.node.body, cst.FunctionDef)):
            raise BadProblem(
                f"{name!r} is nested in {outer.name!r} and cannot be called alone. Use {label}::{outer.name}."
            )

    defined = list(dict.fromkeys(function.name for function in file.all_functions()))
    methods = [qualified for qualified in defined if qualified.endswith(f".{name}")]
    similar = methods or difflib.get_close_matches(name, defined, n=1)
    if similar:
        raise NotFound(f"{label} has no function {name!r}. Did you mean {similar[0]!r}?")
    listing = ", ".join(defined[:_MOST_LISTED_FUNCTIONS])
    if len(defined) > _MOST_LISTED_FUNCTIONS:
        listing += ", ..."
    raise NotFound(f"{label} has no function {name!r}. It defines {listing or 'none at all'}.")

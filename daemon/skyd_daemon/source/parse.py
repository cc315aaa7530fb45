"""A parsed file, and finding functions in it."""

import ast
import difflib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

import libcst as cst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import MetadataWrapper, PositionProvider

from skyd_daemon.source import names
from skyd_daemon.source_api import FunctionLocation
from skyd_protocol.errors import BadProblem, NotFound

_NO_FUNCTIONS_WITHIN = (cst.SimpleStatementLine, cst.BaseExpression, cst.FunctionDef, cst.ClassDef)


@dataclass(frozen=True)
class FunctionNode:
    """A function or method. `top` is the module-level statement that holds it, which may be itself."""

    name: str
    node: cst.FunctionDef
    owner: cst.ClassDef | None
    top: cst.BaseStatement

    @property
    def is_overload(self) -> bool:
        decorators = (get_full_name_for_node(each.decorator) or "" for each in self.node.decorators)
        return any(name.rpartition(".")[2] == "overload" for name in decorators)


class ParsedFile:
    """`lines` keep their own endings; `module` is parsed with all of them as line feeds."""

    def __init__(self, text: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        self.module = cst.parse_module(io.StringIO(text, newline=None).read())
        self.functions = [found for top in self.module.body for found in _functions(top, "", None, top)]
        self._positions: dict[cst.CSTNode, Mapping[cst.CSTNode, cst.metadata.CodeRange]] = {}

    @cached_property
    def _starts(self) -> dict[cst.CSTNode, int]:
        heights = (self.module.code_for_node(top).count("\n") for top in self.module.body)
        return dict(zip(self.module.body, accumulate(heights, initial=len(self.module.header)), strict=False))

    def span(self, node: cst.CSTNode) -> range:
        """The indexes of the lines of a function or a module-level statement, decorators included."""
        top = next((each.top for each in self.functions if each.node is node), node)
        # Positions for the whole module would take seconds in a large one.
        if top not in self._positions:
            alone = MetadataWrapper(self.module.with_changes(header=(), body=[top]), unsafe_skip_copy=True)
            self._positions[top] = alone.resolve(PositionProvider)
        positions, start = self._positions[top], self._starts[top]
        first = (*getattr(node, "decorators", ()), node)[0]
        return range(start + positions[first].start.line - 1, start + positions[node].end.line)

    def around(self, index: int) -> FunctionNode | None:
        """The function that has the line with this index."""
        top = next((each for each, start in reversed(self._starts.items()) if start <= index), None)
        return next((each for each in self.functions if each.top is top and index in self.span(each.node)), None)

    def margin(self, node: cst.CSTNode) -> str:
        line = self.lines[self.span(node).start]
        return line[: len(line) - len(line.lstrip())].replace("\f", "")

    def text_of(self, node: cst.CSTNode) -> str:
        margin = self.margin(node)
        return "".join(
            self.lines[index].rstrip("\r\n").lstrip("\f").removeprefix(margin) + "\n" for index in self.span(node)
        )

    def named(self, name: str) -> list[FunctionNode]:
        return [each for each in self.functions if each.name == name and not each.is_overload]

    def indent_of(self, function: FunctionNode) -> str:
        return getattr(function.node.body, "indent", None) or self.module.default_indent

    @cached_property
    def globals(self) -> set[str]:
        return names.bound(self.module)


def _functions(
    node: cst.CSTNode, prefix: str, owner: cst.ClassDef | None, top: cst.BaseStatement
) -> Iterator[FunctionNode]:
    for each in names.walk(node, _NO_FUNCTIONS_WITHIN):
        if isinstance(each, cst.FunctionDef):
            yield FunctionNode(prefix + each.name.value, each, owner, top)
        elif isinstance(each, cst.ClassDef):
            yield from _functions(each.body, f"{prefix}{each.name.value}.", each, top)


@lru_cache(maxsize=8)
def _cached(text: str) -> ParsedFile:
    return ParsedFile(text)


def parse(text: str, label: str) -> ParsedFile:
    try:
        return _cached(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError) as error:
        raise BadProblem(_why_unreadable(text, label, error)) from None


def _why_unreadable(text: str, label: str, error: Exception) -> str:
    """Python's own account where it has one, as LibCST's lists every token that could have come next."""
    try:
        ast.parse(text)
    except SyntaxError as better:
        return f"{label} has a syntax error on line {better.lineno or 1}: {better.msg.rstrip('.')}. Fix that first."
    except ValueError as better:
        return f"{label} has a syntax error: {better}. Fix that first."
    except RecursionError:
        pass
    place = f" near line {error.raw_line}" if isinstance(error, cst.ParserSyntaxError) else ""
    return (
        f"{label} is valid Python, but skyd's parser cannot read it{place}. It stops at a long run of joined "
        "string literals, operators or nested brackets in one expression. Split that, or move it to another module."
    )


def at(place: FunctionLocation) -> tuple[ParsedFile, FunctionNode]:
    file = _cached(place.text)
    return file, file.named(place.name)[place.occurrence]


def by_line(file: ParsedFile, label: str, line: int) -> FunctionNode:
    if function := file.around(line - 1):
        return file.named(function.name)[-1] if function.is_overload and file.named(function.name) else function
    raise NotFound(f"Line {line} of {label} is not inside a function. Give a line of one, or {label}::NAME.")


def by_name(file: ParsedFile, label: str, name: str) -> FunctionNode:
    matches = file.named(name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        places = " or ".join(f"{label}:{file.span(each.node).start + 1}" for each in matches)
        raise NotFound(f"{label} defines {name!r} {len(matches)} times. Pick one by its line: {places}.")
    for outer in file.functions:
        if any(inner.name.value == name.rpartition(".")[2] for inner in names.find(outer.node.body, cst.FunctionDef)):
            raise BadProblem(
                f"{name!r} is nested in {outer.name!r} and cannot be called alone. Use {label}::{outer.name}."
            )
    known = list(dict.fromkeys(each.name for each in file.functions))
    close = [each for each in known if each.endswith(f".{name}")] or difflib.get_close_matches(name, known, 1)
    if close:
        raise NotFound(f"{label} has no function {name!r}. Did you mean {close[0]!r}?")
    listing = ", ".join(known[:8]) + (", ..." if len(known) > 8 else "")
    raise NotFound(f"{label} has no function {name!r}. It defines {listing or 'none at all'}.")

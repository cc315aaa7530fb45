"""Splits a file into its module-level statements, each of which gets a LibCST tree only when it is needed.

LibCST takes many seconds to parse and walk a large module, nearly all of which has no bearing on any one function.
Python's own parser is quick, and says where each statement is and which names it binds.
"""

import ast
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from skyd_daemon.source import layout, names
from skyd_protocol.errors import BadProblem

PARSE_ERRORS = (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError)

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OTHER_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True, eq=False)
class Statement:
    """A module-level statement, with the blank lines and comments that lead up to it."""

    start: int
    """The index of the first of those lines in the file."""
    text: str
    binds: frozenset[str]
    is_definition: bool
    """Whether it is a `def` or a `class`."""
    has_import: bool
    """Whether it may import anything, other than within a function or a class."""
    clears_indents: bool = False
    """Whether its blocks take their indentation from the module that they are written into."""

    @cached_property
    def module(self) -> cst.Module:
        """A module that holds it alone. Only for a file's first statement are the lines above it in the header."""
        try:
            module = cst.parse_module(self.text)
        except PARSE_ERRORS:
            raise BadProblem(explain_unreadable("The file", self.start + 1)) from None
        if self.clears_indents:
            module = layout.with_default_indent(module)
        if self.start == 0:
            return module
        return module.with_changes(header=(), body=[module.body[0].with_changes(leading_lines=module.header)])

    @property
    def node(self) -> cst.BaseStatement:
        return self.module.body[0]

    @property
    def lines_above(self) -> list[cst.EmptyLine]:
        return [*self.module.header, *getattr(self.node, "leading_lines", ())]

    @cached_property
    def free(self) -> set[str]:
        """The names that it looks up in its module."""
        return names.free(self.node)

    def may_mention(self, wanted: Iterable[str]) -> bool:
        """A quick test, which needs no tree: False means that none of these names is in it."""
        return any(name in self.text for name in wanted)

    def span(self, node: cst.CSTNode | None = None) -> range:
        """Return the indexes of its own lines in the file, or those of a function in it, with any decorators."""
        node = node or self.node
        first = node.decorators[0] if isinstance(node, names.DEFINITIONS) and node.decorators else node
        return range(self.start + self._positions[first].start.line - 1, self.start + self._positions[node].end.line)

    @cached_property
    def _positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)


def explain_unreadable(label: str, line: int | None) -> str:
    place = f" near line {line}" if line else ""
    return (
        f"{label} is valid Python, but skyd's parser cannot read it{place}. It stops at a long run of joined "
        "string literals, operators or nested brackets in one expression. Split that, or move it to another module."
    )


def split(text: str) -> list[Statement]:
    """Return the statements of a text whose lines end with line feeds. Raises one of `PARSE_ERRORS`."""
    lines = io.StringIO(text).readlines()
    try:
        with warnings.catch_warnings(action="ignore"):  # a warning would quote the source in the log
            body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it may be for a later Python than this one
        return list(_split_by_libcst(text, lines))
    if any(_is_continued(node, lines) for node in body):
        return list(_split_by_libcst(text, lines))
    return list(_split_by_ast(body, lines))


def _split_by_ast(body: list[ast.stmt], lines: list[str]) -> Iterator[Statement]:
    start = 0
    for nodes in _by_logical_line(body):
        stop = _after_indented_comments(lines, nodes[-1].end_lineno or 0)
        text = "".join(lines[start:stop])
        in_scope = [inner for node in nodes for inner in _nodes_in_scope(node, has_walrus=":=" in text)]
        binds = {name for name in map(_name_bound_by, in_scope) if name}
        if not all(name.isascii() for name in binds):  # `ast` normalises such names, and LibCST does not
            binds = names.bound(cst.parse_module(text))
        has_import = any(isinstance(node, ast.alias) for node in in_scope)
        yield Statement(start, text, frozenset(binds), isinstance(nodes[0], _DEFINITIONS), has_import)
        start = stop


def _split_by_libcst(text: str, lines: list[str]) -> Iterator[Statement]:
    module = cst.parse_module(text)
    start, stop = 0, len(module.header)
    for node in module.body:
        stop += module.code_for_node(node).count("\n")
        own_text = "".join(lines[start:stop])
        is_definition = isinstance(node, names.DEFINITIONS)
        has_import = not is_definition and "import" in own_text
        yield Statement(start, own_text, frozenset(names.bound(node)), is_definition, has_import)
        start = stop


def _is_continued(node: ast.stmt, lines: list[str]) -> bool:
    """Whether a backslash follows the statement, so that its line goes on beyond where `ast` says that it ends."""
    rest = lines[(node.end_lineno or 0) - 1].encode()[node.end_col_offset :]
    return b"\\" in rest.partition(b"#")[0]


def _by_logical_line(body: list[ast.stmt]) -> list[list[ast.stmt]]:
    """To LibCST, statements that are joined by semicolons are one."""
    groups: list[list[ast.stmt]] = []
    for node in body:
        if groups and node.lineno == groups[-1][-1].end_lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _after_indented_comments(lines: list[str], stop: int) -> int:
    """Extend a statement that stops at this index by the indented comments below it, which belong to its body."""
    for index in range(stop, len(lines)):
        content = lines[index].strip()
        if content and not content.startswith("#"):
            break
        if content and lines[index].startswith((" ", "\t")):
            stop = index + 1
    return stop


def _nodes_in_scope(statement: ast.stmt, has_walrus: bool) -> list[ast.AST]:
    """Without `:=`, an expression binds names only as a target. Skipping the others saves time on a table of data."""
    nodes: list[ast.AST] = [statement]
    for node in nodes:  # the list grows meanwhile
        is_value = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
        if not isinstance(node, (*_DEFINITIONS, *_OTHER_SCOPES)) and (has_walrus or not is_value):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, (*_DEFINITIONS, ast.ExceptHandler)):
        return node.name
    if isinstance(node, ast.alias) and node.name != "*":
        return node.asname or node.name.partition(".")[0]
    return None

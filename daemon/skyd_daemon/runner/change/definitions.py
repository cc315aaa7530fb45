"""Splits a Python file into its definitions, in a form that ignores layout, comments and docstrings."""

import ast
import copy
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..function.source_file import lines_of

MODULE = "<module>"
"""The name of the statements that define nothing."""

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

# No decorator but these is sure to leave a function's annotations unread, and to register it nowhere.
_PLAIN_DECORATORS = ("staticmethod", "classmethod", "property", "setter", "deleter", "abstractmethod", "override")
_WITHOUT_CODE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Global, ast.Nonlocal, ast.Pass, ast.Try)


class Kind(Enum):
    FUNCTION = auto()
    CLASS = auto()
    """Its bases, decorators, fields and slots. Its other members are definitions of their own."""
    VALUE = auto()
    IMPORT = auto()
    STATEMENTS = auto()


@dataclass(eq=False)
class Definition:
    """All the statements that give one name of a module or of a class its value. Nested functions are part of one."""

    file: str
    name: str
    """Its qualified name, such as `Cart.total`."""
    kind: Kind
    occurrence: int = 0
    """Tells functions of one name apart, such as a property's getter and setter."""
    nodes: list[Any] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """The `if`, `try` and `with` statements around those nodes."""
    text: str = ""

    @property
    def key(self) -> str:
        return f"{self.file}::{self.name}" + (f"#{self.occurrence}" if self.occurrence else "")

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The qualified name of its class, if it has one."""
        return self.name.rpartition(".")[0]

    @property
    def line(self) -> int:
        return first_line(self.nodes[0])

    @functools.cached_property
    def code(self) -> list[Any]:
        """Its nodes, without what does not affect how they run."""
        return [_Essentials().visit(copy.deepcopy(node)) for node in self.nodes]

    @functools.cached_property
    def parts(self) -> list[ast.AST]:
        return [part for node in self.code if node for part in ast.walk(node)]

    @functools.cached_property
    def globals(self) -> set[str]:
        """The names that it looks up outside itself."""
        names = {part.id for part in self.parts if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store)}
        if self.kind is not Kind.FUNCTION:
            return names
        local = {part.arg for part in self.parts if isinstance(part, ast.arg)}
        local |= {part.id for part in self.parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        local -= {name for part in self.parts if isinstance(part, ast.Global) for name in part.names}
        defaults = {part.id for part in ast.walk(self.code[0].args) if isinstance(part, ast.Name)}
        return (names - local) | defaults

    @functools.cached_property
    def attributes(self) -> set[tuple[str, str]]:
        """Each attribute that it names, after the last name of what that belongs to."""
        return {(last_name(part.value), part.attr) for part in self.parts if isinstance(part, ast.Attribute)}

    def is_same_as(self, other: "Definition") -> bool:
        if (self.kind, self.guards) != (other.kind, other.guards):
            return False
        has_same_text = self.kind in (Kind.FUNCTION, Kind.VALUE) and self.text == other.text
        return has_same_text or _dump(self.code) == _dump(other.code)

    def calls_on_import(self, name: str) -> bool:
        """Whether defining it calls the function of this name, or has it as a decorator."""
        called: list[ast.AST] = []
        for node in self.code:
            for decorator in getattr(node, "decorator_list", ()):
                called.append(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if self.kind is not Kind.FUNCTION:
            called += [part.func for part in self.parts if isinstance(part, ast.Call)]
        return name in map(last_name, called)


class Outline:
    """The definitions of one file. Raises `SyntaxError` if it does not parse."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.definitions: dict[str, Definition] = {}
        """By key, in the order of the file."""
        self._lines = lines_of(text)
        self._add_block(ast.parse(text.removeprefix("\ufeff"), file).body, owner="", guards=[])

    def named(self, name: str) -> Definition | None:
        return self.definitions.get(f"{self.file}::{name}")

    def _add_block(self, block: list[ast.stmt], owner: str, guards: list[str]) -> None:
        for node in block:
            if isinstance(node, FunctionNode):
                if "overload" not in map(last_name, node.decorator_list):
                    self._add(owner, node.name, Kind.FUNCTION, node, guards)
            elif isinstance(node, ast.ClassDef):
                self._add_class(node, owner, guards)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._add_imports(node, owner, guards)
            elif isinstance(node, ast.If | ast.Try | ast.With) and not _is_main_block(node):
                for guard, inner in _blocks_of(node):
                    self._add_block(inner, owner, [*guards, guard])
            elif not _does_nothing(node):
                self._add_statement(node, owner, guards)

    def _add_class(self, node: ast.ClassDef, owner: str, guards: list[str]) -> None:
        """A base or a decorator may make fields of its annotations, and may mind the order of its attributes."""
        is_plain = not (node.bases or node.decorator_list or node.keywords)
        layout, members = copy.copy(node), []
        layout.body = []
        for member in node.body:
            names = _bound_by(member) if isinstance(member, ast.Assign) else []
            if "__slots__" in names or (isinstance(member, ast.AnnAssign) and not is_plain and _is_field(member)):
                layout.body.append(member)
                continue
            members.append(member)
            if not is_plain:
                layout.body += [ast.Global([name]) for name in names if not name.startswith("_")]
        definition = self._add(owner, node.name, Kind.CLASS, layout, guards)
        self._add_block(members, definition.name, guards)

    def _add_imports(self, node: ast.Import | ast.ImportFrom, owner: str, guards: list[str]) -> None:
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            self._add(owner, alias.asname or alias.name.partition(".")[0], Kind.IMPORT, single, guards)

    def _add_statement(self, node: ast.stmt, owner: str, guards: list[str]) -> None:
        """A statement such as `TABLE.append(1)` belongs to the value that it fills in."""
        prefix = f"{owner}." if owner else ""
        names = [] if _is_main_block(node) else [*_bound_by(node), *self._values_changed_by(node, prefix)]
        for name in dict.fromkeys(names):
            self._add(owner, name, Kind.VALUE, node, guards)
        if not names:
            self._add(owner, MODULE, Kind.STATEMENTS, node, guards)

    def _values_changed_by(self, node: ast.stmt, prefix: str) -> Iterator[str]:
        for part in ast.walk(node):
            if isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
                target: ast.AST = part.value.func
            elif isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load):
                target = part
            else:
                continue
            while isinstance(target, ast.Attribute | ast.Subscript):
                target = target.value
            known = self.named(prefix + target.id) if isinstance(target, ast.Name) else None
            if known and known.kind is Kind.VALUE:
                yield known.short_name

    def _add(self, owner: str, name: str, kind: Kind, node: ast.stmt, guards: list[str]) -> Definition:
        definition = Definition(self.file, f"{owner}.{name}" if owner else name, kind)
        while (earlier := self.definitions.get(definition.key)) and not _may_join(earlier.kind, kind):
            definition.occurrence += 1
        definition = self.definitions.setdefault(definition.key, definition)
        definition.nodes.append(node)
        definition.guards += guards
        definition.text += "".join(self._lines[first_line(node) - 1 : node.end_lineno])
        return definition


def _may_join(first: Kind, second: Kind) -> bool:
    return first is second and first is not Kind.FUNCTION


def first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c`, and an empty text for what is no name."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def is_plain_function(node: FunctionNode) -> bool:
    return all(last_name(decorator) in _PLAIN_DECORATORS for decorator in node.decorator_list)


def nested_functions(node: ast.AST) -> list[FunctionNode]:
    """Return the outermost functions within a node."""
    found = []
    for child in ast.iter_child_nodes(node):
        found += [child] if isinstance(child, FunctionNode) else nested_functions(child)
    return found


def changed_parts(node: FunctionNode, other: FunctionNode) -> list[FunctionNode]:
    """Return the function, or if only some that are nested in it differ from the other's, those."""
    if _dump([node]) == _dump([other]):
        return []
    if _dump([_without_nested_bodies(node)]) != _dump([_without_nested_bodies(other)]):
        return [node]
    pairs = zip(nested_functions(node), nested_functions(other), strict=True)
    return [part for inner, other_inner in pairs for part in changed_parts(inner, other_inner)]


def _without_nested_bodies(node: FunctionNode) -> FunctionNode:
    outer = copy.deepcopy(node)
    for inner in nested_functions(outer):
        inner.body = []
    return outer


def _dump(nodes: list[Any]) -> list[str]:
    return [ast.dump(node) for node in nodes if node]


def _blocks_of(node: ast.If | ast.Try | ast.With) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Yield each block that may run, with a text for when it does."""
    if isinstance(node, ast.With):
        yield " ".join(map(ast.unparse, node.items)), node.body
    elif isinstance(node, ast.If):
        if last_name(node.test) != "TYPE_CHECKING":
            yield ast.unparse(node.test), node.body
        yield f"not {ast.unparse(node.test)}", node.orelse
    else:
        yield "try", [*node.body, *node.orelse, *node.finalbody]
        for handler in node.handlers:
            yield f"except {ast.unparse(handler.type) if handler.type else ''}", handler.body


def _is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _is_field(node: ast.AnnAssign) -> bool:
    return "ClassVar" not in ast.unparse(node.annotation)


def _does_nothing(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass) or (isinstance(node, ast.AnnAssign) and node.value is None)


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.comprehension | ast.Lambda | FunctionNode):
        return []
    return [name for child in ast.iter_child_nodes(node) for name in _bound_by(child)]


class _Essentials(ast.NodeTransformer):
    """Removes docstrings, and the annotations that nothing reads."""

    def visit_Expr(self, node: ast.Expr) -> Any:
        return None if _does_nothing(node) else self.generic_visit(node)

    def visit_Pass(self, _node: ast.Pass) -> None:
        return None

    def visit_Constant(self, node: ast.Constant) -> Any:
        node.kind = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return None
        return ast.copy_location(ast.Assign([node.target], self.visit(node.value)), node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        members = [member if isinstance(member, ast.AnnAssign) else self.visit(member) for member in node.body]
        node.body = list(filter(None, members))
        return node

    def visit_FunctionDef(self, node: FunctionNode) -> Any:
        if is_plain_function(node):
            node.returns = None
            for part in ast.walk(node.args):
                if isinstance(part, ast.arg):
                    part.annotation = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef


def changed_lines(function: Definition, other: Definition | None) -> list[list[int]]:
    """Return the first and last line of each statement that the other version lacks. Of a block, its heading counts."""

    def statements(definition: Definition | None) -> list[tuple[str, Any]]:
        parts = definition.parts if definition else []
        found = [part for part in parts if isinstance(part, ast.stmt) and not isinstance(part, _WITHOUT_CODE)]
        return [(ast.unparse(part).partition("\n")[0], part) for part in found if hasattr(part, "lineno")]

    known = {heading for heading, _ in statements(other)}
    return [
        [part.lineno, max(part.lineno, part.body[0].lineno - 1) if hasattr(part, "body") else part.end_lineno]
        for heading, part in statements(function)
        if heading not in known
    ]

"""Reads what a function's code does with each of its parameters, which shows what they must be like."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from ..user_code import in_project
from .definitions import Definition

_DEEPEST_HELPER = 2
_KEEP_THEIR_ITEMS = ("sorted", "reversed", "list", "tuple", "set", "frozenset", "iter")
_TAKE_COLLECTIONS = ("len", "sum", "any", "all", "Counter", "deque")
_TAKE_KEYS = ("get", "pop", "setdefault")
# The methods of a data frame whose arguments name columns.
_TAKE_COLUMNS = (
    *("groupby", "sort_values", "set_index", "drop_duplicates", "duplicated", "dropna", "drop", "merge"),
    *("nlargest", "nsmallest", "pivot", "pivot_table", "value_counts"),
)
_COLUMN_KEYWORDS = (None, "by", "on", "left_on", "right_on", "subset", "index", "columns", "values")


@dataclass(eq=False)
class Use:
    """What is done with one value. Its parts have uses of their own."""

    attributes: dict[str, "Use"] = field(default_factory=dict)
    """Its attributes and methods that are read."""
    keys: dict[str, "Use"] = field(default_factory=dict)
    """The strings with which it is indexed."""
    items: "Use | None" = None
    """Given if it is looped over, or indexed in another way."""
    mapping_keys: "Use | None" = None
    """Given if `items()` is called on it. `items` is then for its values."""
    parts: "list[Use]" = field(default_factory=list)
    """Given if it is unpacked."""
    constants: list[Any] = field(default_factory=list)
    """The numbers and strings with which it is compared."""
    is_called: bool = False

    def item(self) -> "Use":
        self.items = self.items or Use()
        return self.items


class Uses:
    """The uses in one function, and in the project's functions to which it passes its values."""

    def __init__(self, function: Definition, scope: Mapping[str, Any], root: str) -> None:
        self.columns: dict[str, Use] = {}
        """Every string that may name a column of a data frame that the function is given, with what is done with it."""
        self._root = root
        self._added_columns: set[str] = set()
        self._scope = scope
        self._depth = 0
        arguments = function.args
        parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        self.parameters = {parameter.arg: Use() for parameter in parameters}
        self._variables = dict(self.parameters)
        for statement in function.body:
            self._read(statement)

    def _read(self, node: ast.AST) -> Use:
        """Note what a piece of code does. Return the use of its value, if it is an expression."""
        reader: Callable[[Any], Use | None] = getattr(self, f"_read_{type(node).__name__.lower()}", self._read_children)
        return reader(node) or Use()

    def _read_children(self, node: ast.AST) -> None:
        # A comprehension's loops come last in its node, but they bind the names that the rest reads.
        for child in sorted(ast.iter_child_nodes(node), key=lambda child: not isinstance(child, ast.comprehension)):
            self._read(child)

    def _read_name(self, node: ast.Name) -> Use | None:
        return self._variables.get(node.id)

    def _read_attribute(self, node: ast.Attribute) -> Use:
        return self._read(node.value).attributes.setdefault(node.attr, Use())

    def _read_subscript(self, node: ast.Subscript) -> Use:
        container, index = self._read(node.value), node.slice
        if isinstance(index, ast.Constant) and isinstance(index.value, str):
            return container.keys.setdefault(index.value, self._column(index.value))
        self._read(index)
        self._note_columns(index)
        item = container.item()
        return container if isinstance(index, (ast.Slice, ast.Compare, ast.BinOp, ast.List)) else item

    def _read_compare(self, node: ast.Compare) -> None:
        sides = [node.left, *node.comparators]
        uses = [self._read(side) for side in sides]
        if isinstance(node.ops[0], (ast.In, ast.NotIn)):
            uses[1].item()
        constants = [constant for side in sides for constant in _constants_in(side)]
        for use in uses:
            use.constants += constants

    def _read_assign(self, node: ast.Assign) -> None:
        value = self._read(node.value)
        for target in node.targets:
            self._bind(target, value)

    def _read_for(self, node: ast.For | ast.comprehension) -> None:
        self._bind(node.target, self._read(node.iter).item())
        for child in [*node.body, *node.orelse] if isinstance(node, ast.For) else node.ifs:
            self._read(child)

    _read_comprehension = _read_for

    def _read_call(self, node: ast.Call) -> Use | None:
        arguments = [self._read(argument) for argument in node.args]
        for keyword in node.keywords:
            if keyword.arg == "key" and arguments and isinstance(keyword.value, ast.Lambda):
                self._variables.update({parameter.arg: arguments[0].item() for parameter in keyword.value.args.args})
            self._read(keyword.value)
        if isinstance(node.func, ast.Attribute):
            return self._read_method_call(node, self._read(node.func.value), node.func.attr)
        self._read(node.func).is_called = True
        if isinstance(node.func, ast.Name) and arguments:
            return self._read_function_call(node.func.id, arguments)
        return None

    def _read_method_call(self, node: ast.Call, owner: Use, method: str) -> Use | None:
        owner.attributes.setdefault(method, Use()).is_called = True
        strings = [value for argument in node.args[:1] for value in _constants_in(argument) if isinstance(value, str)]
        if method in _TAKE_COLUMNS:
            for argument in [*node.args, *(each.value for each in node.keywords if each.arg in _COLUMN_KEYWORDS)]:
                self._note_columns(argument)
        if method in _TAKE_KEYS and strings:
            return owner.keys.setdefault(strings[0], self._column(strings[0]))
        if method == "items":
            owner.mapping_keys = owner.mapping_keys or Use()
            return Use(items=Use(parts=[owner.mapping_keys, owner.item()]))
        if method == "values":
            return Use(items=owner.item())
        if method == "iterrows":
            return Use(items=Use(parts=[Use(), owner]))
        if method == "itertuples":
            return Use(items=owner)
        return owner if method in ("copy", *_TAKE_COLUMNS) else None

    def _read_function_call(self, name: str, arguments: list[Use]) -> Use | None:
        if name in _KEEP_THEIR_ITEMS:
            return Use(items=arguments[0].item())
        if name in _TAKE_COLLECTIONS or (name in ("min", "max") and len(arguments) == 1):
            arguments[0].item()
        elif name == "enumerate":
            return Use(items=Use(parts=[Use(), arguments[0].item()]))
        elif name == "zip":
            return Use(items=Use(parts=[argument.item() for argument in arguments]))
        elif self._depth < _DEEPEST_HELPER and (helper := _definition_of(self._scope.get(name), self._root)):
            self._read_helper(helper, arguments)
        return None

    def _read_helper(self, helper: Definition, arguments: list[Use]) -> None:
        outer_variables = self._variables
        names = [parameter.arg for parameter in (*helper.args.posonlyargs, *helper.args.args)]
        self._variables = dict(zip(names, arguments, strict=False))
        self._depth += 1
        for statement in helper.body:
            self._read(statement)
        self._depth -= 1
        self._variables = outer_variables

    def _bind(self, target: ast.expr, use: Use) -> None:
        if isinstance(target, ast.Name):
            self._variables[target.id] = use
        elif isinstance(target, (ast.Tuple, ast.List)):
            use.parts += [Use() for _ in target.elts[len(use.parts) :]]
            for element, part in zip(target.elts, use.parts, strict=False):
                self._bind(element, part)
        elif isinstance(target, ast.Subscript):
            self._read(target.value)
            self._added_columns.update(name for name in _constants_in(target.slice) if name not in self.columns)

    def _column(self, name: str) -> Use:
        """A column that the code has added itself is not one that it must be given."""
        return Use() if name in self._added_columns else self.columns.setdefault(name, Use())

    def _note_columns(self, node: ast.expr) -> None:
        for name in _constants_in(node):
            if isinstance(name, str):
                self._column(name)


def _constants_in(node: ast.expr) -> list[Any]:
    """The number or string that an expression is, or those in the list, tuple or set that it is."""
    if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        return [constant for element in node.elts for constant in _constants_in(element)]
    if isinstance(node, ast.Constant) and type(node.value) in (int, float, str):
        return [node.value]
    return []


def _definition_of(value: Any, root: str) -> Definition | None:
    if type(value) is not FunctionType or not in_project(value.__code__.co_filename, root):
        return None
    try:
        statement = ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
    except (OSError, SyntaxError):
        return None
    return statement if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)) else None

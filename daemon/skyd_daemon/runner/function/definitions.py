"""Finds the functions in a syntax tree, matches them with the code objects that they compile to, and reads those."""

import ast
import dis
import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_IMPORT_NAME = dis.opmap["IMPORT_NAME"]

Definition = ast.FunctionDef | ast.AsyncFunctionDef

Place = tuple[int, str]
"""A function's first line and its name. A syntax tree and a code object both know these, so they link the two."""


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Yield the qualified name and the node of each function or method that is not nested in another function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def outer_lambdas(node: ast.AST) -> Iterator[ast.Lambda]:
    """Yield the lambdas that are not nested in a function, such as those in a module's table of operations."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Lambda):
            yield child
        elif not isinstance(child, Definition):
            yield from outer_lambdas(child)


def names_in(code: ast.AST) -> set[str]:
    """Return the names of the variables and attributes that some code mentions."""
    names = set()
    for node in ast.walk(code):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
    return names


def place_of(node: Definition | ast.Lambda) -> Place:
    if isinstance(node, ast.Lambda):
        return node.lineno, "<lambda>"
    first_line = min(part.lineno for part in (node, *node.decorator_list))  # a code object starts at its decorators
    return first_line, node.name


def place_of_code(code: types.CodeType) -> Place:
    return code.co_firstlineno, code.co_name


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yield the code objects of the functions, classes and comprehensions within this one, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from nested_code(constant)


class Import(NamedTuple):
    """An import statement, as the arguments that it passes to `__import__`."""

    module: str
    level: int
    """The number of dots before the module's name."""
    members: Any
    """The names after `import` in a `from` statement, or None."""


def imports_in(outer: types.CodeType) -> list[Import]:
    """Return the import statements of this code and of the code within it."""
    imports = []
    for code in (outer, *nested_code(outer)):
        if _IMPORT_NAME in code.co_code[::2]:  # much quicker than disassembling it
            imports += _own_imports(code)
    return imports


@functools.cache
def _own_imports(code: types.CodeType) -> list[Import]:
    last_offset = 2 * code.co_code[::2].rindex(_IMPORT_NAME)
    imports = []
    arguments: list[Any] = []
    for step in dis.get_instructions(code):
        if step.opcode == _IMPORT_NAME:  # the two steps before it load its other arguments
            imports.append(Import(step.argval, level=arguments[-2], members=arguments[-1]))
        if step.offset >= last_offset:
            break
        if step.opname != "EXTENDED_ARG":
            arguments.append(step.argval)
    return imports

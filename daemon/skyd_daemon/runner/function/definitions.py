"""Finds the functions in a syntax tree, and matches them with the code objects that they compile to."""

import ast
import types
from collections.abc import Iterator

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

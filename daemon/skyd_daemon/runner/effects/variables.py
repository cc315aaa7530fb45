"""Finds the values that the function can reach and that other functions of the project change.

The judge never runs those other functions, so it sees each such variable only as the import left it.
"""

import ast
import importlib.util
import types
from collections.abc import Collection, Iterator
from pathlib import Path

from ..function import overlay
from ..function.definitions import Definition, Place, definitions, nested_code, place_of, place_of_code
from ..function.source_file import SourceFile
from .reach import Project, Reach

_MUTATING_METHODS = {
    "add",
    "append",
    "appendleft",
    "clear",
    "discard",
    "extend",
    "insert",
    "pop",
    "popitem",
    "popleft",
    "remove",
    "reverse",
    "setdefault",
    "sort",
    "update",
}


def variables(project: Project, reach: Reach) -> dict[str, str]:
    """Map the name of each such variable to the qualified name of a function that changes it."""
    data_names: set[str] = set()
    for namespace in reach.namespaces.values():
        data_names.update(name for name in reach.names & namespace.keys() if _is_data(namespace[name]))
    if not data_names:
        return {}
    reached = {(function.__code__.co_filename, place_of_code(function.__code__)) for function in reach.functions}

    changed_by: dict[str, str] = {}
    for module in project.modules().values():
        for function_name, function in _functions_that_use(data_names, str(module.__file__), but_not=reached):
            for name in names_changed_by(function):
                if name in data_names:
                    changed_by[name] = function_name
    return changed_by


def _is_data(value: object) -> bool:
    return not (callable(value) or hasattr(type(value), "__get__") or type(value) is types.ModuleType)


def _functions_that_use(
    names: set[str], path: str, but_not: Collection[tuple[str, Place]]
) -> list[tuple[str, Definition]]:
    """The functions of a file that use any of these names, with their qualified names. No others are parsed."""
    try:
        text = _source_of(path)
        if not any(name in text for name in names):
            return []
        file = SourceFile(text, path)
    except (OSError, SyntaxError, ValueError):  # it may be a compiled module
        return []
    places = set()
    for _, code in file.functions:
        uses_one = any(not names.isdisjoint(part.co_names) for part in (code, *nested_code(code)))
        if uses_one and (path, place_of_code(code)) not in but_not:
            places.add(place_of_code(code))
    tree = file.tree_around(line for line, _ in places)
    return [(name, node) for name, node in definitions(tree) if place_of(node) in places]


def _source_of(path: str) -> str:
    """The text that was imported, which for a file of the overlay is not the one on disk."""
    return overlay.text_of(path) or importlib.util.decode_source(Path(path).read_bytes())


def names_changed_by(function: Definition) -> Iterator[str]:
    """Yield the globals that a function assigns, and every name on the way to a non-local object that it mutates."""
    nodes = list(ast.walk(function))
    declared_global: set[str] = set()
    assigned: set[str] = set()
    parameters: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Global):
            declared_global.update(node.names)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            assigned.add(node.id)
        elif isinstance(node, ast.arg):
            parameters.add(node.arg)
    yield from assigned & declared_global

    local_names = (assigned | parameters) - declared_global - {"cls"}  # what `cls` holds outlives the call
    for node in nodes:
        if _is_mutation(node):
            names = _names_on_path(node)
            if names and names[0] not in local_names:
                yield from names


def _is_mutation(node: ast.AST) -> bool:
    """Whether it assigns or deletes an attribute or an item, or names a method such as `append`."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return True
    return isinstance(node, ast.Attribute) and node.attr in _MUTATING_METHODS


def _names_on_path(node: ast.AST) -> list[str]:
    """For `shop.RATES[key].update`, the names `shop`, `RATES` and `update`. Empty unless it starts from a variable."""
    attributes: list[str] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        if isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return []
    return [node.id, *attributes]

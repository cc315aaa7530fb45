"""Finds the project's variables: the values in reach of the function that other functions of the project's change.

The judge never runs those functions, so it sees each variable only as the import left it.
"""

import ast
import contextlib
import types
from collections.abc import Collection, Iterator
from pathlib import Path

from ..function.branches import Definition, definitions, place_of, place_of_code
from .reach import Project, Reach

_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft"),
    *("remove", "reverse", "setdefault", "sort", "update"),
}


def variables(project: Project, reach: Reach) -> dict[str, str]:
    """Each one's name, with that of a function that changes it."""
    names = {
        name
        for namespace in reach.namespaces.values()
        for name in reach.names & namespace.keys()
        if _is_data(namespace[name])
    }
    reached = {(each.__code__.co_filename, place_of_code(each.__code__)) for each in reach.functions}
    found: dict[str, str] = {}
    for module in project.modules().values():
        for qualified, function in _functions_in(str(module.__file__), names):
            if (module.__file__, place_of(function)) not in reached:
                found |= {name: qualified for name in _changed_by(function) if name in names}
    return found


def _is_data(value: object) -> bool:
    return not (callable(value) or hasattr(type(value), "__get__") or type(value) is types.ModuleType)


def _functions_in(file: str, names: Collection[str]) -> list[tuple[str, Definition]]:
    """None, if it mentions none of the names."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # it may be compiled
        source = Path(file).read_bytes()
        if any(name.encode() in source for name in names):
            return list(definitions(ast.parse(source)))
    return []


def _changed_by(function: Definition) -> Iterator[str]:
    nodes = list(ast.walk(function))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    local = (stored | {node.arg for node in nodes if isinstance(node, ast.arg)}) - declared - {"cls"}
    yield from stored & declared
    for node in nodes:
        is_store = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)
        if is_store or (isinstance(node, ast.Attribute) and node.attr in _CHANGING_METHODS):
            path = _path(node)
            if path[0] and path[0] not in local:
                yield from path


def _path(node: ast.AST) -> list[str]:
    """The names in `shop.RATES[key].update`. The first is empty unless it starts from a variable."""
    if isinstance(node, ast.Subscript):
        return _path(node.value)
    if isinstance(node, ast.Attribute):
        return [*_path(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]

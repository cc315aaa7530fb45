"""Evaluates conditions on a call's arguments, such as those that the user says all callers meet."""

import ast
import builtins
import copy
import functools
import importlib
import inspect
import sys
from collections.abc import Container, Iterable, Mapping
from typing import Any

from ..values.introspection import is_lazy


class Unassumed(Exception):
    """An input breaks one of the user's assumptions."""


def that_apply(conditions: Iterable[str], signature: inspect.Signature, scope: Container[str]) -> list[str]:
    """Return those that name a parameter, and otherwise only built-ins, standard modules and what is in `scope`."""
    applying = []
    for condition in conditions:
        names = _free_names(condition)
        others = names - signature.parameters.keys() - vars(builtins).keys() - sys.stdlib_module_names
        if not names.isdisjoint(signature.parameters) and all(name in scope for name in others):
            applying.append(condition)
    return applying


def holds(condition: str, signature: inspect.Signature, arguments: Mapping[str, Any], scope: Mapping[str, Any]) -> bool:
    """A condition that raises an exception does not hold."""
    bound = inspect.BoundArguments(signature, dict(arguments))
    bound.apply_defaults()
    values = {}
    try:
        for name in _free_names(condition):
            if name in bound.arguments:
                value = bound.arguments[name]
                values[name] = copy.copy(value) if is_lazy(value) else value  # the call still needs its items
            elif name in scope:
                values[name] = scope[name]
            elif name not in vars(builtins):
                values[name] = importlib.import_module(name)
        return bool(eval(condition, values))
    except Exception:  # noqa: BLE001 - the user's code
        return False


@functools.cache
def _free_names(condition: str) -> frozenset[str]:
    """One that does not parse has none, and so applies to no function."""
    try:
        parts = list(ast.walk(ast.parse(condition.strip(), mode="eval")))
    except (SyntaxError, ValueError):
        return frozenset()
    bound = {part.arg for part in parts if isinstance(part, ast.arg)}
    bound |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return frozenset(part.id for part in parts if isinstance(part, ast.Name)) - bound

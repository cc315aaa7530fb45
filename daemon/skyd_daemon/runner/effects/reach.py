"""Finds the project's modules and classes, and those of their names that a function's code can reach."""

import collections
import contextlib
import dis
import functools
import importlib.util
import itertools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ..user_code import in_project

Namespace = Mapping[str, Any]

_MOST_ITEMS = 200
_DEEPEST = 4
_SCALARS = (type(None), bool, int, float, str, bytes)


class Project:
    def __init__(self, root: str) -> None:
        self._root = root

    def modules(self) -> dict[str, types.ModuleType]:
        return {name: each for name, each in sorted(sys.modules.items()) if self.has_module(each)}

    def has_module(self, value: Any) -> bool:
        file = vars(value).get("__file__") if type(value) is types.ModuleType else None
        return isinstance(file, str) and in_project(file, self._root)

    def has_class(self, value: Any) -> bool:
        return issubclass(type(value), type) and self.has_module(sys.modules.get(str(vars(value).get("__module__"))))

    def has_function(self, value: Any) -> bool:
        return type(value) is types.FunctionType and in_project(value.__code__.co_filename, self._root)

    def has_package(self, name: str) -> bool:
        spec = importlib.util.find_spec(name.partition(".")[0])
        if spec is None:
            return False
        if spec.origin:
            return in_project(spec.origin, self._root)
        return any(each.startswith(self._root) for each in spec.submodule_search_locations or ())


class Reach:
    """Follows the names in code, from function to function, through modules, classes, closures, tables and objects.

    `namespaces` are by their owner's id. A name counts in all of them, since code does not say whose attribute it is.
    """

    def __init__(self, project: Project, starts: list[Any]) -> None:
        self.names: set[str] = set()
        self.namespaces: dict[int, Namespace] = {}
        self._project = project
        self.functions: list[types.FunctionType] = []
        self._met: dict[int, Any] = {}
        self._searched: dict[int, Any] = {}
        while starts:
            for each in starts:
                self._follow(each)
            named = (
                value
                for namespace in self.namespaces.values()
                for name, value in namespace.items()
                if name in self.names or (name.startswith("__") and type(value) is types.FunctionType)
            )
            starts = [each for each in named if id(each) not in self._met]

    def import_lazy_modules(self) -> bool:
        """Import those of the project's that its functions import when called. Returns whether any is new."""
        count = len(sys.modules)
        for function in self.functions:
            for name, level, members in _imports(function.__code__):
                with contextlib.suppress(Exception):  # the call will meet the same error
                    if level or self._project.has_package(name):
                        self._follow(__import__(name, function.__globals__, None, members, level))
        return len(sys.modules) > count

    def _follow(self, value: Any) -> None:
        if id(value) in self._met:
            return
        self._met[id(value)] = value
        kind, project = type(value), self._project
        if project.has_module(value):
            self.namespaces[id(value)] = vars(value)
        elif project.has_class(value):
            self.namespaces |= {id(each): vars(each) for each in value.__mro__ if project.has_class(each)}
        elif project.has_function(value):
            self._follow_function(value)
        elif project.has_class(kind):
            self._follow(kind)
        for each in (*wrapped_by(value), *self._code_within(value, _DEEPEST)):
            self._follow(each)

    def _code_within(self, value: Any, depth: int) -> Iterator[Any]:
        """The callables, and the classes of the project's objects, in a table or among an object's attributes."""
        for each in self._parts(value) if depth else ():
            if callable(each):
                yield each
            elif type(each) not in _SCALARS and id(each) not in self._searched:
                self._searched[id(each)] = each
                if self._project.has_class(type(each)):
                    yield type(each)
                yield from self._code_within(each, depth - 1)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if issubclass(kind, dict):
            return list(itertools.islice(dict.values(value), _MOST_ITEMS))
        if kind in (list, set, frozenset, collections.deque) or issubclass(kind, tuple):
            return list(itertools.islice(value, _MOST_ITEMS))
        if kind is functools.partial:
            return [*value.args, *value.keywords.values()]
        if kind is types.MethodType:
            return [value.__self__]
        if self._project.has_class(kind) or kind is types.SimpleNamespace:
            with contextlib.suppress(AttributeError):
                return list(object.__getattribute__(value, "__dict__").values())
        return []

    def _follow_function(self, function: types.FunctionType) -> None:
        self.functions.append(function)
        self.names.update(name for code in _codes(function.__code__) for name in code.co_names)
        self._follow(sys.modules.get(str(function.__globals__.get("__name__"))))
        for each in (*closure_of(function).values(), function.__defaults__, function.__kwdefaults__):
            self._follow(each)
        for name, level, _ in _imports(function.__code__):
            with contextlib.suppress(ImportError):
                whole = importlib.util.resolve_name("." * level + name, function.__globals__.get("__package__"))
                self._follow(sys.modules.get(whole))


def wrapped_by(value: Any) -> list[Any]:
    """The functions behind a descriptor, a bound method or a decorator."""
    kind = type(value)
    if kind in (staticmethod, classmethod, types.MethodType):
        return [value.__func__]
    if kind is property:
        return [each for each in (value.fget, value.fset, value.fdel) if each]
    if kind in (functools.cached_property, functools.partial, functools.partialmethod):
        return [value.func]
    if callable(value) and not issubclass(kind, type):
        with contextlib.suppress(AttributeError, KeyError):
            return [object.__getattribute__(value, "__dict__")["__wrapped__"]]
    return []


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is empty
            found[name] = cell.cell_contents
    found.pop("__class__", None)
    return found


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _codes(each)


@functools.cache
def _imports(outer: types.CodeType) -> list[tuple[str, int, Any]]:
    """The name, the level and the members of each import. The last two are the constants that are loaded before it."""
    found = []
    for code in _codes(outer):
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
            for index, step in enumerate(steps):
                if step.opname == "IMPORT_NAME":
                    found.append((step.argval, steps[index - 2].argval, steps[index - 1].argval))
    return found

"""Finds the project's modules and classes, and which of their names and functions a function's code can reach.

The values met here are the user's, and may run code when an attribute is read or `isinstance` asks for their class.
So they are examined with `type` and `vars` instead.
"""

import collections
import contextlib
import functools
import importlib.util
import itertools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ..function.definitions import imports_in, nested_code
from ..test_paths import belongs_to_tests
from ..user_code import in_project, is_runner_module
from ..values.introspection import closure_of

Namespace = Mapping[str, Any]

# How much of a container is searched for code.
_MOST_ITEMS_SEARCHED = 200
_DEEPEST_SEARCH = 4

_SCALAR_TYPES = (type(None), bool, int, float, str, bytes)


class Project:
    """Tells which modules, classes and functions are the project's own, and not those of a library."""

    def __init__(self, root: str) -> None:
        self._root = root

    def modules(self) -> dict[str, types.ModuleType]:
        """The project's modules that have been imported, in the order of their names."""
        return {name: module for name, module in sorted(sys.modules.items()) if self.has_module(module)}

    def has_module(self, value: Any) -> bool:
        if type(value) is not types.ModuleType:
            return False
        if is_runner_module(str(vars(value).get("__name__"))):  # a project may hold a checkout of skyd
            return False
        file = vars(value).get("__file__")
        return isinstance(file, str) and in_project(file, self._root)

    def is_in_tests(self, module_or_class: Any) -> bool:
        is_class = issubclass(type(module_or_class), type)
        module = sys.modules[module_or_class.__module__] if is_class else module_or_class
        return belongs_to_tests(self._root, str(vars(module).get("__file__")).removeprefix(f"{self._root}/"))

    def has_class(self, value: Any) -> bool:
        if not issubclass(type(value), type):
            return False
        module_name = str(vars(value).get("__module__"))
        return self.has_module(sys.modules.get(module_name))

    def has_function(self, value: Any) -> bool:
        return type(value) is types.FunctionType and in_project(value.__code__.co_filename, self._root)

    def has_package(self, module_name: str) -> bool:
        """Whether the module's top-level package is the project's. It need not have been imported."""
        spec = importlib.util.find_spec(module_name.partition(".")[0])
        if spec is None:
            return False
        if spec.origin:
            return in_project(spec.origin, self._root)
        namespace_package_folders = spec.submodule_search_locations or ()
        return any(folder.startswith(self._root) for folder in namespace_package_folders)


class Reach:
    """All of the project that the code of the values in `starts` can reach, as far as its names show.

    Names are followed from function to function, through modules, classes, closures, containers and objects. A name
    is looked up in every namespace that has been reached, since bytecode does not say whose attribute it is.
    """

    def __init__(self, project: Project, starts: list[Any]) -> None:
        self.functions: list[types.FunctionType] = []
        """The project's functions that were reached."""
        self.names: set[str] = set()
        """The global names and attribute names that those functions use."""
        self.namespaces: dict[int, Namespace] = {}
        """The namespaces of the project's modules and classes that were reached, by the id of the module or class."""
        self._project = project
        # Both are by id. They hold the objects too, because an id is unique only while its object lives.
        self._followed: dict[int, Any] = {}
        self._searched: dict[int, Any] = {}

        pending = starts
        while pending:
            for value in pending:
                self._follow(value)
            pending = self._named_values_not_yet_followed()

    def import_lazy_modules(self) -> bool:
        """Import the project's modules that the functions import only when called. Return whether any was new."""
        module_count = len(sys.modules)
        for function in self.functions:
            for statement in imports_in(function.__code__):
                with contextlib.suppress(Exception):  # the call will meet the same error
                    if statement.level or self._project.has_package(statement.module):
                        scope = function.__globals__
                        self._follow(__import__(statement.module, scope, None, statement.members, statement.level))
        return len(sys.modules) > module_count

    def _named_values_not_yet_followed(self) -> list[Any]:
        """Special methods count as named, since Python calls them without their names appearing in the code."""
        values = []
        for namespace in self.namespaces.values():
            for name, value in namespace.items():
                is_named = name in self.names or (name.startswith("__") and type(value) is types.FunctionType)
                if is_named and id(value) not in self._followed:
                    values.append(value)
        return values

    def _follow(self, value: Any) -> None:
        if id(value) in self._followed:
            return
        self._followed[id(value)] = value
        project = self._project
        if project.has_module(value):
            self.namespaces[id(value)] = vars(value)
        elif project.has_class(value):
            for ancestor in value.__mro__:
                if project.has_class(ancestor):
                    self.namespaces[id(ancestor)] = vars(ancestor)
        elif project.has_function(value):
            self._follow_function(value)
        elif project.has_class(type(value)):
            self._follow(type(value))
        for inner in (*wrapped_by(value), *self._code_within(value, _DEEPEST_SEARCH)):
            self._follow(inner)

    def _follow_function(self, function: types.FunctionType) -> None:
        self.functions.append(function)
        for code in (function.__code__, *nested_code(function.__code__)):
            self.names.update(code.co_names)
        self._follow(sys.modules.get(str(function.__globals__.get("__name__"))))
        for held in (*closure_of(function).values(), function.__defaults__, function.__kwdefaults__):
            self._follow(held)
        package = function.__globals__.get("__package__")
        for statement in imports_in(function.__code__):
            with contextlib.suppress(ImportError):
                absolute_name = importlib.util.resolve_name("." * statement.level + statement.module, package)
                self._follow(sys.modules.get(absolute_name))

    def _code_within(self, container: Any, depth: int) -> Iterator[Any]:
        """Yield the callables in a container or an object, and the classes of the project's objects in it."""
        if depth == 0:
            return
        for part in self._parts_of(container):
            if callable(part):
                yield part
            elif type(part) not in _SCALAR_TYPES and id(part) not in self._searched:
                self._searched[id(part)] = part
                if self._project.has_class(type(part)):
                    yield type(part)
                yield from self._code_within(part, depth - 1)

    def _parts_of(self, value: Any) -> list[Any]:
        kind = type(value)
        if issubclass(kind, dict):
            return list(itertools.islice(dict.values(value), _MOST_ITEMS_SEARCHED))
        if kind in (list, set, frozenset, collections.deque) or issubclass(kind, tuple):
            return list(itertools.islice(value, _MOST_ITEMS_SEARCHED))
        if kind is functools.partial:
            return [*value.args, *value.keywords.values()]
        if kind is types.MethodType:
            return [value.__self__]
        if self._project.has_class(kind) or kind is types.SimpleNamespace:
            with contextlib.suppress(AttributeError):
                return list(object.__getattribute__(value, "__dict__").values())
        return []


def wrapped_by(value: Any) -> list[Any]:
    """The functions behind a descriptor, a bound method or a decorator. Empty for any other value."""
    kind = type(value)
    if kind in (staticmethod, classmethod, types.MethodType):
        return [value.__func__]
    if kind is property:
        return [accessor for accessor in (value.fget, value.fset, value.fdel) if accessor]
    if kind in (functools.cached_property, functools.partial, functools.partialmethod):
        return [value.func]
    if kind is functools.singledispatchmethod:
        return list(value.dispatcher.registry.values())
    if callable(value) and not issubclass(kind, type):
        with contextlib.suppress(AttributeError, KeyError):
            return [object.__getattribute__(value, "__dict__")["__wrapped__"]]
    return []

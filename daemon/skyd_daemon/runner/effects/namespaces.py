"""Finds the variables in the project's modules and classes."""

import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .reach import Namespace, Project, Reach

_NAMES_THAT_PYTHON_KEEPS = (
    "__builtins__",
    "__annotations__",
    "__warningregistry__",
    "__slotnames__",
    "__firstlineno__",
    "__all__",
    "__dataclass_fields__",
    "_value2member_map_",
)

_INITIALISERS = ("__init__", "__post_init__")
_DELETED = object()


@dataclass(frozen=True)
class Owner:
    """One of the project's modules or classes."""

    name: str
    namespace: Namespace
    is_home: bool
    """Whether the function is defined in it."""
    is_in_tests: bool


@dataclass(slots=True)
class Variable:
    """A name in a module or a class."""

    name: str
    """The full name, such as `shop.Cart.RATES`."""
    owner: Owner
    key: str
    """The name within the owner, such as `RATES`."""

    @property
    def value(self) -> Any:
        return self.owner.namespace.get(self.key, _DELETED)


class Namespaces:
    """`homes` are the module and the class in which the function is defined."""

    def __init__(self, project: Project, homes: list[Any], names_original_uses: set[str]) -> None:
        self._project = project
        self._homes = homes
        self._names_original_uses = names_original_uses
        self._owners: dict[int, Owner] = {}
        self.add_owners(project.modules().values())

    def add_owners(self, modules: Iterable[types.ModuleType]) -> None:
        """Add these modules, the project's classes in them, and the classes nested in those."""
        holders: list[Any] = list(modules)
        for holder in holders:  # the list grows meanwhile
            if id(holder) in self._owners:
                continue
            is_module = type(holder) is types.ModuleType
            name = holder.__name__ if is_module else f"{holder.__module__}.{holder.__qualname__}"
            is_home = any(holder is home for home in self._homes)
            is_in_tests = not is_home and self._project.is_in_tests(holder)
            self._owners[id(holder)] = Owner(name, vars(holder), is_home, is_in_tests)
            holders.extend(filter(self._project.has_class, vars(holder).values()))

    def full_names_in(self, reach: Reach) -> set[str]:
        full_names: set[str] = set()
        for owner_id, owner in self._owners.items():
            if owner_id in reach.namespaces:
                full_names.update(f"{owner.name}.{key}" for key in reach.names & owner.namespace.keys())
        return full_names

    def variables(self) -> dict[str, Variable]:
        """The variables that the project has now, by their full names."""
        variables = {}
        for owner in self._owners.values():
            for key, value in list(owner.namespace.items()):
                if owner.is_in_tests and type(value) is types.FunctionType:
                    continue  # a suite may generate thousands of tests, each of which holds all its data
                if isinstance(key, str) and not self._is_bookkeeping(key, value):
                    name = f"{owner.name}.{key}"
                    variables[name] = Variable(name, owner, key)
        return variables

    def is_named_by_constructor(self, key: str) -> bool:
        constructors: list[Any] = [
            owner.namespace.get(name) for owner in self._owners.values() for name in _INITIALISERS
        ]
        return any(key in function.__code__.co_names for function in filter(self._project.has_function, constructors))

    def _is_bookkeeping(self, key: str, value: Any) -> bool:
        """Whether this is an imported module, or something that Python keeps and changes as it sees fit.

        Python keeps such things under `__dunder__` and `_sunder_` names. One of those counts as the project's state
        only if it is plain data that the original uses.
        """
        if type(value) is types.FunctionType:
            return key in ("__annotate__", "__annotate_func__")
        if key.startswith("_") and key.endswith("_"):
            is_used = key in self._names_original_uses and key not in _NAMES_THAT_PYTHON_KEEPS
            return not (is_used and type(value) in (list, dict, set, int))
        return key == "_abc_impl" or value is sys.modules or issubclass(type(value), types.ModuleType)

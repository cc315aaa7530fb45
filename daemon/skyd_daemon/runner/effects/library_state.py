"""Tells what libraries keep for themselves from what the project keeps, so that only the latter counts as state."""

import functools
import sys
import types
from typing import Any

from ..user_code import package_of
from ..values.formats import Node
from ..values.introspection import is_importable
from ..values.trees import Writer
from .reach import Project

_CACHED_PROPERTY = "cached_property"  # several libraries have a class of their own with this name
_CACHES_BY_PACKAGE = {"numpy": "_ufunc", "pandas": "_cache"}


def is_library_definition(value: Any, project: Project) -> bool:
    """Whether this is a library's own function or class. One that the project has wrapped in a cache is not."""
    kind = type(value)
    is_definition = issubclass(kind, (type, types.FunctionType, types.BuiltinFunctionType)) or hasattr(
        kind, "cache_info"
    )
    return is_definition and is_importable(value) and not project.has_module(sys.modules[value.__module__])


def can_hold_results(value: Any, project: Project) -> bool:
    """False for what a lazy import binds, and for a decimal context, in which only flags are raised."""
    kind = type(value)
    if kind is types.ModuleType or (kind.__module__, kind.__name__) == ("decimal", "Context"):
        return False
    return not is_library_definition(value, project)


class StateWriter(Writer):
    """Leaves out the attributes that a library's class fills in on first use, such as a network's last address."""

    def __init__(self, project: Project, most_objects: int, longest: int | None = None) -> None:
        super().__init__(0, most_objects=most_objects, longest=longest)
        self._project = project

    def _node_by_pickle_protocol(self, value: Any, name: str) -> Node:
        kind: type = type(value)
        cache_names = _library_caches_of(kind, self._project)
        if not cache_names or cache_names.isdisjoint(vars(value)):
            return super()._node_by_pickle_protocol(value, name)
        # The object says what it is made of, so the only way to leave the caches out is to take them away meanwhile.
        attributes = vars(value)
        caches = {key: attributes.pop(key) for key in cache_names & attributes.keys()}
        try:
            return super()._node_by_pickle_protocol(value, name)
        finally:
            attributes.update(caches)


@functools.cache
def _library_caches_of(kind: type, project: Project) -> frozenset[str]:
    names: set[str] = set()
    if not kind.__dictoffset__:  # its instances have no attributes of their own
        return frozenset()
    for ancestor in reversed(kind.__mro__):
        if project.has_class(ancestor):
            names.difference_update(vars(ancestor))
            continue
        names.update(key for key, member in vars(ancestor).items() if type(member).__name__ == _CACHED_PROPERTY)
        if cache := _CACHES_BY_PACKAGE.get(package_of(str(ancestor.__module__))):
            names.add(cache)
    return frozenset(names)

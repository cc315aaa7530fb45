"""Reads the value of one of the project's variables, in a form that can be compared with a later one."""

import contextlib
import dataclasses
import hashlib
import json
import marshal
import sys
import types
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..values.introspection import closure_of
from ..values.trees import TooLarge, Writer
from .changes import MARSHAL_VERSION
from .library_state import StateWriter, is_library_definition
from .namespaces import Variable
from .reach import Project, wrapped_by

_SMALL_JSON_BYTES = 20_000
_SMALL_MARSHAL_BYTES = 200_000
_LONGEST_COLLECTIONS_IN_OUTLINE = (50, 5)  # the second is tried if the first gives too many objects
_MOST_OBJECTS_IN_OUTLINE = 300
_MOST_OBJECTS_OUT_OF_REACH = 20_000

_BUILTIN_FUNCTION_TYPES = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_STATELESS_TYPES = (types.MemberDescriptorType, types.GetSetDescriptorType, types.GenericAlias, types.UnionType)
_STATELESS_MODULES = ("typing", "typing_extensions", "__future__")


@dataclass(frozen=True)
class Reading:
    """The value of a variable at one moment."""

    data: bytes | str
    """The value as `marshal` writes it, which is quick. Where `marshal` cannot, its tree as JSON."""
    cache_size: int = 0
    """How many results it has cached, if it is a function with a cache."""
    opaque_type: str | None = None
    """The type of a part that cannot be looked into, if there is one."""
    mutable_ids: frozenset[int] = field(default=frozenset(), compare=False)
    """The ids of the mutable objects in it. Only a reading as a tree has these."""
    connections: tuple[Any, ...] = field(default=(), compare=False)
    """The connections to SQLite in it."""

    @property
    def is_small(self) -> bool:
        limit = _SMALL_JSON_BYTES if isinstance(self.data, str) else _SMALL_MARSHAL_BYTES
        return len(self.data) < limit

    @property
    def tree(self) -> Any:
        if isinstance(self.data, str):
            return json.loads(self.data)
        return Writer(0).tree(marshal.loads(self.data))

    @property
    def digest(self) -> str:
        data = self.data.encode() if isinstance(self.data, str) else self.data
        return hashlib.sha256(data).hexdigest()[:16]


class Reader:
    """`reached` has the full names of the variables that are read whole, however large they are."""

    def __init__(self, project: Project, reached: set[str]) -> None:
        self._project = project
        self._reached = reached

    def read(self, variable: Variable) -> Reading:
        namespace = variable.owner.namespace
        value = namespace.get(variable.key)
        cache_size = _cache_size(unwrap_method(value))
        if cache_size and is_library_definition(value, self._project):
            cache_size = 0
        state = self._state_in(value) if variable.key in namespace else "nothing"
        try:
            return Reading(marshal.dumps(state, MARSHAL_VERSION), cache_size)
        except ValueError:  # it holds more than built-in types
            return dataclasses.replace(self._as_tree(variable.name, state), cache_size=cache_size)

    def read_as_tree(self, variable: Variable) -> Reading:
        """This says more than `marshal` does: an array has its numbers, and not only its bytes."""
        return self._as_tree(variable.name, self._state_in(variable.owner.namespace.get(variable.key)))

    def outline_of(self, variable: Variable) -> Any:
        return self._outline(variable.owner.namespace.get(variable.key))

    def _as_tree(self, name: str, state: Any) -> Reading:
        most_objects = sys.maxsize if name in self._reached else _MOST_OBJECTS_OUT_OF_REACH
        writer = StateWriter(self._project, most_objects)
        try:
            text = json.dumps(writer.tree(state))
        except TooLarge:
            return Reading(json.dumps(self._outline(state)))
        except Exception:  # noqa: BLE001 - it is nested too deeply, or it is a proxy that stands for nothing yet
            return Reading(json.dumps("an unreadable value"), opaque_type=type(state).__name__)
        return Reading(
            text,
            opaque_type=writer.opaque[0] if writer.opaque else None,
            mutable_ids=frozenset(map(id, writer.mutable)),
            connections=tuple(writer.connections),
        )

    def _outline(self, value: Any) -> Any:
        """The tree of a value, with only the length of each long collection in it."""
        for longest in _LONGEST_COLLECTIONS_IN_OUTLINE:
            with contextlib.suppress(Exception):  # it is still too large, or it is unreadable
                return StateWriter(self._project, _MOST_OBJECTS_IN_OUTLINE, longest).tree(self._state_in(value))
        return "a large value"

    def _state_in(self, value: Any) -> Any:
        """The part of a value that counts as state.

        Data counts whole. Of a function, only what it holds counts: its defaults, closure and attributes. What a
        library's decorator holds, such as a cache, is that library's own business, and is left out.
        """
        kind = type(value)
        if self._project.has_function(value):
            attributes = {name: attribute for name, attribute in vars(value).items() if name != "__wrapped__"}
            return {
                "function": value.__qualname__,
                "defaults": value.__defaults__,
                "keyword defaults": value.__kwdefaults__,
                **closure_of(value),
                **attributes,
            }
        if issubclass(kind, type):
            return f"the class {value.__qualname__}"
        if self._project.has_class(kind):
            return value
        wrapped_functions = wrapped_by(value)
        if wrapped_functions:
            if kind.__name__ == "partial":  # its arguments are data
                return value
            return [self._state_in(function) for function in wrapped_functions]
        if kind is types.FunctionType or kind in _BUILTIN_FUNCTION_TYPES:
            return f"the function {value.__qualname__}"
        if kind in _STATELESS_TYPES or kind.__module__ in _STATELESS_MODULES:
            return f"a {kind.__name__}"
        return value


def unwrap_method(value: Any) -> Any:
    """The function in a `staticmethod` or a `classmethod`. Any other value is returned as it is."""
    return value.__func__ if type(value) in (staticmethod, classmethod) else value


def has_functools_cache(value: Any) -> bool:
    return hasattr(type(value), "cache_info")


def _cache_size(value: Any) -> int:
    """How many results a function has cached, by `functools` or in an attribute called `cache`. Otherwise 0."""
    if has_functools_cache(value):
        return int(value.cache_info().currsize)
    if type(value) is not types.FunctionType:
        return 0
    cache = vars(value).get("cache")
    return len(cache) if isinstance(cache, Collection) else 0

"""Tells quickly that a set of Python objects is as it was, so that they need not be read again after each call.

All the state of an object that is written in Python lies in its references to others. Comparing those by identity takes
a hundredth of the time that writing its tree would, and objects that many variables lead to are compared only once.
"""

import gc
import itertools
import operator
import re
import types
from collections.abc import Mapping
from typing import Any

_LEAVES = (type(None), bool, int, float, complex, str, bytes, re.Pattern, type, types.ModuleType)
_CONTAINERS = (object, tuple, list, dict, set, frozenset, types.CellType)
_CALLABLES = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, type(re.compile("").match))
_IDS_OF_LEAVES = frozenset(map(id, _LEAVES))
_IDS_OF_KNOWN_TYPES = frozenset(map(id, (*_LEAVES, *_CONTAINERS, *_CALLABLES)))
_MOST_OBJECTS = 5000
_IS_HEAP_TYPE, _IS_IMMUTABLE_TYPE = 1 << 9, 1 << 8


class References:
    """What some named values refer to now. A value that holds anything with hidden state is left out."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values: dict[str, Any] = {}
        objects: dict[int, Any] = {}
        for name, value in values.items():
            if (within := _objects_within(value, objects)) is not None:
                self.values[name] = value
                objects.update(within)
        self._objects = list(objects.values())
        self._dicts = [each for each in self._objects if issubclass(type(each), dict)]
        self._counts, self._references = self._read()

    def are_unchanged(self) -> bool:
        counts, references = self._read()
        return counts == self._counts and all(map(operator.is_, references, self._references))

    def _read(self) -> tuple[list[int], list[Any]]:
        """The garbage collector is not told of a dict's keys if they are texts."""
        groups = [*map(gc.get_referents, self._objects), *map(list, map(dict.keys, self._dicts))]
        return list(map(len, groups)), list(itertools.chain.from_iterable(groups))


def _objects_within(value: Any, known: Mapping[int, Any]) -> dict[int, Any] | None:
    """Return those that are not `known`, by id, or None if one has hidden state."""
    found: dict[int, Any] = {}
    waiting = [value]
    while waiting:
        each = waiting.pop()
        kind = type(each)
        if id(kind) in _IDS_OF_LEAVES or issubclass(kind, type) or id(each) in known or id(each) in found:
            continue
        if len(found) > _MOST_OBJECTS or not all(map(_shows_its_state, kind.__mro__)):
            return None
        found[id(each)] = each
        if kind is types.FunctionType:
            waiting += [vars(each), each.__closure__, each.__defaults__, each.__kwdefaults__]
            continue
        if kind.__dictoffset__:  # without a dict of their own, the names of its attributes would not show
            waiting.append(object.__getattribute__(each, "__dict__"))
        waiting += gc.get_referents(each)
    return found


def _shows_its_state(kind: type) -> bool:
    """A class statement makes a mutable type that inherits its constructor, or has one that is written in Python."""
    if id(kind) in _IDS_OF_KNOWN_TYPES:
        return True
    is_mutable = kind.__flags__ & (_IS_HEAP_TYPE | _IS_IMMUTABLE_TYPE) == _IS_HEAP_TYPE
    members = vars(kind)
    has_own_dict = type(members.get("__dict__")) in (type(None), types.GetSetDescriptorType)
    has_compiled_code = any(
        type(members.get(name)) in (types.BuiltinFunctionType, types.WrapperDescriptorType)
        for name in ("__new__", "__init__")
    )
    return is_mutable and has_own_dict and not has_compiled_code and not members.get("__slots__")

"""Recognises the values whose state cannot change unseen, so that they need not be read again after each call.

Most of a project's variables hold plain functions, numbers and strings. Checking that such a variable still holds the
very same objects takes a small part of the time that reading it would.
"""

import operator
import re
import types
from typing import Any

from .reach import wrapped_by

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)
_BUILTIN_CODE_TYPES = (types.BuiltinFunctionType, types.MemberDescriptorType, types.GetSetDescriptorType)
_IMMUTABLE_TYPES = frozenset([*_SCALAR_TYPES, *_BUILTIN_CODE_TYPES, re.Pattern])
_DESCRIPTOR_TYPES = (staticmethod, classmethod, property)
_DEEPEST_TUPLE = 4


class Constant:
    """A value that is immutable, or that is a function which holds only immutable values."""

    __slots__ = ("_functions", "_value")

    def __init__(self, value: Any, functions: list[types.FunctionType]) -> None:
        self._value = value
        self._functions = [(function, _held_by(function)) for function in functions]

    @classmethod
    def of(cls, value: Any) -> "Constant | None":
        """Return None for a value that must be read each time."""
        if _is_immutable(value, _DEEPEST_TUPLE):
            return cls(value, [])
        functions = wrapped_by(value) if type(value) in _DESCRIPTOR_TYPES else [value]
        if all(map(_is_plain_function, functions)):
            return cls(value, functions)
        return None

    def is_still(self, value: Any) -> bool:
        """Whether this is the same value, in the same state."""
        if value is not self._value:
            return False
        for function, held_before in self._functions:
            held = _held_by(function)
            if vars(function) or len(held) != len(held_before) or any(map(operator.is_not, held, held_before)):
                return False
        return True


def _is_immutable(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind is tuple or kind is frozenset:
        return depth > 0 and all(_is_immutable(item, depth - 1) for item in value)
    return type(kind) is type and kind in _IMMUTABLE_TYPES  # a metaclass may run code when its class is hashed


def _is_plain_function(value: Any) -> bool:
    if type(value) is not types.FunctionType or vars(value):
        return False
    has_closure = value.__code__.co_freevars not in ((), ("__class__",))
    return not has_closure and _is_immutable(_held_by(value), _DEEPEST_TUPLE)


def _held_by(function: types.FunctionType) -> tuple[Any, ...]:
    keyword_defaults = function.__kwdefaults__
    if keyword_defaults is None:
        return function.__qualname__, function.__defaults__
    return function.__qualname__, function.__defaults__, *keyword_defaults, *keyword_defaults.values()

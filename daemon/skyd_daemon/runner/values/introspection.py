"""Names and classifies live objects, for both recipes and trees."""

import contextlib
import functools
import importlib
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

_LONGEST_REPR = 200


def shown(value: Any) -> str:
    """Return the start of a value's repr, without memory addresses."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))[:_LONGEST_REPR]


def name_of(definition: Any) -> str:
    """Return the full name of a class or function, as `module:Qualified.name`."""
    return f"{definition.__module__}:{definition.__qualname__}"


def look_up(full_name: str) -> Any:
    """Return what `module:Qualified.name` refers to, importing the module if need be."""
    module_name, _, path = full_name.partition(":")
    module = sys.modules.get(module_name) or importlib.import_module(module_name)
    return functools.reduce(getattr, path.split("."), module)


def is_importable(definition: Any) -> bool:
    """Return whether the name of a class or function leads back to it. That of a lambda or local class does not."""
    return _found_under_name_of(definition) is definition


def is_shadowed(kind: type) -> bool:
    """Return whether the name of a class leads to a different class."""
    found = _found_under_name_of(kind)
    return isinstance(found, type) and found is not kind


def _found_under_name_of(definition: Any) -> Any:
    with contextlib.suppress(AttributeError):
        if definition.__module__ in sys.modules:
            return look_up(name_of(definition))
    return None


def is_lazy(value: Any) -> bool:
    """Return whether a value is an iterator and nothing more, unlike a file or a user's class with `__next__`."""
    return type(value).__module__ in ("builtins", "itertools", "collections") and isinstance(value, Iterator)


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    """Return the variables that a function has captured, by name."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            variables[name] = cell.cell_contents
    variables.pop("__class__", None)
    return variables


def instructions_of(code: types.CodeType) -> list[Any]:
    """Return what a function's code does, as plain data. It does not depend on where the code stands in its file."""
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            constants.append(instructions_of(constant))
        else:
            constants.append(sorted(map(ascii, constant)) if type(constant) is frozenset else [ascii(constant)])
    parameters = [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags]
    handlers = getattr(code, "co_exceptiontable", b"")
    return [code.co_code.hex(), handlers.hex(), code.co_names, code.co_varnames, parameters, constants]


def attributes_of(value: Any) -> dict[str, Any]:
    """Return what an object holds in its `__dict__` and its slots, without running any of its code."""
    attributes = {}
    with contextlib.suppress(AttributeError):
        held = object.__getattribute__(value, "__dict__")
        attributes = {name: part for name, part in held.items() if type(name) is str}
    kind: type = type(value)
    for name, slot in _slots_of(kind):
        with contextlib.suppress(AttributeError):  # it is empty
            attributes[name] = slot.__get__(value)
    return attributes


@functools.cache
def _slots_of(kind: type) -> list[tuple[str, Any]]:
    slots = []
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            slots += [pair for pair in vars(base).items() if type(pair[1]) is types.MemberDescriptorType]
    return slots


def merged_pickle_state(state: tuple[Any, ...]) -> dict[str, Any]:
    """Join the two halves in which pickle gives the state of an object with slots: its `__dict__`, and the slots."""
    return {**(state[0] or {}), **state[1]}


@functools.cache
def is_cached_attribute(kind: type, name: str) -> bool:
    """Return whether a class fills in this attribute of its instances on first use, as `cached_property` does."""
    for base in kind.__mro__:
        if name in vars(base):
            descriptor_name = type(vars(base)[name]).__name__.lower()
            return "cached" in descriptor_name or "memoized" in descriptor_name
    return False

"""Recipes: arguments written as JSON, so that another process can vary them and this one can build them.

JSON's own values stand for themselves. Any other value is an object with one of these keys:

    {"tuple" | "set" | "frozenset" | "deque" | "iter": [items]}
    {"dict": [[key, value], ...]}           {"bytes": "latin-1 text"}
    {"name": "module:Qualified.name"}       a class, function or enum member
    {"new": name, "with": [[parameter, value], ...]}       an instance, from its constructor
    {"object": name, "with": [[attribute, value], ...]}    an instance, from its attributes
    {"array": nested lists, "dtype": text}  a NumPy array
    {"pickle": base64, "shown": text}       anything else that pickles
    {"replay": [example, call number, parameter], "shown": text}    the rest, by running its example again

A whole input is a list of [parameter, recipe] pairs.
"""

import base64
import enum
import functools
import importlib
import inspect
import json
import pickle
import re
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "iter": iter,
    "dict": dict,
}
_LONGEST_INT_BITS = 4096


def build(text: str, replay: Callable[..., Any]) -> dict[str, Any]:
    """Return an input's arguments, by parameter."""

    def construct(node: dict[str, Any]) -> Any:
        kind, value = next(iter(node.items()))
        match kind:
            case "bytes":
                return value.encode("latin-1")
            case "name":
                return _look_up(value)
            case "new":
                factory = _look_up(value)
                bound = bind(inspect.signature(factory), dict(node["with"]))
                return factory(*bound.args, **bound.kwargs)
            case "object":
                instance = object.__new__(_look_up(value))
                vars(instance).update(node["with"])
                return instance
            case "array":
                return importlib.import_module("numpy").array(value, dtype=node["dtype"])
            case "pickle":
                return pickle.loads(base64.b64decode(value))
            case "replay":
                return replay(*value)
        return _COLLECTIONS[kind](value)

    return dict(json.loads(text, object_hook=construct))


def bind(signature: inspect.Signature, arguments: dict[str, Any]) -> inspect.BoundArguments:
    return inspect.BoundArguments(signature, arguments)


def recipe_of(value: Any) -> Any:
    """Write a value as a recipe. Raises whatever pickle does for one that has none."""
    try:
        return _structure(value, set())
    except (_Shared, RecursionError):
        return _pickled(value)


class _Shared(Exception):
    """The value holds one object twice, which a tree cannot say."""


def _structure(value: Any, seen: set[int]) -> Any:
    kind = type(value)
    if value is None or kind in (bool, float, str) or (kind is int and value.bit_length() < _LONGEST_INT_BITS):
        return value
    if kind is bytes:
        return {"bytes": value.decode("latin-1")}
    if isinstance(value, enum.Enum) and value.name in kind.__members__:
        return {"name": f"{name_of(kind)}.{value.name}"}
    if kind not in (tuple, frozenset):
        if id(value) in seen:
            raise _Shared
        seen.add(id(value))
    if kind is list:
        return [_structure(item, seen) for item in value]
    if kind in (tuple, set, frozenset) or (kind is deque and value.maxlen is None):
        return {kind.__name__: [_structure(item, seen) for item in value]}
    if kind is dict:
        return {"dict": [[_structure(key, seen), _structure(item, seen)] for key, item in value.items()]}
    if isinstance(value, tuple) and hasattr(value, "_fields") and is_importable(kind):
        fields = zip(value._fields, value, strict=True)
        return {"new": name_of(kind), "with": [[name, _structure(item, seen)] for name, item in fields]}
    if kind is getattr(sys.modules.get("numpy"), "ndarray", None) and value.dtype.kind in "biuf" and value.size:
        return {"array": value.tolist(), "dtype": str(value.dtype)}
    if _is_plain_class(kind):
        fields = vars(value).items()
        return {"object": name_of(kind), "with": [[name, _structure(item, seen)] for name, item in fields]}
    return _pickled(value)


def _is_plain_class(kind: Any) -> bool:
    """Whether an instance is no more than its `__dict__`."""
    custom = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")
    return (
        kind.__new__ is object.__new__
        and kind.__dictoffset__ != 0
        and not any(vars(base).get(name) for base in kind.__mro__[:-1] for name in custom)
        and is_importable(kind)
    )


def _pickled(value: Any) -> dict[str, str]:
    return {"pickle": base64.b64encode(pickle.dumps(value)).decode(), "shown": shown(value)}


def shown(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))[:200]


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def is_importable(thing: Any) -> bool:
    try:
        return _look_up(name_of(thing)) is thing
    except (KeyError, AttributeError):
        return False


def _look_up(name: str) -> Any:
    module, _, path = name.partition(":")
    return functools.reduce(getattr, path.split("."), sys.modules[module])

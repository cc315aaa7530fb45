"""Writes values as plain trees, so that another process can compare them without running their code.

None, booleans, floats, text and 64-bit integers stand for themselves. Anything else is `[form, type, parts]`:

    seq     items in order                  map      keys and values in turn
    set     items, sorted                   text     one string that says it all
    object  attribute names and values      alias    the number of an object that was met before
    opaque  a value that cannot be looked into, and so cannot be compared
"""

import collections
import enum
import itertools
import json
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from .recipes import is_importable, name_of, shown
from .wire import MOST_ITEMS

_PLAIN = frozenset({type(None), bool, float, str})
_WORD = 1 << 63
_DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType)


class Drained:
    """What an iterator gave, up to `MOST_ITEMS`, and the exception that ended it."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self.items: list[Any] = []
        self.error: Exception | None = None
        try:
            self.items.extend(itertools.islice(iterator, MOST_ITEMS))
        except (RecursionError, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001 - the user's code
            self.error = error


class Writer:
    """Writes several values under one numbering, which shows the mutable objects that they share."""

    def __init__(self, drain: bool = True) -> None:
        self.opaque: list[str] = []
        self.cut_short = False
        self._drain = drain
        self._numbers: dict[int, int] = {}
        self._alive: list[Any] = []  # an id is unique only while its object lives

    def tree(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN or (kind is int and -_WORD <= value < _WORD):
            return value
        name = kind.__qualname__ if kind.__module__ == "builtins" else name_of(kind)
        if kind is int:
            return ["text", name, hex(value) if value.bit_length() > 4096 else str(value)]
        if kind is tuple:
            return ["seq", name, self._trees(value)]
        if kind is complex:
            return ["seq", name, [value.real, value.imag]]
        if kind in (bytes, range, slice) or isinstance(value, enum.Enum):
            return ["text", name, repr(value)]
        if isinstance(value, _NAMED) and is_importable(value):
            return ["text", "name", name_of(value)]
        if id(value) in self._numbers:
            return ["alias", name, self._numbers[id(value)]]
        if not _is_immutable(value):
            self._numbers[id(value)] = len(self._numbers)
            self._alive.append(value)
        return self._composite(value, name)

    def _trees(self, items: Any) -> list[Any]:
        items = list(items)
        kinds = set(map(type, items))
        if kinds <= _PLAIN or (kinds == {int} and min(items) >= -_WORD and max(items) < _WORD):
            return list(items)
        return [self.tree(item) for item in items]

    def _composite(self, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is list or isinstance(value, _DICT_VIEWS):
            return ["seq", name, self._trees(value)]
        if kind in (dict, collections.Counter, collections.OrderedDict, types.MappingProxyType):
            return ["map", name, self._trees(itertools.chain.from_iterable(value.items()))]
        if kind in (set, frozenset):
            # Each item is written apart, as its number would otherwise depend on the set's order.
            return ["set", name, sorted((self._apart(item) for item in value), key=json.dumps)]
        numpy = sys.modules.get("numpy")
        if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)):
            return ["seq", f"{name}[{value.dtype}]{list(value.shape)}", self._trees(value.ravel().tolist())]
        if kind is re.Match:
            return ["seq", name, self._trees((value.re.pattern, value.string, value.regs))]
        if kind is Drained:
            self.cut_short |= len(value.items) == MOST_ITEMS
            ending = [["text", "raises", type(value.error).__qualname__]] if value.error else []
            return ["seq", "iterator", self._trees(value.items) + ending]
        if self._drain and is_lazy(value):
            return self.tree(Drained(value))
        return self._reduced(value, name)

    def _apart(self, item: Any) -> Any:
        if type(item) in _PLAIN:
            return item
        writer = Writer(self._drain)
        tree = writer.tree(item)
        self.opaque += writer.opaque
        return tree

    def _reduced(self, value: Any, name: str) -> Any:
        """Look into an object as pickle would."""
        try:
            reduced = value.__reduce_ex__(2)
            if isinstance(reduced, str):
                return ["text", name, reduced]
            _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        except (RecursionError, MemoryError):
            raise
        except Exception:  # noqa: BLE001 - the user's code
            self.opaque.append(type(value).__name__)
            return ["opaque", name, shown(value)]
        if isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict):
            state = {**(state[0] or {}), **state[1]}  # attributes, and slots
        plain: Any = object.__new__
        if type(value).__new__ is plain and hasattr(value, "__dict__"):
            state = {**vars(value), **state} if isinstance(state, dict) else (vars(value), state)
        fields = sorted(state.items(), key=lambda pair: str(pair[0])) if isinstance(state, dict) else []
        unnamed = [each for each in arguments or () if each is not type(value)]
        unnamed += [] if state is None or isinstance(state, dict) else [state]
        unnamed += [list(each) for each in (items, pairs) if each is not None]
        parts = [("", each) for each in unnamed] + fields
        return ["object", name, [part for key, item in parts for part in (str(key), self.tree(item))]]


def is_lazy(value: Any) -> bool:
    """Whether a value is an iterator and nothing more, unlike a file or a user's class with `__next__`."""
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools", "collections")


def _is_immutable(value: Any) -> bool:
    """Sharing such a value makes no difference that a caller should rely on."""
    kind = type(value)
    return (
        isinstance(value, (tuple, frozenset, str, int, float))
        or kind.__module__ in ("decimal", "fractions", "datetime", "uuid", "pathlib", "re")
        or getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        or (kind.__module__ == "numpy" and kind.__name__ != "ndarray")
    )

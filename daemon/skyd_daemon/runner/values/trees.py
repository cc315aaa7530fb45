"""Writes values as plain trees, so that another process can compare them without running their code.

None, booleans, floats, text and 64-bit integers stand for themselves. Anything else is `[form, type, parts]`:

    seq     items in order                  map      keys and values in turn
    set     items, sorted                   text     one string that says it all
    object  attribute names and values      alias    the number of an object that was met before
    opaque  a value that cannot be looked into, and so cannot be compared
"""

import array
import collections
import copyreg
import enum
import functools
import itertools
import json
import re
import sys
import time
import types
from collections.abc import Iterator
from typing import Any

from ..effects.reach import closure_of
from . import databases, handles
from .recipes import is_importable, is_impostor, is_lazy, name_of, shown

_PLAIN = frozenset({type(None), bool, float, str})
_WORD = 1 << 63
_DEEPEST = 120
_DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
_LOGGING_PACKAGES = ("logging", "loguru", "structlog")
"""Their objects go by name, since it is what is logged that counts."""
_LOGGING_DATA = ("LogRecord", "LoggerAdapter")
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType)


class TooLarge(Exception):
    """A value has more objects than its writer was to look at."""


class IteratorContents:
    """What an iterator gave, up to `depth` items, and the exception that ended it."""

    def __init__(self, iterator: Iterator[Any], depth: int) -> None:
        self.items: list[Any] = []
        self.error: Exception | None = None
        try:
            self.items.extend(itertools.islice(iterator, depth))
        except (RecursionError, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001 - the user's code
            self.error = error


class Writer:
    """Writes several values under one numbering, which shows the mutable objects that they share.

    Iterators are read up to `depth` items, and `draining` counts the seconds that it takes: that is work put off.
    `opaque` names the types that it could not look into, and `code` those of the local functions and classes that it
    met, of which it sees what they hold but not what they do. Of a collection beyond `longest`, it writes the length.
    """

    def __init__(self, depth: int, most_objects: int = sys.maxsize, longest: int | None = None) -> None:
        self._longest = longest
        self.opaque: list[str] = []
        self.code: list[str] = []
        self.connections: list[Any] = []
        self._objects_left = most_objects
        self.cut_short = False
        self.draining = 0.0
        self._depth = depth
        self._room = sys.maxsize
        self._arrays: dict[int, list[Any]] = {}
        self._numbers: dict[int, int] = {}
        self.mutable: list[Any] = []  # an id is unique only while its object lives

    def top(self, value: Any) -> Any:
        """For a value that may be nested beyond what can be written: down to `_DEEPEST` only."""
        self._room = _DEEPEST
        try:
            return self.tree(value)
        finally:
            self._room = sys.maxsize

    def tree(self, value: Any) -> Any:
        kind: type = type(value)
        if kind in _PLAIN or (kind is int and -_WORD <= value < _WORD):
            return value
        name = _name(kind)
        if kind is tuple and self._room and self._longest is None and _are_plain(value):
            return ["seq", name, list(value)]
        if kind is int:
            return ["text", name, hex(value) if value.bit_length() > 4096 else str(value)]
        if kind is complex:
            return ["seq", name, [value.real, value.imag]]
        if kind in (bytes, range, slice) or isinstance(value, enum.Enum):
            return ["text", name, repr(value)]
        if isinstance(value, _NAMED) and is_importable(value):
            return ["text", "name", name_of(value)]
        if isinstance(value, types.ModuleType):
            return ["text", "module", value.__name__]
        if str(kind.__module__).partition(".")[0] in _LOGGING_PACKAGES and kind.__name__ not in _LOGGING_DATA:
            return ["text", name, f"<{kind.__name__} {getattr(value, '__dict__', {}).get('name', '')}>"]
        self._objects_left -= 1
        if self._objects_left < 0:
            raise TooLarge
        if id(value) in self._numbers:
            return ["alias", name, self._numbers[id(value)]]
        if not _is_immutable(value):
            self._numbers[id(value)] = len(self._numbers)
            self.mutable.append(value)
        if not self._room:
            return ["text", name, "..."]
        self._room -= 1
        tree = self._composite(value, name)
        self._room += 1
        return tree

    def _trees(self, items: Any) -> list[Any]:
        items = list(items)
        kinds = set(map(type, items))
        if kinds <= _PLAIN or (kinds == {int} and min(items) >= -_WORD and max(items) < _WORD):
            return list(items)
        return [self.tree(item) for item in items]

    def _composite(self, value: Any, name: str) -> Any:
        kind = type(value)
        if self._longest is not None and (length := _length(value)) > self._longest:
            return ["text", name, f"{length:,} items"]
        if kind in (list, tuple) or isinstance(value, _DICT_VIEWS):
            return ["seq", name, self._trees(value)]
        if kind in (dict, collections.Counter, collections.OrderedDict, types.MappingProxyType):
            return ["map", name, self._trees(itertools.chain.from_iterable(value.items()))]
        if kind in (set, frozenset):
            # Each item is written apart, as its number would otherwise depend on the set's order.
            return ["set", name, sorted((self._apart(item) for item in value), key=json.dumps)]
        numpy = sys.modules.get("numpy")
        if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)):
            name += f"[{value.dtype}]{list(value.shape)}{' (a view)' * self._shares_memory(value, numpy)}"
            name += " (read-only)" * (kind is numpy.ndarray and not value.flags.writeable)
            return ["seq", name, self._trees(value.ravel().tolist())]
        if kind.__module__.startswith("pandas") and (parts := _pandas_parts(value, sys.modules["pandas"])):
            return ["object", name, [each for key, part in parts for each in (key, self._apart(part))]]
        if kind is types.FunctionType or isinstance(value, type):
            self.code.append("function" if kind is types.FunctionType else "class")
            return self._object(name, [("", value.__name__), *_held_by(value).items()])
        if kind.__name__ == "ThreadPoolExecutor":  # which of its threads have started is its own affair
            return self._object(name, [("max_workers", value._max_workers), ("is_shut_down", value._shutdown)])
        if kind is re.Match:
            return ["seq", name, self._trees((value.re.pattern, value.string, value.regs))]
        if kind is IteratorContents:
            self.cut_short |= len(value.items) == self._depth
            ending = [["text", "raises", type(value.error).__qualname__]] if value.error else []
            return ["seq", "iterator", self._trees(value.items) + ending]
        if self._depth and is_lazy(value):
            began = time.perf_counter()
            drained = IteratorContents(value, self._depth)
            self.draining += time.perf_counter() - began
            return self.tree(drained)
        return self._reduced(value, name)

    def _shares_memory(self, array: Any, numpy: Any) -> bool:
        """Whether writing to it would change an array that was met before."""
        kin = self._arrays.setdefault(id(array if array.base is None else array.base), [])
        kin.append(array)
        return any(numpy.shares_memory(array, each) for each in kin[:-1][:4])

    def _apart(self, item: Any) -> Any:
        if type(item) in _PLAIN:
            return item
        writer = Writer(self._depth)
        tree = writer.tree(item)
        self.opaque += writer.opaque
        self.code += writer.code
        return tree

    def _reduced(self, value: Any, name: str) -> Any:
        """Look into an object as pickle would."""
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            reduced: Any = reduce(value) if reduce else value.__reduce_ex__(2)
            if isinstance(reduced, str):
                return ["text", name, reduced]
            _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        except (RecursionError, MemoryError):
            raise
        except Exception:  # noqa: BLE001 - the user's code
            return self._handle(value, name)
        if isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict):
            state = {**(state[0] or {}), **state[1]}  # attributes, and slots
        plain: Any = object.__new__
        if type(value).__new__ is plain and hasattr(value, "__dict__"):
            state = {**vars(value), **state} if isinstance(state, dict) else (vars(value), state)
        fields = sorted(state.items(), key=lambda pair: str(pair[0])) if isinstance(state, dict) else []
        unnamed = [each for each in arguments or () if each is not type(value)]
        unnamed += [] if state is None or isinstance(state, dict) else [state]
        unnamed += [list(each) for each in (items, pairs) if each is not None]
        return self._object(name, [("", each) for each in unnamed] + fields)

    def _handle(self, value: Any, name: str) -> Any:
        try:
            parts = handles.parts_of(value)
        except Exception:  # noqa: BLE001 - it may be the user's own kind of file
            parts = None
        if parts is None:
            self.opaque.append(type(value).__name__)
            return ["opaque", name, shown(value)]
        if databases.is_connection(value):
            self.connections.append(value)
        return self._object(name, list(parts.items()))

    def _object(self, name: str, parts: list[tuple[Any, Any]]) -> Any:
        return ["object", name, [part for key, item in parts for part in (str(key), self.tree(item))]]


def _are_plain(row: tuple[Any, ...]) -> bool:
    """A short cut for the rows of a table."""
    return all(type(each) in _PLAIN or (type(each) is int and -_WORD <= each < _WORD) for each in row)


def _length(value: Any) -> int:
    """Asks no code of the user's."""
    for kind in (list, tuple, dict, set, frozenset, collections.deque, bytearray, array.array):
        if issubclass(type(value), kind):
            return int(kind.__len__(value))
    if type(value).__module__.partition(".")[0] in ("numpy", "pandas"):
        return int(getattr(value, "size", 0)) if hasattr(value, "shape") else 0
    return 0


def _held_by(code: Any) -> dict[str, Any]:
    """A function that was rebuilt from a recipe has globals of its own, which are then part of it."""
    if isinstance(code, type):
        return {}
    own_globals = {} if "__name__" in code.__globals__ else code.__globals__
    held = {**own_globals, **closure_of(code), **vars(code), "defaults": code.__defaults__}
    return {name: value for name, value in held.items() if not name.startswith("__")}


@functools.cache
def _name(kind: type) -> str:
    name = kind.__qualname__ if kind.__module__ == "builtins" else name_of(kind)
    if kind.__module__.startswith("pandas") and issubclass(kind, sys.modules["pandas"].Index):
        return "pandas:Index"  # a range of labels is as good as a list of them
    if kind.__module__.startswith("pandas") and issubclass(kind, sys.modules["pandas"].api.extensions.ExtensionArray):
        return "pandas:Column"  # its dtype says the rest
    return f"{name} (another class of that name)" if is_impostor(kind) else name


def _pandas_parts(value: Any, pandas: Any) -> list[tuple[str, Any]]:
    """Labels, types and values, without the layout in memory, which differs between equal frames.

    The type of an empty index is left out too: it has no labels, and pandas gives it one by accident.
    """
    if isinstance(value, pandas.DataFrame):
        columns = [(str(name), column.array) for name, column in value.items()]
        return [*columns, ("index", value.index), ("columns", value.columns), *_if_any("attrs", value.attrs)]
    if isinstance(value, pandas.Series):
        return [("", value.array), ("index", value.index), ("name", value.name), *_if_any("attrs", value.attrs)]
    if isinstance(value, pandas.Index):
        return [("", value.tolist()), ("names", list(value.names)), ("dtype", str(value.dtype) if len(value) else None)]
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        categories = [("categories", value.categories), ("ordered", value.ordered)] if hasattr(value, "codes") else []
        return [("dtype", str(value.dtype)), ("", pandas.Series(value).tolist()), *categories]
    return []


def _if_any(name: str, part: Any) -> list[tuple[str, Any]]:
    return [(name, part)] if part else []


def _is_immutable(value: Any) -> bool:
    """Sharing such a value makes no difference that a caller should rely on."""
    kind = type(value)
    return (
        isinstance(value, (tuple, frozenset, str, int, float))
        or kind.__module__ in ("decimal", "fractions", "datetime", "uuid", "pathlib", "re")
        or kind.__module__.startswith("pandas._libs")
        or kind.__name__ in ("NAType", "NaTType", "Timestamp", "Timedelta", "ellipsis", "NotImplementedType")
        or getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        or (kind.__module__ == "numpy" and kind.__name__ != "ndarray")
    )

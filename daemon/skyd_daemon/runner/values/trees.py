"""Writes values as trees (see `formats`), so that they can be compared without running their code."""

import array
import collections
import copyreg
import datetime
import enum
import functools
import itertools
import json
import re
import sys
import time
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .connections import is_connection
from .formats import Node, Tree
from .frameworks import (
    framework_parts,
    has_unloaded_columns,
    is_known_by_name_only,
    is_mock,
    is_query,
    machinery_text,
    rows_of,
)
from .handles import handle_parts
from .introspection import (
    closure_of,
    instructions_of,
    is_importable,
    is_lazy,
    is_shadowed,
    merged_pickle_state,
    name_of,
    shown,
)
from .pandas_objects import pandas_parts, pandas_type_name

_SCALAR_TYPES = frozenset({type(None), bool, float, str})
_INT64_LIMIT = 1 << 63
_MOST_DECIMAL_BITS = 4096  # Python refuses to write a very long integer in decimal
_TOP_LEVELS = 120
_MOST_ARRAYS_CHECKED = 4
_DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
_MAPPING_TYPES = (dict, collections.Counter, collections.OrderedDict, types.MappingProxyType)
_TYPES_SHOWN_BY_REPR = (bytes, range, slice, datetime.date, datetime.timedelta)
_TIME_TYPES = (datetime.datetime, datetime.time)
_DEFINITION_TYPES = (type, types.FunctionType, types.BuiltinFunctionType)
_SLOT_TYPES = (types.MemberDescriptorType, types.GetSetDescriptorType)
_CLASS_BOOKKEEPING = ("__firstlineno__", "__slotnames__", "_abc_impl")

# Loggers and handlers are written by name alone, since it is what gets logged that counts.
_LOGGING_PACKAGES = ("logging", "loguru", "structlog")
_LOGGING_DATA_CLASSES = ("LogRecord", "LoggerAdapter")


Hidden = dict[str, list[Any]]
"""The values that were left out of some trees, by the name of the state that holds them."""


class TooLarge(Exception):
    """A value holds more objects than the writer's `most_objects`."""


class IteratorContents:
    """The first `depth` items of an iterator, and the exception that ended it, if one did."""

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
    """Writes values as trees.

    It numbers the mutable objects that it meets, and writes one that it meets again as an alias. So trees from one
    writer show which objects their values share, as when a function returns its argument rather than a copy.

    Iterators are read up to `depth` items, and not at all if that is 0. It raises `TooLarge` after `most_objects`
    objects. Of a collection with more than `longest` items, it writes only the length. An object that has
    one of the `names`, which go by id, is written as that name. `hides` picks attributes to leave out.
    """

    def __init__(
        self,
        depth: int,
        most_objects: int = sys.maxsize,
        longest: int | None = None,
        names: Mapping[int, str] = {},
        hides: Callable[[type, str], bool] | None = None,
    ) -> None:
        self.hidden: Hidden = {}
        self.opaque: list[str] = []
        """The names of the types that it could not look into."""
        self.code: list[Tree] = []
        """For each local function or class that it met, all that decides what that does."""
        self.sets_code_aside = False
        """Whether a local function or class is written by its name alone, with what it holds only in `code`."""
        self.connections: list[Any] = []
        """The SQLite connections that it met."""
        self.machinery: list[Any] = []
        """The objects of frameworks that it wrote by their class alone."""
        self.models: list[Any] = []
        """The objects that it wrote by their `framework_parts`."""
        self.mutable: list[Any] = []
        """The objects that it numbered. They are kept because an id is unique only while its object lives."""
        self.cut_short = False
        """Whether an iterator may have had more than `depth` items."""
        self.draining = 0.0
        """The seconds spent reading iterators. That is work which the call put off, so it counts as the call's."""
        self._depth = depth
        self._names = names
        self._hides = hides
        self._longest = longest
        self._objects_left = most_objects
        self._levels_left = sys.maxsize
        self._numbers_by_id: dict[int, int] = {}
        self._arrays_by_base: dict[int, list[Any]] = {}

    def top(self, value: Any) -> Tree:
        """Return the tree of a value's top levels only. Use it where the whole might overflow the stack."""
        self._levels_left = _TOP_LEVELS
        try:
            return self.tree(value)
        finally:
            self._levels_left = sys.maxsize

    def tree(self, value: Any) -> Tree:
        """Return the tree of a value."""
        kind: type = type(value)
        if kind in _SCALAR_TYPES or (kind is int and -_INT64_LIMIT <= value < _INT64_LIMIT):
            return value  # type: ignore[no-any-return]
        name = type_name_of(kind)
        if kind is tuple and self._levels_left and self._longest is None and _are_scalars(value):
            return ["seq", name, list(value)]  # a short cut for the rows of a table
        if id(value) in self._names:
            return ["text", name, self._names[id(value)]]
        leaf = _leaf_node(value, kind, name)
        if leaf is not None:
            if kind.__module__ != "builtins" and is_known_by_name_only(value):
                self.machinery.append(value)
            return leaf

        self._objects_left -= 1
        if self._objects_left < 0:
            raise TooLarge
        if id(value) in self._numbers_by_id:
            return ["alias", name, self._numbers_by_id[id(value)]]
        if not is_immutable(value):
            self._numbers_by_id[id(value)] = len(self._numbers_by_id)
            self.mutable.append(value)

        if not self._levels_left:
            return ["text", name, "..."]
        self._levels_left -= 1
        tree = self._composite(value, name)
        self._levels_left += 1
        return tree

    def _trees(self, values: Iterable[Any]) -> list[Tree]:
        items = list(values)
        kinds = set(map(type, items))
        if kinds <= _SCALAR_TYPES:
            return items
        if kinds == {int} and min(items) >= -_INT64_LIMIT and max(items) < _INT64_LIMIT:
            return items
        return [self.tree(item) for item in items]

    def unnumbered_tree(self, value: Any) -> Tree:
        """Return a value's tree from a new writer, so that it neither uses nor changes this one's numbering."""
        if type(value) in _SCALAR_TYPES:
            return value  # type: ignore[no-any-return]
        writer = Writer(self._depth, names=self._names, hides=self._hides)
        writer.hidden, writer.sets_code_aside = self.hidden, self.sets_code_aside
        tree = writer.tree(value)
        self.opaque += writer.opaque
        self.code += writer.code
        self.machinery += writer.machinery
        return tree

    def _composite(self, value: Any, name: str) -> Tree:
        """Return the tree of a value that holds other values."""
        kind = type(value)
        if self._longest is not None and _known_length(value) > self._longest:
            return ["text", name, f"{_known_length(value):,} items"]

        if kind in (list, tuple) or issubclass(kind, _DICT_VIEWS):
            return ["seq", name, self._trees(value)]
        if kind in _MAPPING_TYPES:
            return ["map", name, self._trees(itertools.chain.from_iterable(value.items()))]
        if kind in (set, frozenset):
            # The numbers of its items would depend on the set's order.
            return ["set", name, sorted(map(self.unnumbered_tree, value), key=json.dumps)]

        numpy = sys.modules.get("numpy")
        if numpy and (kind is numpy.ndarray or issubclass(kind, numpy.generic)):
            return self._numpy_node(value, name, numpy)
        if kind.__module__.startswith("pandas") and (parts := pandas_parts(value)):
            return self._pandas_node(name, parts)

        if kind is types.FunctionType or issubclass(kind, type):
            return self._definition_node(value, name)
        if kind.__name__ == "ThreadPoolExecutor":  # which of its threads have started is a matter of chance
            return self._object_node(name, [("max_workers", value._max_workers), ("is_shut_down", value._shutdown)])
        if kind in _TIME_TYPES:  # it has a time zone, which may be of any class
            local_time = value.replace(tzinfo=None).isoformat()
            return self._object_node(name, [("", local_time), ("tzinfo", value.tzinfo), ("fold", value.fold)])
        if kind is re.Match:
            return ["seq", name, self._trees((value.re.pattern, value.string, value.regs))]

        if kind is IteratorContents:
            return self._iterator_node(value)
        has_rows = self._depth and is_query(value)
        if not has_rows and (framework := framework_parts(value, may_load=False)) is not None:
            self.models.append(value)
            if self._depth:
                framework = self._with_columns(value)
            return self._object_node(name, list(framework.items()))
        if has_rows or (self._depth and is_lazy(value)):
            began = time.perf_counter()
            contents = IteratorContents(rows_of(value) if has_rows else value, self._depth)
            self.draining += time.perf_counter() - began
            return self._object_node(name, [("", contents)]) if has_rows else self.tree(contents)
        return self._node_by_pickle_protocol(value, name)

    def _definition_node(self, value: Any, name: str) -> Node:
        """That of a local function or class."""
        is_class = isinstance(value, type)
        if not self.sets_code_aside:
            return self._object_node(
                name, [("", value.__name__), *({} if is_class else _held_by_function(value)).items()]
            )
        writer = Writer(0, names=self._names)
        held = {"": value.__bases__, **_held_by_class(value)} if is_class else _held_by_function(value)
        self.code.append(writer.top(held))
        for function in (value, *writer.mutable):
            if type(function) is types.FunctionType:
                self.code.append([instructions_of(function.__code__), writer.top(function.__kwdefaults__)])
        return self._object_node(name, [("", value.__name__)])

    def _with_columns(self, model: Any) -> dict[str, Any]:
        """Loading columns that the call has left out is work that it put off."""
        must_load = has_unloaded_columns(model)
        began = time.perf_counter()
        parts = framework_parts(model, may_load=True) or {}
        if must_load:
            self.draining += time.perf_counter() - began
        return parts

    def _numpy_node(self, value: Any, name: str, numpy: Any) -> Node:
        """The items are written flat. All else that a caller could notice goes into the type's name."""
        name += f"[{value.dtype}]{list(value.shape)}"
        if self._overlaps_earlier_array(value, numpy):
            name += " (a view)"
        if type(value) is numpy.ndarray and not value.flags.writeable:
            name += " (read-only)"
        return ["seq", name, self._trees(value.ravel().tolist())]

    def _overlaps_earlier_array(self, value: Any, numpy: Any) -> bool:
        """Note an array, and return whether writing to it would change one that was met before."""
        base = value if value.base is None else value.base
        with_same_base = self._arrays_by_base.setdefault(id(base), [])
        earlier = with_same_base[:_MOST_ARRAYS_CHECKED]
        with_same_base.append(value)
        return any(numpy.shares_memory(value, other) for other in earlier)

    def _pandas_node(self, name: str, parts: list[tuple[str, Any]]) -> Node:
        alternating: list[Tree] = []
        for label, part in parts:
            alternating += [label, self.unnumbered_tree(part)]
        return ["object", name, alternating]

    def _iterator_node(self, contents: IteratorContents) -> Node:
        if len(contents.items) == self._depth:
            self.cut_short = True
        items = self._trees(contents.items)
        if contents.error:
            items.append(["text", "raises", type(contents.error).__qualname__])
        return ["seq", "iterator", items]

    def _node_by_pickle_protocol(self, value: Any, name: str) -> Node:
        """Ask the object what it is made of, as pickle would."""
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced: Any = reducer(value) if reducer else value.__reduce_ex__(2)
            if isinstance(reduced, str):
                return ["text", name, reduced]
            _, arguments, state, list_items, dict_items = (*reduced, None, None, None)[:5]
        except (RecursionError, MemoryError):
            raise
        except Exception:  # noqa: BLE001 - the user's code
            return self._unpicklable_node(value, name)

        state = _whole_state(value, state)
        unnamed = [argument for argument in arguments or () if argument is not type(value)]
        attributes = []
        if isinstance(state, dict):
            attributes = self._shown_attributes(value, state)
        elif state is not None:
            unnamed.append(state)
        for items in (list_items, dict_items):
            if items is not None:
                unnamed.append(list(items))
        return self._object_node(name, [("", part) for part in unnamed] + attributes)

    def _shown_attributes(self, value: Any, state: dict[Any, Any]) -> list[tuple[Any, Any]]:
        shown_attributes = []
        for label, part in sorted(state.items(), key=lambda pair: str(pair[0])):
            if self._hides and self._hides(type(value), str(label)):
                self.hidden.setdefault(f"{name_of(type(value))}.{label}", []).append(part)
            else:
                shown_attributes.append((label, part))
        return shown_attributes

    def _unpicklable_node(self, value: Any, name: str) -> Node:
        try:
            parts = handle_parts(value)
        except Exception:  # noqa: BLE001 - it may be the user's own kind of file
            parts = None
        if parts is None:
            self.opaque.append(type(value).__name__)
            return ["opaque", name, shown(value)]
        if is_connection(value):
            self.connections.append(value)
        return self._object_node(name, list(parts.items()))

    def _object_node(self, name: str, parts: list[tuple[Any, Any]]) -> Node:
        alternating: list[Tree] = []
        for label, part in parts:
            alternating += [str(label), self.tree(part)]
        return ["object", name, alternating]


def _are_scalars(row: tuple[Any, ...]) -> bool:
    return all(
        type(item) in _SCALAR_TYPES or (type(item) is int and -_INT64_LIMIT <= item < _INT64_LIMIT) for item in row
    )


def _leaf_node(value: Any, kind: type, name: str) -> Node | None:
    """Return the node of a value that needs no looking into, or None for any other."""
    if kind is int:
        return ["text", name, hex(value) if value.bit_length() > _MOST_DECIMAL_BITS else str(value)]
    if kind is complex:
        return ["seq", name, [value.real, value.imag]]
    is_path = kind.__module__.startswith("pathlib")
    if kind in _TYPES_SHOWN_BY_REPR or is_path or issubclass(kind, enum.Enum):
        return ["text", name, repr(value)]
    if kind in _TIME_TYPES and value.tzinfo is None:
        return ["text", name, repr(value)]
    if issubclass(kind, _DEFINITION_TYPES) and is_importable(value):
        return ["text", "name", name_of(value)]
    if issubclass(kind, types.ModuleType):
        return ["text", "module", value.__name__]
    package = str(kind.__module__).partition(".")[0]
    if package in _LOGGING_PACKAGES and kind.__name__ not in _LOGGING_DATA_CLASSES:
        logger_name = getattr(value, "__dict__", {}).get("name", "")
        return ["text", name, f"<{kind.__name__} {logger_name}>"]
    text = machinery_text(value)
    return None if text is None else ["text", name, text]


def is_leaf(value: Any) -> bool:
    """Return whether a value is written without looking into it. A mock is, but its attributes can still be set."""
    kind = type(value)
    if kind in _SCALAR_TYPES or kind is int:
        return True
    if issubclass(kind, (type, types.ModuleType, types.CodeType, types.FrameType, types.TracebackType)):
        return True
    return not is_mock(value) and _leaf_node(value, kind, "") is not None


def _whole_state(value: Any, state: Any) -> Any:
    """Return the state that pickle found, with any attributes that the class's own `__getstate__` left out."""
    if isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict):
        state = merged_pickle_state(state)
    default_new: Any = object.__new__
    if type(value).__new__ is not default_new or not type(value).__dictoffset__:
        return state
    if state is None or isinstance(state, dict):
        return {**vars(value), **(state or {})}
    return (vars(value), state)


def _known_length(value: Any) -> int:
    """Return the length of a standard collection or array without running the user's code, or else 0."""
    for kind in (list, tuple, dict, set, frozenset, collections.deque, bytearray, array.array):
        if issubclass(type(value), kind):
            return int(kind.__len__(value))
    if type(value).__module__.partition(".")[0] in ("numpy", "pandas") and hasattr(value, "shape"):
        return int(getattr(value, "size", 0))
    return 0


def _held_by_function(function: types.FunctionType) -> dict[str, Any]:
    """Return a local function's captured variables, attributes and defaults.

    One that was built from a recipe has globals of its own rather than a module's, and those are part of it too.
    """
    own_globals = {} if "__name__" in function.__globals__ else function.__globals__
    held = {**own_globals, **closure_of(function), **vars(function), "defaults": function.__defaults__}
    return {name: value for name, value in held.items() if not name.startswith("__")}


def _held_by_class(kind: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(kind).items()
        if name not in _CLASS_BOOKKEEPING and type(value) not in _SLOT_TYPES
    }


@functools.cache
def type_name_of(kind: type) -> str:
    if kind.__module__.startswith("pandas") and (family := pandas_type_name(kind)):
        return family
    name = kind.__qualname__ if kind.__module__ == "builtins" else name_of(kind)
    if is_shadowed(kind):
        return f"{name} (another class of that name)"
    return name


def is_immutable(value: Any) -> bool:
    """Return whether a value cannot change, so that no caller should mind whether it is shared or copied."""
    kind = type(value)
    if issubclass(kind, (tuple, frozenset, str, int, float)):
        return not (kind.__dictoffset__ and issubclass(kind, tuple) and vars(value))  # attributes may form a cycle
    return (
        kind.__module__ in ("decimal", "fractions", "datetime", "uuid", "pathlib", "re")
        or kind.__module__.startswith("pandas._libs")
        or kind.__name__ in ("NAType", "NaTType", "Timestamp", "Timedelta", "ellipsis", "NotImplementedType")
        or getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        or (kind.__module__ == "numpy" and kind.__name__ != "ndarray")
    )

"""Finds what a call has changed in objects that were there before it, such as a test's fixtures.

Such an object may lead to a whole application, so it is not written as one tree. Instead, each mutable object that it
leads to gets a name, the shortest path to it, and is read one level deep. Only the changes are reported, so whatever
differs between two runs of a test, and stays as it is, does no harm. Reading runs none of the objects' own code.
"""

import collections
import functools
import json
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..effects.changes import Change, changes
from .connections import connection_settings, is_connection
from .formats import Tree
from .frameworks import framework_parts, loaded_parts, own_attributes
from .gist import gist_of
from .introspection import attributes_of, closure_of, is_cached_attribute
from .trees import Writer, is_immutable, is_leaf, type_name_of

_MOST_OBJECTS = 100_000
# What lies further inside a library's object than this is that library's own state.
_DEEPEST_IN_A_LIBRARY = 10
_MOST_OBJECTS_IN_CONTENT = 10_000
_SEQUENCES = (list, tuple, collections.deque)
_KEY_TYPES = (type(None), bool, int, float, str, bytes)
# These hold their state where `__dict__` does not show it, and `trees.Writer` knows how to read it.
_READ_AS_A_WHOLE = ("_io", "_random", "random", "array", "numpy", "pandas", "itertools", "builtins", "_thread")


class _Reading(NamedTuple):
    """One object, one level deep."""

    items: list[Any] | None
    """For a dict, its keys and values in turn."""
    attributes: dict[str, Any]
    content: str | None
    """As JSON, the tree of what it holds besides those."""
    caches: dict[str, Any]
    """What it has loaded or worked out on demand. These are not compared."""


class _Known(NamedTuple):
    value: Any
    name: str
    before: _Reading


class LiveObjects:
    """Watches all that the `roots` lead to. `is_own_class` tells the project's classes from those of its libraries."""

    def __init__(self, roots: Mapping[str, Any], is_own_class: Callable[[type], bool]) -> None:
        self.names: dict[int, str] = {}
        """The name of each mutable object, by its id."""
        self.opaque: str | None = None
        """The type of one that cannot be looked into, unless that is a library's own business."""
        self.has_cursor = False
        """Whether one is a database's cursor, which a call may use up without a trace."""
        self._known: list[_Known] = []
        self._is_own_class: Callable[[type], bool] = functools.cache(is_own_class)
        self._find(roots)

    def take(self, writer: Writer) -> tuple[list[Change], bool]:
        """Return what has changed, and whether anything at all has, even a cache. `writer` must know the `names`."""
        all_changes: list[Change] = []
        is_disturbed = self.has_cursor
        for value, name, before in self._known:
            after = self._read(value)
            if not _are_identical(_flat(before.caches), _flat(after.caches)):
                is_disturbed = True
            if before.items is not None and after.items is not None and not _are_identical(before.items, after.items):
                all_changes += changes(
                    name, _items_tree(value, before.items, writer), _items_tree(value, after.items, writer)
                )
            if not _are_identical(_flat(before.attributes), _flat(after.attributes)):
                old, new = (_attributes_tree(value, reading.attributes, writer) for reading in (before, after))
                all_changes += changes(name, old, new)
            if before.content != after.content:
                all_changes.append([name, json.loads(after.content or "null")])
        all_changes.sort(key=lambda change: str(change[0]))
        return all_changes, is_disturbed or bool(all_changes)

    def _find(self, roots: Mapping[str, Any]) -> None:
        """Go breadth first, for the shortest names. A depth counts the steps since the project's last object."""
        waiting = collections.deque((value, name, 0) for name, value in roots.items())
        seen: dict[int, Any] = {}
        while waiting:
            value, name, depth = waiting.popleft()
            if id(value) in seen or is_leaf(value):
                continue
            seen[id(value)] = value
            if len(seen) > _MOST_OBJECTS:
                self.opaque = f"structure of over {_MOST_OBJECTS:,} objects"
                return
            reading = self._read(value)
            if not is_immutable(value):
                self.names[id(value)] = name
                self._known.append(_Known(value, name, reading))
            if depth == 0 and hasattr(type(value), "fetchall"):
                self.has_cursor = True
            if depth == 0 and reading.content and reading.content.startswith('["opaque"'):
                self.opaque = self.opaque or type(value).__name__
            inner_depth = self._depth_within(value, depth)
            if inner_depth <= _DEEPEST_IN_A_LIBRARY:
                waiting.extend((part, name + step, inner_depth) for step, part in _steps_from(value, reading))

    def _depth_within(self, value: Any, depth: int) -> int:
        if self._is_own_class(type(value)):
            return 0
        is_plain_holder = str(type(value).__module__) in ("builtins", "collections", "types", "functools")
        return depth if is_plain_holder and depth == 0 else depth + 1

    def _read(self, value: Any) -> _Reading:
        kind: type = type(value)
        parts = framework_parts(value, may_load=False)
        if parts is not None:
            cached = {name: part for name, part in own_attributes(value).items() if is_cached_attribute(kind, name)}
            return _Reading(None, parts, None, {**loaded_parts(value), **cached})
        if is_connection(value):  # its tables have a watcher of their own
            return _Reading(None, {}, json.dumps(Writer(0).tree(connection_settings(value))), {})
        items = _items_of(value)
        attributes, caches = _attributes_of(value), {}
        if not self._is_own_class(kind):
            caches = {name: attributes.pop(name) for name in list(attributes) if is_cached_attribute(kind, name)}
        is_hidden = items is None and _hides_its_state(kind)
        return _Reading(items, attributes, _content_of(value) if is_hidden else None, caches)


def _items_of(value: Any) -> list[Any] | None:
    kind: type = type(value)
    if issubclass(kind, dict):
        pairs = collections.OrderedDict.items(value) if issubclass(kind, collections.OrderedDict) else dict.items(value)
        return [part for pair in list(pairs) for part in pair]
    for container in (*_SEQUENCES, set, frozenset):
        if issubclass(kind, container):
            return list(container.__iter__(value))
    return None


def _attributes_of(value: Any) -> dict[str, Any]:
    kind: type = type(value)
    if kind is types.FunctionType:
        return {**closure_of(value), **vars(value)}
    if kind in (types.MethodType, types.BuiltinMethodType):
        return {"__self__": value.__self__}
    if kind is functools.partial:
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if kind.__name__ == "_local":
        return dict(vars(value))
    return attributes_of(value)


@functools.cache
def _hides_its_state(kind: type) -> bool:
    """Whether it has a part that is written in C. Functions and methods are read by `_attributes_of`."""
    if kind in (
        types.FunctionType,
        types.MethodType,
        types.BuiltinMethodType,
        types.SimpleNamespace,
        functools.partial,
    ):
        return False
    if kind.__name__ == "_local" or issubclass(kind, BaseException):
        return False
    if str(kind.__module__).partition(".")[0] in _READ_AS_A_WHOLE:
        return kind is not object
    allocator: Any = next(base for base in kind.__mro__ if type(vars(base).get("__new__")) is types.BuiltinMethodType)
    return allocator is not object or _is_written_in_c(kind)


def _is_written_in_c(kind: type) -> bool:
    file = getattr(sys.modules.get(str(kind.__module__)), "__file__", None)
    return str(kind.__module__) in sys.builtin_module_names or str(file).endswith(".so")


def _content_of(value: Any) -> str:
    try:
        return json.dumps(Writer(0, most_objects=_MOST_OBJECTS_IN_CONTENT).top(value))
    except Exception:  # noqa: BLE001 - it is too large, or it is the user's own kind of file
        return json.dumps(["opaque", type(value).__name__, "a large value"])


def _steps_from(value: Any, reading: _Reading) -> list[tuple[str, Any]]:
    """Return an object's parts, each with the text that selects it. A set's items go by what they hold."""
    steps = [(f".{name}", part) for name, part in (*reading.attributes.items(), *reading.caches.items())]
    items = reading.items or []
    if issubclass(type(value), dict):
        for index, (key, part) in enumerate(zip(items[::2], items[1::2], strict=True)):
            if type(key) in _KEY_TYPES:
                steps.append((f"[{key!r}]", part))
            else:
                steps += [(f".keys()[{index}]", key), (f".values()[{index}]", part)]
    elif issubclass(type(value), _SEQUENCES):
        steps += [(f"[{index}]", item) for index, item in enumerate(items) if type(item) not in _KEY_TYPES]
    else:
        steps += [(f"[the item {gist_of(item, None)}]", item) for item in items if type(item) not in _KEY_TYPES]
    return steps


def _flat(parts: dict[str, Any]) -> list[Any]:
    return [*parts, *parts.values()]


def _are_identical(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(one is other for one, other in zip(first, second, strict=True))


def _items_tree(value: Any, items: list[Any], writer: Writer) -> Tree:
    kind: type = type(value)
    name = type_name_of(kind)
    if issubclass(type(value), (set, frozenset)):
        return ["set", name, sorted(map(writer.unnumbered_tree, items), key=json.dumps)]
    form = "map" if issubclass(type(value), dict) else "seq"
    return [form, name, [writer.unnumbered_tree(item) for item in items]]


def _attributes_tree(value: Any, attributes: dict[str, Any], writer: Writer) -> Tree:
    alternating: list[Tree] = []
    for name in sorted(attributes):
        alternating += [name, writer.unnumbered_tree(attributes[name])]
    kind: type = type(value)
    return ["object", type_name_of(kind), alternating]

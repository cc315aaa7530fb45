"""Watches what the project keeps between calls: in its modules, its classes and its functions' closures."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.machinery
import json
import marshal
import sys
import types
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..values.trees import TooLarge, Writer
from .changes import ABSENT, Change, changes
from .reach import Namespace, Project, Reach, closure_of, wrapped_by

_SMALL_JSON_BYTES = 20_000
_SMALL_MARSHAL_BYTES = 200_000
_LONGEST_IN_OUTLINE = (50, 5)
_MOST_OBJECTS_IN_OUTLINE = 300
_MOST_OBJECTS_OUT_OF_REACH = 20_000
_NAMED_KINDS = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_STATELESS_MODULES = ("typing", "typing_extensions", "__future__")
_STATELESS_KINDS = (types.MemberDescriptorType, types.GetSetDescriptorType, types.GenericAlias, types.UnionType)
_PYTHONS_OWN = (
    *("__builtins__", "__annotations__", "__warningregistry__", "__slotnames__", "__firstlineno__", "__all__"),
    *("__dataclass_fields__", "_value2member_map_"),
)
_EMPTY = ["text", "empty", "empty"]
_SHARED = ["text", "shared", "an object that the caller holds too"]


@dataclass(frozen=True)
class _Owner:
    """A module or a class. `is_home` holds for those in which the function is defined."""

    name: str
    namespace: Namespace
    is_home: bool


@dataclass(frozen=True)
class _Reading:
    """A value as `marshal` writes it, which is quick, or else its tree as JSON.

    `cached` is the size of its cache. `mutable` has the ids of the objects in a tree that can be changed.
    """

    data: bytes | str
    cached: int = 0
    opaque: str | None = None
    mutable: frozenset[int] = field(default=frozenset(), compare=False)
    connections: tuple[Any, ...] = field(default=(), compare=False)

    @property
    def is_small(self) -> bool:
        return len(self.data) < (_SMALL_JSON_BYTES if isinstance(self.data, str) else _SMALL_MARSHAL_BYTES)

    @property
    def tree(self) -> Any:
        return json.loads(self.data) if isinstance(self.data, str) else Writer(0).tree(marshal.loads(self.data))


class State:
    """Made once the module is imported, so that every job starts from one reading.

    Small values that the function's code can reach are read after each call, and so is the outline of large ones: all
    but the items of long collections. Everything is read after a job's last call.
    A rewrite's own names, those that the original is not known to have, are watched but never compared.
    `kept` is whether anything at all changed, and `changed_at_home` names what did in the function's module or class.
    `connections` are those to SQLite in the values that have changed, by their ids.
    """

    def __init__(self, project: Project, homes: list[Any], reach: Reach, original: dict[str, Any] | None) -> None:
        self.kept = False
        self.changed_at_home: list[str] = []
        self.connections: dict[int, Any] = {}
        self._project = project
        self._homes = homes
        self._owners: dict[int, _Owner] = {}
        self._cleared: set[str] = set()
        self._home_names = {name for each in homes for name in vars(each)}
        self._names = reach.names
        self._own: set[str] = set()
        self._original_names = reach.names
        if original:
            self._original_names = set(original["names"])
            self._own = (self._home_names | (reach.names - self._original_names)) - set(original["home_names"])
        self._module_count = len(sys.modules)
        self._add_owners(project.modules().values())
        reached = {
            f"{owner.name}.{key}"
            for identity, owner in self._owners.items()
            if identity in reach.namespaces
            for key in reach.names & owner.namespace.keys()
        }
        self._reached = reached | set(original["reached"] if original else ())
        places = self._places()
        self._last = {name: self._read(name, *place) for name, place in places.items()}
        near = {name: place for name, place in places.items() if name in self._reached or self._is_own(*place)}
        self._small = {name: place for name, place in near.items() if self._last[name].is_small}
        self._large = {name: place for name, place in near.items() if not (name in self._small or self._is_own(*place))}
        self._outlines = {name: self._outline(owner.namespace[key]) for name, (owner, key) in self._large.items()}

    def summary(self) -> dict[str, Any]:
        """What the daemon keeps of it: the names, which are for a rewrite's `State`, and a digest of each value."""
        compared = {name: self._last[name] for name, place in self._places().items() if not self._is_own(*place)}
        return {
            "names": sorted(self._names),
            "home_names": sorted(self._home_names),
            "reached": sorted(self._reached),
            "digests": {name: _digest(reading.data) for name, reading in compared.items()},
            "opaque": {name: each.opaque for name, each in compared.items() if each.opaque and name in self._reached},
        }

    def watch_closely(self) -> None:
        """Hear of a cache that is cleared, even an empty one, and of each module as soon as a call has imported it."""
        for name, (owner, key) in self._small.items():
            function = _unbound(owner.namespace[key])
            if _has_cache(function) and not self._is_own(owner, key):
                function.cache_clear = functools.partial(self._clear_cache, name, function.cache_clear)
        real = importlib.machinery.SourceFileLoader.exec_module

        def exec_module(loader: Any, module: types.ModuleType) -> None:
            real(loader, module)
            if self._project.has_module(module):
                self._take_in(module)

        importlib.machinery.SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]

    def take(self, everything: bool, callers: Collection[int]) -> list[Change]:
        """What has changed since the last time. `callers` has the ids of the mutable objects that the caller holds."""
        self.kept, self.changed_at_home = False, []
        found: list[Change] = [[f"the cache of {name}", _EMPTY] for name in sorted(self._cleared)]
        self._cleared.clear()
        for name, (owner, key) in self._large.items():
            before, self._outlines[name] = self._outlines[name], self._outline(owner.namespace.get(key))
            found += changes(name, before, self._outlines[name])
        places = self._small
        if everything:
            if len(sys.modules) != self._module_count:
                self._add_owners(self._project.modules().values())
            places = self._places()
            gone = sorted(self._last.keys() - places.keys())
            found += [[name, ABSENT] for name in gone if name.rpartition(".")[2] not in self._own]
        for name, (owner, key) in places.items():
            found += self._changes_in(name, owner, key, callers)
        self.kept |= bool(found)
        return found

    def _changes_in(self, name: str, owner: _Owner, key: str, callers: Collection[int]) -> list[Change]:
        before, now = self._last.get(name), self._read(name, owner, key)
        if now == before:
            return []
        self._last[name] = now
        self.kept = True
        if self._is_own(owner, key) or (before and before.data == now.data):
            return []
        self.connections |= {id(each): each for each in now.connections}
        if owner.is_home:
            self.changed_at_home.append(key)
        # A live array has its numbers, where `marshal` has only its bytes.
        after = now if isinstance(now.data, str) else self._written(name, self._contents(owner.namespace.get(key)))
        found = list(changes(name, before.tree if before else ABSENT, after.tree if key in owner.namespace else ABSENT))
        if not after.mutable.isdisjoint(callers):
            found.append([f"a part of {name}", _SHARED])
        return found

    def _clear_cache(self, name: str, clear: Callable[[], None]) -> None:
        self._cleared.add(name)
        clear()

    def _take_in(self, module: types.ModuleType) -> None:
        """What its import has set is no change."""
        known = self._places()
        self._add_owners([module])
        self._last |= {name: self._read(name, *place) for name, place in self._places().items() if name not in known}

    def _is_own(self, owner: _Owner, key: str) -> bool:
        return owner.is_home and key in self._own

    def _add_owners(self, modules: Iterable[types.ModuleType]) -> None:
        """Classes are found in modules, and in the classes that hold them."""
        things: list[Any] = list(modules)
        for thing in things:  # the list grows meanwhile
            if id(thing) not in self._owners:
                name = thing.__name__ if type(thing) is types.ModuleType else f"{thing.__module__}.{thing.__qualname__}"
                self._owners[id(thing)] = _Owner(name, vars(thing), any(thing is each for each in self._homes))
                things += filter(self._project.has_class, vars(thing).values())

    def _places(self) -> dict[str, tuple[_Owner, str]]:
        return {
            f"{owner.name}.{key}": (owner, key)
            for owner in self._owners.values()
            for key, value in list(owner.namespace.items())
            if isinstance(key, str) and not self._is_bookkeeping(key, value)
        }

    def _is_bookkeeping(self, key: str, value: Any) -> bool:
        """Imported modules, and what Python keeps under dunder and sunder names and changes as it sees fit."""
        if type(value) is types.FunctionType:
            return key in ("__annotate__", "__annotate_func__")
        if key.startswith("_") and key.endswith("_"):
            is_used = key in self._original_names and key not in _PYTHONS_OWN
            return not (is_used and type(value) in (list, dict, set, int))
        return key == "_abc_impl" or issubclass(type(value), types.ModuleType)

    def _read(self, name: str, owner: _Owner, key: str) -> _Reading:
        value = owner.namespace.get(key)
        cached = _cache_size(_unbound(value))
        contents = self._contents(value) if key in owner.namespace else "nothing"
        try:
            return _Reading(marshal.dumps(contents, 2), cached)
        except ValueError:
            return dataclasses.replace(self._written(name, contents), cached=cached)

    def _written(self, name: str, contents: Any) -> _Reading:
        writer = Writer(0, most_objects=sys.maxsize if name in self._reached else _MOST_OBJECTS_OUT_OF_REACH)
        try:
            text = json.dumps(writer.tree(contents))
        except TooLarge:
            return _Reading(json.dumps(self._outline(contents)))
        except Exception:  # noqa: BLE001 - it is nested too deeply, or it is a proxy that stands for nothing yet
            return _Reading(json.dumps("an unreadable value"), opaque=type(contents).__name__)
        opaque, mutable = next(iter(writer.opaque), None), frozenset(map(id, writer.mutable))
        return _Reading(text, opaque=opaque, mutable=mutable, connections=tuple(writer.connections))

    def _outline(self, value: Any) -> Any:
        for longest in _LONGEST_IN_OUTLINE:
            with contextlib.suppress(Exception):  # it is still too large, or it is unreadable
                return Writer(0, most_objects=_MOST_OBJECTS_IN_OUTLINE, longest=longest).tree(self._contents(value))
        return "a large value"

    def _contents(self, value: Any) -> Any:
        """Of code, only what it holds. What a library's decorator holds, such as a cache, is that library's affair."""
        kind = type(value)
        if self._project.has_function(value):
            attributes = {key: each for key, each in vars(value).items() if key != "__wrapped__"}
            held = {"defaults": value.__defaults__, "keyword defaults": value.__kwdefaults__}
            return {"function": value.__qualname__, **held, **closure_of(value), **attributes}
        if issubclass(kind, type):
            return f"the class {value.__qualname__}"
        if self._project.has_class(kind):
            return value
        if inner := wrapped_by(value):
            return [self._contents(each) for each in inner] if kind.__name__ != "partial" else value
        if kind is types.FunctionType or kind in _NAMED_KINDS:
            return f"the function {value.__qualname__}"
        if kind in _STATELESS_KINDS or kind.__module__ in _STATELESS_MODULES:
            return f"a {kind.__name__}"
        return value


def _unbound(function: Any) -> Any:
    return function.__func__ if type(function) in (staticmethod, classmethod) else function


def _has_cache(function: Any) -> bool:
    return hasattr(type(function), "cache_info")


def _cache_size(function: Any) -> int:
    if _has_cache(function):
        return int(function.cache_info().currsize)
    cache = vars(function).get("cache") if type(function) is types.FunctionType else None
    return len(cache) if isinstance(cache, Collection) else 0


def _digest(data: bytes | str) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()[:16]

"""Watches what the project keeps between calls: in its modules, its classes and its functions' closures."""

import hashlib
import json
import marshal
import sys
import types
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..trees import TooLarge, Writer
from .changes import ABSENT, Change, changes
from .reach import Namespace, Project, Reach, closure_of, wrapped_by

_SMALL_BYTES = 20_000
_MOST_OBJECTS_OUT_OF_REACH = 20_000
_NAMED_KINDS = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_STATELESS_MODULES = ("typing", "typing_extensions", "__future__")
_STATELESS_KINDS = (types.MemberDescriptorType, types.GetSetDescriptorType, types.GenericAlias, types.UnionType)


@dataclass(frozen=True)
class _Owner:
    """A module or a class. `is_home` holds for those in which the function is defined."""

    name: str
    namespace: Namespace
    is_home: bool


@dataclass(frozen=True)
class _Reading:
    """A value as `marshal` writes it, which is quick, or else its tree as JSON. `cached` is the size of its cache."""

    data: bytes | str
    cached: int = 0
    opaque: str | None = None

    @property
    def tree(self) -> Any:
        return json.loads(self.data) if isinstance(self.data, str) else Writer(0).tree(marshal.loads(self.data))


class State:
    """Made once the module is imported, so that every job starts from one reading.

    Small values that the function's code can reach are read after each call, and the rest after a job's last call.
    A rewrite's own names, those that the original is not known to have, are watched but never compared.
    `kept` is whether anything at all changed, and `changed_at_home` names what did in the function's module or class.
    """

    def __init__(self, project: Project, homes: list[Any], reach: Reach, original: dict[str, Any] | None) -> None:
        self.kept = False
        self.changed_at_home: list[str] = []
        self._project = project
        self._homes = homes
        self._owners: dict[int, _Owner] = {}
        self._module_count = 0
        self._find_owners()
        home_names = {name for each in homes for name in vars(each)}
        self.names = sorted(home_names | reach.names)
        self._own = set(self.names) - set(original["names"]) if original else set()
        reached = {
            f"{owner.name}.{key}"
            for identity, owner in self._owners.items()
            if identity in reach.namespaces
            for key in reach.names & owner.namespace.keys()
        }
        self._reached = reached | set(original["reached"] if original else ())
        self._last = {name: self._read(name, owner, key) for name, (owner, key) in self._places().items()}
        self._near = {
            name: place
            for name, place in self._places().items()
            if (name in self._reached or self._is_own(*place)) and len(self._last[name].data) < _SMALL_BYTES
        }

    def summary(self) -> dict[str, Any]:
        """What the daemon keeps of it: `names` and `reached` for a rewrite's `State`, and a digest of each value."""
        compared = {name: self._last[name] for name, place in self._places().items() if not self._is_own(*place)}
        return {
            "names": self.names,
            "reached": sorted(self._reached),
            "digests": {name: _digest(reading.data) for name, reading in compared.items()},
            "opaque": {name: each.opaque for name, each in compared.items() if each.opaque and name in self._reached},
        }

    def take(self, everything: bool) -> list[Change]:
        """What has changed since the last time."""
        self.kept, self.changed_at_home = False, []
        places = self._near
        found: list[Change] = []
        if everything:
            self._find_owners()
            places = self._places()
            gone = sorted(self._last.keys() - places.keys())
            found += [[name, ABSENT] for name in gone if name.rpartition(".")[2] not in self._own]
        for name, (owner, key) in places.items():
            before, now = self._last.get(name), self._read(name, owner, key)
            if now == before:
                continue
            self._last[name] = now
            self.kept = True
            if self._is_own(owner, key) or (before and before.data == now.data):
                continue
            # A live array has its numbers, where `marshal` has only its bytes.
            is_written = isinstance(now.data, str)
            after = (now if is_written else self._written(name, self._contents(owner.namespace.get(key)))).tree
            found += changes(name, before.tree if before else ABSENT, after if key in owner.namespace else ABSENT)
            if owner.is_home:
                self.changed_at_home.append(key)
        return found

    def _is_own(self, owner: _Owner, key: str) -> bool:
        return owner.is_home and key in self._own

    def _find_owners(self) -> None:
        """Classes are found in modules, and in the classes that hold them."""
        if len(sys.modules) == self._module_count:
            return
        self._module_count = len(sys.modules)
        things: list[Any] = list(self._project.modules().values())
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
            if isinstance(key, str) and not _is_bookkeeping(key, value)
        }

    def _read(self, name: str, owner: _Owner, key: str) -> _Reading:
        value = owner.namespace.get(key)
        cached = _cache_size(value) if callable(value) or type(value) in (staticmethod, classmethod) else 0
        contents = self._contents(value) if key in owner.namespace else "nothing"
        try:
            return _Reading(marshal.dumps(contents, 2), cached)
        except ValueError:
            written = self._written(name, contents)
            return _Reading(written.data, cached, written.opaque)

    def _written(self, name: str, contents: Any) -> _Reading:
        writer = Writer(0, most_objects=sys.maxsize if name in self._reached else _MOST_OBJECTS_OUT_OF_REACH)
        try:
            return _Reading(json.dumps(writer.tree(contents)), opaque=next(iter(writer.opaque), None))
        except TooLarge:
            return _Reading(json.dumps("a large value"))
        except Exception:  # noqa: BLE001 - it is nested too deeply, or it is a proxy that stands for nothing yet
            return _Reading(json.dumps("an unreadable value"), opaque=type(contents).__name__)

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


def _is_bookkeeping(key: str, value: Any) -> bool:
    """What Python itself keeps there, and changes as it sees fit: dunder and sunder names, and imported modules."""
    if type(value) is types.FunctionType:
        return False
    is_reserved = key.startswith("_") and key.endswith("_")
    return is_reserved or key == "_abc_impl" or issubclass(type(value), types.ModuleType)


def _cache_size(function: Any) -> int:
    function = getattr(function, "__func__", function) if type(function) in (staticmethod, classmethod) else function
    if hasattr(type(function), "cache_info"):
        return int(function.cache_info().currsize)
    cache = vars(function).get("cache") if type(function) is types.FunctionType else None
    return len(cache) if isinstance(cache, Collection) else 0


def _digest(data: bytes | str) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()[:16]

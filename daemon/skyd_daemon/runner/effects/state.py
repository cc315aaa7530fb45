"""Watches what the project keeps between calls: in its modules, its classes and its functions' closures.

Reading every variable after every call would be too slow, so variables are read at three rates:

- A small one that the function's code can reach is read whole after each call.
- Of a large one that it can reach, an *outline* is read after each call: all but the items of long collections.
- Every variable of the project is read whole after a job's last call.

One that still holds the same constant is not read again at all: see `constants.py`. Nor is one whose objects are
untouched: see `references.py`.

The function's *homes* are the module and the class in which it is defined. A rewrite may add names there, such as a
lookup table. These are watched, so that a cache is noticed, but never compared, since the original lacks them.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.machinery
import inspect
import json
import marshal
import sys
import types
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..messages.loading import OriginalNames, StateSummary
from ..values.introspection import closure_of
from ..values.trees import TooLarge, Writer
from .changes import ABSENT, MARSHAL_VERSION, Change, changes
from .constants import Constant
from .library_state import StateWriter, can_hold_results, is_library_definition
from .reach import Namespace, Project, Reach, wrapped_by
from .references import References

_SMALL_JSON_BYTES = 20_000
_SMALL_MARSHAL_BYTES = 200_000
_LONGEST_COLLECTIONS_IN_OUTLINE = (50, 5)  # the second is tried if the first gives too many objects
_MOST_OBJECTS_IN_OUTLINE = 300
_MOST_OBJECTS_OUT_OF_REACH = 20_000

_BUILTIN_FUNCTION_TYPES = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_STATELESS_TYPES = (types.MemberDescriptorType, types.GetSetDescriptorType, types.GenericAlias, types.UnionType)
_STATELESS_MODULES = ("typing", "typing_extensions", "__future__")
_NAMES_THAT_PYTHON_KEEPS = (
    "__builtins__",
    "__annotations__",
    "__warningregistry__",
    "__slotnames__",
    "__firstlineno__",
    "__all__",
    "__dataclass_fields__",
    "_value2member_map_",
)

_INITIALISERS = ("__init__", "__post_init__")
_DELETED = object()
_NONE = marshal.dumps(None, MARSHAL_VERSION)
_EMPTY_CACHE = ["text", "empty", "empty"]
_SHARED_WITH_CALLER = ["text", "shared", "an object that the caller holds too"]


@dataclass(frozen=True)
class _Owner:
    """One of the project's modules or classes."""

    name: str
    namespace: Namespace
    is_home: bool
    """Whether the function is defined in it."""
    is_in_tests: bool


@dataclass(slots=True)
class _Variable:
    """A name in a module or a class."""

    name: str
    """The full name, such as `shop.Cart.RATES`."""
    owner: _Owner
    key: str
    """The name within the owner, such as `RATES`."""

    @property
    def value(self) -> Any:
        return self.owner.namespace.get(self.key, _DELETED)


@dataclass(frozen=True)
class _Reading:
    """The value of a variable at one moment."""

    data: bytes | str
    """The value as `marshal` writes it, which is quick. Where `marshal` cannot, its tree as JSON."""
    cache_size: int = 0
    """How many results it has cached, if it is a function with a cache."""
    opaque_type: str | None = None
    """The type of a part that cannot be looked into, if there is one."""
    mutable_ids: frozenset[int] = field(default=frozenset(), compare=False)
    """The ids of the mutable objects in it. Only a reading as a tree has these."""
    connections: tuple[Any, ...] = field(default=(), compare=False)
    """The connections to SQLite in it."""

    @property
    def is_small(self) -> bool:
        limit = _SMALL_JSON_BYTES if isinstance(self.data, str) else _SMALL_MARSHAL_BYTES
        return len(self.data) < limit

    @property
    def tree(self) -> Any:
        if isinstance(self.data, str):
            return json.loads(self.data)
        return Writer(0).tree(marshal.loads(self.data))

    @property
    def digest(self) -> str:
        data = self.data.encode() if isinstance(self.data, str) else self.data
        return hashlib.sha256(data).hexdigest()[:16]


class State:
    """Watches the project's variables. It is made once, after the import, so every job starts from the same readings.

    `original` is given for a rewrite: it comes from the `summary` of the original's `State`.
    """

    def __init__(self, project: Project, homes: list[Any], reach: Reach, original: OriginalNames | None) -> None:
        self.kept = False
        """Whether the last `take` saw the call leave anything that a later call could use, such as a cache."""
        self.kept_results = False
        """Whether that is more than a constant which is made on first use."""
        self.changed_at_home: list[str] = []
        """The names in the function's module or class that the last `take` saw change."""
        self.connections: dict[int, Any] = {}
        """The connections to SQLite in the values that have changed, by id."""

        self._project = project
        self._homes = homes
        self._cleared_caches: set[str] = set()
        self._at_start_of_call: dict[str, _Reading] = {}

        # These four hold bare names, as code writes them.
        self._home_names: set[str] = set()
        for home in homes:
            self._home_names.update(vars(home))
        self._used_names = reach.names
        self._names_original_uses = set(original.names) if original else reach.names
        self._added_names: set[str] = set()
        if original:
            newly_used_names = reach.names - self._names_original_uses
            self._added_names = (self._home_names | newly_used_names) - set(original.home_names)

        self._owners: dict[int, _Owner] = {}
        self._module_count = len(sys.modules)
        self._add_owners(project.modules().values())

        self._reached = self._full_names_in(reach)
        """The full names of the variables that either version can reach."""
        if original:
            self._reached.update(original.reached)

        variables = self._all_variables()
        self._readings = {name: self._read(variable) for name, variable in variables.items()}
        self._constants = _constants_among(variables.values())
        self._small_variables: list[_Variable] = []
        self._large_variables: list[_Variable] = []
        for name, variable in variables.items():
            is_added = self._is_added_by_rewrite(variable)
            if name not in self._reached and not is_added:
                continue
            if self._readings[name].is_small:
                self._small_variables.append(variable)
            elif not is_added:
                self._large_variables.append(variable)
        self._outlines = {variable.name: self._outline_of(variable) for variable in self._large_variables}
        self._references = self._references_of(self._small_variables)
        small_names = {variable.name for variable in self._small_variables}
        self._other_references = self._references_of(
            each for each in variables.values() if each.name not in small_names
        )

    def summary(self) -> StateSummary:
        """What the daemon keeps: the names, which a rewrite's `State` needs, and a digest of each compared value."""
        digests = {}
        opaque_types = {}
        for name, variable in self._all_variables().items():
            if self._is_added_by_rewrite(variable):
                continue
            reading = self._readings[name]
            digests[name] = reading.digest
            if reading.opaque_type and name in self._reached:
                opaque_types[name] = reading.opaque_type
        return StateSummary(
            names=sorted(self._used_names),
            home_names=sorted(self._home_names),
            reached=sorted(self._reached),
            digests=digests,
            opaque=opaque_types,
        )

    def watch_closely(self) -> None:
        """Install two hooks. One sees a cache being cleared, even an empty one. One sees a call import a module."""
        for variable in self._small_variables:
            function = _unwrap_method(variable.owner.namespace[variable.key])
            if _has_functools_cache(function) and not self._is_added_by_rewrite(variable):
                function.cache_clear = functools.partial(self._clear_cache, variable.name, function.cache_clear)

        real_exec_module = importlib.machinery.SourceFileLoader.exec_module

        def exec_module(loader: Any, module: types.ModuleType) -> None:
            real_exec_module(loader, module)
            if self._project.has_module(module):
                self._start_watching(module)

        importlib.machinery.SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]

    def make_constants(self) -> None:
        """Call the cached functions without parameters. A program pays for those once, so no timed call should."""
        for variable in self._small_variables:
            if _makes_constant(variable.value):
                with contextlib.suppress(Exception):  # the timed call then meets the error itself
                    variable.value()

    def note_start_of_call(self) -> None:
        """Call this once the arguments are built. What their constructors did is compared, but is not `kept`."""
        untouched = _untouched(self._small_variables, self._references)
        self._at_start_of_call = {
            variable.name: self._readings[variable.name] if variable.name in untouched else self._read(variable)
            for variable in self._small_variables
            if not self._is_still_constant(variable)
        }

    def take(self, everything: bool, callers: Collection[int]) -> list[Change]:
        """Return what has changed since the last `take`.

        With `everything`, all of the project's variables are read. `callers` has the ids of the mutable objects that
        the function's caller holds: it is a change of its own to keep one of those in a variable.
        """
        self.changed_at_home = []
        all_changes: list[Change] = [[f"the cache of {name}", _EMPTY_CACHE] for name in sorted(self._cleared_caches)]
        self._cleared_caches.clear()

        for variable in self._large_variables:
            outline = self._outline_of(variable)
            all_changes += changes(variable.name, self._outlines[variable.name], outline)
            self._outlines[variable.name] = outline
        self.kept = self.kept_results = bool(all_changes)

        untouched = _untouched(self._small_variables, self._references)
        are_references_old = len(untouched) < len(self._references.values)
        variables_to_read = self._small_variables
        if everything:
            if len(sys.modules) != self._module_count:
                self._add_owners(self._project.modules().values())
            variables = self._all_variables()
            for deleted_name in sorted(self._readings.keys() - variables.keys()):
                if deleted_name.rpartition(".")[2] not in self._added_names:
                    all_changes.append([deleted_name, ABSENT])
            variables_to_read = list(variables.values())
            others = _untouched(variables_to_read, self._other_references)
            if len(others) < len(self._other_references.values):
                self._other_references = References({})  # they no longer match the readings
            untouched |= others
        for variable in variables_to_read:
            if variable.name not in untouched:
                all_changes += self._changes_in(variable, callers)
        if all_changes or self.kept or are_references_old:
            self._references = self._references_of(self._small_variables)
        return all_changes

    def _references_of(self, variables: Iterable[_Variable]) -> References:
        """Keep to those that are slow to read. Take them only when the readings are up to date."""
        slow = [variable for variable in variables if isinstance(self._readings[variable.name].data, str)]
        return References({variable.name: variable.value for variable in slow if variable.name not in self._constants})

    def _changes_in(self, variable: _Variable, callers: Collection[int]) -> list[Change]:
        if self._is_still_constant(variable):
            return []
        self._constants.pop(variable.name, None)

        before = self._readings.get(variable.name)
        after = self._read(variable)
        if after == before:
            return []
        self._readings[variable.name] = after
        if self._is_kept_by_call(variable, after):
            self.kept = True
            was_none = before is not None and before.data == _NONE
            self.kept_results |= not (was_none or _makes_constant(variable.value))
        only_cache_changed = before is not None and before.data == after.data
        if only_cache_changed or self._is_added_by_rewrite(variable):
            return []

        for connection in after.connections:
            self.connections[id(connection)] = connection
        if variable.owner.is_home:
            self.changed_at_home.append(variable.key)

        namespace = variable.owner.namespace
        if isinstance(after.data, bytes):
            # The live value says more: an array has its numbers, where `marshal` has kept only its bytes.
            after = self._read_as_tree(variable.name, self._state_in(namespace.get(variable.key)))
        old_tree = before.tree if before else ABSENT
        new_tree = after.tree if variable.key in namespace else ABSENT
        variable_changes = list(changes(variable.name, old_tree, new_tree))
        if not after.mutable_ids.isdisjoint(callers):
            variable_changes.append([f"a part of {variable.name}", _SHARED_WITH_CALLER])
        return variable_changes

    def _is_still_constant(self, variable: _Variable) -> bool:
        constant = self._constants.get(variable.name)
        return constant is not None and constant.is_still(variable.value)

    def _is_kept_by_call(self, variable: _Variable, changed: _Reading) -> bool:
        """Whether a variable that has changed may hold something that the call left there for a later one."""
        if not can_hold_results(variable.value, self._project):
            return False
        if variable.name in self._reached or self._is_added_by_rewrite(variable):
            return changed != self._at_start_of_call.get(variable.name)
        # It is read too seldom to tell when it changed. But the function does not name it, so it may be a counter of
        # instances, which the arguments' constructors advanced.
        return not self._is_named_by_constructor(variable.key)

    def _is_named_by_constructor(self, key: str) -> bool:
        constructors: list[Any] = [
            owner.namespace.get(name) for owner in self._owners.values() for name in _INITIALISERS
        ]
        return any(key in function.__code__.co_names for function in filter(self._project.has_function, constructors))

    def _clear_cache(self, name: str, real_clear: Callable[[], None]) -> None:
        self._cleared_caches.add(name)
        real_clear()

    def _start_watching(self, module: types.ModuleType) -> None:
        """Take the first readings of a module that a call has just imported. What its import set is not a change."""
        known_variables = self._all_variables()
        self._add_owners([module])
        for name, variable in self._all_variables().items():
            if name not in known_variables:
                self._readings[name] = self._read(variable)

    # Finding the variables.

    def _add_owners(self, modules: Iterable[types.ModuleType]) -> None:
        """Add these modules, the project's classes in them, and the classes nested in those."""
        holders: list[Any] = list(modules)
        for holder in holders:  # the list grows meanwhile
            if id(holder) in self._owners:
                continue
            is_module = type(holder) is types.ModuleType
            name = holder.__name__ if is_module else f"{holder.__module__}.{holder.__qualname__}"
            is_home = any(holder is home for home in self._homes)
            is_in_tests = not is_home and self._project.is_in_tests(holder)
            self._owners[id(holder)] = _Owner(name, vars(holder), is_home, is_in_tests)
            holders.extend(filter(self._project.has_class, vars(holder).values()))

    def _full_names_in(self, reach: Reach) -> set[str]:
        full_names: set[str] = set()
        for owner_id, owner in self._owners.items():
            if owner_id in reach.namespaces:
                full_names.update(f"{owner.name}.{key}" for key in reach.names & owner.namespace.keys())
        return full_names

    def _all_variables(self) -> dict[str, _Variable]:
        """The variables that the project has now, by their full names."""
        variables = {}
        for owner in self._owners.values():
            for key, value in list(owner.namespace.items()):
                if owner.is_in_tests and type(value) is types.FunctionType:
                    continue  # a suite may generate thousands of tests, each of which holds all its data
                if isinstance(key, str) and not self._is_bookkeeping(key, value):
                    name = f"{owner.name}.{key}"
                    variables[name] = _Variable(name, owner, key)
        return variables

    def _is_bookkeeping(self, key: str, value: Any) -> bool:
        """Whether this is an imported module, or something that Python keeps and changes as it sees fit.

        Python keeps such things under `__dunder__` and `_sunder_` names. One of those counts as the project's state
        only if it is plain data that the original uses.
        """
        if type(value) is types.FunctionType:
            return key in ("__annotate__", "__annotate_func__")
        if key.startswith("_") and key.endswith("_"):
            is_used = key in self._names_original_uses and key not in _NAMES_THAT_PYTHON_KEEPS
            return not (is_used and type(value) in (list, dict, set, int))
        return key == "_abc_impl" or value is sys.modules or issubclass(type(value), types.ModuleType)

    def _is_added_by_rewrite(self, variable: _Variable) -> bool:
        return variable.owner.is_home and variable.key in self._added_names

    # Reading them.

    def _read(self, variable: _Variable) -> _Reading:
        namespace = variable.owner.namespace
        value = namespace.get(variable.key)
        cache_size = _cache_size(_unwrap_method(value))
        if cache_size and is_library_definition(value, self._project):
            cache_size = 0
        state = self._state_in(value) if variable.key in namespace else "nothing"
        try:
            return _Reading(marshal.dumps(state, MARSHAL_VERSION), cache_size)
        except ValueError:  # it holds more than built-in types
            return dataclasses.replace(self._read_as_tree(variable.name, state), cache_size=cache_size)

    def _read_as_tree(self, name: str, state: Any) -> _Reading:
        most_objects = sys.maxsize if name in self._reached else _MOST_OBJECTS_OUT_OF_REACH
        writer = StateWriter(self._project, most_objects)
        try:
            text = json.dumps(writer.tree(state))
        except TooLarge:
            return _Reading(json.dumps(self._outline(state)))
        except Exception:  # noqa: BLE001 - it is nested too deeply, or it is a proxy that stands for nothing yet
            return _Reading(json.dumps("an unreadable value"), opaque_type=type(state).__name__)
        return _Reading(
            text,
            opaque_type=writer.opaque[0] if writer.opaque else None,
            mutable_ids=frozenset(map(id, writer.mutable)),
            connections=tuple(writer.connections),
        )

    def _outline_of(self, variable: _Variable) -> Any:
        return self._outline(variable.owner.namespace.get(variable.key))

    def _outline(self, value: Any) -> Any:
        """The tree of a value, with only the length of each long collection in it."""
        for longest in _LONGEST_COLLECTIONS_IN_OUTLINE:
            with contextlib.suppress(Exception):  # it is still too large, or it is unreadable
                return StateWriter(self._project, _MOST_OBJECTS_IN_OUTLINE, longest).tree(self._state_in(value))
        return "a large value"

    def _state_in(self, value: Any) -> Any:
        """The part of a value that counts as state.

        Data counts whole. Of a function, only what it holds counts: its defaults, closure and attributes. What a
        library's decorator holds, such as a cache, is that library's own business, and is left out.
        """
        kind = type(value)
        if self._project.has_function(value):
            attributes = {name: attribute for name, attribute in vars(value).items() if name != "__wrapped__"}
            return {
                "function": value.__qualname__,
                "defaults": value.__defaults__,
                "keyword defaults": value.__kwdefaults__,
                **closure_of(value),
                **attributes,
            }
        if issubclass(kind, type):
            return f"the class {value.__qualname__}"
        if self._project.has_class(kind):
            return value
        wrapped_functions = wrapped_by(value)
        if wrapped_functions:
            if kind.__name__ == "partial":  # its arguments are data
                return value
            return [self._state_in(function) for function in wrapped_functions]
        if kind is types.FunctionType or kind in _BUILTIN_FUNCTION_TYPES:
            return f"the function {value.__qualname__}"
        if kind in _STATELESS_TYPES or kind.__module__ in _STATELESS_MODULES:
            return f"a {kind.__name__}"
        return value


def _untouched(variables: Iterable[_Variable], references: References) -> set[str]:
    """The names of those that are surely as they were when the references were taken."""
    values = references.values
    if not values or not references.are_unchanged():
        return set()
    return {each.name for each in variables if each.name in values and each.value is values[each.name]}


def _constants_among(variables: Iterable[_Variable]) -> dict[str, Constant]:
    constants = {}
    for variable in variables:
        if constant := Constant.of(variable.value):
            constants[variable.name] = constant
    return constants


def _unwrap_method(value: Any) -> Any:
    """The function in a `staticmethod` or a `classmethod`. Any other value is returned as it is."""
    return value.__func__ if type(value) in (staticmethod, classmethod) else value


def _has_functools_cache(value: Any) -> bool:
    return hasattr(type(value), "cache_info")


def _makes_constant(value: Any) -> bool:
    wrapped = vars(value).get("__wrapped__") if _has_functools_cache(value) else None
    return type(wrapped) is types.FunctionType and not inspect.signature(wrapped).parameters


def _cache_size(value: Any) -> int:
    """How many results a function has cached, by `functools` or in an attribute called `cache`. Otherwise 0."""
    if _has_functools_cache(value):
        return int(value.cache_info().currsize)
    if type(value) is not types.FunctionType:
        return 0
    cache = vars(value).get("cache")
    return len(cache) if isinstance(cache, Collection) else 0

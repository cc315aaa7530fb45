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
import functools
import importlib.machinery
import inspect
import marshal
import sys
import types
from collections.abc import Callable, Collection, Iterable
from typing import Any

from ..messages.loading import OriginalNames, StateSummary
from .changes import ABSENT, MARSHAL_VERSION, Change, changes
from .constants import Constant
from .library_state import can_hold_results
from .namespaces import Namespaces, Variable
from .reach import Project, Reach
from .readings import Reader, Reading, has_functools_cache, unwrap_method
from .references import References

_NONE = marshal.dumps(None, MARSHAL_VERSION)
_EMPTY_CACHE = ["text", "empty", "empty"]
_SHARED_WITH_CALLER = ["text", "shared", "an object that the caller holds too"]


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
        self._cleared_caches: set[str] = set()
        self._at_start_of_call: dict[str, Reading] = {}

        # These hold bare names, as code writes them.
        self._home_names: set[str] = set()
        for home in homes:
            self._home_names.update(vars(home))
        self._used_names = reach.names
        names_original_uses = set(original.names) if original else reach.names
        self._added_names: set[str] = set()
        if original:
            newly_used_names = reach.names - names_original_uses
            self._added_names = (self._home_names | newly_used_names) - set(original.home_names)

        self._module_count = len(sys.modules)
        self._namespaces = Namespaces(project, homes, names_original_uses)

        self._reached = self._namespaces.full_names_in(reach)
        """The full names of the variables that either version can reach."""
        if original:
            self._reached.update(original.reached)
        self._reader = Reader(project, self._reached)

        variables = self._namespaces.variables()
        self._readings = {name: self._reader.read(variable) for name, variable in variables.items()}
        self._constants = _constants_among(variables.values())
        self._small_variables: list[Variable] = []
        self._large_variables: list[Variable] = []
        for name, variable in variables.items():
            is_added = self._is_added_by_rewrite(variable)
            if name not in self._reached and not is_added:
                continue
            if self._readings[name].is_small:
                self._small_variables.append(variable)
            elif not is_added:
                self._large_variables.append(variable)
        self._outlines = {variable.name: self._reader.outline_of(variable) for variable in self._large_variables}
        self._references = self._references_of(self._small_variables)
        small_names = {variable.name for variable in self._small_variables}
        self._other_references = self._references_of(
            each for each in variables.values() if each.name not in small_names
        )

    def summary(self) -> StateSummary:
        """What the daemon keeps: the names, which a rewrite's `State` needs, and a digest of each compared value."""
        digests = {}
        opaque_types = {}
        for name, variable in self._namespaces.variables().items():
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
            function = unwrap_method(variable.owner.namespace[variable.key])
            if has_functools_cache(function) and not self._is_added_by_rewrite(variable):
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
            variable.name: self._readings[variable.name] if variable.name in untouched else self._reader.read(variable)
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
            outline = self._reader.outline_of(variable)
            all_changes += changes(variable.name, self._outlines[variable.name], outline)
            self._outlines[variable.name] = outline
        self.kept = self.kept_results = bool(all_changes)

        untouched = _untouched(self._small_variables, self._references)
        are_references_old = len(untouched) < len(self._references.values)
        variables_to_read = self._small_variables
        if everything:
            if len(sys.modules) != self._module_count:
                self._namespaces.add_owners(self._project.modules().values())
            variables = self._namespaces.variables()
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

    def _references_of(self, variables: Iterable[Variable]) -> References:
        """Keep to those that are slow to read. Take them only when the readings are up to date."""
        slow = [variable for variable in variables if isinstance(self._readings[variable.name].data, str)]
        return References({variable.name: variable.value for variable in slow if variable.name not in self._constants})

    def _changes_in(self, variable: Variable, callers: Collection[int]) -> list[Change]:
        if self._is_still_constant(variable):
            return []
        self._constants.pop(variable.name, None)

        before = self._readings.get(variable.name)
        after = self._reader.read(variable)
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

        if isinstance(after.data, bytes):
            after = self._reader.read_as_tree(variable)
        old_tree = before.tree if before else ABSENT
        new_tree = after.tree if variable.key in variable.owner.namespace else ABSENT
        variable_changes = list(changes(variable.name, old_tree, new_tree))
        if not after.mutable_ids.isdisjoint(callers):
            variable_changes.append([f"a part of {variable.name}", _SHARED_WITH_CALLER])
        return variable_changes

    def _is_still_constant(self, variable: Variable) -> bool:
        constant = self._constants.get(variable.name)
        return constant is not None and constant.is_still(variable.value)

    def _is_kept_by_call(self, variable: Variable, changed: Reading) -> bool:
        """Whether a variable that has changed may hold something that the call left there for a later one."""
        if not can_hold_results(variable.value, self._project):
            return False
        if variable.name in self._reached or self._is_added_by_rewrite(variable):
            return changed != self._at_start_of_call.get(variable.name)
        # It is read too seldom to tell when it changed. But the function does not name it, so it may be a counter of
        # instances, which the arguments' constructors advanced.
        return not self._namespaces.is_named_by_constructor(variable.key)

    def _clear_cache(self, name: str, real_clear: Callable[[], None]) -> None:
        self._cleared_caches.add(name)
        real_clear()

    def _start_watching(self, module: types.ModuleType) -> None:
        """Take the first readings of a module that a call has just imported. What its import set is not a change."""
        known_variables = self._namespaces.variables()
        self._namespaces.add_owners([module])
        for name, variable in self._namespaces.variables().items():
            if name not in known_variables:
                self._readings[name] = self._reader.read(variable)

    def _is_added_by_rewrite(self, variable: Variable) -> bool:
        return variable.owner.is_home and variable.key in self._added_names


def _untouched(variables: Iterable[Variable], references: References) -> set[str]:
    """The names of those that are surely as they were when the references were taken."""
    values = references.values
    if not values or not references.are_unchanged():
        return set()
    return {each.name for each in variables if each.name in values and each.value is values[each.name]}


def _constants_among(variables: Iterable[Variable]) -> dict[str, Constant]:
    constants = {}
    for variable in variables:
        if constant := Constant.of(variable.value):
            constants[variable.name] = constant
    return constants


def _makes_constant(value: Any) -> bool:
    wrapped = vars(value).get("__wrapped__") if has_functools_cache(value) else None
    return type(wrapped) is types.FunctionType and not inspect.signature(wrapped).parameters

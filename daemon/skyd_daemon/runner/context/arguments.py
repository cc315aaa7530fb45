"""Writes the arguments of a call in a test as recipes.

An argument is *data* if it can be copied without running a library's code, and without leading back into the test.
Any other argument is *live*: it exists only at its site, and its recipe is just its name.
"""

import dataclasses
import enum
import io
import json
import os
import pickle
import sys
import types
from typing import Any

from ..effects.reach import Project
from ..function.copy_folder import folder_around
from ..messages.loading import LoadFunction
from ..values import pickling
from ..values.formats import Pairs, Recipe
from ..values.recipes import recipe_of
from ..values.trees import is_immutable, is_leaf
from ..wire import has_node

_DATA_PACKAGES = (sys.stdlib_module_names - {"unittest"}) | {"numpy", "pandas", "dateutil", "pytz"}
_MOST_BYTES = 2_000_000
_MOST_LIVE_ITEMS = 500
_DEEPEST_LIVE_ITEM = 2
_KEY_TYPES = (str, int)


class _NotData(Exception):
    pass


class Arguments:
    """Writes recipes for the calls in one run of the tests."""

    def __init__(self, copied: LoadFunction) -> None:
        self._project = Project(copied.root)
        self._singletons: set[int] = set()
        self._module_count = 0
        self._folder_name = os.fsencode(os.path.basename(folder_around(copied)))

    def lifted(self, arguments: dict[str, Any]) -> str | None:
        """Return the recipe for making a call outside its test, or None if an argument is live or holds another."""
        if any(self._objects_in(value) is None for value in arguments.values()) or self.sharing(arguments):
            return None
        recipe = json.dumps([[name, recipe_of(value)] for name, value in arguments.items()])
        return recipe if len(recipe) < _MOST_BYTES else None

    def sharing(self, arguments: dict[str, Any]) -> set[str]:
        """Return the names of the arguments that are, or hold, another argument. Copies of them would share nothing."""
        mutable = {name: value for name, value in arguments.items() if _is_mutable(value)}
        names: set[str] = set()
        if len(mutable) > 1:
            for name, value in mutable.items():
                objects = self._objects_in(value) or {}
                held = [other for other in mutable if other != name and id(mutable[other]) in objects]
                names.update([name, *held] if held else [])
        return names

    def at_site(self, arguments: dict[str, Any], must_be_live: set[str]) -> tuple[Pairs, dict[str, Any]]:
        """Return the recipes for a call at its site, and the live objects that they name.

        A list or a dict of live objects is itself data, so that it can be varied.
        """
        live: dict[str, Any] = {}
        pairs = []
        for name, value in arguments.items():
            recipe = _live(name, value, live) if name in must_be_live else self._recipe(name, value, live, depth=0)
            pairs.append([name, recipe])
        return pairs, live

    def of_data(self, value: Any) -> Recipe:
        """Return a value's recipe, if it is data that can be varied throughout, or else None."""
        if self._objects_in(value) is None:
            return None
        recipe = recipe_of(value)
        return None if has_node(json.dumps(recipe), "pickle") else recipe

    def _recipe(self, name: str, value: Any, live: dict[str, Any], depth: int) -> Recipe:
        recipe = self.of_data(value)
        if recipe is not None or value is None:
            return recipe
        kind = type(value)
        if kind not in (list, tuple, dict) or depth == _DEEPEST_LIVE_ITEM or len(value) > _MOST_LIVE_ITEMS:
            return _live(name, value, live)
        if kind is not dict:
            items = [self._recipe(f"{name}[{index}]", item, live, depth + 1) for index, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if any(type(key) not in _KEY_TYPES for key in value):
            return _live(name, value, live)
        return {"dict": [[key, self._recipe(f"{name}[{key!r}]", item, live, depth + 1)] for key, item in value.items()]}

    def _objects_in(self, value: Any) -> dict[int, Any] | None:
        """Return the objects within a value, by id, or None if it is not data. A path into the run's folder is not."""
        stream = _LimitedStream()
        pickler = _DataPickler(stream, self._project, self._ids_of_singletons())
        try:
            pickler.dump(value)
        except Exception:  # noqa: BLE001 - pickle raises whatever the value does
            return None
        return None if self._folder_name in stream.getvalue() else dict(pickler.memo.copy())

    def _ids_of_singletons(self) -> set[int]:
        """The project's code may compare an object of its own modules by identity, which a copy would not have."""
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            modules = [module for module in self._project.modules().values() if not self._project.is_in_tests(module)]
            values = [value for module in modules for value in vars(module).values()]
            self._singletons = {id(value) for value in values if self._is_compared_by_identity(type(value))}
        return self._singletons

    def _is_compared_by_identity(self, kind: type) -> bool:
        is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
        return self._project.has_class(kind) and not is_record and not issubclass(kind, enum.Enum | type)


def _live(name: str, value: Any, live: dict[str, Any]) -> Recipe:
    live[name] = value
    return {"live": name, "shown": name}


def _is_mutable(value: Any) -> bool:
    return not (callable(value) or is_leaf(value) or is_immutable(value))


class _LimitedStream(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() > _MOST_BYTES:
            raise _NotData
        return super().write(data)


class _DataPickler(pickling.Pickler):
    """Stops at the first object that is not data, before any of its code has run."""

    def __init__(self, stream: io.BytesIO, project: Project, singletons: set[int]) -> None:
        super().__init__(stream, pickle.DEFAULT_PROTOCOL)
        self._singletons = singletons
        self._project = project

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), type):
            is_data = value.__module__ == "builtins" or pickling.has_lasting_name(value)
        else:
            is_data = type(value) is types.FunctionType or all(map(self._is_data_class, type(value).__mro__))
        if not is_data or id(value) in self._singletons:
            raise _NotData
        return super().reducer_override(value)

    def _is_data_class(self, kind: type) -> bool:
        return str(kind.__module__).partition(".")[0] in _DATA_PACKAGES or self._project.has_class(kind)

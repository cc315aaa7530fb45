"""Builds arguments from recipes (see `formats`), and writes the arguments of real calls as recipes."""

import contextlib
import copyreg
import enum
import functools
import importlib
import inspect
import itertools
import json
import re
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..function.annotations import signature_of
from . import constructors, pickling
from .formats import Pairs, Recipe, Tagged
from .introspection import attributes_of, is_importable, is_lazy, look_up, name_of, shown
from .sources import source_of

_COLLECTION_BY_TAG: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "iter": iter,
    "dict": dict,
}

# The standard library's types that are written as "made" recipes. These are made from some of their attributes.
_DATE_ATTRIBUTES = ("year", "month", "day")
_MADE_FROM_ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "builtins:complex": ("real", "imag"),
    "builtins:range": ("start", "stop", "step"),
    "datetime:date": _DATE_ATTRIBUTES,
    "datetime:datetime": (*_DATE_ATTRIBUTES, "hour", "minute", "second", "microsecond", "tzinfo"),
    "datetime:timedelta": ("days", "seconds", "microseconds"),
    "fractions:Fraction": ("numerator", "denominator"),
}
# These are made from one plainer value, which the function gives.
_MADE_FROM_ONE_VALUE: dict[str, Callable[[Any], Any]] = {
    "_io:BytesIO": lambda stream: stream.getvalue()[stream.tell() :],
    "_io:StringIO": lambda stream: stream.getvalue()[stream.tell() :],
    "builtins:bytearray": bytes,
    "collections:Counter": dict,
    "collections:OrderedDict": dict,
    "decimal:Decimal": str,
}

# A value beyond any of these limits is pickled instead.
_MOST_INT_BITS = 4096
_MOST_ITERATOR_ITEMS = 10_000
_DISALLOW_INSTANTIATION = 1 << 7  # the flag of a C type that only its own module can create, such as `re.Pattern`
_MOST_JSON_LEVELS = 80

_PANDAS_TIME_DTYPE = re.compile(r"\w+64\[\w+\]")  # such as datetime64[ns]

_cached_signature = functools.cache(signature_of)


def build(text: str, replay: Callable[..., Any], live: Mapping[str, Any]) -> dict[str, Any]:
    """Build the arguments of an input, given as JSON, and return them by parameter.

    `replay` gives the value of a "replay" recipe, and `live` has those of the "live" ones.
    """
    return dict(json.loads(text, object_hook=_Builder(replay, live).build))


def bind(signature: inspect.Signature, arguments: dict[str, Any]) -> inspect.BoundArguments:
    """Return arguments that are given by parameter as the `args` and `kwargs` of a call."""
    return inspect.BoundArguments(signature, arguments)


class _Builder:
    """Builds the values of one input. The JSON parser calls it innermost first, so a recipe's parts come built."""

    def __init__(self, replay: Callable[..., Any], live: Mapping[str, Any]) -> None:
        self._replay = replay
        self._live = live
        self._joint_arguments: dict[str, dict[str, Any]] = {}

    def build(self, recipe: Tagged) -> Any:
        tag, content = next(iter(recipe.items()))
        match tag:
            case "bytes":
                return content.encode("latin-1")
            case "name":
                return look_up(content)
            case "new":
                constructor = look_up(content)
                bound = bind(_cached_signature(constructor), dict(recipe["with"]))
                return constructor(*bound.args, **bound.kwargs)
            case "object":
                instance = object.__new__(look_up(content))
                for name, value in recipe["with"]:
                    object.__setattr__(instance, name, value)
                return instance
            case "blank":
                kind = look_up(content)
                return kind.__new__(kind)
            case "fixed":
                return content
            case "made":
                return look_up(content)(*(value for _, value in recipe["with"]))
            case "series":
                pandas = importlib.import_module("pandas")
                return pandas.Series(content, _index_labels(recipe, len(content))).astype(recipe["dtype"])
            case "frame":
                pandas = importlib.import_module("pandas")
                dtypes = dict(recipe["dtype"])
                rows = [dict(zip(dtypes, row, strict=True)) for row in content]
                return pandas.DataFrame(rows, _index_labels(recipe, len(rows)), list(dtypes)).astype(dtypes)
            case "array":
                return importlib.import_module("numpy").array(content, dtype=recipe["dtype"])
            case "pickle":
                return pickling.decode(content)
            case "joint":
                if content not in self._joint_arguments:
                    self._joint_arguments[content] = pickling.decode(content)
                return self._joint_arguments[content][recipe["part"]]
            case "deep":
                return self._nest(content, recipe["core"], recipe["times"])
            case "replay":
                return self._replay(*content)
            case "live":
                return self._live[content]
            case "site":
                return recipe
        return _COLLECTION_BY_TAG[tag](content)

    def _nest(self, layer: str, core: Any, times: int) -> Any:
        nested = core

        def fill_or_build(recipe: Tagged) -> Any:
            return nested if "hole" in recipe else self.build(recipe)

        for _ in range(times):
            nested = json.loads(layer, object_hook=fill_or_build)
        return nested


def _index_labels(table: Tagged, length: int) -> list[int] | None:
    """None asks pandas for its default index."""
    return list(reversed(range(length))) if table.get("backwards") else None


def recipe_of(value: Any) -> Recipe:
    """Return a recipe for a value. For a value that has none, it raises whatever pickle does.

    A pickle is the last resort, because the worker can neither vary nor simplify one.
    """
    try:
        recipe = _recipe(value, set())
    except (_SharedObject, RecursionError):
        return _pickle_recipe(value)
    if _is_nested_too_deeply(recipe):
        return _pickle_recipe(value)
    return recipe


def with_sharing(arguments: dict[str, Any], pairs: Pairs) -> list[Pairs]:
    """Return the inputs that stand for a call, given its live `arguments` and their recipes.

    Usually that is just `pairs`. But if one argument is or holds another, separate recipes would lose that. Then an
    input in which those arguments are pickled together comes first.
    """
    with contextlib.suppress(Exception):  # pickle raises whatever the value does
        sharing = _arguments_that_share(arguments)
        if sharing:
            pickled = pickling.encode(sharing)
            joint = {
                name: {"joint": pickled, "part": name, "shown": f"<shared: {shown(value)}>"}
                for name, value in sharing.items()
            }
            joint_pairs = [[name, joint.get(name, recipe)] for name, recipe in pairs]
            return [joint_pairs, pairs]
    return [pairs]


def _arguments_that_share(arguments: dict[str, Any]) -> dict[str, Any]:
    mutable = {name: value for name, value in arguments.items() if _is_mutable_data(value)}
    if len(mutable) < 2:
        return {}
    sharing: dict[str, Any] = {}
    for name, value in mutable.items():
        within = pickling.objects_within(value)
        for other_name, other in mutable.items():
            if other_name != name and id(other) in within:
                sharing[name] = value
                sharing[other_name] = other
    return sharing


def _is_mutable_data(value: Any) -> bool:
    is_mutable = isinstance(value, (list, dict, set)) or hasattr(value, "__dict__")
    return is_mutable and not callable(value) and not isinstance(value, enum.Enum)


class _SharedObject(Exception):
    """The value holds one object twice, which only a pickle can say."""


def _recipe(value: Any, seen_ids: set[int]) -> Recipe:
    """Return the recipe of a value, and add the ids of the mutable objects in it to `seen_ids`."""
    kind = type(value)
    if value is None or kind in (bool, float, str) or (kind is int and value.bit_length() < _MOST_INT_BITS):
        return value  # type: ignore[no-any-return]
    if kind is bytes:
        return {"bytes": value.decode("latin-1")}
    if isinstance(value, enum.Enum) and value.name in kind.__members__:
        return {"name": f"{name_of(kind)}.{value.name}"}
    if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)) and pickling.has_lasting_name(value):
        return {"name": name_of(value)}
    name = name_of(kind)
    if name in _MADE_FROM_ATTRIBUTES:
        attributes = [(attribute, getattr(value, attribute)) for attribute in _MADE_FROM_ATTRIBUTES[name]]
        return {"made": name, "with": _named_recipes(attributes, seen_ids)}

    if kind not in (tuple, frozenset):
        if id(value) in seen_ids:
            raise _SharedObject
        seen_ids.add(id(value))

    if kind is list:
        return [_recipe(item, seen_ids) for item in value]
    if kind in (tuple, set, frozenset) or (kind is deque and value.maxlen is None):
        return {kind.__name__: [_recipe(item, seen_ids) for item in value]}
    if kind is dict:
        return {"dict": [[_recipe(key, seen_ids), _recipe(item, seen_ids)] for key, item in value.items()]}
    if constructors.is_blank(value):
        return {"blank": name}
    if (arguments := constructors.arguments_for(value)) is not None:
        return {"new": name, "with": _named_recipes(arguments.items(), seen_ids)}
    recipe = _library_recipe(value, name) or _instance_recipe(value, name, seen_ids) or _pickle_recipe(value)
    return {"fixed": recipe} if constructors.has_private_state(value) else recipe


def _named_recipes(parts: Iterable[tuple[str, Any]], seen_ids: set[int]) -> Pairs:
    return [[name, _recipe(value, seen_ids)] for name, value in parts]


def _library_recipe(value: Any, name: str) -> Tagged | None:
    """Return the recipe of a value from the standard library, NumPy or pandas, if it has one of its own.

    The parts are temporary copies, whose ids may be used again, so each starts with no ids seen.
    """
    kind = type(value)
    if name in _MADE_FROM_ONE_VALUE:
        return {"made": name, "with": [["value", _recipe(_MADE_FROM_ONE_VALUE[name](value), set())]]}
    if name == "collections:defaultdict":
        factory, items = _recipe(value.default_factory, set()), _recipe(dict(value), set())
        return {"made": name, "with": [["factory", factory], ["value", items]]}
    if is_lazy(value) and kind is not types.GeneratorType:
        return _iterator_recipe(value)
    if kind.__module__.startswith("pandas"):
        return _table_recipe(value)
    if kind is getattr(sys.modules.get("numpy"), "ndarray", None):
        holds_numbers = value.dtype.kind in "biuf"
        if holds_numbers and value.size and value.ndim:
            return {"array": value.tolist(), "dtype": str(value.dtype)}
    return None


def _iterator_recipe(iterator: Any) -> Tagged | None:
    """It reads a copy, since the call that is being recorded still needs the iterator."""
    with contextlib.suppress(Exception):  # it may hold anything
        copy = pickling.decode(pickling.encode(iterator))
        items = list(itertools.islice(copy, _MOST_ITERATOR_ITEMS))
        if len(items) < _MOST_ITERATOR_ITEMS:
            return {"iter": _recipe(items, set())}
    return None


def _table_recipe(table: Any) -> Tagged | None:
    """Return the recipe of a frame or an unnamed series, if it has the default index and holds only scalars."""
    pandas = sys.modules["pandas"]
    if type(table) not in (pandas.DataFrame, pandas.Series) or not table.index.equals(pandas.RangeIndex(len(table))):
        return None
    is_series = table.ndim == 1
    frame = table.to_frame("") if is_series else table
    dtypes = [[name, str(dtype)] for name, dtype in frame.dtypes.items()]
    columns = []
    for _, column in frame.items():
        if _PANDAS_TIME_DTYPE.fullmatch(str(column.dtype)):
            column = column.astype("int64")
        columns.append(column.tolist())

    labels_and_cells = itertools.chain(frame.columns, *columns)
    if any(type(item) not in (bool, int, float, str, type(None)) for item in labels_and_cells):
        return None
    if is_series:
        return None if table.name else {"series": columns[0], "dtype": dtypes[0][1]}
    return {"frame": [{"tuple": list(row)} for row in zip(*columns, strict=True)], "dtype": dtypes}


def _instance_recipe(value: Any, name: str, seen_ids: set[int]) -> Tagged | None:
    """Return the recipe of a named tuple, or of an object that is no more than its attributes."""
    kind = type(value)
    if isinstance(value, tuple) and hasattr(kind, "_fields") and is_importable(kind):
        return {"new": name, "with": _named_recipes(zip(kind._fields, value, strict=True), seen_ids)}
    if _is_plain_class(kind):
        value.__reduce_ex__(2)  # this raises `TypeError` if a base that is written in C holds more
        return {"object": name, "with": _named_recipes(attributes_of(value).items(), seen_ids)}
    return None


def _is_plain_class(kind: Any) -> bool:
    """Return whether a class is importable, and leaves both allocation and pickling to `object`."""
    pickle_hooks = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
    return (
        kind.__new__ is object.__new__
        and not kind.__flags__ & _DISALLOW_INSTANTIATION
        and kind not in copyreg.dispatch_table
        and kind.__module__ != "builtins"
        and not any(vars(base).get(hook) for base in kind.__mro__[:-1] for hook in pickle_hooks)
        and is_importable(kind)
    )


def _pickle_recipe(value: Any) -> Tagged:
    recipe = {"pickle": pickling.encode(value), "shown": shown(value)}
    if source := source_of(value):
        return {**recipe, "shown": source, "is_source": True}
    return recipe


def _is_nested_too_deeply(recipe: Recipe) -> bool:
    level: list[Any] = [recipe]
    for _ in range(_MOST_JSON_LEVELS):
        below: list[Any] = []
        for part in level:
            if type(part) is list:
                below += part
            elif type(part) is dict:
                below += part.values()
        level = below
    return bool(level)

"""Recipes: arguments written as JSON, so that another process can vary them and this one can build them.

JSON's own values stand for themselves. Any other value is an object with one of these keys:

    {"tuple" | "set" | "frozenset" | "deque" | "iter": [items]}
    {"dict": [[key, value], ...]}           {"bytes": "latin-1 text"}
    {"name": "module:Qualified.name"}       a class, function or enum member
    {"new": name, "with": [[parameter, value], ...]}       an instance, from its constructor
    {"object": name, "with": [[attribute, value], ...]}    an instance, from its attributes
    {"made": name, "with": [[label, value], ...]}          one of the standard library's, from its arguments in order
    {"array": nested lists, "dtype": text}  a NumPy array
    {"series": [items], "dtype": text}      a pandas Series with the default index
    {"frame": [rows], "dtype": [[column, text], ...]}      a pandas DataFrame with the default index
    {"deep": JSON text, "core": value, "times": number, "shown": text}
                                            the core, put so many times into the text's {"hole": null}
    {"pickle": base64, "shown": text}       anything else that pickles
    {"joint": base64, "part": parameter, "shown": text}             one of several arguments that share an object
    {"replay": [example, call number, parameter], "shown": text}    the rest, by running its example again

A series or frame that is `backwards` has its labels reversed, as after sorting. Its times are whole numbers.
A whole input is a list of [parameter, recipe] pairs.
"""

import base64
import contextlib
import enum
import functools
import importlib
import inspect
import io
import itertools
import json
import marshal
import pickle
import re
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from ..function.annotations import signature_of

_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "iter": iter,
    "dict": dict,
}
_signature = functools.cache(signature_of)
_LONGEST_INT_BITS = 4096
_MOST_ITEMS = 10_000
_DEEPEST = 80
_DAY = ("year", "month", "day")
_MADE: dict[str, tuple[str, ...]] = {
    "builtins:complex": ("real", "imag"),
    "builtins:range": ("start", "stop", "step"),
    "datetime:date": _DAY,
    "datetime:datetime": (*_DAY, "hour", "minute", "second", "microsecond", "tzinfo"),
    "datetime:timedelta": ("days", "seconds", "microseconds"),
    "fractions:Fraction": ("numerator", "denominator"),
}
_CONVERTED: dict[str, Callable[[Any], Any]] = {
    "_io:BytesIO": lambda stream: stream.getvalue()[stream.tell() :],
    "_io:StringIO": lambda stream: stream.getvalue()[stream.tell() :],
    "builtins:bytearray": bytes,
    "collections:Counter": dict,
    "collections:OrderedDict": dict,
    "decimal:Decimal": str,
}


def build(text: str, replay: Callable[..., Any]) -> dict[str, Any]:
    """Return an input's arguments, by parameter."""
    joints: dict[str, dict[str, Any]] = {}

    def construct(node: dict[str, Any]) -> Any:
        kind, value = next(iter(node.items()))
        match kind:
            case "bytes":
                return value.encode("latin-1")
            case "name":
                return _look_up(value)
            case "new":
                factory = _look_up(value)
                bound = bind(_signature(factory), dict(node["with"]))
                return factory(*bound.args, **bound.kwargs)
            case "object":
                instance = object.__new__(_look_up(value))
                for name, item in node["with"]:
                    object.__setattr__(instance, name, item)
                return instance
            case "made":
                return _look_up(value)(*(item for _, item in node["with"]))
            case "series":
                return importlib.import_module("pandas").Series(value, _index(node, value)).astype(node["dtype"])
            case "frame":
                dtypes = dict(node["dtype"])
                rows = [dict(zip(dtypes, row, strict=True)) for row in value]
                return (
                    importlib.import_module("pandas").DataFrame(rows, _index(node, rows), list(dtypes)).astype(dtypes)
                )
            case "array":
                return importlib.import_module("numpy").array(value, dtype=node["dtype"])
            case "pickle":
                return pickle.loads(base64.b64decode(value))
            case "joint":
                if value not in joints:
                    joints[value] = pickle.loads(base64.b64decode(value))
                return joints[value][node["part"]]
            case "deep":
                for _ in range(node["times"]):
                    node["core"] = json.loads(
                        value, object_hook=lambda inner: node["core"] if "hole" in inner else construct(inner)
                    )
                return node["core"]
            case "replay":
                return replay(*value)
        return _COLLECTIONS[kind](value)

    return dict(json.loads(text, object_hook=construct))


def _index(node: dict[str, Any], rows: list[Any]) -> list[int] | None:
    return list(range(len(rows)))[::-1] if node.get("backwards") else None


def bind(signature: inspect.Signature, arguments: dict[str, Any]) -> inspect.BoundArguments:
    return inspect.BoundArguments(signature, arguments)


def recipe_of(value: Any) -> Any:
    """Write a value as a recipe. Raises whatever pickle does for one that has none."""
    try:
        recipe = _structure(value, set())
    except (_Shared, RecursionError):
        return _pickled(value)
    level = [recipe]
    for _ in range(_DEEPEST):
        level = [
            part
            for each in level
            if type(each) in (list, dict)
            for part in (each.values() if type(each) is dict else each)
        ]
    return _pickled(value) if level else recipe


def with_sharing(arguments: dict[str, Any], pairs: list[Any]) -> list[list[Any]]:
    """The input; and before it, if one argument is or holds another, a form of it that keeps them joined."""
    mutable = {
        name: value
        for name, value in arguments.items()
        if (isinstance(value, (list, dict, set)) or hasattr(value, "__dict__"))
        and not (callable(value) or isinstance(value, enum.Enum))
    }
    joined: dict[str, Any] = {}
    with contextlib.suppress(Exception):  # pickle raises whatever the value does
        for name, value in mutable.items() if len(mutable) > 1 else ():
            (pickler := _Pickler(io.BytesIO())).dump(value)
            held = pickler.memo.copy()
            if inner := {other: each for other, each in mutable.items() if other != name and id(each) in held}:
                joined |= {name: value, **inner}
        if joined:
            data = base64.b64encode(_dumps(joined)).decode()
            parts = {
                name: {"joint": data, "part": name, "shown": f"<shared: {shown(each)}>"}
                for name, each in joined.items()
            }
            return [[[name, parts.get(name, recipe)] for name, recipe in pairs], pairs]
    return [pairs]


class _Shared(Exception):
    """The value holds one object twice, which a tree cannot say."""


def _structure(value: Any, seen: set[int]) -> Any:
    kind = type(value)
    if value is None or kind in (bool, float, str) or (kind is int and value.bit_length() < _LONGEST_INT_BITS):
        return value
    if kind is bytes:
        return {"bytes": value.decode("latin-1")}
    if isinstance(value, enum.Enum) and value.name in kind.__members__:
        return {"name": f"{name_of(kind)}.{value.name}"}
    if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)) and _lasts(value):
        return {"name": name_of(value)}
    if (name := name_of(kind)) in _MADE:
        return {"made": name, "with": [[part, _structure(getattr(value, part), seen)] for part in _MADE[name]]}
    if kind not in (tuple, frozenset):
        if id(value) in seen:
            raise _Shared
        seen.add(id(value))
    if kind is list:
        return [_structure(item, seen) for item in value]
    if kind in (tuple, set, frozenset) or (kind is deque and value.maxlen is None):
        return {kind.__name__: [_structure(item, seen) for item in value]}
    if kind is dict:
        return {"dict": [[_structure(key, seen), _structure(item, seen)] for key, item in value.items()]}
    if name in _CONVERTED:
        return {"made": name, "with": [["value", _structure(_CONVERTED[name](value), set())]]}
    if name == "collections:defaultdict":
        parts = {"factory": value.default_factory, "value": dict(value)}
        return {"made": name, "with": [[part, _structure(item, set())] for part, item in parts.items()]}
    if is_lazy(value) and kind is not types.GeneratorType:
        with contextlib.suppress(Exception):  # it may hold anything
            items = list(itertools.islice(pickle.loads(_dumps(value)), _MOST_ITEMS))
            if len(items) < _MOST_ITEMS:
                return {"iter": _structure(items, set())}
    if kind.__module__.startswith("pandas") and (table := _table(value, sys.modules["pandas"])):
        return table
    if isinstance(value, tuple) and hasattr(value, "_fields") and is_importable(kind):
        fields = zip(value._fields, value, strict=True)
        return {"new": name_of(kind), "with": [[name, _structure(item, seen)] for name, item in fields]}
    if (
        kind is getattr(sys.modules.get("numpy"), "ndarray", None)
        and value.dtype.kind in "biuf"
        and value.size
        and value.ndim
    ):
        return {"array": value.tolist(), "dtype": str(value.dtype)}
    if _is_plain_class(kind):
        state = value.__reduce_ex__(2)[2] or {}
        state = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state
        return {"object": name, "with": [[key, _structure(item, seen)] for key, item in state.items()]}
    return _pickled(value)


def _table(value: Any, pandas: Any) -> dict[str, Any] | None:
    if type(value) not in (pandas.DataFrame, pandas.Series) or not value.index.equals(pandas.RangeIndex(len(value))):
        return None
    frame = value if value.ndim == 2 else value.to_frame("")
    dtypes = [[name, str(dtype)] for name, dtype in frame.dtypes.items()]
    timed = (
        each.astype("int64") if re.fullmatch(r"\w+64\[\w+\]", str(each.dtype)) else each for _, each in frame.items()
    )
    columns = [each.tolist() for each in timed]
    if any(type(each) not in (bool, int, float, str, type(None)) for each in itertools.chain(frame.columns, *columns)):
        return None
    if value.ndim == 1:
        return None if value.name else {"series": columns[0], "dtype": dtypes[0][1]}
    return {"frame": [{"tuple": list(row)} for row in zip(*columns, strict=True)], "dtype": dtypes}


def is_lazy(value: Any) -> bool:
    """Whether a value is an iterator and nothing more, unlike a file or a user's class with `__next__`."""
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools", "collections")


def _is_plain_class(kind: Any) -> bool:
    """Whether an instance is no more than its attributes."""
    custom = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
    return (
        kind.__new__ is object.__new__
        and kind.__module__ != "builtins"
        and not any(vars(base).get(name) for base in kind.__mro__[:-1] for name in custom)
        and is_importable(kind)
    )


def _pickled(value: Any) -> dict[str, str]:
    return {"pickle": base64.b64encode(_dumps(value)).decode(), "shown": shown(value)}


class _Pickler(pickle.Pickler):
    """Also takes lambdas and local functions, as code. The same interpreter will read it back."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return importlib.import_module, (value.__name__,)
        if type(value) is not types.FunctionType or _lasts(value):
            return NotImplemented
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [each.cell_contents for each in value.__closure__ or ()]
        return _function, (marshal.dumps(value.__code__, 2), used, value.__defaults__, value.__kwdefaults__, cells)


def _dumps(value: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _names(code: types.CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each)),
    ]


def _function(code: bytes, used: dict[str, Any], defaults: Any, keywords: Any, cells: list[Any]) -> Any:
    made = types.FunctionType(marshal.loads(code), used, None, defaults, tuple(map(types.CellType, cells)))
    made.__kwdefaults__ = keywords
    return made


def _lasts(thing: Any) -> bool:
    """Whether its name will mean the same in another process, as that of a script's or a test's own would not."""
    return is_importable(thing) and not re.search(r"^__main__$|(^|\.)(conf)?tests?(_|\.|$)|_test$", thing.__module__)


def shown(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))[:200]


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def is_importable(thing: Any) -> bool:
    return _namesake(thing) is thing


def is_impostor(kind: type) -> bool:
    return isinstance(found := _namesake(kind), type) and found is not kind


def _namesake(thing: Any) -> Any:
    with contextlib.suppress(AttributeError):
        return _look_up(name_of(thing)) if thing.__module__ in sys.modules else None


def _look_up(name: str) -> Any:
    module, _, path = name.partition(":")
    return functools.reduce(getattr, path.split("."), sys.modules.get(module) or importlib.import_module(module))

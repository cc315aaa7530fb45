"""Describes the target as data: its parameters' types, its examples' arguments, and the helpers it uses."""

import collections
import collections.abc as abc
import contextlib
import decimal
import enum
import fractions
import inspect
import json
import sys
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from ..user_code import in_project
from ..values.introspection import is_importable, name_of
from ..values.recipes import recipe_of
from ..wire import Message
from . import examples
from .annotations import annotations_of, signature_of
from .load import LoadedFunction

_SCALARS = {bool: "bool", int: "int", float: "float", str: "str", bytes: "bytes", type(None): "none"}
_COLLECTIONS: dict[Any, str] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Reversible], "list"),
    **dict.fromkeys([abc.Collection, abc.Container, abc.Sized], "list"),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], "set"),
    **dict.fromkeys([abc.Iterator, abc.Iterable], "iter"),
    frozenset: "frozenset",
    collections.deque: "deque",
    tuple: "tuple",
}
_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final")
_UNKNOWN = {"kind": "unknown"}
_END = {"kind": "unknown"}
"""Where a recursive type is cut off, and told from the unknown by its identity."""
_MOST_NESTING = 3
_ANY = {"kind": "any"}
_REALS = (float, int, bool, fractions.Fraction)
_NUMBER_KINDS: dict[str, tuple[type, ...]] = {
    "numbers:Integral": (int, bool),
    "numbers:Rational": (int, bool, fractions.Fraction),
    "numbers:Real": _REALS,
    "numbers:Complex": (*_REALS, complex),
    "numbers:Number": (*_REALS, complex, decimal.Decimal),
    "typing:SupportsIndex": (int, bool),
    **{f"typing:Supports{name}": (*_REALS, decimal.Decimal) for name in ("Int", "Float", "Abs", "Round")},
}
_MOST_MEMBERS = 6
_DAY = {"year": [2024, 2023, 2000, 1999], "month": [2, 1, 3, 12], "day": [28, 1, 15, 29, 31]}
_MADE_OF: dict[str, dict[str, list[Any]]] = {
    "builtins:complex": {"real": [1.5, 0.0, -2.0, 0.25], "imag": [0.5, 0.0, -1.0, 3.0]},
    "datetime:date": _DAY,
    "datetime:datetime": {**_DAY, "hour": [12, 0, 23], "minute": [30, 0, 59]},
    "datetime:timedelta": {"days": [1, 0, -1, 7, 365], "seconds": [0, 1, 3600, 86399]},
    "decimal:Decimal": {"value": ["19.99", "0", "1", "-1", "0.1", "0.10", "2.5", "2.675", "0.005", "100", "1e20"]},
    "fractions:Fraction": {"numerator": [1, 0, -1, 2, 7, 100], "denominator": [3, 1, 2, 10]},
}


def describe(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """With `examples`, yield the inputs that they make; otherwise, the parameters and helpers."""
    if "examples" in params:
        for example in params["examples"]:
            yield from examples.record(target, example)
        return
    parameters = _parameters(target.function, target.signature, vars(target.module), ())
    declared = inspect.getattr_static(target.owner, target.name)
    if inspect.isclass(target.owner) and not isinstance(declared, (staticmethod, classmethod)) and parameters:
        parameters[0]["shape"] = _shape_of_self(target)
        parameters[0]["role"] = "property" if inspect.isdatadescriptor(declared) else "self"
    yield {"parameters": json.dumps(parameters), "helpers": list(_helpers(target, params["uses"]))}


def _shape_of_self(target: LoadedFunction) -> Message:
    """Also the subclasses that inherit the method, since they may override what it calls."""
    own = _shape(target.owner, vars(target.module), ())
    if own["kind"] != "instance":
        return own
    heirs = [each for each in _members(target.owner, {}) if _inherits(each, target.owner, target.name)]
    shapes = [shape for each in heirs if (shape := _shape(each, vars(target.module), ())).get("how") == "new"]
    return {"kind": "union", "options": [own, *shapes[:_MOST_MEMBERS]]} if shapes else own


def _inherits(kind: type, base: type, name: str) -> bool:
    return inspect.getattr_static(kind, name) is inspect.getattr_static(base, name)


def _parameters(
    function: Any, signature: inspect.Signature, scope: dict[str, Any], within: tuple[type, ...]
) -> list[Message]:
    scope = {**scope, **{each.__name__: each for each in getattr(function, "__type_params__", ())}}
    described = []
    for name, parameter in signature.parameters.items():
        shape = _shape(parameter.annotation, scope, within)
        entry: Message = {"name": name, "shape": shape, "role": parameter.kind.name.lower()}
        if parameter.kind is parameter.VAR_POSITIONAL:
            entry |= {"shape": {"kind": "items", "container": "tuple", "item": shape}, "optional": True}
        elif parameter.kind is parameter.VAR_KEYWORD:
            entry |= {"shape": _UNKNOWN, "optional": True}
        elif parameter.default is not parameter.empty:
            entry["optional"] = True
            if type(parameter.default) in _SCALARS:
                entry["default"] = recipe_of(parameter.default)
        described.append(entry)
    return described


def _shape(hint: Any, scope: dict[str, Any], within: tuple[Any, ...]) -> Message:
    """`within` holds the classes and aliases being described, which ends the descent into recursive ones."""
    if hint is inspect.Parameter.empty:
        return _UNKNOWN
    if sum(hint is each for each in within) >= _MOST_NESTING or len(within) > 8 * _MOST_NESTING:
        return _END
    if isinstance(hint, (str, typing.ForwardRef)):
        try:
            named = eval(
                hint if isinstance(hint, str) else hint.__forward_arg__, {**vars(typing), **vars(abc), **scope}
            )
        except Exception:  # noqa: BLE001 - an annotation can be any expression
            return _UNKNOWN
        return _shape(named, scope, (*within, hint))

    def inner(part: Any) -> Message:
        return _shape(part, scope, (*within, hint))

    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is None:
        return {"kind": "none"}
    if hint in (Any, object):
        return _ANY
    if origin is abc.Hashable:
        return {**_ANY, "abstract": "Hashable"}
    if isinstance(hint, typing.TypeVar):
        return inner(hint.__bound__ or next(iter(hint.__constraints__), Any))
    if type(origin).__name__ in ("NewType", "TypeAliasType"):
        meant = getattr(origin, "__supertype__", None) or origin.__value__
        return inner(meant[arguments] if arguments and getattr(meant, "__parameters__", None) else meant)
    if origin is typing.Annotated or getattr(origin, "_name", None) in _QUALIFIERS:
        return inner(arguments[0])
    if origin is typing.Literal:
        return {"kind": "choice", "values": [recipe_of(value) for value in arguments]}
    if origin in (typing.Union, types.UnionType):
        options = [shape for option in arguments if (shape := inner(option)) is not _END]
        return {"kind": "union", "options": options} if len(options) > 1 else next(iter(options), _END)
    if not isinstance(origin, type):
        return _UNKNOWN
    if (name := name_of(origin)) == "numpy:ndarray":
        return _array_shape(arguments)
    if name.startswith("pandas"):  # only an example can tell a frame's columns
        series = {"kind": "items", "container": "series", "dtype": "float64", "item": {"kind": "float"}}
        return series if origin.__name__ == "Series" else _UNKNOWN
    if name in _NUMBER_KINDS:
        return {"kind": "union", "options": [inner(each) for each in _NUMBER_KINDS[name]]}
    if name in _MADE_OF:
        fields = [{"name": key, "shape": {"kind": "choice", "values": each}} for key, each in _MADE_OF[name].items()]
        return {"kind": "instance", "name": name, "how": "made", "fields": fields}
    if origin in (collections.Counter, collections.OrderedDict):
        key, value = (*arguments, Any, Any)[:2] if origin is collections.OrderedDict else ((*arguments, Any)[0], int)
        content = {"kind": "mapping", "key": inner(key), "value": inner(value)}
        return {"kind": "instance", "name": name, "how": "made", "fields": [{"name": "value", "shape": content}]}
    if origin in _SCALARS:
        return {"kind": _SCALARS[origin]}
    if origin is tuple and arguments and arguments[-1] is not ...:
        return {"kind": "fixed", "items": [inner(item) for item in arguments]}
    if origin in _COLLECTIONS:
        item = inner(arguments[0]) if arguments else _ANY
        if item is _END:
            return {"kind": "items", "container": _COLLECTIONS[origin], "item": _ANY, "empty": True}
        shape = {"kind": "items", "container": _COLLECTIONS[origin], "item": item, **_abstract(origin)}
        # An iterable may be one that can be read only once, and a rewrite must not read it twice.
        return (
            {"kind": "union", "options": [{**shape, "container": "list"}, shape]} if origin is abc.Iterable else shape
        )
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        key, value = map(inner, arguments) if len(arguments) == 2 else (_ANY, _ANY)
        values: Message = {"empty": True} if value is _END else {"value": value}
        return {"kind": "mapping", "key": key, **values, **_abstract(origin)}
    return _class_shape(origin, (*within, origin))


def _abstract(kind: type) -> Message:
    return {"abstract": kind.__name__} if kind.__module__ == abc.__name__ and kind is not abc.Iterator else {}


def _array_shape(arguments: tuple[Any, ...]) -> Message:
    """Of one dimension. The daemon tries more where the function will not take that."""
    numpy = sys.modules["numpy"]
    scalar = next(iter(typing.get_args(arguments[1])), None) if len(arguments) == 2 else None
    scalar = typing.get_origin(scalar) or scalar
    concrete = scalar in numpy.sctypeDict.values()
    whole = isinstance(scalar, type) and issubclass(scalar, numpy.integer)
    dtype = numpy.dtype(scalar if concrete else int if whole else float)
    item = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(dtype.kind)
    return {"kind": "items", "container": "array", "dtype": str(dtype), "item": {"kind": item}} if item else _UNKNOWN


def _class_shape(kind: type, within: tuple[Any, ...]) -> Message:
    if issubclass(kind, enum.Enum):
        return {"kind": "choice", "values": [recipe_of(member) for member in kind]}
    scope = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    if typing.is_typeddict(kind):
        hints = annotations_of(kind).items()
        return {"kind": "keyed", "fields": [{"name": key, "shape": _shape(hint, scope, within)} for key, hint in hints]}
    if _is_abstract(kind):
        members = [shape for each in _members(kind, scope) if (shape := _shape(each, scope, within)) != _UNKNOWN]
        return {"kind": "union", "options": members[:_MOST_MEMBERS], "abstract": kind.__name__} if members else _UNKNOWN
    if not is_importable(kind):
        return _UNKNOWN
    try:
        signature = signature_of(kind)
    except (ValueError, TypeError):
        return _UNKNOWN
    fields = _parameters(kind, signature, scope, within)
    if fields and all(each["shape"] == _UNKNOWN and "default" not in each for each in fields):
        return _UNKNOWN
    return {"kind": "instance", "name": name_of(kind), "how": "new", "fields": fields}


def _is_abstract(kind: type) -> bool:
    return inspect.isabstract(kind) or getattr(kind, "_is_protocol", False)


def _members(kind: type, scope: dict[str, Any]) -> list[type]:
    """Its concrete subclasses; and for a protocol, the classes in its module and the built-in ones that fit it."""
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return []
    found: list[type] = kind.__subclasses__()
    for each in found:  # the list grows meanwhile
        found += each.__subclasses__()
    if getattr(kind, "_is_protocol", False):
        needed = _attributes(base for base in kind.__mro__ if vars(base).get("_is_protocol")) - _PROTOCOL_ATTRIBUTES
        others = [*(each for each in scope.values() if isinstance(each, type)), int, float, str, list, tuple]
        found += [each for each in others if needed and needed <= _attributes(each.__mro__[:-1])]
    return [each for each in dict.fromkeys(found) if not _is_abstract(each)]


def _attributes(classes: Iterable[type]) -> set[str]:
    return {name for each in classes for name in (*vars(each), *annotations_of(each))}


class _EmptyProtocol(typing.Protocol[typing.AnyStr]):  # type: ignore[misc]
    """Has what every protocol has."""


_PROTOCOL_ATTRIBUTES = _attributes(_EmptyProtocol.__mro__[:-1]) | {
    *("_is_runtime_protocol", "__annotations__", "__annotate_func__", "__annotations_cache__")
}


def _helpers(target: LoadedFunction, uses: list[str]) -> Iterator[str]:
    """The source of the functions and classes that the target takes from the project's other modules."""
    for dotted in uses:
        first, _, attribute = dotted.partition(".")
        thing = vars(target.module).get(first)
        if inspect.ismodule(thing):
            thing = vars(thing).get(attribute)
        elif attribute:
            continue
        with contextlib.suppress(TypeError, OSError):
            file = inspect.getfile(inspect.unwrap(thing))  # type: ignore[arg-type]
            if file != target.module.__file__ and in_project(file, target.root):
                yield inspect.getsource(thing)  # type: ignore[arg-type]

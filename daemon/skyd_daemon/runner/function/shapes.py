"""Turns type annotations into *shapes*, from which the worker process generates inputs.

The worker may not import the user's code, so a shape is JSON data. `Shape` and `Field` in
`judge/worker/inputs/shapes.py` define its keys.

Two arguments are passed down throughout. `scope` is the namespace in which an annotation that is a string is
evaluated. `within` holds the annotations that enclose the current one, so that a recursive type can be cut off.
"""

import collections
import collections.abc as abc
import decimal
import enum
import fractions
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from ..values.introspection import is_importable, name_of
from ..values.recipes import recipe_of
from .annotations import annotations_of, signature_of

Shape = dict[str, Any]
Field = dict[str, Any]
_Scope = dict[str, Any]
_ShapeOf = Callable[[Any], Shape]
"""Returns the shape of an annotation that is nested in the current one."""

_ANY: Shape = {"kind": "any"}
_UNKNOWN: Shape = {"kind": "unknown"}
_CUT_OFF: Shape = {"kind": "unknown"}
"""Marks where a recursive type is cut off. It equals `_UNKNOWN`, so it is recognised with `is`."""

_MOST_RECURSIONS = 3
_MOST_NESTING = 24
_MOST_IMPLEMENTATIONS = 6

_SCALARS = {bool: "bool", int: "int", float: "float", str: "str", bytes: "bytes", type(None): "none"}
_CONTAINERS: dict[Any, str] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Reversible], "list"),
    **dict.fromkeys([abc.Collection, abc.Container, abc.Sized], "list"),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], "set"),
    **dict.fromkeys([abc.Iterator, abc.Iterable], "iter"),
    frozenset: "frozenset",
    collections.deque: "deque",
    tuple: "tuple",
}
_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final")
_SCALARS_BY_DTYPE_KIND = {"b": "bool", "i": "int", "u": "int", "f": "float"}

_REALS = (float, int, bool, fractions.Fraction)
_ABSTRACT_NUMBERS: dict[str, tuple[type, ...]] = {
    "numbers:Integral": (int, bool),
    "numbers:Rational": (int, bool, fractions.Fraction),
    "numbers:Real": _REALS,
    "numbers:Complex": (*_REALS, complex),
    "numbers:Number": (*_REALS, complex, decimal.Decimal),
    "typing:SupportsIndex": (int, bool),
    **{f"typing:Supports{name}": (*_REALS, decimal.Decimal) for name in ("Int", "Float", "Abs", "Round")},
}
"""The concrete types to try for each abstract type of number."""

_DATE_ARGUMENTS = {"year": [2024, 2023, 2000, 1999], "month": [2, 1, 3, 12], "day": [28, 1, 15, 29, 31]}
_SAMPLE_ARGUMENTS: dict[str, dict[str, list[Any]]] = {
    "builtins:complex": {"real": [1.5, 0.0, -2.0, 0.25], "imag": [0.5, 0.0, -1.0, 3.0]},
    "datetime:date": _DATE_ARGUMENTS,
    "datetime:datetime": {**_DATE_ARGUMENTS, "hour": [12, 0, 23], "minute": [30, 0, 59]},
    "datetime:timedelta": {"days": [1, 0, -1, 7, 365], "seconds": [0, 1, 3600, 86399]},
    "decimal:Decimal": {"value": ["19.99", "0", "1", "-1", "0.1", "0.10", "2.5", "2.675", "0.005", "100", "1e20"]},
    "fractions:Fraction": {"numerator": [1, 0, -1, 2, 7, 100], "denominator": [3, 1, 2, 10]},
}
"""For some classes of the standard library, the values to choose from for each argument of the constructor."""


def parameters_of(
    function: Any, signature: inspect.Signature, scope: _Scope, within: tuple[Any, ...] = ()
) -> list[Field]:
    """Describe the parameters of a function, or of a class's constructor."""
    type_parameters = {variable.__name__: variable for variable in getattr(function, "__type_params__", ())}
    scope = {**scope, **type_parameters}
    fields = []
    for name, parameter in signature.parameters.items():
        shape = _shape(parameter.annotation, scope, within)
        field: Field = {"name": name, "shape": shape, "role": parameter.kind.name.lower()}
        if parameter.kind is parameter.VAR_POSITIONAL:
            field |= {"shape": {"kind": "items", "container": "tuple", "item": shape}, "optional": True}
        elif parameter.kind is parameter.VAR_KEYWORD:
            field |= {"shape": _UNKNOWN, "optional": True}
        elif parameter.default is not parameter.empty:
            field["optional"] = True
            if type(parameter.default) in _SCALARS:
                field["default"] = recipe_of(parameter.default)
        fields.append(field)
    return fields


def shape_of_self(owner: type, method_name: str, scope: _Scope) -> Shape:
    """Return the shape of a method's `self`. It includes subclasses, which may override what the method calls."""
    if method_name == "__init__":
        return {"kind": "choice", "values": [{"blank": name_of(owner)}]} if not _is_abstract(owner) else _UNKNOWN
    own_shape = _shape(owner, scope, ())
    if own_shape["kind"] != "instance":
        return own_shape
    method = inspect.getattr_static(owner, method_name)
    subclass_shapes = []
    for subclass in _implementations(owner, {}):
        if inspect.getattr_static(subclass, method_name) is method:
            shape = _shape(subclass, scope, ())
            if shape.get("how") == "new":
                subclass_shapes.append(shape)
    if not subclass_shapes:
        return own_shape
    return _union([own_shape, *subclass_shapes[:_MOST_IMPLEMENTATIONS]])


def _shape(hint: Any, scope: _Scope, within: tuple[Any, ...]) -> Shape:
    """Return the shape of any annotation. This handles the forms of `typing`, and passes classes on."""
    if hint is inspect.Parameter.empty:
        return _UNKNOWN
    recursions = sum(1 for outer in within if outer is hint)
    if recursions >= _MOST_RECURSIONS or len(within) > _MOST_NESTING:
        return _CUT_OFF

    def shape_of(part: Any) -> Shape:
        return _shape(part, scope, (*within, hint))

    if isinstance(hint, (str, typing.ForwardRef)):
        source = hint if isinstance(hint, str) else hint.__forward_arg__
        try:
            evaluated = eval(source, {**vars(typing), **vars(abc), **scope})
        except Exception:  # noqa: BLE001 - an annotation can be any expression
            return _UNKNOWN
        return shape_of(evaluated)

    origin = typing.get_origin(hint) or hint
    arguments = typing.get_args(hint)
    if hint is None:
        return {"kind": "none"}
    if hint in (Any, object):
        return _ANY
    if origin is abc.Hashable:
        return {**_ANY, "abstract": "Hashable"}
    if isinstance(hint, typing.TypeVar):
        return shape_of(hint.__bound__ or _first_or_any(hint.__constraints__))
    if type(origin).__name__ in ("NewType", "TypeAliasType"):
        return shape_of(_aliased_type(origin, arguments))
    if origin is typing.Annotated or getattr(origin, "_name", None) in _QUALIFIERS:
        return shape_of(arguments[0])
    if origin is typing.Literal:
        return _choice(arguments)
    if origin in (typing.Union, types.UnionType):
        return _union_shape(arguments, shape_of)
    if not isinstance(origin, type):
        return _UNKNOWN
    return _library_shape(origin, arguments, shape_of) or _shape_of_class(origin, (*within, origin))


def _first_or_any(hints: tuple[Any, ...]) -> Any:
    return hints[0] if hints else Any


def _aliased_type(alias: Any, arguments: tuple[Any, ...]) -> Any:
    """Return the type that a `NewType` or a `type` statement stands for."""
    aliased = getattr(alias, "__supertype__", None) or alias.__value__
    if arguments and getattr(aliased, "__parameters__", None):
        return aliased[arguments]
    return aliased


def _choice(values: Iterable[Any]) -> Shape:
    return {"kind": "choice", "values": [recipe_of(value) for value in values]}


def _union(options: list[Shape]) -> Shape:
    return {"kind": "union", "options": options}


def _union_shape(hints: tuple[Any, ...], shape_of: _ShapeOf) -> Shape:
    options = [shape for shape in map(shape_of, hints) if shape is not _CUT_OFF]
    if not options:
        return _CUT_OFF
    return options[0] if len(options) == 1 else _union(options)


# Classes that skyd knows.


def _library_shape(cls: type, arguments: tuple[Any, ...], shape_of: _ShapeOf) -> Shape | None:
    """Return the shape of a known class of the standard library, NumPy or pandas, or None for any other class."""
    name = name_of(cls)
    if name == "numpy:ndarray":
        return _array_shape(arguments)
    if name.startswith("pandas"):
        if cls.__name__ == "Series":
            return {"kind": "items", "container": "series", "dtype": "float64", "item": {"kind": "float"}}
        return _UNKNOWN  # only an example can tell a frame's columns
    if name in _ABSTRACT_NUMBERS:
        return _union([shape_of(number_type) for number_type in _ABSTRACT_NUMBERS[name]])
    if name in _SAMPLE_ARGUMENTS:
        return _made_from(cls, {key: _choice(values) for key, values in _SAMPLE_ARGUMENTS[name].items()})
    if cls in (collections.Counter, collections.OrderedDict):
        key = _first_or_any(arguments)
        value = int if cls is collections.Counter else _first_or_any(arguments[1:])
        return _made_from(cls, {"value": {"kind": "mapping", "key": shape_of(key), "value": shape_of(value)}})
    if cls in _SCALARS:
        return {"kind": _SCALARS[cls]}
    if cls is tuple and arguments and arguments[-1] is not ...:
        return {"kind": "fixed", "items": [shape_of(item) for item in arguments]}
    if cls in _CONTAINERS:
        return _container_shape(cls, shape_of(arguments[0]) if arguments else _ANY)
    if cls in (dict, abc.Mapping, abc.MutableMapping):
        if len(arguments) == 2:
            return _mapping_shape(cls, shape_of(arguments[0]), shape_of(arguments[1]))
        return _mapping_shape(cls, _ANY, _ANY)
    return None


def _made_from(cls: type, arguments: dict[str, Shape]) -> Shape:
    """Return the shape of an instance that is made from these positional arguments."""
    fields = [{"name": name, "shape": shape} for name, shape in arguments.items()]
    return {"kind": "instance", "name": name_of(cls), "how": "made", "fields": fields}


def _container_shape(cls: type, item: Shape) -> Shape:
    if item is _CUT_OFF:
        return {"kind": "items", "container": _CONTAINERS[cls], "item": _ANY, "empty": True}
    shape = _marked_if_abstract(cls, {"kind": "items", "container": _CONTAINERS[cls], "item": item})
    if cls is abc.Iterable:
        # An iterable may be one that can be read only once, and a rewrite must not read it twice.
        return _union([{**shape, "container": "list"}, shape])
    return shape


def _mapping_shape(cls: type, key: Shape, value: Shape) -> Shape:
    if value is _CUT_OFF:
        return _marked_if_abstract(cls, {"kind": "mapping", "key": key, "empty": True})
    return _marked_if_abstract(cls, {"kind": "mapping", "key": key, "value": value})


def _marked_if_abstract(cls: type, shape: Shape) -> Shape:
    if cls.__module__ == abc.__name__ and cls is not abc.Iterator:
        return {**shape, "abstract": cls.__name__}
    return shape


def _array_shape(arguments: tuple[Any, ...]) -> Shape:
    """Return the shape of an array of one dimension. The daemon tries more if the function does not take that."""
    numpy = sys.modules["numpy"]
    scalar_type = None
    if len(arguments) == 2:  # as in `ndarray[Any, dtype[float32]]`
        scalar_type = next(iter(typing.get_args(arguments[1])), None)
    scalar_type = typing.get_origin(scalar_type) or scalar_type

    if scalar_type in numpy.sctypeDict.values():
        dtype = numpy.dtype(scalar_type)
    elif isinstance(scalar_type, type) and issubclass(scalar_type, numpy.integer):
        dtype = numpy.dtype(int)
    else:
        dtype = numpy.dtype(float)
    item_kind = _SCALARS_BY_DTYPE_KIND.get(dtype.kind)
    if item_kind is None:
        return _UNKNOWN
    return {"kind": "items", "container": "array", "dtype": str(dtype), "item": {"kind": item_kind}}


# All other classes, such as the project's own.


def _shape_of_class(cls: type, within: tuple[Any, ...]) -> Shape:
    if issubclass(cls, enum.Enum):
        return _choice(cls)
    scope = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    if typing.is_typeddict(cls):
        keys = [{"name": key, "shape": _shape(hint, scope, within)} for key, hint in annotations_of(cls).items()]
        return {"kind": "keyed", "fields": keys}
    if _is_abstract(cls):
        return _abstract_class_shape(cls, scope, within)
    if not is_importable(cls):
        return _UNKNOWN
    try:
        signature = signature_of(cls)
    except (ValueError, TypeError):
        return _UNKNOWN
    fields = parameters_of(cls, signature, scope, within)
    if fields and all(field["shape"] == _UNKNOWN and "default" not in field for field in fields):
        return _UNKNOWN
    return {"kind": "instance", "name": name_of(cls), "how": "new", "fields": fields}


def _abstract_class_shape(cls: type, scope: _Scope, within: tuple[Any, ...]) -> Shape:
    shapes = [_shape(implementation, scope, within) for implementation in _implementations(cls, scope)]
    options = [shape for shape in shapes if shape != _UNKNOWN]
    if not options:
        return _UNKNOWN
    return {**_union(options[:_MOST_IMPLEMENTATIONS]), "abstract": cls.__name__}


def _is_abstract(cls: type) -> bool:
    return inspect.isabstract(cls) or getattr(cls, "_is_protocol", False)


def _implementations(cls: type, scope: _Scope) -> list[type]:
    """Return a class's concrete subclasses. For a protocol, add the built-in classes and those in scope that fit it."""
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return []
    found: list[type] = cls.__subclasses__()
    for subclass in found:  # the list grows meanwhile
        found += subclass.__subclasses__()
    if getattr(cls, "_is_protocol", False):
        found += _classes_that_fit(cls, scope)
    return [implementation for implementation in dict.fromkeys(found) if not _is_abstract(implementation)]


def _classes_that_fit(protocol: type, scope: _Scope) -> list[type]:
    protocols = [base for base in protocol.__mro__ if vars(base).get("_is_protocol")]
    required = _attributes_of(protocols) - _ATTRIBUTES_OF_EVERY_PROTOCOL
    if not required:
        return []
    classes = [value for value in scope.values() if isinstance(value, type)]
    classes += [int, float, str, list, tuple]
    return [cls for cls in classes if required <= _attributes_of(_with_bases(cls))]


def _with_bases(cls: type) -> tuple[type, ...]:
    """Return a class and its bases, other than `object`."""
    return cls.__mro__[:-1]


def _attributes_of(classes: Iterable[type]) -> set[str]:
    names: set[str] = set()
    for cls in classes:
        names.update(vars(cls), annotations_of(cls))
    return names


class _EmptyProtocol(typing.Protocol[typing.AnyStr]):  # type: ignore[misc]
    """Shows which attributes this version of Python gives to every protocol."""


_ATTRIBUTES_OF_EVERY_PROTOCOL = _attributes_of(_with_bases(_EmptyProtocol)) | {
    "_is_runtime_protocol",
    "__annotations__",
    "__annotate_func__",
    "__annotations_cache__",
}

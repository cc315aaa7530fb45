"""Makes up calls of a function from its annotations, and from how it uses its parameters.

Only data is made up: literals, arrays, data frames, and the project's own classes when they hold such. A function that
takes anything else, such as a session or a request, gets no guess.
"""

import collections.abc as abc
import enum
import importlib.util
import inspect
import itertools
import json
import sys
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..effects.reach import Project
from ..messages.guesses import GuessCalls
from ..user_code import package_of
from .annotations import annotations_of, signature_of
from .load import LoadedFunction
from .uses import Use, Uses

_MOST_GUESSES = 30
_MOST_VARIED_PARAMETERS = 5
_DEEPEST_VALUE = 6
_ROWS = range(3)
_NUMBERS = (3, 1, 3)
_WORDS = ("b", "a", "b")
_SENTENCE = "b a b"
_ANY_FUNCTION = "lambda *values: values[0]"
_UNKNOWN = inspect.Parameter.empty

_CONSTRUCTOR_ARGUMENTS = {
    "decimal.Decimal": '"{}.50"',
    "fractions.Fraction": "{}, 2",
    "datetime.date": "2024, 1, {}",
    "datetime.datetime": "2024, 1, {}, 12, 30",
    "datetime.timedelta": "days={}",
    "uuid.UUID": "int={}",
}
_USUAL_ALIASES = {"pandas": "pd", "numpy": "np"}
_FRAME_ATTRIBUTES = {"iterrows", "itertuples", "groupby", "loc", "iloc", "columns", "merge", "assign", "sort_values"}
_ARRAY_ATTRIBUTES = {"shape", "ndim", "dtype", "size", "T", "astype", "reshape", "sum", "mean", "std", "min", "max"}


class _NoLiteral(Exception):
    """Nothing that can be written down would do for a value."""


class _Style(enum.Enum):
    """What to make of a parameter as far as nothing shows what it is. They are tried in this order."""

    NUMBERS = enum.auto()
    STRINGS = enum.auto()
    FRAME = enum.auto()
    ARRAY = enum.auto()
    MATRIX = enum.auto()
    LIST = enum.auto()
    MAPPING = enum.auto()


def guess_calls(target: LoadedFunction, _job: GuessCalls) -> Iterator[str]:
    uses = Uses(target.node, vars(target.module), target.root)
    required = [parameter for parameter in target.signature.parameters.values() if _is_required(parameter)]
    declared = inspect.getattr_static(target.owner, target.name)
    takes_self = inspect.isclass(target.owner) and not isinstance(declared, (staticmethod, classmethod))
    if takes_self and required:
        required[0] = required[0].replace(annotation=target.owner)

    options = [_options_for(parameter, uses, target) for parameter in required]
    options[_MOST_VARIED_PARAMETERS:] = [each[:1] for each in options[_MOST_VARIED_PARAMETERS:]]
    ranks = sorted(itertools.product(*(range(len(each)) for each in options)), key=sum)
    for rank in ranks[:_MOST_GUESSES]:
        chosen = [each[index] for each, index in zip(options, rank, strict=True)]
        arguments = [argument.code for argument in chosen]
        callee = target.request.name
        if takes_self and arguments:
            callee = f"{arguments.pop(0)}.{target.name}"
        is_property = takes_self and not callable(declared)
        call = callee if is_property else f"{callee}({', '.join(arguments)})"
        imports = sorted({statement for argument in chosen for statement in argument.imports})
        yield "; ".join([*imports, call])


@dataclass(frozen=True)
class _Argument:
    code: str
    imports: frozenset[str]


def _options_for(parameter: inspect.Parameter, uses: Uses, target: LoadedFunction) -> list[_Argument]:
    options = []
    for style in _Style:
        writer = _Writer(target, uses, style)
        value = _Value(parameter.annotation, uses.parameters.get(parameter.name, Use()), vars(target.module))
        try:
            code = writer.write(value)
        except _NoLiteral:
            continue
        keyword = f"{parameter.name}=" if parameter.kind is parameter.KEYWORD_ONLY else ""
        options.append(_Argument(keyword + code, frozenset(writer.imports)))
    return list(dict.fromkeys(options))


def _is_required(parameter: inspect.Parameter) -> bool:
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


@dataclass(frozen=True)
class _Value:
    """A value that is to be written."""

    hint: Any
    use: Use
    scope: dict[str, Any]
    """Where an annotation that is a string is evaluated."""
    row: int = 0
    """Its place among the values of a collection, which must not all be equal."""
    depth: int = 0

    def part(self, hint: Any, use: Use | None, row: int | None = None) -> "_Value":
        return _Value(hint, use or Use(), self.scope, self.row if row is None else row, self.depth + 1)


@dataclass
class _Writer:
    """Writes one argument as code that runs in the function's module."""

    target: LoadedFunction
    uses: Uses
    style: _Style
    imports: set[str] = field(default_factory=set)
    """The statements that must run before the code that has been written."""

    def write(self, value: _Value) -> str:
        if value.depth > _DEEPEST_VALUE:
            raise _NoLiteral
        hint = _evaluated(value.hint, value.scope)
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Literal:
            return _literal(arguments[value.row % len(arguments)])
        if origin in (typing.Union, types.UnionType, typing.Annotated):
            return self.write(replace(value, hint=next(each for each in arguments if each is not type(None))))
        if hint in (_UNKNOWN, Any, object) or not isinstance(origin, type):
            return self._by_use(value)
        return self._of_class(origin, arguments, value)

    def _of_class(self, cls: type, arguments: tuple[Any, ...], value: _Value) -> str:
        use, name = value.use, f"{package_of(cls.__module__)}.{cls.__name__}"
        first_argument = arguments[0] if arguments else _UNKNOWN
        if cls in (bool, int, float, str, bytes):
            return _scalar(cls, value)
        if name in _CONSTRUCTOR_ARGUMENTS:
            return f"{self._name_of(cls)}({_CONSTRUCTOR_ARGUMENTS[name].format(_NUMBERS[value.row])})"
        if name == "pandas.DataFrame":
            return self._frame(value)
        if name == "pandas.Series":
            return f"{self._module('pandas')}.Series({self._column(use, value)})"
        if name == "numpy.ndarray":
            return self._array()
        if issubclass(cls, enum.Enum):
            members = list(cls)
            return f"{self._name_of(cls)}.{members[value.row % len(members)].name}"
        if typing.is_typeddict(cls):
            inner = replace(value, scope=vars(sys.modules[cls.__module__]))
            return self._record({key: inner.part(hint, use.keys.get(key)) for key, hint in annotations_of(cls).items()})
        if Project(self.target.root).has_class(cls):
            return self._instance(cls, value)
        if cls is tuple and arguments and arguments[-1] is not ...:
            return self._tuple([value.part(hint, None) for hint in arguments])
        if cls in (dict, abc.Mapping, abc.MutableMapping):
            return self._mapping(value, first_argument, arguments[1] if arguments[1:] else _UNKNOWN)
        if cls in (set, frozenset, tuple, abc.Iterator, abc.Set):
            maker = {abc.Iterator: "iter", abc.Set: "set"}.get(cls, cls.__name__)
            return f"{maker}({self._list(value, first_argument)})"
        if issubclass(list, cls):
            return self._list(value, first_argument)
        if cls.__name__ == "Callable":
            return _ANY_FUNCTION
        raise _NoLiteral

    def _by_use(self, value: _Value) -> str:
        use = value.use
        attributes = use.attributes.keys()
        style = self.style if value.depth == 0 or self.style is _Style.STRINGS else _Style.NUMBERS
        if use.is_called:
            return _ANY_FUNCTION
        if attributes & _FRAME_ATTRIBUTES or (style is _Style.FRAME and self.uses.columns):
            return self._frame(value)
        if attributes and attributes <= _ARRAY_ATTRIBUTES and not use.keys:
            return self._array()
        if style in (_Style.ARRAY, _Style.MATRIX) and "numpy" in sys.modules:
            return self._array()
        if use.parts:
            return self._tuple([value.part(_UNKNOWN, part) for part in use.parts])
        if attributes and attributes <= set(dir(str)) and not attributes <= set(dir(list)):
            return _scalar(str, value)
        if use.keys or style is _Style.MAPPING or (attributes <= set(dir(dict)) and attributes - set(dir(list))):
            return self._mapping(value, _UNKNOWN, _UNKNOWN)
        if attributes - set(dir(list)):
            return self._instance(self._class_with(set(attributes)), value)
        if use.items or attributes or style is _Style.LIST:
            return self._list(value, _UNKNOWN)
        is_text = any(isinstance(constant, str) for constant in use.constants) or style is _Style.STRINGS
        return _scalar(str if is_text else int, value)

    def _list(self, value: _Value, item_hint: Any) -> str:
        return f"[{', '.join(self.write(value.part(item_hint, value.use.items, row)) for row in _ROWS)}]"

    def _tuple(self, parts: list[_Value]) -> str:
        """Neighbours differ, so that a pair is not an edge from a node to itself."""
        codes = [self.write(replace(part, row=(part.row + index) % len(_ROWS))) for index, part in enumerate(parts)]
        return f"({', '.join(codes)}{',' if len(codes) == 1 else ''})"

    def _record(self, fields: dict[str, _Value]) -> str:
        return "{" + ", ".join(f"{_literal(key)}: {self.write(part)}" for key, part in fields.items()) + "}"

    def _mapping(self, value: _Value, key_hint: Any, value_hint: Any) -> str:
        if value.use.keys:
            return self._record({key: value.part(value_hint, use) for key, use in value.use.keys.items()})
        if key_hint is _UNKNOWN and self.style is not _Style.MAPPING:
            key_hint = str
        pairs = {
            self.write(value.part(key_hint, value.use.mapping_keys, row)): value.part(value_hint, value.use.items, row)
            for row in _ROWS[:2]
        }
        return "{" + ", ".join(f"{key}: {self.write(part)}" for key, part in pairs.items()) + "}"

    def _array(self) -> str:
        rows = "[[3.0, 1.0], [1.0, 2.0]]" if self.style is _Style.MATRIX else "[3.0, 1.0, 3.0]"
        return f"{self._module('numpy')}.array({rows})"

    def _frame(self, value: _Value) -> str:
        pandas = self._module("pandas")
        frame_class = importlib.import_module("pandas").DataFrame
        as_attributes = {name: use for name, use in value.use.attributes.items() if not use.is_called}
        columns = self.uses.columns | {
            name: use for name, use in as_attributes.items() if name != "Index" and not hasattr(frame_class, name)
        }
        pairs = [f"{_literal(name)}: {self._column(use, value)}" for name, use in (columns or {"a": Use()}).items()]
        return f"{pandas}.DataFrame({{{', '.join(pairs)}}})"

    def _column(self, use: Use, value: _Value) -> str:
        """Its use mixes what is done with the whole column and with one of its cells."""
        if use.attributes.keys() & {"dt", "year", "month", "weekday", "strftime"}:
            return f'{self._module("pandas")}.to_datetime(["2024-03-01", "2024-01-15", "2024-03-01"])'
        text_methods = set(dir(str)) - set(dir(importlib.import_module("pandas").Series))
        is_text = use.attributes.keys() & {"str", *text_methods} or str in map(type, use.constants)
        cls = str if is_text or (self.style is _Style.STRINGS and not use.constants) else int
        return f"[{', '.join(_scalar(cls, value.part(cls, use, row)) for row in _ROWS)}]"

    def _instance(self, cls: type, value: _Value) -> str:
        """A constructor mostly stores its arguments, so they are used as the attributes of the same names are."""
        try:
            parameters = signature_of(cls).parameters.values()
        except (ValueError, TypeError):
            raise _NoLiteral from None
        inner, attributes = replace(value, scope=vars(sys.modules[cls.__module__])), value.use.attributes
        arguments = []
        for parameter in filter(_is_required, parameters):
            use = attributes.get(parameter.name) or attributes.get(f"_{parameter.name}")
            keyword = "" if parameter.kind is parameter.POSITIONAL_ONLY else f"{parameter.name}="
            arguments.append(keyword + self.write(inner.part(parameter.annotation, use)))
        return f"{self._name_of(cls)}({', '.join(arguments)})"

    def _class_with(self, attributes: set[str]) -> type:
        """The one of the project's classes in the module that has all these attributes."""
        for cls in filter(Project(self.target.root).has_class, vars(self.target.module).values()):
            set_by_constructor = getattr(getattr(cls.__init__, "__code__", None), "co_names", ())
            if attributes <= {*dir(cls), *annotations_of(cls), *set_by_constructor}:
                return typing.cast(type, cls)
        raise _NoLiteral

    def _name_of(self, cls: type) -> str:
        outermost, dot, inner = cls.__qualname__.partition(".")
        holder = getattr(sys.modules[cls.__module__], outermost, None)
        if holder is None:
            raise _NoLiteral
        name = self._name_in_module(holder) or f"{self._module(cls.__module__)}.{outermost}"
        return name + dot + inner

    def _module(self, module: str) -> str:
        """The name under which the function's module has imported this one. If it has not, the call imports it."""
        if module not in sys.modules and not importlib.util.find_spec(module):
            raise _NoLiteral
        if module in sys.modules and (name := self._name_in_module(sys.modules[module])):
            return name
        alias = _USUAL_ALIASES.get(module)
        self.imports.add(f"import {module} as {alias}" if alias else f"import {module}")
        return alias or module

    def _name_in_module(self, wanted: Any) -> str | None:
        return next((name for name, value in vars(self.target.module).items() if value is wanted), None)


def _evaluated(hint: Any, scope: dict[str, Any]) -> Any:
    """An annotation may name what is imported only for a type checker. It then counts as missing."""
    source = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
    if not isinstance(source, str):
        return getattr(hint, "__supertype__", hint)
    libraries: dict[str, Any] = {}
    for module, alias in _USUAL_ALIASES.items():
        if f"{alias}." in source and alias not in scope and importlib.util.find_spec(module):
            libraries[alias] = importlib.import_module(module)
    try:
        return _evaluated(eval(source, {**vars(typing), **vars(abc), **libraries, **scope}), scope)
    except Exception:  # noqa: BLE001 - an annotation can be any expression
        return _UNKNOWN


def _scalar(cls: type, value: _Value) -> str:
    """Some rows take a constant with which the code compares the value, so that both outcomes are seen."""
    if cls is bool:
        return repr(value.row != 1)
    if cls is bytes:
        return f"b{_literal(_WORDS[value.row])}"
    constants = [constant for constant in value.use.constants if isinstance(constant, str) == (cls is str)]
    if cls is str and constants and value.row != 1:
        return _literal(constants[0])
    if cls is str:
        return _literal(_SENTENCE if value.depth == 0 else _WORDS[value.row])
    threshold = max((constant for constant in constants if constant > 0), default=0)
    return _literal(cls(_NUMBERS[value.row] + (threshold if value.row == 0 and value.depth else 0)))


def _literal(value: Any) -> str:
    """A string is in double quotes, since the whole call is shown within single ones."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)

"""The shape of a value: read from an annotation by the runner, or inferred here from examples."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

Recipe = Any

_CONTAINERS = ("tuple", "set", "frozenset", "deque", "iter", "array", "series", "frame")
_SCALARS = {type(None): "none", bool: "bool", int: "int", float: "float", str: "str"}


class Field(Struct, frozen=True):
    """A parameter, attribute or key. `role` is the parameter's kind, `self` or `property`."""

    name: str
    shape: "Shape"
    role: str = "positional_or_keyword"
    optional: bool = False
    default: Recipe = UNSET


class Shape(Struct, frozen=True):
    """`kind` says which of the other fields count, and `values` holds the examples of any kind.

    none, bool, int, float, str, bytes      any: no type was promised      unknown: no values can be made
    choice: one of `values`                 union: one of `options`        fixed: a tuple of `items`
    items: a `container` of `item`          mapping: `key` to `value`      keyed: a dict of `fields`
    instance: of the class `name`, made from `fields` in the way that `how` says

    The containers of NumPy and pandas have a `dtype`. An `empty` collection ends a recursive type. `abstract`
    names the abstract type that was declared, which has other members than this one (see `oddities`).
    """

    kind: str
    values: tuple[Recipe, ...] = ()
    options: tuple["Shape", ...] = ()
    items: tuple["Shape", ...] = ()
    fields: tuple[Field, ...] = ()
    container: str = "list"
    item: "Shape | None" = None
    key: "Shape | None" = None
    value: "Shape | None" = None
    name: str = ""
    how: str = ""
    dtype: Recipe = None
    empty: bool = False
    abstract: str = ""

    @property
    def inner(self) -> "Shape":
        return self.item or self.value or ANY

    def walk(self) -> Iterator["Shape"]:
        yield self
        for part in (
            *self.options,
            *self.items,
            *(field.shape for field in self.fields),
            self.item,
            self.key,
            self.value,
        ):
            if part:
                yield from part.walk()

    @property
    def can_be_made(self) -> bool:
        if self.kind == "union":
            return any(option.can_be_made and option.kind != "none" for option in self.options)
        parts = (
            *self.items,
            *(field.shape for field in self.fields if not field.optional),
            self.item,
            self.key,
            self.value,
        )
        empty_choice = self.kind == "choice" and not self.values
        return self.kind != "unknown" and not empty_choice and all(part.can_be_made for part in parts if part)

    @property
    def usable_options(self) -> list["Shape"]:
        return [option for option in self.options if option.can_be_made]

    @property
    def usable_fields(self) -> list[Field]:
        return [field for field in self.fields if field.shape.can_be_made]


ANY = Shape("any")
UNKNOWN = Shape("unknown")


def contents(recipe: Recipe) -> list[Recipe]:
    """The items of a collection's recipe, or the pairs of a dict's."""
    items: list[Recipe] = recipe if isinstance(recipe, list) else next(iter(recipe.values()))
    return items


def is_collection(recipe: Recipe) -> bool:
    return isinstance(recipe, list) or (isinstance(recipe, dict) and next(iter(recipe)) in (*_CONTAINERS, "dict"))


def refilled(recipe: Recipe, items: list[Recipe]) -> Recipe:
    if isinstance(recipe, list):
        return items
    tag = next(iter(recipe))
    return mapping(items) if tag == "dict" else {**recipe, tag: _fitted(items, recipe.get("dtype"))}


def _fitted(items: list[Recipe], dtype: Recipe) -> list[Recipe]:
    """Whole numbers brought into the range of a narrow type: the huge to its ends, and the rest by wrapping."""
    if not (isinstance(dtype, str) and (named := re.fullmatch(r"(u?)int(\d+)", dtype))):
        return items
    span = 2 ** int(named[2])
    low = 0 if named[1] else -span // 2

    def fit(item: Recipe) -> Recipe:
        if type(item) is not int:
            return list(map(fit, item)) if isinstance(item, list) else item
        return max(low, min(item, low + span - 1)) if abs(item) > 2**20 else (item - low) % span + low

    return list(map(fit, items))


def collection(shape: Shape, items: list[Recipe]) -> Recipe:
    container = shape.container
    if container == "array" and items and all(isinstance(row, list) for row in items):
        width = min(map(len, items))
        items = [row[:width] for row in items]
    if shape.dtype:
        return {container: _fitted(items, shape.dtype), "dtype": shape.dtype}
    if container in ("set", "frozenset"):
        items = list({json.dumps(item): item for item in items}.values())
    return items if container == "list" else {container: items}


def mapping(pairs: list[Recipe]) -> Recipe:
    return {"dict": list({json.dumps(key): [key, value] for key, value in pairs}.values())}


def assembled(shape: Shape, pairs: list[Recipe]) -> Recipe:
    return {"dict": pairs} if shape.kind == "keyed" else {shape.how: shape.name, "with": pairs}


def infer(examples: list[Recipe]) -> Shape:
    """The shape that these values share."""
    groups: dict[tuple[str, ...], list[Recipe]] = {}
    for example in examples:
        groups.setdefault(sort_of(example), []).append(example)
    options = tuple(replace(_infer_one(sort, group), values=tuple(group[:200])) for sort, group in groups.items())
    return ANY if not options else options[0] if len(options) == 1 else Shape("union", options=options)


def sort_of(recipe: Recipe) -> tuple[str, ...]:
    if type(recipe) in _SCALARS:
        return (_SCALARS[type(recipe)],)
    if isinstance(recipe, list):
        return ("items", "list", "null")
    tag, value = next(iter(recipe.items()))
    if tag in _CONTAINERS:
        return ("items", tag, json.dumps(recipe.get("dtype")))
    if tag in ("new", "object", "made"):
        return ("instance", tag, value)
    return ({"dict": "mapping", "bytes": "bytes"}.get(tag, "choice"),)


def _infer_one(sort: tuple[str, ...], group: list[Recipe]) -> Shape:
    if sort[0] == "items":
        rows = [contents(each) for each in group]
        if sort[1] == "tuple" and len(set(map(len, rows))) == 1 and 0 < len(rows[0]) <= 6:
            return _fixed(rows)
        items = [item for row in rows for item in row[:200]]
        item = _fixed(list(map(contents, items))) if sort[1] == "frame" and items else infer(items)
        return Shape("items", container=sort[1], item=item, dtype=json.loads(sort[2]))
    if sort[0] == "instance":
        fields = _fields([each["with"] for each in group])
        if sort[2] == "decimal:Decimal":  # hardly any other text is a number
            return Shape("choice")
        return Shape("instance", how=sort[1], name=sort[2], fields=fields)
    if sort[0] == "mapping":
        rows = [each["dict"][:200] for each in group]
        keys, values = (infer([pair[side] for row in rows for pair in row]) for side in (0, 1))
        repeated = len(rows) > 1 and len({json.dumps([key for key, _ in row]) for row in rows}) == 1
        if keys.kind == "str" and (repeated or values.kind == "union"):
            return Shape("keyed", fields=_fields(rows))
        return Shape("mapping", key=keys, value=values)
    return Shape(sort[0])


def _fixed(rows: list[list[Recipe]]) -> Shape:
    return Shape("fixed", items=tuple(infer(list(column)) for column in zip(*rows, strict=True)))


def _fields(rows: list[list[Recipe]]) -> tuple[Field, ...]:
    columns: dict[str, list[Recipe]] = {}
    for row in rows:
        for name, value in row:
            columns.setdefault(name, []).append(value)
    return tuple(Field(name, infer(column), optional=len(column) < len(rows)) for name, column in columns.items())


def completed(declared: Shape, seen: Shape) -> Shape:
    """An annotation's shape, with what it leaves open taken from the examples."""
    if seen == ANY:
        return declared
    if declared.kind in ("any", "unknown") or declared.dtype:
        return seen
    if declared.kind == "union" and declared.abstract:  # the examples may be of a member that skyd did not find
        return replace(declared, options=(*(seen.options or [seen]), *declared.options))
    if declared.kind == "union":
        return replace(declared, options=tuple(_completed_option(option, seen) for option in declared.options))
    if declared.kind == seen.kind == "items":
        return replace(declared, item=completed(declared.inner, seen.inner))
    if declared.kind == seen.kind == "mapping":
        key = completed(declared.key or ANY, seen.key or ANY)
        return replace(declared, key=key, value=completed(declared.inner, seen.inner))
    is_open = any(part.kind in ("any", "unknown") for part in declared.walk())
    return seen if is_open else declared


def _completed_option(option: Shape, seen: Shape) -> Shape:
    return completed(option, next((each for each in seen.options or [seen] if each.kind == option.kind), seen))


def admits(declared: Shape, recipe: Recipe) -> bool:
    """Whether a changed value has kept to the choices, tuple lengths and keys that its annotation names."""
    kind = declared.kind
    if kind == "choice":
        return recipe in declared.values
    if kind == "union":
        return any(admits(each, recipe) for each in declared.options if each.kind != "none" or recipe is None)
    if kind in _SCALARS.values():  # where a recursive type was cut off, only None seems to be allowed
        return kind == "none" or _SCALARS.get(type(recipe)) in (kind, "int" if kind == "float" else kind)
    if kind in ("keyed", "instance") and isinstance(recipe, dict) and declared.how != "made":
        given = {str(key): value for key, value in recipe.get("with") or recipe.get("dict") or ()}
        return all(admits(e.shape, given[e.name]) if e.name in given else kind != "keyed" for e in declared.fields)
    if kind not in ("fixed", "items", "mapping") or declared.dtype:
        return True
    if not is_collection(recipe):
        return isinstance(recipe, (dict, str))
    items = contents(recipe)
    if kind == "fixed":
        return len(items) == len(declared.items) and all(map(admits, declared.items, items))
    if isinstance(recipe, dict) and "dict" in recipe:
        return kind == "items" or all(admits(declared.key or ANY, k) and admits(declared.inner, v) for k, v in items)
    return kind == "items" and all(admits(declared.inner, each) for each in items[:200])


def read_parameters(description: str) -> list[Field]:
    # The standard decoder, because a default may be NaN.
    return msgspec.convert(json.loads(description), list[Field])

"""Shapes, which describe the values that a parameter can take.

The runner reads them from annotations (`runner/function/shapes.py`), and `infer.py` finds them from examples.
"""

import json
from collections.abc import Iterator
from enum import StrEnum

import msgspec
from msgspec import UNSET, Struct

from skyd_daemon.judge.worker.inputs import recipes
from skyd_daemon.judge.worker.inputs.recipes import Recipe

_MOST_ITEMS_CHECKED = 200


class Kind(StrEnum):
    """What a shape describes. The names in backquotes are the fields of `Shape` that it uses."""

    NONE = "none"
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    STR = "str"
    BYTES = "bytes"
    CHOICE = "choice"
    """One of `values`."""
    UNION = "union"
    """A value of one of the `options`."""
    FIXED = "fixed"
    """A tuple with one value for each of `items`."""
    ITEMS = "items"
    """A `container` with any number of values of the shape `item`."""
    MAPPING = "mapping"
    """A dict from `key` to `value`."""
    KEYED = "keyed"
    """A dict whose keys are the names of `fields`."""
    INSTANCE = "instance"
    """An instance of the class `name`, made from `fields`."""
    ANY = "any"
    """Every type is allowed."""
    UNKNOWN = "unknown"
    """Nothing says what is allowed, so no value can be drawn."""


SCALAR_KINDS = {type(None): Kind.NONE, bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, str: Kind.STR}
"""The kinds of the values that are their own recipes."""


class Role(StrEnum):
    """How a parameter gets its argument: as in `inspect.Parameter`, or as the instance of a method or a property."""

    POSITIONAL_ONLY = "positional_only"
    POSITIONAL_OR_KEYWORD = "positional_or_keyword"
    VAR_POSITIONAL = "var_positional"
    KEYWORD_ONLY = "keyword_only"
    VAR_KEYWORD = "var_keyword"
    SELF = "self"
    GETTER = "getter"
    SETTER = "setter"
    DELETER = "deleter"

    @property
    def is_receiver(self) -> bool:
        return self in (Role.SELF, Role.GETTER, Role.SETTER, Role.DELETER)


class Field(Struct, frozen=True):
    """A parameter, an attribute or a key, with the shape of its value."""

    name: str
    shape: "Shape"
    role: Role = Role.POSITIONAL_OR_KEYWORD
    optional: bool = False
    default: Recipe = UNSET


class Shape(Struct, frozen=True):
    """A set of values. Its `kind` says which of the other fields count."""

    kind: Kind
    values: tuple[Recipe, ...] = ()
    """The members of a choice. For any other kind, the examples that were seen."""
    options: tuple["Shape", ...] = ()
    items: tuple["Shape", ...] = ()
    fields: tuple[Field, ...] = ()
    container: str = "list"
    """The tag of a collection's recipes."""
    item: "Shape | None" = None
    key: "Shape | None" = None
    value: "Shape | None" = None
    name: str = ""
    how: str = ""
    """The tag of an instance's recipes: "new", "object" or "made"."""
    dtype: Recipe = None
    """Given for the containers of NumPy and pandas."""
    empty: bool = False
    """Whether a collection must be empty, which is how a recursive type ends."""
    abstract: str = ""
    """The abstract type that was declared, such as "Sequence". `unusual_values` tries its other members."""

    @property
    def inner(self) -> "Shape":
        """The shape of a collection's items, or of a mapping's values."""
        return self.item or self.value or ANY

    @property
    def is_matrix(self) -> bool:
        return self.container == "array" and self.inner.kind is Kind.ITEMS

    @property
    def can_be_made(self) -> bool:
        """Whether values can be drawn. A union of which only None can be drawn does not count."""
        if self.kind is Kind.UNION:
            return any(option.kind is not Kind.NONE for option in self.usable_options)
        if self.kind is Kind.UNKNOWN or (self.kind is Kind.CHOICE and not self.values):
            return False
        required = [field.shape for field in self.fields if not field.optional]
        parts = (*self.items, *required, self.item, self.key, self.value)
        return all(part.can_be_made for part in parts if part)

    @property
    def usable_options(self) -> list["Shape"]:
        return [option for option in self.options if option.can_be_made]

    @property
    def usable_fields(self) -> list[Field]:
        return [field for field in self.fields if field.shape.can_be_made]

    def walk(self) -> Iterator["Shape"]:
        """Yield this shape and every shape within it."""
        yield self
        field_shapes = [field.shape for field in self.fields]
        for part in (*self.options, *self.items, *field_shapes, self.item, self.key, self.value):
            if part:
                yield from part.walk()


ANY = Shape(Kind.ANY)


def read_parameters(description: str) -> list[Field]:
    """Parse the runner's description of a function's parameters."""
    # The standard decoder, because a default may be NaN.
    return msgspec.convert(json.loads(description), list[Field])


def collection(shape: Shape, items: list[Recipe]) -> Recipe:
    """Return the recipe of a collection of this shape. The items are cut or dropped as its container requires."""
    container = shape.container
    if container == "array" and items and all(isinstance(row, list) for row in items):
        width = min(map(len, items))
        items = [row[:width] for row in items]
    if shape.dtype:
        return {container: recipes.fitted_to_dtype(items, shape.dtype), "dtype": shape.dtype}
    if container in ("set", "frozenset"):
        items = list({json.dumps(item): item for item in items}.values())
    return items if container == "list" else {container: items}


def assembled(shape: Shape, pairs: list[Recipe]) -> Recipe:
    """Return the recipe of a keyed dict or an instance, given a `[name, recipe]` pair for each field."""
    if shape.kind is Kind.KEYED:
        return {"dict": pairs}
    return {shape.how: shape.name, "with": pairs}


def admits(declared: Shape, recipe: Recipe) -> bool:
    """Return whether a changed value has kept to the types, choices, tuple lengths and keys of its annotation.

    Where it cannot tell, the answer is yes.
    """
    match declared.kind:
        case Kind.CHOICE:
            return recipe in declared.values
        case Kind.UNION:
            options = [option for option in declared.options if option.kind is not Kind.NONE or recipe is None]
            return any(admits(option, recipe) for option in options)
        case Kind.NONE:
            return True  # where a recursive type was cut off, it only seems that nothing else is allowed
        case Kind.BOOL | Kind.INT | Kind.STR:
            return SCALAR_KINDS.get(type(recipe)) is declared.kind
        case Kind.FLOAT:
            return recipes.is_number(recipe)
        case Kind.KEYED | Kind.INSTANCE if isinstance(recipe, dict) and declared.how != "made":
            return _admits_fields(declared, recipe.get("with") or recipe.get("dict") or [])
        case Kind.FIXED | Kind.ITEMS | Kind.MAPPING if not declared.dtype:
            return _admits_collection(declared, recipe)
    return True


def _admits_fields(declared: Shape, pairs: list[Recipe]) -> bool:
    given = {str(name): value for name, value in pairs}
    for field in declared.fields:
        if field.name in given:
            if not admits(field.shape, given[field.name]):
                return False
        elif declared.kind is Kind.KEYED:
            return False
    return True


def _admits_collection(declared: Shape, recipe: Recipe) -> bool:
    if not recipes.is_collection(recipe):
        return isinstance(recipe, (dict, str))  # a text is a sequence, and an object may be a collection too
    items = recipes.contents(recipe)
    if declared.kind is Kind.FIXED:
        return len(items) == len(declared.items) and all(map(admits, declared.items, items))
    is_dict = recipes.tag_of(recipe) == "dict"
    if declared.kind is Kind.MAPPING:
        key_shape = declared.key or ANY
        return is_dict and all(admits(key_shape, key) and admits(declared.inner, value) for key, value in items)
    return is_dict or all(admits(declared.inner, item) for item in items[:_MOST_ITEMS_CHECKED])

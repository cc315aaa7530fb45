"""Finds the shape that some examples share, and uses it to fill in what an annotation leaves open."""

import json
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.judge.worker.inputs import recipes
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker.inputs.shapes import ANY, SCALAR_KINDS, Field, Kind, Shape

_MOST_EXAMPLES = 200
_LONGEST_FIXED_TUPLE = 6
# These are made from a text that must parse. Hardly any variation of it would, so only the examples are used.
_PARSED_FROM_TEXT = ("decimal:Decimal",)
_OPEN_KINDS = (Kind.ANY, Kind.UNKNOWN)


class RecipeType(NamedTuple):
    """The outermost type of a recipe. Examples that have the same one share a shape."""

    kind: Kind
    tag: str = ""
    class_name: str = ""
    dtype_json: str = "null"


def type_of(recipe: Recipe) -> RecipeType:
    tag = recipes.tag_of(recipe)
    if tag is None:
        return RecipeType(SCALAR_KINDS[type(recipe)])
    if tag == "list":
        return RecipeType(Kind.ITEMS, tag)
    if tag in recipes.SEQUENCE_TAGS:
        return RecipeType(Kind.ITEMS, tag, dtype_json=json.dumps(recipe.get("dtype")))
    if tag in ("new", "object", "made"):
        return RecipeType(Kind.INSTANCE, tag, class_name=recipe[tag])
    if tag == "dict":
        return RecipeType(Kind.MAPPING)
    if tag == "bytes":
        return RecipeType(Kind.BYTES)
    return RecipeType(Kind.CHOICE)  # a name, a pickle or the like can only be used as it is


def infer(examples: list[Recipe]) -> Shape:
    """Return the shape that these values share. It is a union if they have several types."""
    by_type: dict[RecipeType, list[Recipe]] = {}
    for example in examples:
        by_type.setdefault(type_of(example), []).append(example)
    options = [
        replace(_infer_one_type(recipe_type, group), values=tuple(group[:_MOST_EXAMPLES]))
        for recipe_type, group in by_type.items()
    ]
    if not options:
        return ANY
    if len(options) == 1:
        return options[0]
    return Shape(Kind.UNION, options=tuple(options))


def _infer_one_type(recipe_type: RecipeType, examples: list[Recipe]) -> Shape:
    match recipe_type.kind:
        case Kind.ITEMS:
            return _infer_collection(recipe_type, examples)
        case Kind.MAPPING:
            return _infer_dict(examples)
        case Kind.INSTANCE if recipe_type.class_name in _PARSED_FROM_TEXT:
            return Shape(Kind.CHOICE)
        case Kind.INSTANCE:
            fields = _infer_fields([example["with"] for example in examples])
            return Shape(Kind.INSTANCE, how=recipe_type.tag, name=recipe_type.class_name, fields=fields)
    return Shape(recipe_type.kind)


def _infer_collection(recipe_type: RecipeType, examples: list[Recipe]) -> Shape:
    rows = [recipes.contents(example) for example in examples]
    have_one_length = len(set(map(len, rows))) == 1
    if recipe_type.tag == "tuple" and have_one_length and 0 < len(rows[0]) <= _LONGEST_FIXED_TUPLE:
        return _infer_fixed(rows)
    items = [item for row in rows for item in row[:_MOST_EXAMPLES]]
    if recipe_type.tag == "frame" and items:
        item_shape = _infer_fixed([recipes.contents(item) for item in items])
    else:
        item_shape = infer(items)
    return Shape(Kind.ITEMS, container=recipe_type.tag, item=item_shape, dtype=json.loads(recipe_type.dtype_json))


def _infer_dict(examples: list[Recipe]) -> Shape:
    """A dict with texts as keys is taken for a record if it always has the same keys, or if its values vary in type."""
    rows = [example["dict"][:_MOST_EXAMPLES] for example in examples]
    keys = infer([key for row in rows for key, _ in row])
    values = infer([value for row in rows for _, value in row])
    key_lists = {json.dumps([key for key, _ in row]) for row in rows}
    repeats_its_keys = len(rows) > 1 and len(key_lists) == 1
    if keys.kind is Kind.STR and (repeats_its_keys or values.kind is Kind.UNION):
        return Shape(Kind.KEYED, fields=_infer_fields(rows))
    return Shape(Kind.MAPPING, key=keys, value=values)


def _infer_fixed(rows: list[list[Recipe]]) -> Shape:
    return Shape(Kind.FIXED, items=tuple(infer(list(column)) for column in zip(*rows, strict=True)))


def _infer_fields(rows: list[list[Recipe]]) -> tuple[Field, ...]:
    """Each row is the `[name, recipe]` pairs of one example. A field that some example lacks is optional."""
    columns: dict[str, list[Recipe]] = {}
    for row in rows:
        for name, value in row:
            columns.setdefault(name, []).append(value)
    return tuple(Field(name, infer(column), optional=len(column) < len(rows)) for name, column in columns.items())


def completed(declared: Shape, seen: Shape) -> Shape:
    """Return an annotation's shape, with what it leaves open taken from the shape of the examples."""
    if seen == ANY:
        return declared
    if declared.kind in _OPEN_KINDS or declared.dtype:
        return seen
    if declared.kind is Kind.UNION:
        return _completed_union(declared, seen)
    if declared.kind is seen.kind is Kind.ITEMS:
        return replace(declared, item=completed(declared.inner, seen.inner))
    if declared.kind is seen.kind is Kind.MAPPING:
        key = completed(declared.key or ANY, seen.key or ANY)
        return replace(declared, key=key, value=completed(declared.inner, seen.inner))
    is_open = any(part.kind in _OPEN_KINDS for part in declared.walk())
    return seen if is_open else declared


def _completed_union(declared: Shape, seen: Shape) -> Shape:
    seen_options = seen.options or (seen,)
    if declared.abstract:  # the examples may be of a subclass that the runner did not find
        return replace(declared, options=(*seen_options, *declared.options))
    options = []
    for option in declared.options:
        same_kind = next((other for other in seen_options if other.kind is option.kind), seen)
        options.append(completed(option, same_kind))
    return replace(declared, options=tuple(options))

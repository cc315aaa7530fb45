"""Reads and refills recipes, whose format is described in `runner.values.formats`. No recipe is changed in place."""

import json
import re
from collections.abc import Callable
from typing import Any

Recipe = Any
"""A `formats.Recipe`. The code here picks recipes apart by their tags, which a type checker cannot follow."""

Arguments = list[Any]
"""A whole input: a `[name, recipe]` pair for each parameter that is given."""

HUGE = 1e300
"""Arithmetic on a number beyond this may overflow a float."""

SEQUENCE_TAGS = ("tuple", "set", "frozenset", "deque", "iter", "array", "series", "frame")
"""The tags of the recipes that hold a list of items."""

_INTEGER_DTYPE = re.compile(r"(?P<unsigned>u?)int(?P<bits>\d+)")
_LARGEST_WRAPPED = 2**20


def tag_of(recipe: Recipe) -> str | None:
    """Return the tag of a recipe, or "list" for a list. A scalar has none."""
    if isinstance(recipe, dict):
        return str(next(iter(recipe)))
    return "list" if isinstance(recipe, list) else None


def is_number(recipe: Recipe) -> bool:
    return type(recipe) in (int, float)


def is_collection(recipe: Recipe) -> bool:
    tag = tag_of(recipe)
    return tag in ("list", "dict") or tag in SEQUENCE_TAGS


def contents(recipe: Recipe) -> list[Recipe]:
    """Return the items of a collection, or the pairs of a dict."""
    items: list[Recipe] = recipe if isinstance(recipe, list) else next(iter(recipe.values()))
    return items


def length(recipe: Recipe) -> int:
    """Return the length of a text, bytes or a collection, and 0 for any other value."""
    if isinstance(recipe, str):
        return len(recipe)
    if is_collection(recipe) or tag_of(recipe) == "bytes":
        return len(contents(recipe))
    return 0


def refilled(recipe: Recipe, items: list[Recipe]) -> Recipe:
    """Return a collection of the same type with other contents."""
    tag = tag_of(recipe)
    if tag == "list":
        return items
    if tag == "dict":
        return mapping(items)
    return {**recipe, tag: fitted_to_dtype(items, recipe.get("dtype"))}


def mapping(pairs: list[Recipe]) -> Recipe:
    """Return a dict of these pairs. Of two with the same key, the later one wins."""
    by_key = {json.dumps(key): [key, value] for key, value in pairs}
    return {"dict": list(by_key.values())}


def fitted_to_dtype(items: list[Recipe], dtype: Recipe) -> list[Recipe]:
    """Bring integers into the range of a dtype such as `uint8`. Huge ones go to its ends, and the rest wrap around."""
    integer_dtype = _INTEGER_DTYPE.fullmatch(dtype) if isinstance(dtype, str) else None
    if integer_dtype is None:
        return items
    span = 2 ** int(integer_dtype["bits"])
    lowest = 0 if integer_dtype["unsigned"] else -span // 2
    highest = lowest + span - 1

    def fit(item: Recipe) -> Recipe:
        if isinstance(item, list):
            return list(map(fit, item))
        if type(item) is not int:
            return item
        if abs(item) > _LARGEST_WRAPPED:
            return max(lowest, min(item, highest))
        return (item - lowest) % span + lowest

    return list(map(fit, items))


def map_scalars(recipe: Recipe, change: Callable[[Recipe], Recipe]) -> Recipe:
    """Return the same structure, with `change` applied to the numbers and texts in it.

    It leaves alone what would seldom stay valid: the parts of a date or the like, and keys that are all texts.
    """
    match recipe:
        case bool() | None | {"made": _}:
            return recipe
        case int() | float() | str():
            return change(recipe)
        case {"with": pairs}:
            return {**recipe, "with": [[name, map_scalars(value, change)] for name, value in pairs]}
        case {"dict": pairs} if all(isinstance(key, str) for key, _ in pairs):
            return {"dict": [[key, map_scalars(value, change)] for key, value in pairs]}
    if is_collection(recipe):
        return refilled(recipe, [map_scalars(item, change) for item in contents(recipe)])
    return recipe

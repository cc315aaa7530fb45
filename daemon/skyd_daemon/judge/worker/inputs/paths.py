"""The parts of an input, each with the way to it, so that one can be swapped for another."""

import itertools
from collections.abc import Iterator
from typing import Any

from skyd_daemon.judge.worker.inputs import shapes
from skyd_daemon.judge.worker.inputs.shapes import Recipe

Way = tuple[int | str, ...]

_MOST_PLACES = 400


def places(arguments: Recipe) -> list[tuple[Way, Recipe]]:
    """The outermost first."""
    found: list[tuple[Way, Recipe]] = [((number, 1), value) for number, (_, value) in enumerate(arguments)]
    for way, recipe in itertools.islice(found, _MOST_PLACES):  # the list grows meanwhile
        found += [((*way, *step), part) for step, part in itertools.islice(_parts(recipe), 60)]
    return found[:_MOST_PLACES]


def _parts(recipe: Recipe) -> Iterator[tuple[Way, Recipe]]:
    match recipe:
        case list():
            yield from (((number,), item) for number, item in enumerate(recipe))
        case {"with": pairs}:
            yield from ((("with", number, 1), value) for number, (_, value) in enumerate(pairs))
        case {"dict": pairs}:
            yield from ((("dict", number, side), pair[side]) for number, pair in enumerate(pairs) for side in (0, 1))
        case dict() if shapes.is_collection(recipe):
            tag = next(iter(recipe))
            yield from (((tag, number), item) for number, item in enumerate(recipe[tag]))


def replaced(whole: Any, way: Way, new: Recipe) -> Recipe:
    if not way:
        return new
    copy = whole.copy()
    copy[way[0]] = replaced(whole[way[0]], way[1:], new)
    return copy


def length(recipe: Recipe) -> int | None:
    if isinstance(recipe, str):
        return len(recipe)
    sized = shapes.is_collection(recipe) or (isinstance(recipe, dict) and "bytes" in recipe)
    return len(shapes.contents(recipe)) if sized else None


def is_number(recipe: Recipe) -> bool:
    return type(recipe) in (int, float)


def with_scalars(recipe: Recipe, change: Any) -> Recipe:
    """The same structure, with `change` made to each number and text in it."""
    match recipe:
        case bool() | None | {"made": _}:
            return recipe
        case int() | float() | str():
            return change(recipe)
        case {"with": pairs}:
            return {**recipe, "with": [[name, with_scalars(value, change)] for name, value in pairs]}
        case {"dict": pairs} if all(isinstance(key, str) for key, _ in pairs):
            return {"dict": [[key, with_scalars(value, change)] for key, value in pairs]}
    if shapes.is_collection(recipe):
        return shapes.refilled(recipe, [with_scalars(item, change) for item in shapes.contents(recipe)])
    return recipe

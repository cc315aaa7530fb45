"""Rearranges an input in ways that are the worst case of some algorithm: sorted, all alike, or deeply nested."""

import itertools
import json
from collections.abc import Iterator

from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.infer import RecipeType, type_of
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

_LONG_COLLECTION = 100
_LONGEST_PATH = 5  # that of an argument's attribute
_MOST_NODES_TRIED = 40


def in_patterns(arguments: Arguments) -> Iterator[Arguments]:
    """Yield the input with its long collections as a chain, ascending, descending, and with all items alike."""
    long_collections = [
        (path, value)
        for path, value in paths.parts(arguments)
        if len(path) <= _LONGEST_PATH and recipes.is_collection(value) and recipes.length(value) > _LONG_COLLECTION
    ]
    for pattern in (_as_chain, _ascending, _descending, _all_alike):
        arranged = arguments
        for path, collection in long_collections:
            items = pattern(recipes.contents(collection))
            arranged = paths.replaced(arranged, path, recipes.refilled(collection, items))
        yield arranged


def _as_chain(items: list[Recipe]) -> list[Recipe]:
    """Make each item point to the next, as in a graph that is one long path."""
    last = len(items) - 1
    return [_linked(item, index, min(index + 1, last)) for index, item in enumerate(items)]


def _linked(item: Recipe, index: int, next_index: int) -> Recipe:
    """Set the first integer in an item to its own index, and any others to the next item's."""
    indexes = itertools.chain([index], itertools.repeat(next_index))
    return recipes.map_scalars(item, lambda old: next(indexes) if type(old) is int else old)


def _ascending(items: list[Recipe]) -> list[Recipe]:
    return sorted(items, key=lambda item: (item, "") if recipes.is_number(item) else (0, json.dumps(item)))


def _descending(items: list[Recipe]) -> list[Recipe]:
    return _ascending(items)[::-1]


def _all_alike(items: list[Recipe]) -> list[Recipe]:
    return items[:1] * len(items)


def with_equal_arguments(arguments: Arguments) -> Arguments:
    """Make each text or collection equal to the first argument of its type. Empty ones take no part."""
    first_by_type: dict[RecipeType, Recipe] = {}
    equalised = []
    for name, value in arguments:
        if recipes.length(value):
            value = first_by_type.setdefault(type_of(value), value)
        equalised.append([name, value])
    return equalised


def deepened(arguments: Arguments, times: int) -> Arguments | None:
    """If a value holds another of its own type, as a tree does, return the input with that nesting repeated."""
    nodes = [part for part in paths.parts(arguments) if _node_type(part.value)]
    for outer, inner in itertools.combinations(nodes[:_MOST_NODES_TRIED], 2):
        node_type = _node_type(outer.value)
        is_inside = inner.path[: len(outer.path)] == outer.path
        if is_inside and _node_type(inner.value) == node_type:
            layer = paths.replaced_within(outer.value, inner.path[len(outer.path) :], {"hole": None})
            shown = f"<{node_type} nested {times:,} deep>"
            deep = {"deep": json.dumps(layer), "core": inner.value, "times": times, "shown": shown}
            return paths.replaced(arguments, outer.path, deep)
    return None


def _node_type(recipe: Recipe) -> str | None:
    """Name the type of what may be a node of a tree: an object, or a collection with both leaves and branches."""
    tag = recipes.tag_of(recipe)
    if isinstance(recipe, dict) and "with" in recipe:
        return str(recipe[tag]).partition(":")[2]
    if not recipes.is_collection(recipe):
        return None
    children = recipes.contents(recipe)
    if tag == "dict":
        children = [value for _, value in children]
    are_branches = [recipes.is_collection(child) for child in children]
    return tag if any(are_branches) and not all(are_branches) else None

"""Lists the parts of an input, each with the path to it, so that one part can be swapped for another."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from skyd_daemon.judge.worker.inputs import recipes
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

Path = tuple[int | str, ...]
"""The indexes and keys that lead through an input's JSON. `(0, 1)` is the value of the first argument."""

_MOST_PARTS = 400
_MOST_CHILDREN = 60


class Part(NamedTuple):
    """A value somewhere in an input."""

    path: Path
    value: Recipe

    @property
    def is_whole_argument(self) -> bool:
        return len(self.path) == 2


def parts(arguments: Arguments) -> list[Part]:
    """Return the parts of an input, outermost first. Of a large input, it returns only some."""
    waiting = deque(_whole_arguments(arguments))
    found: list[Part] = []
    while waiting and len(found) < _MOST_PARTS:
        part = waiting.popleft()
        found.append(part)
        if len(found) + len(waiting) < _MOST_PARTS:
            waiting.extend(itertools.islice(_children(part), _MOST_CHILDREN))
    return found


def outermost(arguments: Arguments) -> list[Part]:
    """Return the parts that lie in no collection: the arguments, with each object replaced by its attributes."""
    waiting = deque(_whole_arguments(arguments))
    found = []
    while waiting:
        part = waiting.popleft()
        if recipes.tag_of(part.value) in ("new", "object"):
            waiting.extend(_children(part))
        else:
            found.append(part)
    return found


def _whole_arguments(arguments: Arguments) -> list[Part]:
    """A pair whose name starts with `*` says where or how the call is made, and is no argument."""
    return [Part((index, 1), value) for index, (name, value) in enumerate(arguments) if not name.startswith("*")]


def _children(parent: Part) -> Iterator[Part]:
    path, recipe = parent
    match recipe:
        case list():
            for index, item in enumerate(recipe):
                yield Part((*path, index), item)
        case {"with": pairs}:
            for index, (_, value) in enumerate(pairs):
                yield Part((*path, "with", index, 1), value)
        case {"dict": pairs}:
            for index, (key, value) in enumerate(pairs):
                yield Part((*path, "dict", index, 0), key)
                yield Part((*path, "dict", index, 1), value)
        case dict() if recipes.is_collection(recipe):
            tag = next(iter(recipe))
            for index, item in enumerate(recipe[tag]):
                yield Part((*path, tag, index), item)


def replaced(arguments: Arguments, path: Path, new: Recipe) -> Arguments:
    """Return a copy of an input, with a new value at the end of the path."""
    copy: Arguments = replaced_within(arguments, path, new)
    return copy


def replaced_within(recipe: Recipe, path: Path, new: Recipe) -> Recipe:
    """Like `replaced`, for a path that starts at a recipe."""
    if not path:
        return new
    copy = recipe.copy()
    copy[path[0]] = replaced_within(recipe[path[0]], path[1:], new)
    return copy

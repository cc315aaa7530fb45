"""Proposes simpler forms of an input, so that a counterexample can be shrunk."""

import json
import math
import string
from collections.abc import Iterator

from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.paths import Part
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field
from skyd_daemon.runner.wire import THEN

_CHARACTERS_COMPARED = 200


def complexity(text: str) -> tuple[int, int, str]:
    """Return a sort key for an input's JSON. Shorter is simpler, and then smaller digits and earlier letters."""
    start = text[:_CHARACTERS_COMPARED]
    return len(text), sum(map(ord, start)), start


def simpler(arguments: Arguments, declared: list[Field]) -> Iterator[Arguments]:
    """Yield inputs that may be simpler. The largest changes come first, since only a few are tried at a time."""
    yield from _with_fewer_steps(arguments)
    optional = {field.name for field in declared if field.optional}
    for name, _ in arguments:
        if name in optional:
            yield [pair for pair in arguments if pair[0] != name]

    parts = paths.parts(arguments)
    sized = [part for part in parts if recipes.length(part.value)]
    yield from _cut_together(arguments, sized)
    for path, value in sized:
        for cut in _cuts(recipes.length(value)):
            yield paths.replaced(arguments, path, _without(value, cut))

    yield _ranked(arguments, parts)
    for path, value in parts:
        for plainer in _plainer_scalars(value):
            if json.dumps(plainer) != json.dumps(value):
                yield paths.replaced(arguments, path, plainer)


def _with_fewer_steps(arguments: Arguments) -> Iterator[Arguments]:
    for index, (name, steps) in enumerate(arguments):
        if name == THEN:
            for cut in (*_cuts(len(steps)), *(range(at, at + 1) for at in range(len(steps)))):
                if fewer := _without(steps, cut):
                    yield paths.replaced(arguments, (index, 1), fewer)


def _cut_together(arguments: Arguments, sized: list[Part]) -> Iterator[Arguments]:
    """Cut the same items out of all the arguments that have one length, since their lengths may have to agree."""
    if not sized:
        return
    length = recipes.length(sized[0].value)
    alike = [part for part in sized if part.is_whole_argument and recipes.length(part.value) == length]
    if len(alike) < 2:
        return
    for cut in _cuts(length):
        shorter = arguments
        for path, value in alike:
            shorter = paths.replaced(shorter, path, _without(value, cut))
        yield shorter


def _cuts(length: int) -> Iterator[range]:
    """Yield the ranges to try removing: the whole, each half, each quarter, each eighth, and the last item."""
    for pieces in (1, 2, 4, 8):
        step = math.ceil(length / pieces)
        for start in range(0, length, step):
            yield range(start, start + step)
    yield range(length - 1, length)


def _without(recipe: Recipe, cut: range) -> Recipe:
    if isinstance(recipe, str):
        return recipe[: cut.start] + recipe[cut.stop :]
    items = recipes.contents(recipe)
    return recipes.refilled(recipe, items[: cut.start] + items[cut.stop :])


def _ranked(arguments: Arguments, parts: list[Part]) -> Arguments:
    """Replace each number by its rank and each text by a letter, which keeps their order and their ties."""
    values = [part.value for part in parts]
    numbers = {value for value in values if recipes.is_number(value) and value == value}  # NaN has no rank
    texts = {value for value in values if isinstance(value, str)}
    ranks: dict[Recipe, Recipe] = {number: rank for rank, number in enumerate(sorted(numbers))}
    ranks.update(zip(sorted(texts), string.ascii_lowercase, strict=False))

    def rank_of(old: Recipe) -> Recipe:
        return type(old)(ranks.get(old, old))

    return [[name, recipes.map_scalars(value, rank_of)] for name, value in arguments]


def _plainer_scalars(value: Recipe) -> list[Recipe]:
    match value:
        case bool():
            return [False]
        case int():
            size = abs(value)
            power_of_ten = 10 ** (len(str(size)) - 1)
            smaller_sizes = [size - size // 2, size - size // 4, size - size // 16, power_of_ten, size - 1]
            sign = 1 if value > 0 else -1
            return [0, 1, 2, -1, size, *(sign * smaller for smaller in smaller_sizes)]
        case float() if math.isfinite(value):
            return [0.0, 1.0, 2.0, -1.0, 0.5, abs(value), float(f"{value:.1g}"), float(f"{value:.3g}")]
        case float():
            return [0.0, 1.0]
        case str():
            return ["a", "b", "".join(character if character.isascii() else "a" for character in value)]
    return []

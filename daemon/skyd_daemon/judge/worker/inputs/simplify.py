"""Simpler forms of an input, of which a counterexample may be one."""

import json
import math
from collections.abc import Iterator

from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe


def complexity(text: str) -> tuple[int, int, str]:
    """Shorter is simpler, and then smaller digits and earlier letters."""
    return len(text), sum(map(ord, text[:200])), text[:200]


def simpler(arguments: Recipe, declared: list[Field]) -> Iterator[Recipe]:
    """The boldest first, since few are tried at a time."""
    optional = {each.name for each in declared if each.optional}
    yield from ([pair for pair in arguments if pair[0] != name] for name, _ in arguments if name in optional)
    spots = paths.places(arguments)
    sized = [(way, each, size) for way, each in spots if (size := paths.length(each))]
    twins: list[tuple[paths.Way, Recipe]] = [
        (way, each) for way, each, size in sized if size == sized[0][2] and len(way) == 2
    ]
    for part in _cuts(sized[0][2]) if len(twins) > 1 else ():  # arguments of one length may have to stay so
        cut = arguments
        for way, each in twins:
            cut = paths.replaced(cut, way, _without(each, part))
        yield cut
    for way, each, size in sized:
        yield from (paths.replaced(arguments, way, _without(each, part)) for part in _cuts(size))
    yield _ranked(arguments, [each for _, each in spots if type(each) in (int, float, str) and each == each])
    for way, each in spots:
        yield from (paths.replaced(arguments, way, new) for new in _plainer(each))


def _cuts(size: int) -> Iterator[range]:
    for parts in (1, 2, 4, 8):
        step = -(-size // parts)
        yield from (range(start, start + step) for start in range(0, size, step))
    yield range(size - 1, size)


def _without(recipe: Recipe, part: range) -> Recipe:
    items = recipe if isinstance(recipe, str) else shapes.contents(recipe)
    left = items[: part.start] + items[part.stop :]  # type: ignore[operator]
    return left if isinstance(recipe, str) else shapes.refilled(recipe, left)  # type: ignore[arg-type]


def _ranked(arguments: Recipe, scalars: list[Recipe]) -> Recipe:
    """Every number as its rank, and every word as a letter, which keeps their order and their ties."""
    numbers = sorted({each for each in scalars if not isinstance(each, str)})
    words = sorted({each for each in scalars if isinstance(each, str)})[:26]
    ranks: dict[Recipe, Recipe] = {each: rank for rank, each in enumerate(numbers)}
    ranks |= {each: chr(ord("a") + rank) for rank, each in enumerate(words)}
    return [[name, paths.with_scalars(value, lambda old: type(old)(ranks.get(old, old)))] for name, value in arguments]


def _plainer(value: Recipe) -> list[Recipe]:
    match value:
        case bool():
            plainer: list[Recipe] = [False]
        case int():
            size = abs(value)
            nearer = [size - (size >> shift) for shift in (1, 2, 4)] + [10 ** (len(str(size)) - 1), size - 1]
            plainer = [0, 1, 2, -1, size, *(each if value > 0 else -each for each in nearer)]
        case float() if math.isfinite(value):
            plainer = [0.0, 1.0, 2.0, -1.0, 0.5, abs(value), float(f"{value:.1g}"), float(f"{value:.3g}")]
        case float():
            plainer = [0.0, 1.0]
        case str():
            plainer = ["a", "b", "".join(each if each.isascii() else "a" for each in value)]
        case _:
            return []
    return [each for each in plainer if json.dumps(each) != json.dumps(value)]

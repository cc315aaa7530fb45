"""Makes an example larger with more of its own items, for a function that refuses items which are made up."""

import random

from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

# A set or a dict would drop the repeats.
_REPEATABLE_TAGS = ("list", "deque", "iter", "array", "series", "frame")


def can_grow(example: Arguments) -> bool:
    return bool(_growing_parts(example))


def grown(example: Arguments, size: int, rng: random.Random) -> Arguments:
    for path, value in _growing_parts(example):
        example = paths.replaced(example, path, _repeated(value, size, rng))
    return example


def _growing_parts(example: Arguments) -> list[paths.Part]:
    """Its sequences, or else its longest text. A text beside a sequence is more likely a name or an option."""
    parts = [part for part in paths.outermost(example) if recipes.length(part.value)]
    sequences = [part for part in parts if recipes.tag_of(part.value) in _REPEATABLE_TAGS]
    texts = [part for part in parts if isinstance(part.value, str)]
    return sequences or sorted(texts, key=lambda part: len(part.value))[-1:]


def _repeated(value: Recipe, size: int, rng: random.Random) -> Recipe:
    if isinstance(value, str):
        times = size // len(value) + 1
        return value * rng.randint(times, times + times // 8)
    return recipes.refilled(value, rng.choices(recipes.contents(value), k=size))

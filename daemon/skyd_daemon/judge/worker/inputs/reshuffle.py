"""Makes inputs that differ from an example but take as much work, so that no timed call can be answered from memory."""

import math
import random

from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

# Above these sizes, a value can be changed slightly with hardly any effect on the work.
_LARGE_INT = 100
_LONG_TEXT = 200
_LONG_LIST = 50
_SLIGHTLY = 50  # by up to one part in so many


def reshuffled(arguments: Arguments, rng: random.Random) -> Arguments:
    """Return an input in which each large value differs slightly. If there is none, one small value does."""
    changed = arguments
    for path, value in paths.outermost(arguments):
        changed = paths.replaced(changed, path, _changed_if_large(value, rng))
    return _nudged(changed, rng) if changed == arguments else changed


def _changed_if_large(recipe: Recipe, rng: random.Random) -> Recipe:
    match recipe:
        case int() if abs(recipe) > _LARGE_INT:
            return recipe - rng.randint(0, abs(recipe) // _SLIGHTLY)
        case str() if len(recipe) > _LONG_TEXT:
            words = recipe.split(" ")
            del words[rng.randrange(len(words))]
            return " ".join(words) or recipe[rng.randrange(len(recipe) // _SLIGHTLY) :]
        case list() if len(recipe) > _LONG_LIST and not isinstance(recipe[0], list):
            items = list(recipe)
            index = rng.randrange(len(items) - 1)
            items[index] = items[index + 1]  # a sorted list stays sorted
            return items
    return recipe


def _nudged(arguments: Arguments, rng: random.Random) -> Arguments:
    """Make one number a little smaller, or else change the end of one text."""
    parts = paths.parts(arguments)
    numbers = [part for part in parts if recipes.is_number(part.value) and 1 < abs(part.value) < math.inf]
    if numbers:
        inner_numbers = [part for part in numbers if not part.is_whole_argument]
        largest = max(numbers, key=lambda part: part.value)
        path, number = rng.choice(inner_numbers or [largest])
        smaller = number - 1 if isinstance(number, int) else number * rng.uniform(0.99, 1)
        return paths.replaced(arguments, path, smaller)

    texts = [part for part in parts if isinstance(part.value, str) and part.value]
    if texts:
        path, text = rng.choice(texts)
        character = rng.choice(rng.choice(texts).value)
        return paths.replaced(arguments, path, text[:-1] + character * 2)
    return arguments

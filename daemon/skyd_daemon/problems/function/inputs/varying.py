"""Variations of an example: near enough to stay valid, different enough that it cannot certify a constant."""

import random
import re

from skyd_daemon.problems.function.inputs import shapes
from skyd_daemon.problems.function.inputs.arbitrary import Constants
from skyd_daemon.problems.function.inputs.shapes import Recipe

_SHORT = 12


class Variations:
    def __init__(self, rng: random.Random, constants: Constants) -> None:
        self._rng = rng
        self._constants = constants

    def of(self, arguments: Recipe) -> Recipe:
        arguments = [[name, self._shortened(value)] for name, value in arguments]
        for _ in range(self._rng.choice((1, 1, 2, 3, 5))):
            arguments = self._one_value(arguments)
        return arguments

    def _shortened(self, recipe: Recipe) -> Recipe:
        """A large example is slow to run, and makes a counterexample that nobody can read."""
        if isinstance(recipe, str) and len(recipe) > _SHORT * 20:
            return recipe[: self._rng.randint(1, _SHORT * 5)]
        if _is_collection(recipe) and len(items := shapes.contents(recipe)) > _SHORT * 2:
            start = self._rng.randrange(len(items) - _SHORT)
            return _refilled(recipe, items[start : start + self._rng.randint(1, _SHORT)])
        return recipe

    def _one_value(self, pairs: list[Recipe]) -> list[Recipe]:
        chosen = self._rng.randrange(len(pairs) or 1)
        return [[name, self._changed(value) if index == chosen else value] for index, (name, value) in enumerate(pairs)]

    def _changed(self, recipe: Recipe) -> Recipe:
        rng = self._rng
        match recipe:
            case bool():
                return not recipe
            case int():
                near = [
                    recipe + rng.randint(-3, 3),
                    rng.randint(0, min(abs(recipe), 2**60) * 2 + 2),
                    rng.randint(-2, 30),
                ]
                return rng.choice([*near, *near, -recipe, 0, rng.choice(self._constants.ints or [1])])
            case float():
                return rng.choice(
                    [round(recipe * rng.uniform(0, 2), 3), recipe + 0.5, -recipe, 0.0, rng.randint(0, 40) / 4]
                )
            case str():
                return self._text(recipe)
            case {"bytes": text}:
                return {"bytes": self._text(text).encode("latin-1", "replace").decode("latin-1")}
            case {"with": pairs}:
                return {**recipe, "with": self._one_value(pairs)}
            case {"dict": pairs} if rng.random() < 0.5:
                return {"dict": self._one_value(pairs)}
            case {"tuple": items} if items and rng.random() < 0.8:
                return {"tuple": [value for _, value in self._one_value(list(enumerate(items)))]}
        return _refilled(recipe, self._items(recipe)) if _is_collection(recipe) else recipe

    def _items(self, recipe: Recipe) -> list[Recipe]:
        rng, items = self._rng, list(shapes.contents(recipe))
        if not items:
            return items
        index = rng.randrange(len(items))
        is_dict = isinstance(recipe, dict) and "dict" in recipe
        other = [self._changed(items[index][0]), items[index][1]] if is_dict else self._changed(items[index])
        match rng.randrange(8):
            case 0:
                del items[index]
            case 1:
                rng.shuffle(items)
            case 2:
                items = items[:index]
            case 3:
                items.insert(rng.randint(0, len(items)), items[index])
            case 4 | 5:
                items.insert(rng.randint(0, len(items)), other)
            case _:
                items[index] = other
        return items

    def _text(self, text: str) -> str:
        rng = self._rng
        pieces = re.findall(r"\w+|\W", text) if rng.random() < 0.5 else list(text)
        extra = rng.choice([*self._constants.strings, *"aZ0 é", ""])
        if not pieces:
            return extra
        index = rng.randrange(len(pieces))
        piece = pieces[index]
        number = str(rng.randrange(10 ** min(len(piece), 9)))
        swaps = ["", piece * 2, piece.swapcase(), piece + extra, rng.choice(pieces), text + piece]
        pieces[index] = number if piece.isdigit() and rng.random() < 0.7 else rng.choice(swaps)
        return "".join(pieces[:index] if rng.random() < 0.1 else pieces)


def reshuffled(recipe: Recipe, rng: random.Random) -> Recipe:
    """Another input that is about as much work: one item or word differs, or a large number slightly."""
    match recipe:
        case int() if abs(recipe) > 100:
            return recipe - rng.randint(0, abs(recipe) // 50)
        case {"with": pairs}:
            return {**recipe, "with": [[name, reshuffled(value, rng)] for name, value in pairs]}
        case str() if len(recipe) > 200:
            words = recipe.split(" ")
            del words[rng.randrange(len(words))]
            return " ".join(words) or recipe[rng.randrange(len(recipe) // 50) :]
        case list() if len(recipe) > 50 and not isinstance(recipe[0], list):
            items = list(recipe)
            index = rng.randrange(len(items) - 1)
            items[index] = items[index + 1]
            return items
    return recipe


def _is_collection(recipe: Recipe) -> bool:
    return isinstance(recipe, list) or (
        isinstance(recipe, dict) and next(iter(recipe)) in (*shapes.CONTAINERS, "dict", "array")
    )


def _refilled(recipe: Recipe, items: list[Recipe]) -> Recipe:
    if isinstance(recipe, list):
        return items
    tag = next(iter(recipe))
    return shapes.mapping(items) if tag == "dict" else {**recipe, tag: items}

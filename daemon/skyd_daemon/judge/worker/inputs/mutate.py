"""Variations of an example: near enough to stay valid, different enough that it cannot certify a constant."""

import itertools
import json
import math
import random
import re
from collections.abc import Iterator

from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.edge_cases import FOREIGN, Constants
from skyd_daemon.judge.worker.inputs.shapes import Recipe

_SHORT = 12
_SHIFTS = (-3, -1000, 2**31, 2**53, 2**62, 10**18, 10**30)
_FACTORS = (-1, 2**16, 10**9, 2**40, 2**61)


class Variations:
    def __init__(self, rng: random.Random, constants: Constants, examples: list[Recipe]) -> None:
        self._examples = examples
        self._rng = rng
        self._constants = constants

    def of(self, arguments: Recipe) -> Recipe:
        arguments = [[name, self._shortened(value)] for name, value in arguments]
        rng = self._rng
        if len(self._examples) > 1 and rng.random() < 0.3:
            other = {name: self._shortened(value) for name, value in rng.choice(self._examples)}
            mixed = dict(arguments) | {name: value for name, value in other.items() if rng.random() < 0.5}
            arguments = [[name, value] for name, value in mixed.items()]
        for _ in range(rng.choice((1, 1, 2, 3, 5))):
            arguments = self._one_value(arguments)
        return arguments

    def skewed(self, arguments: Recipe) -> Recipe:
        """With all the values in its collections changed alike: made huge, close together, tied or foreign."""
        rng = self._rng
        way, shift, factor = rng.randrange(4), rng.choice(_SHIFTS), rng.choice(_FACTORS)
        offset, scale = rng.choice((1e9, 1e6, -50.0)), rng.choice((1e-12, 1e12, -1.0))

        def change(old: Recipe) -> Recipe:
            if isinstance(old, str):
                at = rng.randint(0, len(old))
                odd = rng.choice(FOREIGN if way < 2 else ("\t", "\n", "\r\n", "  ", "_", "'", "-", "."))
                return rng.choice((old, old.upper(), old.title(), old[:at] + odd + old[at:], old[:at] + odd + old[at:]))
            if isinstance(old, int):
                return (old + shift, old + shift, old * factor, old % 3 - 1)[way]
            tied = rng.choice((math.nan, math.inf)) if shift < 0 and rng.random() < 0.2 else old // 1 % 3 / 2
            return (old + offset, old + offset, old * scale, tied)[way]

        if rng.random() < 0.5 and any(map(_is_table, dict(arguments).values())):
            return [[name, {**value, "backwards": True} if _is_table(value) else value] for name, value in arguments]
        if rng.random() < 0.1:
            return twinned(arguments)

        alone = not any(shapes.is_collection(value) for _, value in arguments)
        return [
            [name, value if paths.is_number(value) and not alone else paths.with_scalars(value, change)]
            for name, value in arguments
        ]

    def _shortened(self, recipe: Recipe) -> Recipe:
        """A large example is slow to run, and makes a counterexample that nobody can read."""
        if isinstance(recipe, str) and len(recipe) > _SHORT * 20:
            return recipe[: self._rng.randint(1, _SHORT * 5)]
        if shapes.is_collection(recipe) and len(items := shapes.contents(recipe)) > _SHORT * 2:
            start = self._rng.randrange(len(items) - _SHORT)
            return shapes.refilled(recipe, items[start : start + self._rng.randint(1, _SHORT)])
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
                    [
                        round(recipe * rng.uniform(0, 2), 3),
                        recipe * rng.uniform(0.95, 1.05),
                        recipe + rng.randint(-20, 20) / 2,
                        -recipe,
                        0.0,
                        rng.randint(0, 40) / 4,
                    ]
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
        return shapes.refilled(recipe, self._items(recipe)) if shapes.is_collection(recipe) else recipe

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


def nudged(arguments: Recipe, rng: random.Random) -> Recipe:
    """With one number a little smaller, or one word like another, so that no rewrite can know the input by heart."""
    spots = paths.places(arguments)
    numbers = [(way, each) for way, each in spots if paths.is_number(each) and 1 < abs(each) < math.inf]
    words = [(way, each) for way, each in spots if isinstance(each, str) and each]
    if numbers:
        way, old = rng.choice(
            [each for each in numbers if len(each[0]) > 2] or [max(numbers, key=lambda each: each[1])]
        )
        return paths.replaced(arguments, way, old - 1 if isinstance(old, int) else old * rng.uniform(0.99, 1))
    if words:
        way, old = rng.choice(words)
        return paths.replaced(arguments, way, old[:-1] + rng.choice(rng.choice(words)[1]) * 2)
    return arguments


def patterned(arguments: Recipe) -> Iterator[Recipe]:
    """With every long collection in an order that is some algorithm's worst: a chain, up, down, and all alike."""
    long = [(way, each) for way, each in paths.places(arguments) if shapes.is_collection(each) and len(way) <= 5]
    long = [(way, each) for way, each in long if len(shapes.contents(each)) > 100]
    for pattern in (_chain, _ascending, lambda items: _ascending(items)[::-1], lambda items: items[:1] * len(items)):
        made = arguments
        for way, each in long:
            made = paths.replaced(made, way, shapes.refilled(each, pattern(shapes.contents(each))))
        yield made


def twinned(arguments: Recipe) -> Recipe:
    """With each text or collection equal to the first argument of its type."""
    first: dict[str, Recipe] = {}
    return [
        [name, first.setdefault(repr(shapes.sort_of(value)), value) if paths.length(value) else value]
        for name, value in arguments
    ]


def _is_table(recipe: Recipe) -> bool:
    return isinstance(recipe, dict) and next(iter(recipe)) in ("frame", "series")


def deepened(arguments: Recipe, times: int) -> Iterator[Recipe]:
    """If a value holds another of its own kind, as a tree does, the input with that nesting repeated."""
    spots = [(way, each, _kind(each)) for way, each in paths.places(arguments) if _kind(each)]
    for (way, outer, kind), (further, inner, other) in itertools.combinations(spots[:40], 2):
        if kind == other and further[: len(way)] == way:
            layer = json.dumps(paths.replaced(outer, further[len(way) :], {"hole": None}))
            deep = {"deep": layer, "core": inner, "times": times, "shown": f"<{kind} nested {times:,} deep>"}
            yield paths.replaced(arguments, way, deep)
            return


def _kind(recipe: Recipe) -> str | None:
    """Of a value that may be a node: an object, or a collection in which leaves and branches are mixed."""
    if isinstance(recipe, dict) and "with" in recipe:
        return str(next(iter(recipe.values()))).partition(":")[2]
    if not shapes.is_collection(recipe):
        return None
    tag, items = "list" if isinstance(recipe, list) else next(iter(recipe)), shapes.contents(recipe)
    values = [value for _, value in items] if tag == "dict" else items
    return tag if len(set(map(shapes.is_collection, values))) == 2 else None


def _ascending(items: list[Recipe]) -> list[Recipe]:
    return sorted(items, key=lambda each: (each, "") if paths.is_number(each) else (0, json.dumps(each)))


def _chain(items: list[Recipe]) -> list[Recipe]:
    """Each item's first whole number is its place, and the rest are the next place, as in a graph that is one path."""

    def linked(place: int, item: Recipe) -> Recipe:
        following = min(place + 1, len(items) - 1)
        numbers = itertools.chain([place], itertools.repeat(following))
        return paths.with_scalars(item, lambda old: next(numbers) if type(old) is int else old)

    return list(itertools.starmap(linked, enumerate(items)))

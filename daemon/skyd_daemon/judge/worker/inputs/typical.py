"""Typical inputs of a chosen size, as a real caller might pass them.

All the numbers and words of one input come from pools about as large as the size. So lists have duplicates,
two lists overlap, and the neighbours in a graph are among its keys.
"""

import itertools
import random
import re
import string

from skyd_daemon.judge.worker.inputs import shapes
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe, Shape
from skyd_daemon.judge.worker_api import Growth

_NUMBERS = ("int", "float")
_SIZED = ("items", "mapping", "str", "bytes")


def growths(parameters: list[Field]) -> list[Growth]:
    """The ways in which these inputs can grow, likeliest first."""
    outer = [each for field in parameters for each in _outermost(field.shape)]
    sized = any(each.kind in _SIZED for each in outer)
    numbers = any(each.kind in _NUMBERS for each in outer)
    grids = [each for each in outer if each.kind == "items" and each.inner.kind in ("items", "str")]
    rows = [[_length(row) for row in shapes.contents(value)] for each in grids for value in each.values]
    square = any(len(lengths) > 1 and set(lengths) == {len(lengths)} for lengths in rows)
    nested = any(each.inner.kind == "items" for each in grids)
    found = [Growth.SQUARES] * (square or (nested and not rows)) + [Growth.LENGTHS] * sized
    found += [Growth.NUMBERS] * numbers + [Growth.BOTH] * (sized and numbers) + [Growth.SQUARES] * nested
    return list(dict.fromkeys(found))


def _outermost(shape: Shape) -> list[Shape]:
    """The parts of a value that lie in no collection."""
    if shape.how == "made" and not shape.name.startswith(("collections", "_io")):
        return []
    parts = (*shape.options, *shape.items, *(field.shape for field in shape.fields))
    return [each for part in parts for each in _outermost(part)] if parts else [shape]


def _length(recipe: Recipe) -> int:
    return len(recipe if isinstance(recipe, str) else shapes.contents(recipe))


class Sampler:
    """With `vary`, lengths and the arguments that do not grow are spread out, to test rather than to time."""

    def __init__(self, rng: random.Random, growth: Growth, size: int, vary: bool) -> None:
        self._rng = rng
        self._size = size
        self._vary = vary
        self._square = growth is Growth.SQUARES
        self._lengths = growth is not Growth.NUMBERS
        self._numbers = growth in (Growth.NUMBERS, Growth.BOTH)
        self._pool = max(size, 2) if self._lengths else 10
        self._beside_collection = False
        self._keys_seen: tuple[str, ...] = ()

    def arguments(self, parameters: list[Field]) -> Recipe:
        outer = [each for field in parameters for each in _outermost(field.shape)]
        self._beside_collection = any(each.kind in ("items", "mapping") for each in outer)
        self._keys_seen = next((each.key.values for each in outer if each.key and each.key.kind == "str"), ())
        return self._pairs(parameters, depth=0)

    def _pairs(self, fields: list[Field], depth: int) -> Recipe:
        def wanted(field: Field) -> bool:
            if not field.optional or (self._vary and self._rng.random() < 0.5):
                return True
            given = any(each.values for each in _outermost(field.shape) if each.kind != "choice")
            return not self._vary and (given or field.shape.kind in ("items", "mapping"))

        return [[field.name, self._value(field.shape, depth)] for field in fields if wanted(field)]

    def _value(self, shape: Shape, depth: int) -> Recipe:
        rng = self._rng
        match shape.kind:
            case "int" | "any":
                return self._int(shape, depth)
            case "float":
                return self._float(shape, depth)
            case "str":
                return self._text(shape.values, depth)
            case "bytes":
                text = self._text(tuple(each["bytes"] for each in shape.values), depth)
                return {"bytes": text}
            case "none":
                return None
            case "bool":
                return rng.random() < 0.5 if depth or self._vary else (*shape.values, False)[0]
            case "choice":
                return rng.choice(shape.values) if depth or self._vary else shape.values[0]
            case "union":
                options = shape.usable_options
                typical = max(options, key=lambda each: (each.kind != "none", len(each.values)))
                return self._value(rng.choice(options) if self._vary and rng.random() < 0.3 else typical, depth)
            case "fixed":
                return {"tuple": [self._value(item, depth) for item in shape.items]}
            case "items":
                return self._items(shape, depth)
            case "mapping":
                keys = self._keys(shape.key or shapes.ANY, self._count(shape, depth), depth)
                return shapes.mapping([[key, self._value(shape.inner, depth + 1)] for key in keys])
        if shape.how == "made" and shape.values and not _outermost(shape):  # random parts seldom make a date
            return rng.choice(shape.values)
        return shapes.assembled(shape, self._pairs(shape.usable_fields, depth))

    def _count(self, shape: Shape, depth: int) -> int:
        if shape.empty:
            return 0
        if self._square and depth <= 1:
            return self._size
        if self._lengths and depth == 0:
            return (
                self._rng.randint(self._size // 2, self._size)
                if self._vary and self._rng.random() < 0.3
                else self._size
            )
        return min(_length(self._rng.choice(shape.values)), 50) if shape.values else self._rng.randint(1, 4)

    def _items(self, shape: Shape, depth: int) -> Recipe:
        count = self._count(shape, depth)
        if shape.container == "array" and shape.inner.kind == "items":
            width = self._count(shape.inner, depth + 1)
            rows = [[self._value(shape.inner.inner, depth + 2) for _ in range(width)] for _ in range(count)]
            return shapes.collection(shape, rows)
        items = [self._value(shape.inner, depth + 1) for _ in range(count)]
        if shape.inner.kind in (*_NUMBERS, "str"):
            rows = [row for row in map(shapes.contents, shape.values) if len(row) > 2]
            # A function may rely on the order that every example has, as a binary search does.
            if rows and all(row == sorted(row) for row in rows) and not (self._vary and self._rng.random() < 0.5):
                items.sort()
        return shapes.collection(shape, items)

    def _keys(self, shape: Shape, count: int, depth: int) -> list[Recipe]:
        if depth == 0 and shape.kind in ("int", "any"):
            return list(range(count))
        if depth == 0 and shape.kind == "str":
            return [_word(shape.values, number) for number in range(count)]
        return [self._value(shape, depth + 1) for _ in range(count)]

    def _int(self, shape: Shape, depth: int) -> int:
        rng, seen = self._rng, shape.values
        if depth == 0 and self._numbers:
            return self._size + rng.randint(0, self._size // 8)
        if depth == 0:
            if seen and not (self._vary and rng.random() < 0.7):
                return int(rng.choice(seen))
            return rng.randint(-1, self._size + 1) if self._vary else min(3, self._size)
        if len(seen) > 3 and set(seen) <= {0, 1}:
            return int(rng.choice(seen))
        negative = min(seen, default=0) < 0 or (self._vary and rng.random() < 0.05)
        lowest = 1 if not self._lengths or (seen and min(seen) > 0 and self._square) else 0
        return rng.randrange(-self._pool if negative else lowest, self._pool)

    def _float(self, shape: Shape, depth: int) -> float:
        if depth == 0 and self._numbers:
            return self._size * self._rng.uniform(1, 1.125)
        if depth == 0 and shape.values and not self._vary:
            return float(self._rng.choice(shape.values))
        seen = [each for each in shape.values if abs(each) < 1e300]
        low, high = (min(seen), max(seen)) if len(set(seen)) > 1 else (0, 1 if depth == 0 else 100)
        return float(f"{self._rng.uniform(low, high):.{2 if self._vary else 6}g}")

    def _text(self, seen: tuple[str, ...], depth: int) -> str:
        rng = self._rng
        alphabet = "".join(seen)
        if self._square and depth == 1 and alphabet:
            return "".join(rng.choices(alphabet, k=self._size))
        prose = any(len(each.split()) > 1 for each in seen)
        if depth or (self._beside_collection and not prose):
            return _word(seen if set(seen).isdisjoint(self._keys_seen) else self._keys_seen, rng.randrange(self._pool))
        if not self._lengths or (seen and max(map(len, seen)) == 1):
            return rng.choice(seen) if seen else _word(seen, rng.randrange(self._pool))
        if alphabet and not prose:
            separator = max(",;|&/", key=alphabet.count)
            if separator not in alphabet:
                return "".join(rng.choices(alphabet, k=self._size))
        else:
            separator = "\n" if "\n" in alphabet.strip() else " "
        pieces = tuple(piece for each in seen for piece in each.split(separator) if piece)
        count = self._size // 4 + 1
        return separator.join(_word(pieces, rng.randrange(count + len(pieces) // 4)) for _ in range(count))


def _word(seen: tuple[str, ...], number: int) -> str:
    """The `number`th of an endless series: the examples, then copies of them with other letters or digits."""
    if number < len(seen):
        return seen[number]
    model = seen[number % len(seen)] if seen else ""
    letters = list(re.finditer(r"[^\W\d_]+", model))
    if digits := not letters and re.search(r"\d+", model):
        return f"{model[: digits.start()]}{number}{model[digits.end() :]}"
    end = letters[0].end() if letters else len(model)
    return model[:end] + _letters(number * 7 + 700) + model[end:]


def _letters(number: int) -> str:
    places = itertools.takewhile(bool, (number // 26**place for place in itertools.count()))
    return "".join(string.ascii_lowercase[place % 26] for place in places)

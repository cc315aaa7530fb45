"""Draws typical inputs of a chosen size, as a real caller might pass them.

All the numbers and words of one input come from pools about as large as the size. So lists have duplicates,
two lists overlap, and the neighbours in a graph are among its keys.
"""

import random
import re
import string

from skyd_daemon.judge.worker.inputs import recipes, shapes
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field, Kind, Shape
from skyd_daemon.judge.worker_api import Growth

_NUMBER_KINDS = (Kind.INT, Kind.FLOAT)
_COLLECTION_KINDS = (Kind.ITEMS, Kind.MAPPING)
_SIZED_KINDS = (*_COLLECTION_KINDS, Kind.STR, Kind.BYTES)

_SMALL_POOL = 10
_LONGEST_INNER_COLLECTION = 50
_SEPARATORS = ",;|&/"
_CHARACTERS_PER_WORD = 4


def growths(parameters: list[Field]) -> list[Growth]:
    """Return the ways in which these inputs can grow, likeliest first."""
    outermost = _outermost_of_all(parameters)
    has_lengths = any(shape.kind in _SIZED_KINDS for shape in outermost)
    has_numbers = any(shape.kind in _NUMBER_KINDS for shape in outermost)
    grids = [shape for shape in outermost if shape.kind is Kind.ITEMS and shape.inner.kind in (Kind.ITEMS, Kind.STR)]
    has_nested_lists = any(grid.inner.kind is Kind.ITEMS for grid in grids)
    example_grids = [example for grid in grids for example in grid.values]

    found = []
    if any(map(_is_square, example_grids)) or (has_nested_lists and not example_grids):
        found.append(Growth.SQUARES)
    if has_lengths:
        found.append(Growth.LENGTHS)
    if has_numbers:
        found.append(Growth.NUMBERS)
    if has_lengths and has_numbers:
        found.append(Growth.BOTH)
    if has_nested_lists and Growth.SQUARES not in found:
        found.append(Growth.SQUARES)
    return found


def _is_square(grid: Recipe) -> bool:
    rows = recipes.contents(grid)
    return len(rows) > 1 and all(_length(row) == len(rows) for row in rows)


def _outermost_of_all(parameters: list[Field]) -> list[Shape]:
    return [shape for field in parameters for shape in _outermost(field.shape)]


def _outermost(shape: Shape) -> list[Shape]:
    """Return the parts of a value that lie in no collection. Those are the ones that can grow."""
    if _is_indivisible(shape):
        return []
    parts = (*shape.options, *shape.items, *(field.shape for field in shape.fields))
    if not parts:
        return [shape]
    return [outer for part in parts for outer in _outermost(part)]


def _is_indivisible(shape: Shape) -> bool:
    """Return whether a shape is that of a date or the like, rather than of a wrapper around a collection or a text."""
    return shape.how == "made" and not shape.name.startswith(("collections", "_io"))


def _length(recipe: Recipe) -> int:
    return len(recipe if isinstance(recipe, str) else recipes.contents(recipe))


class Sampler:
    """Draws inputs in which what `growth` names has about the given `size`.

    Inputs for timing should be alike, so what does not grow stays close to the examples. With `vary`, the inputs are
    for testing, and it is spread out, as are the lengths.

    In the methods, `depth` is the number of collections around the value that is being drawn.
    """

    def __init__(self, rng: random.Random, growth: Growth, size: int, vary: bool) -> None:
        self._rng = rng
        self._size = size
        self._vary = vary
        self._grows_squares = growth is Growth.SQUARES
        self._grows_lengths = growth is not Growth.NUMBERS
        self._grows_numbers = growth in (Growth.NUMBERS, Growth.BOTH)
        self._pool_size = max(size, 2) if self._grows_lengths else _SMALL_POOL
        self._has_collection = False
        self._example_keys: tuple[str, ...] = ()

    def arguments(self, parameters: list[Field]) -> Arguments:
        """Draw one input."""
        outermost = _outermost_of_all(parameters)
        self._has_collection = any(shape.kind in _COLLECTION_KINDS for shape in outermost)
        text_keys = [shape.key for shape in outermost if shape.key and shape.key.kind is Kind.STR]
        self._example_keys = text_keys[0].values if text_keys else ()
        return self._pairs(parameters, depth=0)

    def _varies(self, chance: float) -> bool:
        """Decide whether to depart from the typical choice. Without `vary`, it never does."""
        return self._vary and self._rng.random() < chance

    def _pairs(self, fields: list[Field], depth: int) -> list[Recipe]:
        return [[field.name, self._value(field.shape, depth)] for field in fields if self._includes(field)]

    def _includes(self, field: Field) -> bool:
        if not field.optional:
            return True
        if self._vary:
            return self._varies(0.5)
        has_examples = any(shape.values for shape in _outermost(field.shape) if shape.kind is not Kind.CHOICE)
        return has_examples or field.shape.kind in _COLLECTION_KINDS

    def _value(self, shape: Shape, depth: int) -> Recipe:
        rng = self._rng
        is_held_steady = depth == 0 and not self._vary
        match shape.kind:
            case Kind.NONE:
                return None
            case Kind.BOOL if is_held_steady:
                return shape.values[0] if shape.values else False
            case Kind.BOOL:
                return rng.random() < 0.5
            case Kind.INT | Kind.ANY:
                return self._int(shape.values, depth)
            case Kind.FLOAT:
                return self._float(shape.values, depth)
            case Kind.STR:
                return self._text(shape.values, depth)
            case Kind.BYTES:
                return {"bytes": self._text(tuple(example["bytes"] for example in shape.values), depth)}
            case Kind.CHOICE:
                return shape.values[0] if is_held_steady else rng.choice(shape.values)
            case Kind.UNION:
                return self._value(self._option(shape), depth)
            case Kind.FIXED:
                return {"tuple": [self._value(item, depth) for item in shape.items]}
            case Kind.ITEMS:
                return shapes.collection(shape, self._items(shape, depth))
            case Kind.MAPPING:
                keys = self._keys(shape.key or shapes.ANY, self._count(shape, depth), depth)
                return recipes.mapping([[key, self._value(shape.inner, depth + 1)] for key in keys])
        # It is a keyed dict or an instance.
        if shape.how == "made" and shape.values and not _outermost(shape):  # random parts seldom make a date
            return rng.choice(shape.values)
        return shapes.assembled(shape, self._pairs(shape.usable_fields, depth))

    def _option(self, union: Shape) -> Shape:
        """The typical option is the one with the most examples, other than None."""
        options = union.usable_options
        if self._varies(0.3):
            return self._rng.choice(options)
        return max(options, key=lambda option: (option.kind is not Kind.NONE, len(option.values)))

    def _count(self, shape: Shape, depth: int) -> int:
        """Choose the length of a collection. One that does not grow is as long as an example, or short."""
        if shape.empty:
            return 0
        if self._grows_squares and depth <= 1:
            return self._size
        if self._grows_lengths and depth == 0:
            return self._rng.randint(self._size // 2, self._size) if self._varies(0.3) else self._size
        if shape.values:
            return min(_length(self._rng.choice(shape.values)), _LONGEST_INNER_COLLECTION)
        return self._rng.randint(1, 4)

    def _items(self, shape: Shape, depth: int) -> list[Recipe]:
        count = self._count(shape, depth)
        if shape.is_matrix:
            row_shape = shape.inner
            width = self._count(row_shape, depth + 1)
            return [[self._value(row_shape.inner, depth + 2) for _ in range(width)] for _ in range(count)]
        items = [self._value(shape.inner, depth + 1) for _ in range(count)]
        # A function may rely on the order that every example has, as a binary search does.
        if _examples_are_sorted(shape) and not self._varies(0.5):
            items.sort()
        return items

    def _keys(self, shape: Shape, count: int, depth: int) -> list[Recipe]:
        """The keys of an outermost dict are the whole pool, so that other values in the input are among them."""
        if depth == 0 and shape.kind in (Kind.INT, Kind.ANY):
            return list(range(count))
        if depth == 0 and shape.kind is Kind.STR:
            return [_word(shape.values, number) for number in range(count)]
        return [self._value(shape, depth + 1) for _ in range(count)]

    def _int(self, examples: tuple[int, ...], depth: int) -> int:
        return self._outermost_int(examples) if depth == 0 else self._inner_int(examples)

    def _outermost_int(self, examples: tuple[int, ...]) -> int:
        if self._grows_numbers:
            return self._size + self._rng.randint(0, self._size // 8)
        if examples and not self._varies(0.7):
            return int(self._rng.choice(examples))
        return self._rng.randint(-1, self._size + 1) if self._vary else min(3, self._size)

    def _inner_int(self, examples: tuple[int, ...]) -> int:
        are_flags = len(examples) > 3 and set(examples) <= {0, 1}
        if are_flags:
            return int(self._rng.choice(examples))
        least_example = min(examples, default=0)
        if least_example < 0 or self._varies(0.05):
            lowest = -self._pool_size
        elif not self._grows_lengths or (self._grows_squares and least_example > 0):
            lowest = 1
        else:
            lowest = 0
        return self._rng.randrange(lowest, self._pool_size)

    def _float(self, examples: tuple[float, ...], depth: int) -> float:
        if depth == 0 and self._grows_numbers:
            return self._size * self._rng.uniform(1, 1.125)
        if depth == 0 and examples and not self._vary:
            return float(self._rng.choice(examples))
        finite = [example for example in examples if abs(example) < recipes.HUGE]
        if len(set(finite)) > 1:
            low, high = min(finite), max(finite)
        else:
            low, high = 0, (1 if depth == 0 else 100)
        digits = 2 if self._vary else 6  # with few digits there are ties
        return float(f"{self._rng.uniform(low, high):.{digits}g}")

    def _text(self, examples: tuple[str, ...], depth: int) -> str:
        rng = self._rng
        alphabet = "".join(examples)
        is_row_of_grid = self._grows_squares and depth == 1
        if is_row_of_grid and alphabet:
            return "".join(rng.choices(alphabet, k=self._size))

        is_prose = any(len(example.split()) > 1 for example in examples)
        if depth > 0 or (self._has_collection and not is_prose):
            # It is an item, or something to look up. If an example of it is a dict's key, it is drawn as one.
            is_key = not set(examples).isdisjoint(self._example_keys)
            return _word(self._example_keys if is_key else examples, rng.randrange(self._pool_size))

        is_character = max(map(len, examples), default=0) == 1
        if is_character or not self._grows_lengths:
            return rng.choice(examples) if examples else _word((), rng.randrange(self._pool_size))
        return self._long_text(examples, is_prose)

    def _long_text(self, examples: tuple[str, ...], is_prose: bool) -> str:
        """Draw lines, words or separated values if the examples have such pieces, and otherwise characters."""
        alphabet = "".join(examples)
        if alphabet and not is_prose:
            separator = max(_SEPARATORS, key=alphabet.count)
            if separator not in alphabet:
                return "".join(self._rng.choices(alphabet, k=self._size))
        else:
            separator = "\n" if "\n" in alphabet.strip() else " "
        pieces = tuple(piece for example in examples for piece in example.split(separator) if piece)
        count = self._size // _CHARACTERS_PER_WORD + 1
        pool_size = count + len(pieces) // 4
        return separator.join(_word(pieces, self._rng.randrange(pool_size)) for _ in range(count))


def _examples_are_sorted(shape: Shape) -> bool:
    if shape.inner.kind not in (*_NUMBER_KINDS, Kind.STR):
        return False
    long_enough = [items for items in map(recipes.contents, shape.values) if len(items) > 2]
    return bool(long_enough) and all(items == sorted(items) for items in long_enough)


def _word(examples: tuple[str, ...], number: int) -> str:
    """Return a word from an endless series: first the examples, then copies of them with other letters or digits."""
    if number < len(examples):
        return examples[number]
    model = examples[number % len(examples)] if examples else ""
    letters = re.search(r"[^\W\d_]+", model)
    digits = re.search(r"\d+", model)
    if digits and not letters:
        return f"{model[: digits.start()]}{number}{model[digits.end() :]}"
    end = letters.end() if letters else len(model)
    return model[:end] + _in_base_26(number * 7 + 700) + model[end:]  # at least three letters, and not in order


def _in_base_26(number: int) -> str:
    """Write a number with letters for digits, the lowest first."""
    letters = ""
    while number:
        number, digit = divmod(number, 26)
        letters += string.ascii_lowercase[digit]
    return letters

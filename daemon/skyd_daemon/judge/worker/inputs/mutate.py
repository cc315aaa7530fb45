"""Varies an example: little enough that it stays valid, but enough that a rewrite cannot pass by knowing the answer."""

import math
import random
import re
from enum import Enum, auto

from skyd_daemon.judge.worker.inputs import recipes, worst_cases
from skyd_daemon.judge.worker.inputs.edge_cases import NON_ASCII
from skyd_daemon.judge.worker.inputs.literals import Constants
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

# A text or collection that is longer than the first limit is cut to at most the second.
_LONG_TEXT, _SHORTENED_TEXT = 240, 60
_LONG_COLLECTION, _SHORTENED_COLLECTION = 24, 12

_CHANGE_COUNTS = (1, 1, 2, 3, 5)

_INT_SHIFTS = (-3, -1000, 2**31, 2**53, 2**62, 10**18, 10**30)
_INT_FACTORS = (-1, 2**16, 10**9, 2**40, 2**61)
_FLOAT_SHIFTS = (1e9, 1e6, -50.0)
_FLOAT_FACTORS = (1e-12, 1e12, -1.0)
_SEPARATORS = ("\n", " ", ",", ";")
_SPACES_AND_PUNCTUATION = ("\t", "\n", "\r\n", "  ", "_", "'", "-", ".")


class Variations:
    """Makes random variations of inputs. It may borrow values from `examples` and from the code's `constants`."""

    def __init__(self, rng: random.Random, constants: Constants, examples: list[Arguments]) -> None:
        self._rng = rng
        self._constants = constants
        self._examples = examples

    def of(self, arguments: Arguments) -> Arguments:
        """Return an input with a few small changes."""
        rng = self._rng
        arguments = self._shortened(arguments)
        if len(self._examples) > 1 and rng.random() < 0.3:
            arguments = self._crossed(arguments, self._shortened(rng.choice(self._examples)))
        for _ in range(rng.choice(_CHANGE_COUNTS)):
            arguments = self._with_one_changed(arguments)
        return arguments

    def skewed(self, arguments: Arguments) -> Arguments:
        """Return an input whose values are all changed alike: made huge, close together, tied or non-ASCII."""
        rng = self._rng
        skew = _Skew(rng)
        if rng.random() < 0.5 and any(_is_table(value) for _, value in arguments):
            return [[name, {**value, "backwards": True} if _is_table(value) else value] for name, value in arguments]
        if rng.random() < 0.1:
            return worst_cases.with_equal_arguments(arguments)

        # A number beside a collection is often a count or an index, which a huge value would only make invalid.
        has_collection = any(recipes.is_collection(value) for _, value in arguments)
        skewed = []
        for name, value in arguments:
            is_kept = has_collection and recipes.is_number(value)
            skewed.append([name, value if is_kept else recipes.map_scalars(value, skew.apply)])
        return skewed

    def _shortened(self, arguments: Arguments) -> Arguments:
        """A large example is slow to run, and makes a counterexample that nobody can read."""
        return [[name, self._shortened_value(value)] for name, value in arguments]

    def _shortened_value(self, recipe: Recipe) -> Recipe:
        if isinstance(recipe, str) and len(recipe) > _LONG_TEXT:
            return recipe[: self._rng.randint(1, _SHORTENED_TEXT)]
        if recipes.is_collection(recipe) and recipes.length(recipe) > _LONG_COLLECTION:
            items = recipes.contents(recipe)
            start = self._rng.randrange(len(items) - _SHORTENED_COLLECTION)
            count = self._rng.randint(1, _SHORTENED_COLLECTION)
            return recipes.refilled(recipe, items[start : start + count])
        return recipe

    def _crossed(self, arguments: Arguments, other: Arguments) -> Arguments:
        """Take about half of the other input's arguments."""
        crossed = dict(arguments)
        for name, value in other:
            if self._rng.random() < 0.5:
                crossed[name] = value
        return [[name, value] for name, value in crossed.items()]

    def _with_one_changed(self, pairs: list[Recipe]) -> list[Recipe]:
        """Change the value in one of some `[name, recipe]` pairs."""
        chosen = self._rng.randrange(len(pairs) or 1)
        return [[name, self._changed(value) if index == chosen else value] for index, (name, value) in enumerate(pairs)]

    def _changed(self, recipe: Recipe) -> Recipe:
        rng = self._rng
        match recipe:
            case bool():
                return not recipe
            case int():
                return self._changed_int(recipe)
            case float():
                return self._changed_float(recipe)
            case str():
                return self._changed_text(recipe)
            case {"bytes": text}:
                return {"bytes": self._changed_text(text).encode("latin-1", "replace").decode("latin-1")}
            case {"with": pairs}:
                return {**recipe, "with": self._with_one_changed(pairs)}
            # A dict or a tuple may be a record, which is valid only while it keeps its keys or its length.
            case {"dict": pairs} if rng.random() < 0.5:
                return {"dict": self._with_one_changed(pairs)}
            case {"tuple": items} if items and rng.random() < 0.8:
                return {"tuple": [item for _, item in self._with_one_changed(list(enumerate(items)))]}
        if recipes.is_collection(recipe):
            return recipes.refilled(recipe, self._changed_contents(recipe))
        return recipe

    def _changed_int(self, number: int) -> int:
        rng = self._rng
        likely = [number + rng.randint(-3, 3), rng.randint(0, min(abs(number), 2**60) * 2 + 2), rng.randint(-2, 30)]
        from_code = rng.choice(self._constants.ints or [1])
        return rng.choice([*likely, *likely, -number, 0, from_code])

    def _changed_float(self, number: float) -> float:
        rng = self._rng
        options = [
            round(number * rng.uniform(0, 2), 3),
            number * rng.uniform(0.95, 1.05),
            number + rng.randint(-20, 20) / 2,
            -number,
            0.0,
            rng.randint(0, 40) / 4,
        ]
        return rng.choice(options)

    def _changed_contents(self, collection: Recipe) -> list[Recipe]:
        """Drop, move, repeat, add or change an item."""
        rng = self._rng
        items = list(recipes.contents(collection))
        if not items:
            return items
        index = rng.randrange(len(items))
        if recipes.tag_of(collection) == "dict":
            key, value = items[index]
            new_item = [self._changed(key), value]
        else:
            new_item = self._changed(items[index])

        match rng.choice(("drop", "shuffle", "truncate", "repeat", "add", "add", "replace", "replace")):
            case "drop":
                del items[index]
            case "shuffle":
                rng.shuffle(items)
            case "truncate":
                del items[index:]
            case "repeat":
                items.insert(rng.randint(0, len(items)), items[index])
            case "add":
                items.insert(rng.randint(0, len(items)), new_item)
            case "replace":
                items[index] = new_item
        return items

    def _changed_text(self, text: str) -> str:
        """Change one word or one character, or now and then cut the text short."""
        rng = self._rng
        separators = [separator for separator in _SEPARATORS if separator in text.strip(separator)]
        if separators and rng.random() < 0.3:
            return self._with_altered_copy(text, rng.choice(separators))
        pieces = re.findall(r"\w+|\W", text) if rng.random() < 0.5 else list(text)
        extra = rng.choice([*self._constants.strings, "a", "Z", "0", " ", "é", ""])
        if not pieces:
            return extra
        index = rng.randrange(len(pieces))
        piece = pieces[index]
        other_number = str(rng.randrange(10 ** min(len(piece), 9)))
        other_pieces = ["", piece * 2, piece.swapcase(), piece + extra, rng.choice(pieces), text + piece]
        if piece.isdigit() and rng.random() < 0.7:
            pieces[index] = other_number
        else:
            pieces[index] = rng.choice(other_pieces)
        if rng.random() < 0.1:
            del pieces[index:]
        return "".join(pieces)

    def _with_altered_copy(self, text: str, separator: str) -> str:
        """Repeat one of a text's words, lines or fields, as it is or nearly so. Such pairs are easily confused."""
        rng = self._rng
        parts = text.split(separator)
        part = rng.choice(parts)
        mark = rng.choice(re.findall(r"[^\w\s]", text.replace(separator, "")) or ["-"])
        copies = [part, part[1:], part[:-1], mark + part, part + mark, part.swapcase(), self._changed_text(part)]
        parts.insert(rng.randint(0, len(parts)), rng.choice(copies))
        return separator.join(parts)


class _SkewKind(Enum):
    SHIFT = auto()
    SCALE = auto()
    TIE = auto()


class _Skew:
    """One change, chosen at random, to be made to every number and text of an input."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._kind = rng.choice((_SkewKind.SHIFT, _SkewKind.SHIFT, _SkewKind.SCALE, _SkewKind.TIE))
        self._int_shift = rng.choice(_INT_SHIFTS)
        self._int_factor = rng.choice(_INT_FACTORS)
        self._float_shift = rng.choice(_FLOAT_SHIFTS)
        self._float_factor = rng.choice(_FLOAT_FACTORS)
        self._allows_non_finite = self._int_shift < 0  # so that only some inputs get them
        self._odd_characters = NON_ASCII if self._kind is _SkewKind.SHIFT else _SPACES_AND_PUNCTUATION

    def apply(self, value: int | float | str) -> int | float | str:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, int):
            return self._by_kind(value + self._int_shift, value * self._int_factor, tied=value % 3 - 1)
        tied = value // 1 % 3 / 2
        if self._allows_non_finite and self._rng.random() < 0.2:
            tied = self._rng.choice((math.nan, math.inf))
        return self._by_kind(value + self._float_shift, value * self._float_factor, tied)

    def _by_kind(self, shifted: float, scaled: float, tied: float) -> float:
        return {_SkewKind.SHIFT: shifted, _SkewKind.SCALE: scaled, _SkewKind.TIE: tied}[self._kind]

    def _text(self, text: str) -> str:
        position = self._rng.randint(0, len(text))
        with_odd = text[:position] + self._rng.choice(self._odd_characters) + text[position:]
        return self._rng.choice((text, text.upper(), text.title(), with_odd, with_odd))


def _is_table(recipe: Recipe) -> bool:
    return recipes.tag_of(recipe) in ("frame", "series")

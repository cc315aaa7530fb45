"""Changes an input so that it may reach a branch that no input has reached yet."""

import ast
import contextlib
import itertools
import math
import random
import sys
from collections.abc import Iterator
from functools import partial

from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.literals import Constants
from skyd_daemon.judge.worker.inputs.paths import Part
from skyd_daemon.judge.worker.inputs.recipes import HUGE, Arguments, Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field, Role

_LONGEST_RESIZED = 120_000
_LONGEST_GROWN = 6000
_LARGEST_SCALED = 1e100
_LARGEST_CONVERTED = 1e18
_STEP_BETWEEN_REPEATS = 101
_SURROGATES = range(0xD800, 0xE000)
_ASSORTED_VALUES: tuple[Recipe, ...] = (
    None,
    0,
    1,
    2,
    -1,
    2.5,
    True,
    False,
    "a",
    "",
    [],
    [2, 1],
    {"tuple": [1, 2]},
)


def to_flip_comparison(arguments: Arguments, left: str, right: str, rng: random.Random) -> list[Arguments]:
    """Return inputs on which a comparison may come out the other way. On this input it saw these two literals.

    Nothing says which operand depends on the input, or on which part of it. So each is moved toward the other in turn,
    by changing the parts that are the likeliest source of it.
    """
    found: list[Arguments] = []
    parts = paths.parts(arguments)
    left_value, right_value = ast.literal_eval(left), ast.literal_eval(right)
    for have, want in ((left_value, right_value), (right_value, left_value)):
        with contextlib.suppress(OverflowError):
            for path, new in _changes(parts, have, want, rng):
                found.append(paths.replaced(arguments, path, new))
    return found


def _changes(parts: list[Part], have: Recipe, want: Recipe, rng: random.Random) -> Iterator[Part]:
    """Yield new values for parts, each of which may turn the operand `have` into `want`, or take it just beyond."""
    if isinstance(have, str):
        yield from _text_changes(parts, have, want)
        return
    step = _small_step(have, want)
    goals = [want, want + step, want - step]
    yield from _number_changes(parts, have, want, goals, rng)
    yield from _character_changes(parts, have, goals)
    sized = [part for part in parts if recipes.length(part.value)]
    yield from _length_changes(sized, have, goals, rng)
    if have:
        for part in sized[:2]:
            yield from _total_changes(part, have, (want + step) / have, rng)


def _text_changes(parts: list[Part], have: str, want: str) -> Iterator[Part]:
    texts = [part for part in parts if isinstance(part.value, str)]
    if have:
        sources = [part for part in texts if have.lower() in part.value.lower()]
    else:
        sources = [part for part in texts if not part.value]
    for path, text in (sources or texts)[:3]:
        for new in dict.fromkeys([want, text.replace(have, want, 1), text + want, want[:1]]):
            yield Part(path, new)


def _small_step(have: float, want: float) -> float:
    if isinstance(have, int):
        return 1
    return max(abs(want) / 100, 1e-300) if want else 0.5


def _number_changes(
    parts: list[Part], have: float, want: float, goals: list[float], rng: random.Random
) -> Iterator[Part]:
    numbers = [part for part in parts if recipes.is_number(part.value) and abs(part.value) < HUGE]

    # The operand may be a number of the input itself.
    equal = [part for part in numbers if abs(part.value) == abs(have)]
    for path, old in rng.sample(equal, min(3, len(equal))):
        for goal in goals:
            yield Part(path, type(old)(goal))

    # Or it may move with one, against one, or in proportion to one.
    just_above = goals[1]
    for path, old in [*numbers[:3], *rng.sample(numbers, min(2, len(numbers)))]:
        moved = [old + goal - have for goal in goals]
        moved += [old + have - want, old * just_above / (have or 1)]
        for new in moved:
            if math.isfinite(new):
                yield Part(path, type(old)(new))


def _character_changes(parts: list[Part], have: float, goals: list[float]) -> Iterator[Part]:
    """The operand may be the code of a character."""
    if not (isinstance(have, int) and 0 <= have <= sys.maxunicode):
        return
    codes = [int(goal) for goal in goals if 0 <= goal <= sys.maxunicode and int(goal) not in _SURROGATES]
    for path, text in [part for part in parts if isinstance(part.value, str) and chr(have) in part.value][:2]:
        yield from (Part(path, text.replace(chr(have), chr(code), 1)) for code in codes)


def _length_changes(sized: list[Part], have: float, goals: list[float], rng: random.Random) -> Iterator[Part]:
    """The operand may be the length of a text or a collection."""
    of_that_length = [part for part in sized if recipes.length(part.value) == have]
    for path, value in of_that_length[:2]:
        for goal in goals:
            if 0 <= goal <= _LONGEST_RESIZED:
                yield Part(path, _resized(value, int(goal), rng))


def _total_changes(part: Part, have: float, ratio: float, rng: random.Random) -> Iterator[Part]:
    """The operand may be a sum or a count over a collection. Make its items larger, or make more of them."""
    if not 0 < ratio < _LARGEST_SCALED:
        return
    path, value = part
    yield Part(path, recipes.map_scalars(value, partial(_scaled, ratio)))

    length = recipes.length(value)
    if length != have and length < length * ratio <= _LONGEST_GROWN:
        grown = _resized(value, math.ceil(1.5 * length * ratio), rng)
        if recipes.is_collection(grown):
            # The first items come again at the end, since code that has passed a limit may have forgotten them.
            grown = recipes.refilled(grown, recipes.contents(grown) + recipes.contents(value))
        yield Part(path, grown)


def _scaled(ratio: float, value: Recipe) -> Recipe:
    if recipes.is_number(value) and abs(value) < _LARGEST_SCALED:
        return type(value)(value * ratio)
    return value


def _resized(recipe: Recipe, length: int, rng: random.Random) -> Recipe:
    """Cut or repeat a value to a length. The repeats are made to differ in a dict or a set, and at times elsewhere."""
    if isinstance(recipe, str):
        return _resized_text(recipe, length)
    tag = recipes.tag_of(recipe)
    if tag == "bytes":
        return {"bytes": _resized_text(recipe["bytes"], length)}

    items = recipes.contents(recipe)
    repeats_differ = tag in ("dict", "set", "frozenset") or rng.random() < 0.5
    resized = []
    for index, item in enumerate(itertools.islice(itertools.cycle(items), length)):
        repeat = index // len(items) if repeats_differ else 0
        resized.append(recipes.map_scalars(item, partial(_made_distinct, repeat)))
    return recipes.refilled(recipe, resized)


def _resized_text(text: str, length: int) -> str:
    return (text * (length // len(text) + 1))[:length]


def _made_distinct(repeat: int, value: Recipe) -> Recipe:
    if repeat == 0:
        return value
    if isinstance(value, str):
        return f"{value}{repeat}"
    return value + repeat * _STEP_BETWEEN_REPEATS


def with_constant(arguments: Arguments, constants: Constants, rng: random.Random) -> Arguments:
    """Put one of the code's own literals in a place that takes its type. The outer places are the likeliest."""
    scalars = [part for part in paths.parts(arguments) if type(part.value) in (int, float, str)]
    if not scalars:
        return arguments
    considered = rng.choice((3, 10, len(scalars)))
    path, old = rng.choice(scalars[:considered])
    if isinstance(old, str):
        piece = rng.choice([*constants.strings, "", " "])
        position = rng.randint(0, len(old))
        start, end = old[:position], old[position:]
        new = rng.choice([piece, piece + old, old + piece, start + piece + end, old.upper(), start])
    else:
        numbers = constants.ints if isinstance(old, int) else constants.numbers
        usable = [number for number in numbers if abs(number) < HUGE]
        new = type(old)(rng.choice([*usable, 0, -old]))
    return paths.replaced(arguments, path, new)


def with_other_type(
    arguments: Arguments, declared: list[Field], seen_values: list[Recipe], rng: random.Random
) -> Arguments:
    """Put in a value of a type that may not be allowed. Only a new branch that it reaches can show that it is."""
    changeable = [field for field in declared if not field.role.is_receiver and field.role is not Role.VAR_KEYWORD]
    if not changeable:
        return arguments
    given = dict(arguments)
    field = rng.choice(changeable)
    converted = _converted(given.get(field.name), rng)

    inner_paths = [part.path for part in paths.parts(arguments) if not part.is_whole_argument]
    if inner_paths and rng.random() < 0.3:
        return paths.replaced(arguments, rng.choice(inner_paths), rng.choice(_ASSORTED_VALUES))

    pools = [pool for pool in (_ASSORTED_VALUES, converted, seen_values) if pool]
    new = rng.choice(rng.choice(pools))
    if field.role is Role.VAR_POSITIONAL:
        new = {"tuple": [new] * rng.randint(0, 3)}
    given[field.name] = new
    return [[parameter.name, given[parameter.name]] for parameter in declared if parameter.name in given]


def _converted(value: Recipe, rng: random.Random) -> list[Recipe]:
    """Return much the same value in related types."""
    if recipes.is_number(value) and abs(value) < _LARGEST_CONVERTED:
        return [float(value), int(value)]
    if recipes.is_collection(value) and recipes.tag_of(value) != "dict":
        items = recipes.contents(value)
        with_stranger = [*items, rng.choice(_ASSORTED_VALUES)]
        return [items, {"tuple": items}, {"iter": items}, with_stranger, *items[:1]]
    return [] if value is None else [[value], {"tuple": [value]}]  # a parameter may take one value or several

"""Inputs aimed at the branches that none has reached, from what the comparisons on the way there saw."""

import ast
import contextlib
import itertools
import math
import random
from collections.abc import Iterator
from functools import partial

from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.edge_cases import Constants
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe

_LONGEST = 120_000
_STAND_INS: tuple[Recipe, ...] = (None, 0, 1, 2, -1, 2.5, True, False, "a", "", [], [2, 1], {"tuple": [1, 2]})


def toward(arguments: Recipe, left: str, right: str, rng: random.Random) -> list[Recipe]:
    """Inputs on which a comparison of these two operands may fall another way. Either may be what the input decides."""
    found: list[Recipe] = []
    spots = paths.places(arguments)
    one, other = ast.literal_eval(left), ast.literal_eval(right)
    for have, want in ((one, other), (other, one)):
        changes = _to_text(spots, have, want) if isinstance(have, str) else _to_number(spots, have, want, rng)
        with contextlib.suppress(OverflowError):
            found.extend(paths.replaced(arguments, way, new) for way, new in changes)
    return found


def _to_text(spots: list[tuple[paths.Way, Recipe]], have: str, want: str) -> Iterator[tuple[paths.Way, Recipe]]:
    texts = [(way, each) for way, each in spots if isinstance(each, str)]
    holding = [(way, each) for way, each in texts if have.lower() in each.lower() and (have or not each)]
    for way, text in (holding or texts)[:3]:
        yield from ((way, new) for new in dict.fromkeys([want, text.replace(have, want, 1), text + want, want[:1]]))


def _to_number(
    spots: list[tuple[paths.Way, Recipe]], have: float, want: float, rng: random.Random
) -> Iterator[tuple[paths.Way, Recipe]]:
    step = 1 if isinstance(have, int) else max(abs(want) / 100, 1e-300) if want else 0.5
    goals = [want, want + step, want - step]
    numbers = [(way, each) for way, each in spots if paths.is_number(each) and abs(each) < 1e300]
    sized = [(way, each, size) for way, each in spots if (size := paths.length(each))]
    same = [(way, each) for way, each in numbers if abs(each) == abs(have)]
    for way, old in rng.sample(same, min(3, len(same))):
        yield from ((way, type(old)(goal)) for goal in goals)
    # The operand may be a sum, a count or a remainder, which moves or grows with some part of the input.
    for way, old in [*numbers[:3], *rng.sample(numbers, min(2, len(numbers)))]:
        moved = [old + goal - have for goal in goals] + [old + have - want] + [old * goals[1] / (have or 1)]
        yield from ((way, type(old)(each)) for each in moved if math.isfinite(each))
    for way, whole, _ in [each for each in sized if each[2] == have][:2]:
        yield from ((way, resized(whole, int(goal), rng)) for goal in goals if 0 <= goal <= _LONGEST)
    for way, whole, size in sized[:2] if have else ():
        if 0 < (ratio := goals[1] / have) < 1e100:
            yield way, paths.with_scalars(whole, partial(_scaled, ratio))
            if size < size * ratio <= _LONGEST / 20 and size != have:
                # Back to the first items at the end, since a limit that has been passed may have made it forget them.
                grown = resized(whole, math.ceil(1.5 * size * ratio), rng)
                again = shapes.is_collection(grown) and shapes.contents(grown) + shapes.contents(whole)
                yield way, shapes.refilled(grown, again) if again else grown


def _scaled(ratio: float, value: Recipe) -> Recipe:
    return type(value)(value * ratio) if paths.is_number(value) and abs(value) < 1e100 else value


def resized(recipe: Recipe, size: int, rng: random.Random) -> Recipe:
    """Cut or repeated to a length. The repeats are made to differ where they must, and else now and then."""
    items = recipe if isinstance(recipe, str) else shapes.contents(recipe)
    if isinstance(items, str):
        text = (items * (size // len(items) + 1))[:size]
        return text if isinstance(recipe, str) else {"bytes": text}
    apart = (
        isinstance(recipe, dict) and not recipe.keys().isdisjoint(("dict", "set", "frozenset"))
    ) or rng.random() < 0.5
    grown = [
        paths.with_scalars(item, partial(_lapped, number // len(items) * apart))
        for number, item in zip(range(size), itertools.cycle(items))
    ]
    return shapes.refilled(recipe, grown)


def _lapped(lap: int, value: Recipe) -> Recipe:
    return value + (str(lap) if isinstance(value, str) else lap * 101) if lap else value


def with_constant(arguments: Recipe, constants: Constants, rng: random.Random) -> Recipe:
    """With one of the code's own literals in a place that takes its type."""
    spots = [(way, each) for way, each in paths.places(arguments) if type(each) in (int, float, str)]
    if not spots:
        return arguments
    way, old = rng.choice(spots[: rng.choice((3, 10, len(spots)))])
    if isinstance(old, str):
        piece, at = rng.choice([*constants.strings, "", " "]), rng.randint(0, len(old))
        new = rng.choice([piece, piece + old, old + piece, old[:at] + piece + old[at:], old.upper(), old[:at]])
    else:
        pool = [each for each in (constants.ints if isinstance(old, int) else constants.numbers) if abs(each) < 1e300]
        new = type(old)(rng.choice([*pool, 0, -old]))
    return paths.replaced(arguments, way, new)


def other_types(arguments: Recipe, declared: list[Field], seen: list[Recipe], rng: random.Random) -> Recipe:
    """With a value of a type that nothing promises to be allowed. Only a branch that it reaches can show that it is."""
    given = dict(arguments)
    free = [each for each in declared if each.role not in ("self", "property", "var_keyword")]
    if not free:
        return arguments
    field = rng.choice(free)
    old: Recipe = given.get(field.name)
    kin: list[Recipe] = [float(old), int(old)] if paths.is_number(old) and abs(old) < 1e18 else []
    if shapes.is_collection(old) and not (isinstance(old, dict) and "dict" in old):
        items = shapes.contents(old)
        kin = [items, {"tuple": items}, {"iter": items}, [*items, rng.choice(_STAND_INS)], *items[:1]]
    inner = [way for way, _ in paths.places(arguments) if len(way) > 2]
    if inner and rng.random() < 0.3:
        return paths.replaced(arguments, rng.choice(inner), rng.choice(_STAND_INS))
    new = rng.choice(rng.choice([each for each in (_STAND_INS, kin, seen) if each]))
    given[field.name] = {"tuple": [new] * rng.randint(0, 3)} if field.role == "var_positional" else new
    return [[each.name, given[each.name]] for each in declared if each.name in given]

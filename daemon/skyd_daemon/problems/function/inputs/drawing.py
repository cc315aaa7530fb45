"""Answers the daemon's requests for inputs, from all the sources that a function has."""

import ast
import contextlib
import io
import itertools
import json
import math
import random
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from msgspec import UNSET
from msgspec.structs import replace

from skyd_daemon.problems.function.calls import Domain, Draw, Grow, Growth, Input, Origin, Plan, PlanInputs, Reshuffle
from skyd_daemon.problems.function.inputs import arbitrary, sampling, shapes, varying
from skyd_daemon.problems.function.inputs.arbitrary import Constants
from skyd_daemon.problems.function.inputs.shapes import Field, Recipe, Shape

_SIZES = (1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20, 40)
_MOST_FINITE_INPUTS = 200
_BATCH_CHARACTERS = 400_000
_COUNTED_INTS = range(-2, 33)


@dataclass(frozen=True)
class _Parameters:
    """Each parameter's shape twice: as wide as its annotation allows, and as the examples typically have it."""

    allowed: list[Field]
    typical: list[Field]
    lacking: list[str]
    examples: list[Recipe]
    annotated: bool


@lru_cache(maxsize=8)
def _parameters(domain: Domain) -> _Parameters:
    examples = [json.loads(each.recipe) for each in domain.examples]
    allowed, typical, lacking = [], [], []
    declared = shapes.read_parameters(domain.parameters)
    for field in declared:
        values = [value for example in examples for name, value in example if name == field.name]
        seen = shapes.infer(values)
        shape = shapes.completed(field.shape, seen)
        if not shape.can_be_made and field.default not in (UNSET, None):
            shape = replace(shapes.infer([field.default]), values=())
        if shape.can_be_made:
            allowed.append(replace(field, shape=shape))
            telling = values and not any(part == shapes.ANY for part in seen.walk())
            typical.append(replace(field, shape=seen if telling else shape))
        elif values:
            allowed.append(replace(field, shape=Shape("choice", values=tuple(values))))
            typical.append(allowed[-1])
        elif not field.optional:
            lacking.append(field.name)
    annotated = any(field.shape.can_be_made and field.shape.kind != "instance" for field in declared)
    return _Parameters(allowed, typical, lacking, examples, annotated or not examples)


def plan(call: PlanInputs) -> Plan:
    known = _parameters(call.domain)
    return Plan(tuple(known.lacking), tuple(sampling.growths(known.typical)), _whole_domain(call.domain) is not None)


def draw(call: Draw) -> list[Input]:
    known = _parameters(call.domain)
    made = Origin.ANNOTATION if known.annotated else Origin.VARIATION
    if (everything := _whole_domain(call.domain)) is not None:
        return [Input(json.dumps(each), made) for each in everything]
    rng = random.Random(call.seed)
    constants = _constants(call.sources)
    share = call.count // (3 if known.examples else 2)
    drawn = [(each, made) for each in arbitrary.draw(known.allowed, constants, share, call.seed)]
    growths = sampling.growths(known.typical) or [Growth.LENGTHS]
    thresholds = [size for size in constants.ints if 8 < size <= 2000]
    sizes = [rng.choice(_SIZES) for _ in range(share)] + rng.sample(thresholds, min(6, len(thresholds)))
    for size in sizes:
        growth = rng.choice([each for each in growths if size <= 20 or each is not Growth.SQUARES] or [Growth.LENGTHS])
        sampler = sampling.Sampler(rng, growth, size, vary=size in _SIZES)
        drawn.append((sampler.arguments(known.typical), made))
    if [field.shape.kind for field in known.allowed if not field.optional] == ["int"]:
        # Such a function may be so steep that only the smallest numbers have an answer in time.
        name = next(field.name for field in known.allowed if not field.optional)
        drawn += [([[name, number]], made) for number in _COUNTED_INTS]
    variations = varying.Variations(rng, constants)
    drawn += [
        (variations.of(example), Origin.VARIATION) for example, _ in zip(itertools.cycle(known.examples), range(share))
    ]
    distinct = {json.dumps(recipe): (recipe, origin) for recipe, origin in drawn}
    ordered = sorted(distinct.items(), key=lambda item: (_weight(item[1][0]), len(item[0])))
    return [Input(text, origin) for text, (_, origin) in ordered]


def grow(call: Grow) -> list[str]:
    sampler = sampling.Sampler(random.Random(call.seed), call.growth, call.size, vary=False)
    parameters = _parameters(call.domain).typical
    return _batch((sampler.arguments(parameters) for _ in range(call.count * 2)), call.count)


def reshuffle(call: Reshuffle) -> list[str]:
    rng, arguments = random.Random(call.seed), json.loads(call.recipe)
    copies = ([[name, varying.reshuffled(value, rng)] for name, value in arguments] for _ in range(call.count * 2))
    return _batch(copies, call.count)


def _batch(recipes: Iterable[Recipe], count: int) -> list[str]:
    batch: dict[str, None] = {}
    room = _BATCH_CHARACTERS
    for text in map(json.dumps, recipes):
        batch[text] = None
        room -= len(text)
        if len(batch) == count or room < len(text):
            break
    return list(batch)


def _weight(arguments: Recipe) -> float:
    """A guess at which inputs are slow: those with large numbers, which often count loops, or much data."""
    numbers = [abs(value) for _, value in arguments if isinstance(value, (int, float)) and value == value]
    return max([len(json.dumps(arguments)) / 20, *numbers])


def _whole_domain(domain: Domain) -> list[Recipe] | None:
    """Every input there is, if the annotations allow only a few."""
    fields = shapes.read_parameters(domain.parameters)
    columns = [_all_values(field.shape) for field in fields]
    if not all(columns) or math.prod(map(len, columns)) > _MOST_FINITE_INPUTS:
        return None
    return [
        [[field.name, value] for field, value in zip(fields, row, strict=True)] for row in itertools.product(*columns)
    ]


def _all_values(shape: Shape) -> list[Recipe]:
    """Empty for a shape with endless values."""
    if shape.kind == "union":
        options = [_all_values(option) for option in shape.options]
        return [value for option in options for value in option] if all(options) else []
    few: dict[str, list[Recipe]] = {"none": [None], "bool": [False, True], "choice": list(shape.values)}
    return few.get(shape.kind, [])


def _constants(sources: tuple[str, ...]) -> Constants:
    found: dict[object, None] = {}
    for source in sources:
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type in (tokenize.NUMBER, tokenize.STRING) and len(token.string) < 40:
                with contextlib.suppress(ValueError, SyntaxError):  # an f-string
                    found[ast.literal_eval(token.string)] = None
    numbers = [each for each in found if isinstance(each, (int, float))]
    return Constants(tuple(numbers[:60]), tuple(each for each in found if isinstance(each, str))[:30])

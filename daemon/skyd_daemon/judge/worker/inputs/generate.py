"""Answers the daemon's requests for inputs, from all the sources that a function has."""

import itertools
import json
import math
import random
from collections.abc import Iterable
from functools import lru_cache

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import edge_cases, for_branches, literals, mutate, unusual_values
from skyd_daemon.judge.worker.inputs import simplify as simplifying
from skyd_daemon.judge.worker.inputs import typical as sampling
from skyd_daemon.judge.worker.inputs.parameters import Parameters, parameters
from skyd_daemon.judge.worker.inputs.shapes import Recipe, Shape
from skyd_daemon.judge.worker_api import Growth, Input, Origin

_SIZES = (1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20, 40)
_MOST_FINITE_INPUTS = 200
_BATCH_CHARACTERS = 400_000
_LONGEST_ODD_START = 1000
_COUNTED_INTS = range(-2, 33)


def plan(call: worker_api.PlanInputs) -> worker_api.InputPlan:
    known = parameters(call.space)
    growths = (*sampling.growths(known.typical), *[Growth.NESTING] * len(_nested(known, 1)))
    return worker_api.InputPlan(tuple(known.lacking), growths, _whole_domain(known) is not None, tuple(known.arrays))


@lru_cache(maxsize=16)  # resuming, steering and accepting all draw again what the search drew
def draw(call: worker_api.Draw) -> list[Input]:
    known = parameters(call.space)
    made = Origin.ANNOTATION if known.annotated else Origin.VARIATION
    if (everything := _whole_domain(known)) is not None:
        return [Input(json.dumps(each), made) for each in everything]
    rng = random.Random(call.seed)
    constants = literals.constants((*call.sources, call.space.context))
    share = call.count // (3 if known.examples else 2)
    drawn = [(each, made) for each in edge_cases.draw(known.allowed, constants, share, call.seed)]
    growths = sampling.growths(known.typical) or [Growth.LENGTHS]
    thresholds = [size for size in constants.ints if 8 < size <= 2000]
    sizes = [rng.choice(_SIZES) for _ in range(share)] + rng.sample(thresholds, min(6, len(thresholds)))
    typical = []
    for size in sizes:
        growth = rng.choice([each for each in growths if size <= 20 or each is not Growth.SQUARES] or [Growth.LENGTHS])
        typical.append(sampling.Sampler(rng, growth, size, vary=size in _SIZES).arguments(known.typical))
    drawn += [(each, made) for each in typical]
    if [field.shape.kind for field in known.allowed if not field.optional] == ["int"]:
        # Such a function may be so steep that only the smallest numbers have an answer in time.
        name = next(field.name for field in known.allowed if not field.optional)
        drawn += [([[name, number]], made) for number in _COUNTED_INTS]
    variations = mutate.Variations(rng, constants, known.examples)
    varied = [variations.of(rng.choice(known.examples)) for _ in range(share * 3 // 2 if known.examples else 0)]
    drawn += [(each, Origin.VARIATION) for each in varied]
    skewed = (variations.skewed(rng.choice(typical[:share] + varied)) for _ in range(call.count // 4))
    drawn += [(each, made) for each in skewed]
    drawn = [(recipe, origin) for recipe, origin in drawn if known.admit(recipe)]
    small = [each for each in (*known.examples, *typical, *varied) if len(json.dumps(each)) < _LONGEST_ODD_START]
    odd = unusual_values.odd_inputs(known.declared, list(filter(known.admit, small)), call.count // 4, rng)
    drawn += [(each, Origin.ANNOTATION) for each in odd]
    distinct = {json.dumps(recipe): (recipe, origin) for recipe, origin in drawn}
    ordered = sorted(distinct.items(), key=lambda item: (_weight(item[1][0]), len(item[0])))
    return [Input(text, origin) for text, (_, origin) in ordered]


def aim(call: worker_api.DrawForBranches) -> list[str]:
    known, rng = parameters(call.space), random.Random(call.seed)
    constants = literals.constants((*call.sources, call.space.context))
    starts = list(map(json.loads, call.starts))
    aimed = [for_branches.toward(json.loads(each.recipe), each.left, each.right, rng) for each in call.hints]
    made = list(filter(None, itertools.chain(*itertools.zip_longest(*aimed))))[: call.count]
    variations = mutate.Variations(rng, constants, starts)
    for start in rng.choices(starts, k=call.count // 3 if call.at_random else 0):
        made += [variations.of(start), for_branches.with_constant(start, constants, rng)]
    made = sorted(filter(known.admit, made), key=_weight)
    seen = [value for start in starts for _, value in start]
    dared = rng.choices(starts, k=call.count // 2 if call.other_types else 0)
    return _batch([*made, *(for_branches.other_types(each, known.declared, seen, rng) for each in dared)], None, 10)


def simplify(call: worker_api.Simplify) -> list[str]:
    known, arguments, bar = parameters(call.space), json.loads(call.recipe), simplifying.complexity(call.recipe)
    fits = known.admit if known.admit(arguments) else bool
    forms = filter(fits, simplifying.simpler(arguments, known.declared))
    return _batch((each for each in forms if simplifying.complexity(json.dumps(each)) < bar), call.count)


def grow(call: worker_api.Grow) -> list[str]:
    if call.growth is Growth.NESTING:
        depths = random.Random(call.seed).sample(range(call.size, 2 * call.size), min(call.count, call.size))
        return _batch((each for depth in depths for each in _nested(parameters(call.space), depth)), call.count)
    sampler = sampling.Sampler(random.Random(call.seed), call.growth, call.size, vary=False)
    typical = parameters(call.space).typical
    return _batch((sampler.arguments(typical) for _ in range(call.count * 2)), call.count)


def strain(call: worker_api.DrawLarge) -> list[str]:
    known = parameters(call.space)
    made: list[Recipe] = []
    for growth in (each for each in sampling.growths(known.typical) if each in (Growth.LENGTHS, Growth.NUMBERS)):
        arguments = sampling.Sampler(random.Random(call.seed), growth, call.size, vary=False).arguments(known.typical)
        made += mutate.patterned(arguments) if growth is Growth.LENGTHS else [arguments]
    middling = sampling.Sampler(random.Random(call.seed), Growth.LENGTHS, call.size // 4, vary=False)
    made.insert(0, mutate.twinned(middling.arguments(known.typical)))
    return _batch([*_nested(known, call.size), *filter(known.admit, made)], None)


def _nested(known: Parameters, times: int) -> list[Recipe]:
    """One input that is nested so deep, if they can be."""
    typical = (
        sampling.Sampler(random.Random(each), Growth.LENGTHS, 2, vary=True).arguments(known.typical)
        for each in range(5)
    )
    trees = (each for start in itertools.chain(known.examples, typical) for each in mutate.deepened(start, times))
    return list(itertools.islice(trees, 1))


def reshuffle(call: worker_api.Reshuffle) -> list[str]:
    rng, arguments = random.Random(call.seed), json.loads(call.recipe)
    copies = ([[name, mutate.reshuffled(value, rng)] for name, value in arguments] for _ in range(call.count * 2))
    return _batch((mutate.nudged(each, rng) if each == arguments else each for each in copies), call.count)


def _batch(recipes: Iterable[Recipe], count: int | None, generosity: int = 1) -> list[str]:
    batch: dict[str, None] = {}
    room = generosity * _BATCH_CHARACTERS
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


def _whole_domain(known: Parameters) -> list[Recipe] | None:
    """Every input there is, if the annotations allow only a few."""
    columns = [_all_values(field.shape) for field in known.declared]
    if not all(columns) or math.prod(map(len, columns)) > _MOST_FINITE_INPUTS:
        return None
    rows = itertools.product(*columns)
    return [[[field.name, value] for field, value in zip(known.declared, row, strict=True)] for row in rows]


def _all_values(shape: Shape) -> list[Recipe]:
    """Empty for a shape with endless values."""
    if shape.kind == "union":
        options = [_all_values(option) for option in shape.options]
        return [value for option in options for value in option] if all(options) else []
    few: dict[str, list[Recipe]] = {"none": [None], "bool": [False, True], "choice": list(shape.values)}
    return few.get(shape.kind, [])

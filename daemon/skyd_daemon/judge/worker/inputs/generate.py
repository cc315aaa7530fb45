"""Answers the daemon's requests for inputs. `judge/worker_api.py` says what each request is for."""

import itertools
import json
import math
import random
from collections.abc import Iterable, Iterator
from functools import lru_cache

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import (
    edge_cases,
    for_branches,
    literals,
    paths,
    repeats,
    typical,
    unusual_values,
    worst_cases,
)
from skyd_daemon.judge.worker.inputs.literals import Constants
from skyd_daemon.judge.worker.inputs.mutate import Variations
from skyd_daemon.judge.worker.inputs.parameters import Parameters, parameters_of
from skyd_daemon.judge.worker.inputs.preconditions import complying
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker.inputs.reshuffle import reshuffled
from skyd_daemon.judge.worker.inputs.shapes import Kind, Shape
from skyd_daemon.judge.worker.inputs.simplify import complexity, simpler
from skyd_daemon.judge.worker.inputs.typical import Sampler
from skyd_daemon.judge.worker_api import Growth, Input, Origin
from skyd_daemon.runner.wire import SITE

_SMALL_SIZES = (1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20, 40)
_LARGEST_SQUARE = 20
# A constant in this range may be a length at which the code changes its method, so a few are tried as sizes.
_THRESHOLD_SIZES = range(9, 2001)
_MOST_THRESHOLDS = 6

_SMALL_INTS = range(-2, 33)
_LARGEST_FIXED_WIDTH_INTS = (2**15 - 1, 2**31 - 1, 2**63 - 1)
_STARTS_FOR_OVERFLOW = 3
_MOST_FINITE_INPUTS = 200
_MOST_COSTLY_INPUTS = 36
_LONGEST_UNUSUAL_START = 1000
_MOST_PLACES_FOR_TEXT = 2
_TRIES_AT_NESTING = 5
_CHARACTERS_PER_UNIT_OF_COST = 20

_BATCH_CHARACTERS = 400_000
_BRANCH_BATCH_CHARACTERS = 4_000_000


def plan(request: worker_api.PlanInputs) -> worker_api.InputPlan:
    if request.space.is_real_only:
        lacking = () if request.space.examples else ("its arguments",)
        return worker_api.InputPlan(lacking=lacking, growths=(), finite=True, arrays=())
    parameters = parameters_of(request.space)
    growths = typical.growths(parameters.typical)
    if Growth.LENGTHS in growths and any(map(repeats.can_grow, parameters.examples)):
        growths.append(Growth.REPEATS)
    if _nested_input(parameters, times=1):
        growths.append(Growth.NESTING)
    return worker_api.InputPlan(
        lacking=tuple(parameters.lacking),
        growths=tuple(growths),
        finite=_every_input(parameters) is not None,
        arrays=tuple(parameters.arrays),
    )


@lru_cache(maxsize=16)  # resuming, steering and accepting all draw again what the search drew
def draw(request: worker_api.Draw) -> list[Input]:
    """Return a mix of small inputs from every source, cheapest first."""
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)
    origin = Origin.ANNOTATION if parameters.is_annotated else Origin.VARIATION
    every_input = _every_input(parameters)
    if every_input is not None:
        return [Input(json.dumps(arguments), origin) for arguments in every_input]

    rng = random.Random(request.seed)
    constants = literals.constants((*request.sources, request.space.context))
    examples = parameters.examples
    variations = Variations(rng, constants, examples)
    share = request.count // (3 if examples else 2)
    extra_share = request.count // 4

    edges = edge_cases.draw(parameters.allowed, constants, share, request.seed)
    ordinary = _typical_inputs(parameters, constants, share, rng)
    ordinary = [complying(arguments, request.space.preconditions) for arguments in ordinary]
    varied = []
    if examples:
        varied = [variations.of(rng.choice(examples)) for _ in range(share * 3 // 2)]
    skew_starts = ordinary[:share] + varied
    skewed = [variations.skewed(rng.choice(skew_starts)) for _ in range(extra_share)]
    unusual = _unusual_inputs(parameters, [*examples, *ordinary, *varied], extra_share, rng)

    drawn: list[tuple[Arguments, Origin]] = []
    for inputs, their_origin in (
        (edges + ordinary + _small_int_inputs(parameters) + _overflowing_inputs(parameters, ordinary), origin),
        (varied, Origin.VARIATION),
        (_with_matching_texts(request, examples or ordinary, rng), origin),
        (skewed, origin),
    ):
        drawn += [(arguments, their_origin) for arguments in inputs if parameters.admit(arguments)]
    drawn += [(arguments, Origin.ANNOTATION) for arguments in unusual]
    if request.space.assumptions:
        drawn = [(complying(arguments, request.space.preconditions), origin) for arguments, origin in drawn]
    in_order = _cheapest_first(drawn)
    return _with_few_at_sites(in_order) if request.space.has_costly_calls else in_order


def draw_every_kind(request: worker_api.DrawEveryKind) -> list[list[Input]]:
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)
    examples = [example for example in parameters.examples if SITE not in dict(example)]
    groups = unusual_values.of_every_kind(parameters.declared, examples)
    return [[Input(json.dumps(arguments), Origin.VARIATION) for arguments in group] for group in groups]


def _with_few_at_sites(inputs: list[Input]) -> list[Input]:
    at_sites = [given for given in inputs if given.is_at_site]
    dropped = set(at_sites) - set(at_sites[:: len(at_sites) // _MOST_COSTLY_INPUTS + 1])
    return [given for given in inputs if given not in dropped]


def _typical_inputs(parameters: Parameters, constants: Constants, count: int, rng: random.Random) -> list[Arguments]:
    """Draw `count` small inputs, and then a few whose sizes are constants of the code."""
    thresholds = [number for number in constants.ints if number in _THRESHOLD_SIZES]
    sizes = [rng.choice(_SMALL_SIZES) for _ in range(count)]
    sizes += rng.sample(thresholds, min(_MOST_THRESHOLDS, len(thresholds)))
    growths = typical.growths(parameters.typical)
    inputs = []
    for size in sizes:
        affordable = [growth for growth in growths if growth is not Growth.SQUARES or size <= _LARGEST_SQUARE]
        sampler = Sampler(rng, rng.choice(affordable or [Growth.LENGTHS]), size, vary=size in _SMALL_SIZES)
        inputs.append(sampler.arguments(parameters.typical))
    return inputs


def _with_matching_texts(request: worker_api.Draw, starts: list[Arguments], rng: random.Random) -> list[Arguments]:
    """Two regular expressions differ most often on a text that one of them matches."""
    rewrite, *original = request.sources
    if not (original and starts):
        return []
    inputs = []
    for text in literals.texts_for_changed_patterns(rewrite, (*original, request.space.context)):
        start = rng.choice(starts)
        if places := [part.path for part in paths.parts(start) if isinstance(part.value, str)]:
            inputs.append(paths.replaced(start, rng.choice(places[:_MOST_PLACES_FOR_TEXT]), text))
    return inputs


def _small_int_inputs(parameters: Parameters) -> list[Arguments]:
    """A function of one integer may be so steep that only the smallest numbers have an answer in time."""
    required = [field for field in parameters.allowed if not field.optional]
    if len(required) != 1 or required[0].shape.kind is not Kind.INT:
        return []
    return [[[required[0].name, number]] for number in _SMALL_INTS]


def _overflowing_inputs(parameters: Parameters, ordinary: list[Arguments]) -> list[Arguments]:
    """Put a huge integer beside ordinary arrays, whose items may overflow. Chance seldom pairs the two."""
    if not any(field.shape.dtype for field in parameters.allowed):
        return []
    names = [field.name for field in parameters.allowed if field.shape.kind is Kind.INT]
    inputs = []
    for start, name, huge in itertools.product(ordinary[:_STARTS_FOR_OVERFLOW], names, _LARGEST_FIXED_WIDTH_INTS):
        arguments = {**dict(start), name: huge}
        inputs.append([[key, value] for key, value in arguments.items()])
    return inputs


def _unusual_inputs(parameters: Parameters, starts: list[Arguments], count: int, rng: random.Random) -> list[Arguments]:
    usable = [start for start in starts if len(json.dumps(start)) < _LONGEST_UNUSUAL_START and parameters.admit(start)]
    return unusual_values.draw(parameters.declared, usable, count, rng)


def _cheapest_first(drawn: list[tuple[Arguments, Origin]]) -> list[Input]:
    """Sort inputs, and drop duplicates. One that was drawn twice keeps its later origin."""
    origins: dict[str, Origin] = {}
    costs: dict[str, float] = {}
    for arguments, origin in drawn:
        text = json.dumps(arguments)
        origins[text] = origin
        costs[text] = _likely_cost(arguments)
    return [Input(text, origins[text]) for text in sorted(origins, key=lambda text: (costs[text], len(text)))]


def draw_for_branches(request: worker_api.DrawForBranches) -> list[str]:
    parameters = parameters_of(request.space)
    rng = random.Random(request.seed)
    starts = [json.loads(start) for start in request.starts]

    by_hint = [
        for_branches.to_flip_comparison(json.loads(hint.recipe), hint.left, hint.right, rng) for hint in request.hints
    ]
    inputs = list(itertools.islice(_in_turns(by_hint), request.count))
    if request.at_random:
        constants = literals.constants((*request.sources, request.space.context))
        variations = Variations(rng, constants, starts)
        for start in rng.choices(starts, k=request.count // 3):
            inputs += [variations.of(start), for_branches.with_constant(start, constants, rng)]
    if request.space.assumptions:
        inputs = [complying(arguments, request.space.preconditions) for arguments in inputs]
    inputs = sorted(filter(parameters.admit, inputs), key=_likely_cost)

    if request.other_types:
        seen_values = [value for start in starts for _, value in start]
        for start in rng.choices(starts, k=request.count // 2):
            inputs.append(for_branches.with_other_type(start, parameters.declared, seen_values, rng))
    return _batch(inputs, most_characters=_BRANCH_BATCH_CHARACTERS)


def _in_turns(groups: list[list[Arguments]]) -> Iterator[Arguments]:
    """Yield the first of each group, then the second of each, and so on."""
    for turn in itertools.zip_longest(*groups):
        yield from (arguments for arguments in turn if arguments is not None)


def simplify(request: worker_api.Simplify) -> list[str]:
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)
    start = json.loads(request.recipe)
    start_complexity = complexity(request.recipe)
    start_is_admitted = parameters.admit(start)

    def is_improvement(arguments: Arguments) -> bool:
        # An input that goes beyond the annotations already need not keep to them.
        is_allowed = parameters.admit(arguments) if start_is_admitted else bool(arguments)
        return is_allowed and complexity(json.dumps(arguments)) < start_complexity

    return _batch(filter(is_improvement, simpler(start, parameters.declared)), request.count)


def grow(request: worker_api.Grow) -> list[str]:
    parameters = parameters_of(request.space)
    rng = random.Random(request.seed)
    if request.growth is Growth.NESTING:
        depths = rng.sample(range(request.size, 2 * request.size), min(request.count, request.size))
        nested = (_nested_input(parameters, depth) for depth in depths)
        return _batch(filter(None, nested), request.count)
    tries = request.count * 2  # some will be duplicates
    if request.growth is Growth.REPEATS:
        starts = rng.choices(list(filter(repeats.can_grow, parameters.examples)), k=tries)
        grown = (repeats.grown(start, request.size, rng) for start in starts)
    else:
        sampler = Sampler(rng, request.growth, request.size, vary=False)
        grown = (sampler.arguments(parameters.typical) for _ in range(tries))
    return _batch((complying(arguments, request.space.preconditions) for arguments in grown), request.count)


def draw_large(request: worker_api.DrawLarge) -> list[str]:
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)

    def sample(growth: Growth, size: int) -> Arguments:
        return Sampler(random.Random(request.seed), growth, size, vary=False).arguments(parameters.typical)

    inputs = [worst_cases.with_equal_arguments(sample(Growth.LENGTHS, request.size // 4))]
    growths = typical.growths(parameters.typical)
    if Growth.LENGTHS in growths:
        inputs += worst_cases.in_patterns(sample(Growth.LENGTHS, request.size))
    if Growth.NUMBERS in growths:
        inputs.append(sample(Growth.NUMBERS, request.size))
    inputs = [complying(arguments, request.space.preconditions) for arguments in inputs if parameters.admit(arguments)]

    nested = _nested_input(parameters, request.size)
    if nested:
        inputs.insert(0, nested)
    return _batch(inputs)


def _nested_input(parameters: Parameters, times: int) -> Arguments | None:
    """Return an input that is nested so many times, if an example or a small drawn input shows how to nest."""
    drawn = (
        Sampler(random.Random(seed), Growth.LENGTHS, size=2, vary=True).arguments(parameters.typical)
        for seed in range(_TRIES_AT_NESTING)
    )
    for start in itertools.chain(parameters.examples, drawn):
        nested = worst_cases.deepened(start, times)
        if nested:
            return nested
    return None


def reshuffle(request: worker_api.Reshuffle) -> list[str]:
    rng = random.Random(request.seed)
    varied = []
    for recipe in request.recipes:
        start = json.loads(recipe)
        changed = reshuffled(start, rng)
        varied.append(recipe if changed == start else json.dumps(changed))
    return varied


def _batch(
    inputs: Iterable[Arguments], count: int | None = None, most_characters: int = _BATCH_CHARACTERS
) -> list[str]:
    """Return distinct inputs as JSON, until there are `count`, or another as long as the last would not fit."""
    texts: dict[str, None] = {}
    room = most_characters
    for text in map(json.dumps, inputs):
        texts[text] = None
        room -= len(text)
        if len(texts) == count or room < len(text):
            break
    return list(texts)


def _likely_cost(arguments: Arguments) -> float:
    """Guess how slow an input is. Much data is slow, and so are large numbers, which often count loops."""
    numbers = [abs(value) for _, value in arguments if isinstance(value, (int, float)) and value == value]  # not NaN
    return max([len(json.dumps(arguments)) / _CHARACTERS_PER_UNIT_OF_COST, *numbers])


def _every_input(parameters: Parameters) -> list[Arguments] | None:
    """Return every input there is, if the annotations allow only a few."""
    columns = [_every_value(field.shape) for field in parameters.declared]
    if not all(columns) or math.prod(map(len, columns)) > _MOST_FINITE_INPUTS:
        return None
    names = [field.name for field in parameters.declared]
    return [[[name, value] for name, value in zip(names, row, strict=True)] for row in itertools.product(*columns)]


def _every_value(shape: Shape) -> list[Recipe]:
    """Return the values of a shape, or none if it has endlessly many."""
    match shape.kind:
        case Kind.NONE:
            return [None]
        case Kind.BOOL:
            return [False, True]
        case Kind.CHOICE:
            return list(shape.values)
        case Kind.UNION:
            options = [_every_value(option) for option in shape.options]
            if all(options):
                return list(itertools.chain.from_iterable(options))
    return []

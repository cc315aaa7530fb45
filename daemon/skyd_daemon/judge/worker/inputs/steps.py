"""Gives values to the steps that can follow a call. `runner/function/find_steps.py` has found which those are."""

import json
import random
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import edge_cases, literals, recipes, shapes
from skyd_daemon.judge.worker.inputs.infer import type_of
from skyd_daemon.judge.worker.inputs.mutate import Variations
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field, Kind
from skyd_daemon.judge.worker.inputs.typical import Sampler
from skyd_daemon.judge.worker_api import Growth, Step

_DRAWS_FOR_A_STEP = 4
_DRAWS_FOR_RETURNED_CODE = 30
_MOST_STEPS = 80
_SMALL_SIZE = 3
_PLAIN_VALUES = (0, 1, 2, 7, "a", [3, 1, 2])
_LONGEST_VALUE = 600


class PossibleStep(Struct, frozen=True):
    """A field that has no name takes after the example in its shape, or is another object of the class there."""

    template: str
    values: list[Field] = []
    only_reads: bool = False


class _Description(Struct, frozen=True):
    steps: list[PossibleStep]
    pool: list[Recipe]
    """The values that the call's arguments and its result hold."""
    objects: list[Recipe]


def draw_steps(request: worker_api.DrawSteps) -> list[list[Step]]:
    descriptions = [msgspec.convert(json.loads(text), _Description) for text in request.descriptions]
    objects = [recipe for description in descriptions for recipe in description.objects]
    rng = random.Random(request.seed)
    constants = literals.constants((request.space.context,))
    drawn = []
    for recipe, description in zip(request.recipes, descriptions, strict=True):
        values = _Values(rng, constants, dict(json.loads(recipe)), description.pool, objects)
        steps = list(dict.fromkeys(step for possible in description.steps for step in values.steps_for(possible)))
        with_values = [step for step in steps if not step.only_reads]
        dropped = rng.sample(with_values, max(0, len(with_values) - _MOST_STEPS))
        drawn.append([step for step in steps if step not in dropped])
    return drawn


class _Values:
    """Where no annotation says what a step takes, it is given what the call had to do with."""

    def __init__(
        self,
        rng: random.Random,
        constants: literals.Constants,
        arguments: dict[str, Recipe],
        pool: list[Recipe],
        objects: list[Recipe],
    ) -> None:
        self._rng = rng
        self._constants = constants
        self._variations = Variations(rng, constants, [])
        self._arguments = arguments
        self._objects = objects
        self._pool_by_type: dict[object, list[Recipe]] = {}
        for value in pool:
            self._pool_by_type.setdefault(type_of(value), []).append(value)

    def steps_for(self, possible: PossibleStep) -> Iterator[Step]:
        if not possible.values:
            yield Step(json.dumps([possible.template, []]), possible.only_reads)
            return
        calls_result = possible.template.startswith("result") and "." not in possible.template.partition("(")[0]
        for _ in range(_DRAWS_FOR_RETURNED_CODE if calls_result else _DRAWS_FOR_A_STEP):
            values = [self._value_for(field) for field in possible.values]
            if len(json.dumps(values)) < _LONGEST_VALUE:
                yield Step(json.dumps([possible.template, values]), only_reads=False)

    def _value_for(self, field: Field) -> Recipe:
        rng, shape = self._rng, field.shape
        if shape.kind is Kind.UNKNOWN and shape.values:
            return self._varied(shape.values[0])
        alike = [recipe for recipe in self._objects if _class_of(recipe) == shape.name]
        if alike and (rng.random() < 0.7 or not shape.can_be_made):
            return rng.choice(alike)
        if field.name in self._arguments and rng.random() < 0.7:
            return self._perhaps_varied(self._arguments[field.name])
        if shape.can_be_made and shape.kind is not Kind.ANY:
            return self._value_of_shape(field)
        if type(field.default) in (bool, int, float, str):
            return self._varied(field.default)
        if self._pool_by_type and rng.random() < 0.8:
            return self._perhaps_varied(rng.choice(rng.choice(list(self._pool_by_type.values()))))
        return rng.choice(_PLAIN_VALUES)

    def _value_of_shape(self, field: Field) -> Recipe:
        rng = self._rng
        kinds = {part.kind for part in (field.shape, *field.shape.options)} - {Kind.INSTANCE, Kind.CHOICE}
        fitting = [value for values in self._pool_by_type.values() for value in values if type_of(value).kind in kinds]
        fitting = [value for value in fitting if shapes.admits(field.shape, value)]
        if fitting and rng.random() < 0.5:
            return self._perhaps_varied(rng.choice(fitting))
        required = [Field(field.name, field.shape)]
        if rng.random() < 0.2 and (edges := edge_cases.draw(required, self._constants, 4, str(rng.random()))):
            return rng.choice(edges)[0][1]
        return Sampler(rng, Growth.LENGTHS, _SMALL_SIZE, vary=True).arguments(required)[0][1]

    def _perhaps_varied(self, value: Recipe) -> Recipe:
        return value if self._rng.random() < 0.5 else self._varied(value)

    def _varied(self, value: Recipe) -> Recipe:
        return self._variations.of([["", value]])[0][1]


def _class_of(recipe: Recipe) -> str | None:
    tag = recipes.tag_of(recipe)
    if tag == "fixed":
        return _class_of(recipe[tag])
    return str(recipe[tag]) if tag in ("new", "object") else None

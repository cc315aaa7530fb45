"""Combines what is known of each parameter: its annotation, its default and the examples."""

import json
from dataclasses import dataclass
from functools import lru_cache

from msgspec import UNSET
from msgspec.structs import replace

from skyd_daemon.judge.worker.inputs import recipes, shapes
from skyd_daemon.judge.worker.inputs.infer import completed, infer
from skyd_daemon.judge.worker.inputs.recipes import Arguments
from skyd_daemon.judge.worker.inputs.shapes import Field, Kind, Shape
from skyd_daemon.judge.worker_api import InputSpace
from skyd_daemon.runner.wire import SITE

_LONGEST_SMALL_EXAMPLE = 2000


@dataclass(frozen=True)
class Parameters:
    """Three views of a function's parameters, and its examples."""

    declared: list[Field]
    """Every parameter, as it is annotated."""
    allowed: list[Field]
    """Those that can be drawn, each with the widest shape that is known to be allowed."""
    typical: list[Field]
    """The same ones, each with the shape of its examples where they show it fully."""
    lacking: list[str]
    """The required parameters that cannot be drawn."""
    arrays: list[str]
    """The NumPy arrays of which no example shows the dimensions."""
    examples: list[Arguments]
    is_annotated: bool
    """Whether drawn inputs owe more to the annotations than to the examples."""

    @property
    def small_examples(self) -> list[Arguments]:
        """Those that are cheap enough to vary many times."""
        return [example for example in self.examples if len(json.dumps(example)) < _LONGEST_SMALL_EXAMPLE]

    def admit(self, arguments: Arguments) -> bool:
        """Return whether the annotations allow an input."""
        given = dict(arguments)
        if SITE in given and recipes.tag_of(given[SITE]) != "site":
            return False
        for field in self.allowed:
            value = given.get(field.name)
            if field.shape.is_matrix and isinstance(value, dict) and value.get("array") == []:
                return False  # with no rows, it would have only one dimension
        return shapes.admits(Shape(Kind.INSTANCE, fields=tuple(self.declared)), {"with": arguments})


@lru_cache(maxsize=8)
def parameters_of(space: InputSpace) -> Parameters:
    examples = [json.loads(example.recipe) for example in space.examples]
    declared = shapes.read_parameters(space.parameters)
    # A made-up input needs a test only if all the examples do. Otherwise those that do are only varied.
    models = [example for example in examples if SITE not in dict(example)]
    if examples and not models:
        models = examples
        sites = {json.dumps(site): site for site in (dict(example)[SITE] for example in examples)}
        declared = [Field(SITE, Shape(Kind.CHOICE, values=tuple(sites.values()))), *declared]
    allowed, typical, lacking, arrays = [], [], [], []
    for field in declared:
        values = [value for example in models for name, value in example if name == field.name]
        seen = infer(values)
        shape = completed(field.shape, seen)
        if shape.container == "array" and not values:
            arrays.append(field.name)
            if field.name in space.matrices:
                shape = replace(shape, item=Shape(Kind.ITEMS, item=shape.item))
        if not shape.can_be_made and field.default not in (UNSET, None):
            shape = replace(infer([field.default]), values=())

        if shape.can_be_made:
            # Examples that hold only an empty list, say, do not show what its items are like.
            examples_show_all = shapes.ANY not in seen.walk()
            allowed.append(replace(field, shape=shape))
            typical.append(replace(field, shape=seen if examples_show_all else shape))
        elif values:
            as_seen = replace(field, shape=Shape(Kind.CHOICE, values=tuple(values)))
            allowed.append(as_seen)
            typical.append(as_seen)
        elif not field.optional:
            lacking.append(field.name)

    if typical and typical[0].name == SITE:  # a batch is timed more quickly and more evenly at one site
        typical[0] = replace(typical[0], shape=Shape(Kind.CHOICE, values=typical[0].shape.values[:1]))

    has_annotation = any(field.shape.can_be_made and field.shape.kind is not Kind.INSTANCE for field in declared)
    return Parameters(declared, allowed, typical, lacking, arrays, examples, has_annotation or not examples)

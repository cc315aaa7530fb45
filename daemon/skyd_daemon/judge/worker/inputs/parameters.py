"""What is known of each parameter, from its annotation, its default and the examples."""

import json
from dataclasses import dataclass
from functools import lru_cache

from msgspec import UNSET
from msgspec.structs import replace

from skyd_daemon.judge.worker.inputs import shapes
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe, Shape
from skyd_daemon.judge.worker_api import InputSpace


@dataclass(frozen=True)
class Parameters:
    """Each parameter's shape as `declared`, as wide as that `allowed`, and as is `typical` of the examples.

    `arrays` names those that are NumPy arrays of which no example shows the dimensions.
    """

    declared: list[Field]
    allowed: list[Field]
    typical: list[Field]
    lacking: list[str]
    examples: list[Recipe]
    annotated: bool
    arrays: list[str]

    def admit(self, arguments: Recipe) -> bool:
        """Whether no annotation rules this input out. A matrix without rows would have one dimension only."""
        given = dict(arguments)
        matrices = (e.name for e in self.allowed if e.shape.container == "array" and e.shape.inner.kind == "items")
        if any(isinstance(each := given.get(name), dict) and each.get("array") == [] for name in matrices):
            return False
        return shapes.admits(Shape("instance", fields=tuple(self.declared)), {"with": arguments})


@lru_cache(maxsize=8)
def parameters(space: InputSpace) -> Parameters:
    examples = [json.loads(each.recipe) for each in space.examples]
    allowed, typical, lacking, arrays = [], [], [], []
    declared = shapes.read_parameters(space.parameters)
    for field in declared:
        values = [value for example in examples for name, value in example if name == field.name]
        seen = shapes.infer(values)
        shape = shapes.completed(field.shape, seen)
        if shape.container == "array" and not values:
            arrays.append(field.name)
            shape = replace(shape, item=Shape("items", item=shape.item)) if field.name in space.matrices else shape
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
    return Parameters(declared, allowed, typical, lacking, examples, annotated or not examples, arrays)

"""The job that describes the function under test: the shapes of its parameters, and the helpers that it uses."""

import contextlib
import inspect
import json
from collections.abc import Iterator
from typing import Any

from ..effects.reach import wrapped_by
from ..messages.calls import Describe, Description
from ..user_code import in_project
from . import shapes
from .load import LoadedFunction


def describe(target: LoadedFunction, job: Describe) -> Iterator[Description]:
    scope = vars(target.module)
    parameters = shapes.parameters_of(target.function, target.signature, scope)
    declared = inspect.getattr_static(target.owner, target.name)
    takes_self = inspect.isclass(target.owner) and not isinstance(declared, (staticmethod, classmethod))
    if takes_self and parameters:
        parameters[0]["shape"] = shapes.shape_of_self(target.owner, target.name, scope)
        parameters[0]["role"] = target.accessor or "self"
    yield Description(json.dumps(parameters), list(_helper_sources(target, job.uses)), target.assumptions)


def _helper_sources(target: LoadedFunction, uses: list[str]) -> Iterator[str]:
    """Yield the source of the functions and classes that the function takes from the project's other modules."""
    for dotted_name in uses:
        name, _, attribute = dotted_name.partition(".")
        value: Any = vars(target.module).get(name)
        if inspect.ismodule(value):
            value = vars(value).get(attribute)
        elif attribute:
            continue
        if not (inspect.isclass(value) or inspect.isfunction(value) or wrapped_by(value)):
            continue  # asking it for an attribute might run its `__getattr__`
        with contextlib.suppress(TypeError, OSError):  # it has no source
            file = inspect.getfile(value if inspect.isclass(value) else inspect.unwrap(value))
            if file != target.module.__file__ and in_project(file, target.root):
                yield inspect.getsource(value)

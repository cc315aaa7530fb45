"""Notes the calls of a callback among the arguments. An example's may do nothing, where the real one does."""

import dis
import functools
import inspect
import itertools
import types
from collections.abc import Callable
from typing import Any

from ..values.trees import Writer

_DEFERRING = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def is_procedure(value: Any) -> bool:
    """Whether it only ever returns None, and so is called for its effects. How often a key is asked for may change."""
    if type(value) is not types.FunctionType or value.__code__.co_flags & _DEFERRING:
        return False
    steps = list(dis.get_instructions(value))
    for before, step in itertools.pairwise([steps[0], *steps]):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return False
        if step.opname == "RETURN_VALUE" and (step.is_jump_target or not _loads_none(before)):
            return False
    return True


def _loads_none(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_CONST" and step.argval is None


def noting(name: str, callback: Callable[..., None], calls: list[Any]) -> Callable[..., None]:
    """`calls` gains the tree of each call's arguments, after the `name`."""

    @functools.wraps(callback)
    def noted(*arguments: Any, **options: Any) -> None:
        calls.append(Writer(0).top([name, *arguments, *options.items()]))
        callback(*arguments, **options)

    return noted

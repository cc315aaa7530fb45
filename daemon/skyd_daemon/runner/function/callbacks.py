"""Records how a function calls the callbacks among its arguments.

The callback in an example may do nothing, where the one in real use does something. So the calls themselves are
compared, and not only what comes of them.
"""

import dis
import functools
import inspect
import itertools
import types
from collections.abc import Callable
from typing import Any

from ..values.trees import Writer

_GENERATOR_OR_COROUTINE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def is_procedure(value: Any) -> bool:
    """Whether this is a function that only ever returns None, and so must be called for its effects.

    Only such callbacks are recorded. A rewrite may rightly change how often it calls any other, such as a sort key.
    """
    if type(value) is not types.FunctionType or value.__code__.co_flags & _GENERATOR_OR_COROUTINE:
        return False
    steps = list(dis.get_instructions(value))
    for previous, step in itertools.pairwise([steps[0], *steps]):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return False
        # A jump may bring another value than the one that the previous step loads.
        if step.opname == "RETURN_VALUE" and (step.is_jump_target or not _loads_none(previous)):
            return False
    return True


def _loads_none(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_CONST" and step.argval is None


def noting(name: str, callback: Callable[..., None], calls: list[Any]) -> Callable[..., None]:
    """Wrap a callback, so that each call of it appends to `calls` a tree of `name` and the arguments."""

    @functools.wraps(callback)
    def noted(*arguments: Any, **options: Any) -> None:
        calls.append(Writer(0).top([name, *arguments, *options.items()]))
        callback(*arguments, **options)

    return noted

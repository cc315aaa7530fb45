"""Runs `--call` expressions and doctests, and catches the arguments with which they call the target."""

import contextlib
import functools
import inspect
import json
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any

from ..values.introspection import shown
from ..values.recipes import recipe_of, with_sharing
from ..wire import Message
from .load import LoadedFunction, explain

_MOST_CALLS = 40
_LARGEST_INPUT_BYTES = 2_000_000


class _Enough(BaseException):
    """Ends an example early. Not an `Exception`, so that the example's own handlers let it pass."""


class _TooLarge(BaseException):
    """An input that would pass through the daemon, which all searches share."""


def record(target: LoadedFunction, example: Message) -> Iterator[Message]:
    """Yield the inputs that an example makes, then the error that stopped it if there were none.

    With `once`, it ends at its first call, which may be slow. A doctest runs on, since later lines may need it to.
    """
    inputs: list[list[str]] = []

    def catch(arguments: dict[str, Any]) -> None:
        if _pickled_bytes(arguments) > _LARGEST_INPUT_BYTES:  # which takes a moment, where a recipe would take minutes
            raise _TooLarge
        recipes = []
        for name, value in arguments.items():
            try:
                recipes.append([name, recipe_of(value)])
            except Exception:  # noqa: BLE001 - pickle raises whatever the value does
                source = [example["statements"], len(inputs), name]
                recipes.append([name, {"replay": source, "shown": shown(value)}])
        forms = list(map(json.dumps, with_sharing(arguments, recipes)))
        if max(map(len, forms)) > _LARGEST_INPUT_BYTES:
            raise _TooLarge
        inputs.append(forms)
        if example["once"] or len(inputs) == _MOST_CALLS:
            raise _Enough

    random.seed(0)
    try:
        error = _run(target, example["statements"], catch)
    except _TooLarge:
        error = (
            f"its arguments are over the limit of {_LARGEST_INPUT_BYTES // 10**6} MB; skyd grows a small example itself"
        )
    yield from ({"recipe": recipe} for forms in inputs for recipe in forms)
    if not inputs:
        yield {"error": error or f"it does not call {target.name}"}


def _pickled_bytes(arguments: dict[str, Any]) -> int:
    try:
        return len(pickle.dumps(arguments))
    except Exception:  # noqa: BLE001 - pickle raises whatever the value does
        return 0


def replay(target: LoadedFunction, statements: list[str], number: int, parameter: str) -> Any:
    """Get an argument that has no recipe, such as a lambda, by running its example again."""
    calls = []

    def catch(arguments: dict[str, Any]) -> None:
        calls.append(arguments)
        if len(calls) > number:
            raise _Enough

    _run(target, statements, catch)
    return calls[number][parameter]


def _run(target: LoadedFunction, statements: list[str], catch: Callable[[dict[str, Any]], None]) -> str | None:
    """Run every statement, as doctest does even after one raises, and return the first error."""
    first_error = None
    with _intercepted(target, catch), contextlib.suppress(_Enough):
        namespace = dict(vars(target.module))
        for statement in statements:
            try:
                exec(statement, namespace)
            except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
                first_error = first_error or explain(error, target.root)
    return first_error


@contextlib.contextmanager
def _intercepted(target: LoadedFunction, catch: Callable[[dict[str, Any]], None]) -> Iterator[None]:
    inside = False

    def interceptor(*args: Any, **kwargs: Any) -> Any:
        nonlocal inside
        if inside:
            return target.function(*args, **kwargs)
        arguments = dict(target.signature.bind(*args, **kwargs).arguments)
        inside = True
        try:
            catch(arguments)
            return target.function(*args, **kwargs)
        finally:
            inside = False

    real = inspect.getattr_static(target.owner, target.name)
    stand_in: Any = interceptor
    if isinstance(real, (staticmethod, classmethod)):
        stand_in = staticmethod(interceptor)
    elif isinstance(real, property):
        stand_in = real.getter(interceptor)
    elif isinstance(real, functools.cached_property):
        stand_in = property(interceptor)
    setattr(target.owner, target.name, stand_in)
    try:
        yield
    finally:
        setattr(target.owner, target.name, real)

"""Runs examples, such as `--call` expressions and doctests, and records the arguments that they give the function."""

import contextlib
import functools
import inspect
import json
import linecache
import pickle
import random
import types
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import explain
from ..messages.calls import ExampleInput, RecordExamples
from ..messages.tests import RecordSite
from ..values import constructors
from ..values.formats import Pairs, Recipe
from ..values.introspection import shown
from ..values.recipes import build, recipe_of, with_sharing
from ..values.trees import IteratorContents, Writer
from ..wire import has_node
from .limits import hard_limit
from .load import LoadedFunction

_MOST_CALLS = 40
_MOST_GENERATOR_ITEMS = 2000
_GENERATOR_SECONDS = 1
# Every input passes through the daemon, which all searches share.
_LARGEST_INPUT_MEGABYTES = 2
_LARGEST_INPUT_BYTES = _LARGEST_INPUT_MEGABYTES * 10**6

_OnCall = Callable[[dict[str, Any]], None]
"""Is given the arguments of a call, by name, before the call is made."""


class _StopExample(BaseException):
    """Ends an example early. It is not an `Exception`, so that the example's own handlers let it pass."""


class _InputTooLarge(BaseException):
    """Ends an example whose arguments are over the size limit."""


def record_examples(target: LoadedFunction, job: RecordExamples) -> Iterator[ExampleInput]:
    for statements in job.examples:
        yield from _record(target, statements, job.first_call_only)


def _record(target: LoadedFunction, statements: list[str], first_call_only: bool) -> list[ExampleInput]:
    """Return the inputs that one example makes, or else the reason why it makes none.

    With `first_call_only`, the call itself is not made, since it may be slow. A doctest's later lines may need it.
    """
    recipes: list[str] = []
    call_count = 0

    def record_call(arguments: dict[str, Any]) -> None:
        nonlocal call_count
        recipes.extend(_recipes_of_call(arguments, statements, call_count))
        call_count += 1
        if first_call_only or call_count == _MOST_CALLS:
            raise _StopExample

    random.seed(0)
    try:
        error = _run(target, statements, record_call)
        reason = ExampleInput(error=error or f"it does not call {target.name}")
    except _InputTooLarge:
        error = f"its arguments are over the limit of {_LARGEST_INPUT_MEGABYTES} MB; skyd grows a small example itself"
        reason = ExampleInput(error=error, is_too_large=True)
    if not recipes:
        return [reason]
    return [ExampleInput(recipe) for recipe in recipes]


def _recipes_of_call(arguments: dict[str, Any], statements: list[str], call_number: int) -> list[str]:
    """Return the recipes for one call. There are several if its arguments share an object."""
    # Pickling a huge value takes a moment, where writing its recipe would take minutes.
    if _pickled_size(arguments) > _LARGEST_INPUT_BYTES:
        raise _InputTooLarge
    pairs: Pairs = []
    for name, value in arguments.items():
        try:
            pairs.append([name, _faithful_recipe_of(value)])
        except Exception:  # noqa: BLE001 - pickle raises whatever the value does
            pairs.append([name, {"replay": [statements, call_number, name], "shown": shown(value)}])
    recipes = [json.dumps(variant) for variant in with_sharing(arguments, pairs)]
    if any(len(recipe) > _LARGEST_INPUT_BYTES for recipe in recipes):
        raise _InputTooLarge
    return recipes


def _faithful_recipe_of(value: Any) -> Recipe:
    """Raises an exception unless the recipe gives the value again. A constructor's arguments may have missed some."""
    recipe = recipe_of(value)
    text = json.dumps([["", recipe]])
    if constructors.is_within_change() and has_node(text, "new", "pickle"):
        rebuilt = build(text, replay=lambda *_: None, live={})[""]
        if Writer(0).top(rebuilt) != Writer(0).top(value):
            raise constructors.NeedsItsOwnTree
    return recipe


def _pickled_size(arguments: dict[str, Any]) -> int:
    try:
        return len(pickle.dumps(arguments))
    except Exception:  # noqa: BLE001 - pickle raises whatever the value does
        return 0


def replay(target: LoadedFunction, statements: list[str], call_number: int, parameter: str) -> Any:
    """Return an argument that has no recipe, such as a lambda, by running its example again."""
    calls = []

    def keep_call(arguments: dict[str, Any]) -> None:
        calls.append(arguments)
        if len(calls) > call_number:
            raise _StopExample

    _run(target, statements, keep_call)
    return calls[call_number][parameter]


def _run(target: LoadedFunction, statements: list[str], on_call: _OnCall) -> str | None:
    """Run every statement, even after one has raised, as doctest does. Return the first error."""
    first_error = None
    with _intercepted(target, on_call), contextlib.suppress(_StopExample):
        namespace = dict(vars(target.module))
        for statement in statements:
            try:
                exec(_compiled(statement), namespace)
            except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
                first_error = first_error or explain(error, target.root)
    return first_error


def _compiled(statement: str) -> types.CodeType:
    """Its text is kept where the source of a lambda is looked for."""
    name = f"<example {zlib.crc32(statement.encode(errors='replace'))}>"
    linecache.cache[name] = (len(statement), None, f"{statement}\n".splitlines(keepends=True), name)
    return compile(statement, name, "exec", dont_inherit=True)


@contextlib.contextmanager
def _intercepted(target: LoadedFunction, on_call: _OnCall) -> Iterator[None]:
    """Within this block, tell `on_call` of each call of the function, other than its recursive ones."""
    is_in_call = False

    def interceptor(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_in_call
        if is_in_call:
            return target.function(*args, **kwargs)
        arguments = dict(target.signature.bind(*args, **kwargs).arguments)
        is_in_call = True
        try:
            on_call(arguments)
            return target.function(*args, **kwargs)
        finally:
            is_in_call = False

    declared = inspect.getattr_static(target.owner, target.name)
    stand_in: Any = interceptor
    if isinstance(declared, (staticmethod, classmethod)):
        stand_in = staticmethod(interceptor)  # `target.function` is already bound to its class
    elif isinstance(declared, property):
        stand_in = getattr(declared, target.accessor)(interceptor)
    elif isinstance(declared, functools.cached_property):
        stand_in = property(interceptor)
    setattr(target.owner, target.name, stand_in)
    try:
        yield
    finally:
        setattr(target.owner, target.name, declared)


def record_site(target: LoadedFunction, _job: RecordSite) -> Iterator[ExampleInput]:
    """A generator can be read only once and cannot be varied. In this fork it can be read out, and become a list."""
    site = target.site
    assert site
    yield ExampleInput(json.dumps(site.pairs))
    pairs = dict(site.pairs)
    for name in pairs:
        if type(site.values.get(name)) is types.GeneratorType:
            with hard_limit(_GENERATOR_SECONDS):
                contents = IteratorContents(site.values[name], _MOST_GENERATOR_ITEMS)
            items = site.recipe_of_data(contents.items)
            if items is not None and not contents.error and len(contents.items) < _MOST_GENERATOR_ITEMS:
                pairs[name] = {"iter": items}
                yield ExampleInput(json.dumps(list(pairs.items())))

"""Measures what a module holds on to, wherever it hides it, so that a cache across calls shows."""

import gc
import itertools
import sys
import types
from typing import Any

from .loading import Target

_MOST_OBJECTS = 20_000

SETTLING = 24
"""So much growth means nothing: Python makes some parts of functions and classes only when they are first used."""


def hoard(target: Target) -> int:
    """A number that grows as a cache fills: in a global, closure, class or default, or on another module."""
    theirs = {id(vars(each)) for each in list(sys.modules.values()) if isinstance(each, types.ModuleType)}
    waiting: list[Any] = [value for name, value in reversed(vars(target.module).items()) if not name.startswith("__")]
    seen, total = set(), 0
    for each in itertools.islice(waiting, _MOST_OBJECTS):  # the list grows meanwhile
        if id(each) in seen or id(each) in theirs or isinstance(each, types.ModuleType):
            continue
        seen.add(id(each))
        if not isinstance(each, (type, types.FunctionType)) or each.__module__ == target.module.__name__:
            held = gc.get_referents(each)
            total += len(held)
            waiting += [inner for inner in held[:200] if type(inner) not in (int, float, str)]
    return total + 2 * SETTLING * sum(len(vars(each)) for each in target.neighbours)

"""Sums up how a call ended, without running any code of the values, so that it is safe to do within a running test."""

import itertools
import types
from collections.abc import Callable
from typing import Any

from ..function.definitions import nested_code
from ..wire import LAZY_GIST
from .frameworks import own_attributes
from .introspection import is_lazy
from .trees import IteratorContents

_DEEPEST = 3
_MOST_ITEMS = 12
_LONGEST_TEXT = 100
_LARGEST_INT = 1 << 63
_DATA_TYPES = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset)


def gist_of(result: Any, error: BaseException | None) -> str:
    """Two calls that did the same have the same gist. Two that did not most likely have another."""
    if error is None and type(result) is IteratorContents:
        error = result.error
    if error is not None:
        return f"raises {type(error).__name__}"
    return _gist(result, _DEEPEST)


def gist_of_globals(function: Any, is_own_class: Callable[[type], bool]) -> str:
    """Sum up the globals that a function names, which a test may have filled or replaced."""
    code = getattr(function, "__code__", None)
    if not isinstance(code, types.CodeType):
        return ""
    names = {name for part in (code, *nested_code(code)) for name in part.co_names}
    parts = []
    for name in sorted(names & function.__globals__.keys()):
        value = function.__globals__[name]
        kind: type = type(value)
        if kind is types.FunctionType:
            parts.append(value.__qualname__)
        elif kind in _DATA_TYPES or is_own_class(kind):
            parts.append(_gist(value, _DEEPEST))
    return " ".join(parts)


def _gist(value: Any, depth: int) -> str:
    kind = type(value)
    if kind in (type(None), bool, float) or (kind is int and abs(value) < _LARGEST_INT):
        return repr(value)
    if kind in (str, bytes):
        return ascii(value[:_LONGEST_TEXT])
    if kind in (IteratorContents, types.AsyncGeneratorType) or (hasattr(kind, "__next__") and is_lazy(value)):
        return LAZY_GIST
    if depth == 0:
        return kind.__name__
    if kind in (list, tuple):
        parts, length = value[:_MOST_ITEMS], len(value)
    elif kind is dict:
        parts, length = list(itertools.islice(value.items(), _MOST_ITEMS)), len(value)
    elif kind in (set, frozenset):
        parts, length = [], len(value)
    else:
        parts = list(itertools.islice(own_attributes(value).values(), _MOST_ITEMS))
        length = len(parts)
    return f"{kind.__name__}[{length}]({', '.join(_gist(part, depth - 1) for part in parts)})"

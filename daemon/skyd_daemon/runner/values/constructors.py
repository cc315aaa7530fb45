"""Finds the constructor's arguments from which an object can be made again.

Within a larger change, the two trees may keep other things inside an object, so a copy of its attributes would fit only
one of them. And private attributes that were varied would give a state that no caller can bring about. So such an
object is written as a call of its constructor wherever its attributes, or its text, show the arguments.
"""

import contextlib
import functools
import inspect
import types
from typing import Any

from ..change.tree import is_private
from ..effects.reach import Project
from ..function.annotations import signature_of
from ..messages.loading import LoadFunction
from .introspection import attributes_of, is_importable

_MISSING = object()
_request: LoadFunction | None = None


class NeedsItsOwnTree(Exception):
    """Only the code that made an object can make one like it in the other tree."""


def prefer(request: LoadFunction) -> None:
    """Call this before any recipe is written for the request's function."""
    global _request
    _request = request


def is_within_change() -> bool:
    return _request is not None and _request.side is not None


def is_blank(value: Any) -> bool:
    """Whether this is the `self` of the `__init__` under test, which has not yet run."""
    if _request is None or not _request.name.endswith(".__init__"):
        return False
    class_name = _request.name.split(".")[-2]
    return any(base.__name__ == class_name for base in type(value).__mro__) and not attributes_of(value)


def has_private_state(value: Any) -> bool:
    """Whether it is an object of the project's, within a larger change, that has private attributes."""
    kind: type = type(value)
    return _is_watched(kind) and any(map(is_private, attributes_of(value)))


def arguments_for(value: Any) -> dict[str, Any] | None:
    """Return None if a copy of its attributes will do. Raises `NeedsItsOwnTree` if neither will."""
    kind: type = type(value)
    if not _is_watched(kind) or isinstance(value, tuple):
        return None
    assert _request
    assert _request.side
    has_changed = any(base.__name__ in _request.side.layouts.classes for base in kind.__mro__)
    if not (has_changed or has_private_state(value)):
        return None
    with contextlib.suppress(Exception):  # its signature and its `__str__` are the user's code
        arguments, is_whole = _arguments_in(value)
        if is_whole or has_changed:
            return arguments
    if has_changed:
        raise NeedsItsOwnTree
    return None


@functools.cache
def _is_watched(kind: type) -> bool:
    if _request is None or _request.side is None or issubclass(kind, type):
        return False
    return Project(_request.root).has_class(kind) and is_importable(kind)


def _arguments_in(value: Any) -> tuple[dict[str, Any], bool]:
    """Return them, and whether they account for all that it holds. Raises `LookupError` if some cannot be found."""
    attributes = {name.lstrip("_"): part for name, part in attributes_of(value).items()}
    arguments = {}
    is_from_text = False
    for number, parameter in enumerate(signature_of(type(value)).parameters.values()):
        found = attributes.pop(parameter.name, _MISSING)
        if number == 0 and type(found) is not str and _is_parsed_from_text(type(value), parameter):
            found, is_from_text = str(value), True
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if found is _MISSING and parameter.default is parameter.empty:
            raise LookupError(parameter.name)
        if found is not _MISSING and found is not parameter.default:
            arguments[parameter.name] = found
    if isinstance(value, (list, dict, set)) and value:
        raise LookupError("its items")
    return arguments, is_from_text or not attributes


def _is_parsed_from_text(kind: type, parameter: inspect.Parameter) -> bool:
    hint = parameter.annotation
    options = [option.strip() for option in str(hint).split("|")]
    takes_text = hint is str or "str" in options or type(parameter.default) is str
    return takes_text and type(kind.__str__) is types.FunctionType

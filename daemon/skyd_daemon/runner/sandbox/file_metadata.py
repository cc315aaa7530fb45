"""Lets code that sets the modes and times of its files go on where the sandbox refuses that.

Landlock cannot allow these calls in one folder alone, so under it they are refused everywhere.
"""

import os

TYPE_CHECKING = False  # a timed command imports this, and `typing` takes 10 ms
if TYPE_CHECKING:
    from collections.abc import Callable

SETTERS = {"chmod": "mode", "fchmod": "mode", "utime": "times"}
"""The functions of `os`, each with the name of its second parameter."""


def ignore_refusals() -> None:
    for name in SETTERS:
        setattr(os, name, _ignoring_refusal(getattr(os, name)))


def _ignoring_refusal(real: "Callable[..., None]") -> "Callable[..., None]":
    def set_metadata(*arguments: object, **options: object) -> None:
        try:
            real(*arguments, **options)
        except PermissionError:
            return

    return set_metadata

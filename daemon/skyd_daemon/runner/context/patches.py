"""Finds what has been patched in the parts of the standard library that skyd's own code uses.

A test may have put a mock in the place of `open` or `os.path.exists`. The function must meet that mock, but the code
that watches the function must not.
"""

import contextlib
import importlib
import logging
import pathlib
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

_MODULES = (
    *("ast", "builtins", "gc", "hashlib", "importlib", "inspect", "io", "json", "os", "os.path", "pickle", "random"),
    *("select", "shutil", "signal", "socket", "stat", "subprocess", "tempfile", "time", "warnings"),
)
_CLASSES = (pathlib.Path, logging.Logger, subprocess.Popen, threading.Thread)
_MISSING = object()

_Values = list[tuple[Any, str, Any]]
"""For each of some attributes: its module or class, its name and its value."""


class Baseline:
    """The functions and classes that those parts hold now."""

    def __init__(self, *more_owners: Any) -> None:
        owners = [*map(importlib.import_module, _MODULES), *_CLASSES, *more_owners]
        self._values: _Values = [
            (owner, name, value)
            for owner in owners
            for name, value in vars(owner).items()
            if (callable(value) and not name.startswith("_")) or name in ("__import__", "__getitem__")
        ]

    def patches(self) -> "Patches":
        """Return those that have been replaced since."""
        return Patches([entry for entry in self._values if entry[0].__dict__.get(entry[1], _MISSING) is not entry[2]])


class Patches:
    """Some attributes that have been replaced. `originals` has their earlier values."""

    def __init__(self, originals: _Values) -> None:
        self._originals = originals
        self._replacements = _current_values(originals)

    def __bool__(self) -> bool:
        return bool(self._originals)

    @property
    def replacements(self) -> dict[str, Any]:
        """What has been put in place, by the full name of each attribute."""
        return {f"{owner.__name__}.{name}": value for owner, name, value in self._replacements}

    def remove(self) -> None:
        _set_all(self._originals)

    def removed(self) -> contextlib.AbstractContextManager[None]:
        return _with_values(self._originals)

    def applied(self) -> contextlib.AbstractContextManager[None]:
        return _with_values(self._replacements)


@contextlib.contextmanager
def _with_values(values: _Values) -> Iterator[None]:
    earlier = _current_values(values)
    _set_all(values)
    try:
        yield
    finally:
        _set_all(earlier)


def _current_values(values: _Values) -> _Values:
    return [(owner, name, owner.__dict__.get(name, _MISSING)) for owner, name, _ in values]


def _set_all(values: _Values, setattr: Any = setattr, delattr: Any = delattr) -> None:
    for owner, name, value in values:
        if value is not _MISSING:
            setattr(owner, name, value)
        elif name in owner.__dict__:
            delattr(owner, name)

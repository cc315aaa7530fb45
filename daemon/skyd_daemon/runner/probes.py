"""What the probed code (see `branches`) calls as it runs."""

import builtins
import contextlib
import itertools
import math
import mmap
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from .branches import PROBE
from .effects.access import denial
from .loading import Target
from .recipes import shown

_LARGEST = 1e300


class Fault:
    """Makes the calls of one callee fail, to run a handler that no input can reach.

    `spec` has the callee's last name, the source of the exception's class, and whether it fails on all arguments.
    If not, it fails on about half of them, and on the same half in both versions.
    """

    def __init__(self, spec: list[Any] | None, scope: dict[str, Any]) -> None:
        given: list[Any] = spec or [None, "", False]
        self.callee, self._exception, self._is_always = given
        self._scope = scope
        self._struck = mmap.mmap(-1, 1) if spec else None

    @property
    def has_struck(self) -> bool:
        return bool(self._struck and self._struck[0])

    def around(self, function: Any) -> Any:
        def failing(*arguments: Any, **options: Any) -> Any:
            if not self._is_always and zlib.crc32(ascii(shown(arguments)).encode()) % 2:
                return function(*arguments, **options)
            assert self._struck
            self._struck[0] = 1
            raise self._error()

        return failing

    def _error(self) -> BaseException:
        kind = eval(self._exception, dict(self._scope))
        try:
            error: BaseException = kind("a fault")
        except TypeError:
            error = kind.__new__(kind)
        return error


class Probe:
    """Features are marked in memory that forked workers share.

    A comparison's site has three features: less, equal and greater. `near` holds the closest that it came.
    `denial` is set when a handler catches an error that the sandbox caused.
    """

    def __init__(self, features: range) -> None:
        self.fault: Fault | None = None
        self.near: dict[int, tuple[float, Any, Any]] = {}
        self.denial: str | None = None
        self._features = features
        self._marks = mmap.mmap(-1, len(features))
        self._left: Any = None

    def clear(self) -> None:
        self._marks[:] = bytes(len(self._features))
        self.near, self.denial = {}, None

    @property
    def features(self) -> list[int]:
        """A negative one is marked from the end, as a negative index is."""
        marks = self._marks[:]
        return [feature for feature in self._features if marks[feature]]

    def passing(self, feature: int, value: Any) -> Any:
        self._marks[feature] = 1
        return value

    def caught(self, feature: int, _: None) -> None:
        self._marks[feature] = 1
        self.denial = self.denial or denial(sys.exc_info()[1])

    def test(self, feature: int, value: Any) -> bool:
        outcome = bool(value)
        self._marks[feature + outcome] = 1
        return outcome

    def callee(self, name: str, function: Any) -> Any:
        return self.fault.around(function) if self.fault and self.fault.callee == name else function

    def left(self, _: int, value: Any) -> Any:
        self._left = value
        return value

    def right(self, site: int, value: Any) -> Any:
        left, self._left = self._left, value
        if type(left) in (int, float) and type(value) in (int, float):
            self._marks[site + (left >= value) + (left > value)] = 1
            if abs(left) < _LARGEST > abs(value) and abs(left - value) < self.near.get(site, (math.inf,))[0]:
                self.near[site] = (abs(left - value), left, value)
        elif type(left) is type(value) is str:
            for feature in (site + 1,) if left == value else (site, site + 2):
                self._marks[feature] = 1
            if len(left) + len(value) < 200:
                self.near[site] = (len(left), left, value)
        return value

    def within(self, site: int, value: Any) -> Any:
        """Of a few items, the one that the left side is compared with is picked by the left side's own value."""
        left = self._left
        if type(value) in (tuple, list, set, frozenset, dict, str) and 0 < len(value) < 100:
            if type(value) is str:
                self.right(site, value)
            elif type(left) in (int, str):
                turn = left if type(left) is int else sum(map(ord, left[:20]))
                self.right(site, next(itertools.islice(value, turn % len(value), None)))
        return value


@contextlib.contextmanager
def installed(target: Target) -> Iterator[Probe]:
    """The probed code runs meanwhile. The probe stays within its reach, for a generator that has begun."""
    probe = Probe(target.features)
    setattr(builtins, PROBE, probe)
    real = [(function, function.__code__) for function, _ in target.probed]
    for function, code in target.probed:
        function.__code__ = code
    try:
        yield probe
    finally:
        for function, code in real:
            function.__code__ = code

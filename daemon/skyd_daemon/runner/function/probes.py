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

from ..effects.access import denial
from ..values.introspection import shown
from ..values.trees import Writer
from ..wire import FAULT, FORCE, Message
from .branches import PROBE
from .load import LoadedFunction

_LARGEST = 1e300


class Detour:
    """Takes a call where no input can, in the same way in both versions.

    A `fault` has a callee's last name, the source of the exception that it is to raise, and whether it does so on all
    arguments. If not, it does on about half of them. A `force` has the conditions that are to hold, each as its
    source and its outcome, and the variables to note in `locals` when the last of them is first met.
    """

    def __init__(self, circumstances: Message, scope: dict[str, Any]) -> None:
        self.callee, self._exception, self._is_always = circumstances.get(FAULT, (None, "", False))
        conditions, self._names = circumstances.get(FORCE, ([], []))
        self.locals: Any = None
        self._conditions: dict[str, bool] = dict(conditions)
        self._scope = scope
        self._taken = mmap.mmap(-1, 1) if self.callee or conditions else bytearray(1)

    @property
    def was_taken(self) -> bool:
        return bool(self._taken[0])

    def outcome(self, test: str, real: bool, variables: dict[str, Any]) -> bool:
        if self._conditions and test == list(self._conditions)[-1] and not self.was_taken:
            self._taken[0] = 1
            self.locals = Writer(0).top({name: variables[name] for name in self._names if name in variables})
        return self._conditions.get(test, real)

    def around(self, function: Any) -> Any:
        def failing(*arguments: Any, **options: Any) -> Any:
            if not self._is_always and zlib.crc32(ascii(shown(arguments)).encode()) % 2:
                return function(*arguments, **options)
            self._taken[0] = 1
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
        self.detour: Detour | None = None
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
        return self.detour.around(function) if self.detour and self.detour.callee == name else function

    def forced(self, test: str, outcome: bool) -> bool:
        return self.detour.outcome(test, outcome, sys._getframe(1).f_locals) if self.detour else outcome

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
def installed(target: LoadedFunction) -> Iterator[Probe]:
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

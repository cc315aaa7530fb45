"""Holds what the probed code calls as it runs, and swaps that code in. `branches.py` explains the idea."""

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

# Operands beyond these sizes give no hint. The difference of two larger numbers might not fit in a float.
_LARGEST_NUMBER = 1e300
_MOST_CHARACTERS = 200
_MOST_ITEMS = 100

_CHARACTERS_THAT_PICK_AN_ITEM = 20

# Where a comparison's features lie, from its first.
_LESS = 0
_EQUAL = 1
_GREATER = 2


class Detour:
    """Leads one call into a branch that no input reaches, in the same way in both versions.

    The call's `circumstances` may ask for either of two ways. With neither, a detour does nothing.

    - `FAULT` makes a function that the code calls raise an exception. It gives that function's last name, the source
      of the exception, and whether every call is to fail or only about half of them.
    - `FORCE` fixes the outcomes of some nested `if` statements. It gives the source and the outcome of each test, and
      the variables to record when the innermost one is first met.

    `scope` is where the exception's name is looked up.
    """

    def __init__(self, circumstances: Message, scope: dict[str, Any]) -> None:
        self.failing_callee, self._exception_source, self._always_fails = circumstances.get(FAULT, (None, "", False))
        conditions, self._recorded_variables = circumstances.get(FORCE, ([], []))
        self.locals: Any = None
        """The tree of the recorded variables. If the sandbox cuts a forced branch short, only this can be compared."""
        self._forced_outcomes: dict[str, bool] = dict(conditions)
        self._innermost_test = next(reversed(self._forced_outcomes), None)
        self._scope = scope
        # A forked worker may be the one to take it, so the flag is in shared memory. Ordinary calls are spared that.
        self._taken_flag = mmap.mmap(-1, 1) if self.failing_callee or conditions else bytearray(1)

    @property
    def was_taken(self) -> bool:
        """Whether the call met the fault, or the innermost forced condition."""
        return bool(self._taken_flag[0])

    def outcome(self, test: str, real_outcome: bool, variables: dict[str, Any]) -> bool:
        """Return the outcome that an `if` with this test is to have."""
        if test == self._innermost_test and not self.was_taken:
            self._taken_flag[0] = 1
            recorded = {name: variables[name] for name in self._recorded_variables if name in variables}
            self.locals = Writer(0).top(recorded)
        return self._forced_outcomes.get(test, real_outcome)

    def with_fault(self, function: Any) -> Any:
        """Wrap a function so that it raises the exception."""

        def failing(*arguments: Any, **options: Any) -> Any:
            if not self._always_fails and _is_spared(arguments):
                return function(*arguments, **options)
            self._taken_flag[0] = 1
            raise self._make_exception()

        return failing

    def _make_exception(self) -> BaseException:
        exception_class = eval(self._exception_source, dict(self._scope))
        try:
            exception: BaseException = exception_class("a fault")
        except TypeError:  # its constructor wants other arguments
            exception = exception_class.__new__(exception_class)
        return exception


def _is_spared(arguments: tuple[Any, ...]) -> bool:
    """Pick half of all calls. It goes by their arguments, since the two versions may call in different orders."""
    return zlib.crc32(ascii(shown(arguments)).encode()) % 2 == 1


class Probe:
    """Records the features that a call reaches. Its methods run in the code's inner loops, so they do very little."""

    def __init__(self, features: range) -> None:
        self.detour: Detour | None = None
        self.near: dict[int, tuple[float, Any, Any]] = {}
        """For each comparison, by its first feature: a distance, and the left and right operands that had it.

        For numbers, these are the two that came closest. For strings, they are the last two.
        """
        self.denial: str | None = None
        """What the sandbox refused, if a handler has caught an error that it caused."""
        self._all_features = features
        # One byte for each feature, in memory that forked workers share. A negative feature indexes from the end.
        self._marks = mmap.mmap(-1, len(features))
        self._left_operand: Any = None

    @property
    def features(self) -> list[int]:
        """The features that have been marked since the last `clear`."""
        marks = self._marks[:]
        return [feature for feature in self._all_features if marks[feature]]

    def clear(self) -> None:
        self._marks[:] = bytes(len(self._all_features))
        self.near = {}
        self.denial = None

    # The probed code calls the methods below. `instrumenter.py` names them in strings.

    def ran(self, feature: int, value: Any) -> Any:
        self._marks[feature] = 1
        return value

    def caught(self, feature: int, _: None) -> None:
        """Mark the entry to a handler, which might otherwise hide that the sandbox refused something."""
        self._marks[feature] = 1
        self.denial = self.denial or denial(sys.exc_info()[1])

    def condition(self, first_feature: int, value: Any) -> bool:
        """Mark the first feature if the value is false, and the next if it is true."""
        outcome = bool(value)
        self._marks[first_feature + outcome] = 1
        return outcome

    def callee(self, name: str, function: Any) -> Any:
        if self.detour and self.detour.failing_callee == name:
            return self.detour.with_fault(function)
        return function

    def forced(self, test: str, outcome: bool) -> bool:
        if self.detour:
            return self.detour.outcome(test, outcome, sys._getframe(1).f_locals)
        return outcome

    def left(self, _first_feature: int, value: Any) -> Any:
        self._left_operand = value
        return value

    def right(self, first_feature: int, right: Any) -> Any:
        """Mark how a comparison falls. Only built-in numbers and strings count, as comparing them runs no user code."""
        left = self._left_operand
        self._left_operand = right  # for the next link of a chain such as `a < b < c`
        if type(left) in (int, float) and type(right) in (int, float):
            if left > right:
                self._marks[first_feature + _GREATER] = 1
            elif left == right:
                self._marks[first_feature + _EQUAL] = 1
            else:
                self._marks[first_feature + _LESS] = 1
            if abs(left) < _LARGEST_NUMBER and abs(right) < _LARGEST_NUMBER:
                distance = abs(left - right)
                if distance < self.near.get(first_feature, (math.inf,))[0]:
                    self.near[first_feature] = (distance, left, right)
        elif type(left) is str and type(right) is str:
            if left == right:
                self._marks[first_feature + _EQUAL] = 1
            else:  # their order is of no interest, so it is not worth an input of its own
                self._marks[first_feature + _LESS] = 1
                self._marks[first_feature + _GREATER] = 1
            if len(left) + len(right) < _MOST_CHARACTERS:
                self.near[first_feature] = (len(left), left, right)
        return right

    def container(self, first_feature: int, container: Any) -> Any:
        """Treat `left in container` as a comparison of `left` with one item, or with the whole of a string.

        The value of `left` picks the item. So different inputs try different items, and each always tries the same.
        """
        if type(container) not in (tuple, list, set, frozenset, dict, str) or not 0 < len(container) < _MOST_ITEMS:
            return container
        left = self._left_operand
        if type(container) is str:
            self.right(first_feature, container)
        elif type(left) in (int, str):
            number = left if type(left) is int else sum(map(ord, left[:_CHARACTERS_THAT_PICK_AN_ITEM]))
            item = next(itertools.islice(container, number % len(container), None))
            self.right(first_feature, item)
        return container


@contextlib.contextmanager
def installed(target: LoadedFunction) -> Iterator[Probe]:
    """Run the probed code instead of the real code, within this block.

    The code is swapped inside each function object, so it also runs where a decorator or a table holds the function.
    The probe stays among the built-ins afterwards, because a generator that has started goes on with the probed code.
    """
    probe = Probe(target.features)
    setattr(builtins, PROBE, probe)
    real_codes = [(function, function.__code__) for function, _ in target.probed]
    for function, probed_code in target.probed:
        function.__code__ = probed_code
    try:
        yield probe
    finally:
        for function, real_code in real_codes:
            function.__code__ = real_code

"""The job that runs inputs through the probed code (see `branches`), and says how to get further."""

import builtins
import itertools
import math
import time
from collections.abc import Iterator
from typing import Any

from . import calling
from .branches import PROBE
from .calling import Call, Late
from .effects import Printed
from .loading import Target
from .trees import Writer
from .wire import Message

_DEPTH = 1000
_HINTS_FOR_A_SITE = 3
_LARGEST = 1e300


class _Probe:
    """A comparison's site has three features: less, equal and greater. `near` holds the closest that it came."""

    def __init__(self) -> None:
        self.features: set[int] = set()
        self.near: dict[int, tuple[float, Any, Any]] = {}
        self._left: Any = None

    def passing(self, feature: int, value: Any) -> Any:
        self.features.add(feature)
        return value

    def test(self, feature: int, value: Any) -> bool:
        outcome = bool(value)
        self.features.add(feature + outcome)
        return outcome

    def left(self, _: int, value: Any) -> Any:
        self._left = value
        return value

    def right(self, site: int, value: Any) -> Any:
        left, self._left = self._left, value
        if type(left) in (int, float) and type(value) in (int, float):
            self.features.add(site + (left >= value) + (left > value))
            if abs(left) < _LARGEST > abs(value) and abs(left - value) < self.near.get(site, (math.inf,))[0]:
                self.near[site] = (abs(left - value), left, value)
        elif type(left) is type(value) is str:
            self.features.update((site + 1,) if left == value else (site, site + 2))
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


def cover(target: Target, params: Message) -> Iterator[Message]:
    """Yield each input's features, and as `hints` the operands of comparisons that have yet to fall every way."""
    Printed()
    for function, code in target.probed:
        function.__code__ = code
    reached = set(params["reached"])
    best: dict[int, list[float]] = {}
    deadline = time.process_time() + params["seconds"]
    for recipe, seconds in params["inputs"]:
        probe, call = _Probe(), None
        setattr(builtins, PROBE, _Probe())
        calling.seed()
        with calling.gentle_limit(seconds):
            try:
                call = Call(target, recipe, _DEPTH)
            except Exception:  # noqa: BLE001 - constructors are the user's code
                call = None
            else:
                setattr(builtins, PROBE, probe)
                calling.make([call])
                Writer(_DEPTH).top(call.result)  # reads the iterators that lie within it
        reached |= probe.features
        hints = []
        for site, (distance, left, right) in probe.near.items():
            told = best.setdefault(site, [])
            if not reached >= {site, site + 1, site + 2} and (len(told) < _HINTS_FOR_A_SITE or distance < min(told)):
                told.append(distance)
                hints.append([site, ascii(left), ascii(right)])
        fate = "unbuilt" if call is None else "timed out" if isinstance(call.error, Late) else "returned"
        fate = "raised" if fate == "returned" and call and call.error else fate
        yield {"status": fate, "features": sorted(probe.features), "hints": hints}
        if time.process_time() > deadline:
            return

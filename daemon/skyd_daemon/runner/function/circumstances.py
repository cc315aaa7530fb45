"""Puts one call in the circumstances that its recipe names (see `wire`)."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..effects.logs import Logs
from ..effects.reach import Project
from ..wire import FAULT, FORCE, JUMPING_CLOCK, VERBOSE, Message
from . import probes
from .load import LoadedFunction
from .probes import Detour

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_JUMP_SECONDS = 1.2345678


@contextlib.contextmanager
def applied(
    circumstances: Message, target: LoadedFunction, logs: Logs, probe: probes.Probe | None = None
) -> Iterator[Detour]:
    """`probe` is given if the probed code is in place already."""
    detour = Detour(circumstances, vars(target.module))
    with contextlib.ExitStack() as stack:
        if VERBOSE in circumstances:
            stack.enter_context(logs.verbose())
        if JUMPING_CLOCK in circumstances:
            stack.enter_context(_jumping_clock(target))
        if FAULT in circumstances or FORCE in circumstances:
            if probe is None:
                probe = stack.enter_context(probes.installed(target))
            probe.detour = detour
            stack.callback(setattr, probe, "detour", None)
        yield detour


@contextlib.contextmanager
def _jumping_clock(target: LoadedFunction) -> Iterator[None]:
    """Each reading is much later than the last, which shows the parts of a message that tell how long it took."""
    jumps = itertools.count(1)

    def jumping(real: Callable[[], Any], scale: int) -> Callable[[], Any]:
        return lambda: real() + type(real())(next(jumps) * _JUMP_SECONDS * scale)

    stand_ins = {}
    for name in _CLOCKS:
        for real, scale in ((getattr(time, name), 1), (getattr(time, f"{name}_ns"), 10**9)):
            stand_ins[id(real)] = jumping(real, scale)
    places = [
        (vars(module), name, value)
        for module in (time, *Project(target.root).modules().values())
        for name, value in vars(module).items()
        if id(value) in stand_ins
    ]
    for namespace, name, real in places:
        namespace[name] = stand_ins[id(real)]
    try:
        yield
    finally:
        for namespace, name, real in places:
            namespace[name] = real

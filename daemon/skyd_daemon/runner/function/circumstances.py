"""Sets up the unusual circumstances that an input can ask for, such as a failing callee or every log level on.

Some code is reached by no choice of arguments. An input's recipe can therefore name circumstances too (`wire.py` lists
them), and both versions are called under the same ones.
"""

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

_CLOCK_NAMES = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_JUMP_SECONDS = 1.2345678  # no digit is zero, so a jump shows however a duration is rounded
_NANOSECONDS_PER_SECOND = 10**9

_Clock = Callable[[], Any]


@contextlib.contextmanager
def applied(
    circumstances: Message, target: LoadedFunction, logs: Logs, probe: probes.Probe | None = None
) -> Iterator[Detour]:
    """Apply the circumstances within this block. Give a `probe` if the probed code is installed already."""
    detour = Detour(circumstances, vars(target.module))
    with contextlib.ExitStack() as stack:
        if VERBOSE in circumstances:
            stack.enter_context(logs.verbose())
        if JUMPING_CLOCK in circumstances:
            stack.enter_context(_jumping_clocks(target))
        if FAULT in circumstances or FORCE in circumstances:
            if probe is None:
                probe = stack.enter_context(probes.installed(target))
            probe.detour = detour
            stack.callback(setattr, probe, "detour", None)
        yield detour


@contextlib.contextmanager
def _jumping_clocks(target: LoadedFunction) -> Iterator[None]:
    """Make each reading of a clock much later than the last.

    That reveals which words of a message say how long something took. A quick call might print "0.00 s" every time,
    and the words would pass for constant.
    """
    stand_ins = _jumping_stand_ins()
    # The project's modules may have imported a clock by name, so they are patched as well as `time`.
    real_clocks_by_module = []
    for module in (time, *Project(target.root).modules().values()):
        real_clocks = {name: value for name, value in vars(module).items() if id(value) in stand_ins}
        real_clocks_by_module.append((module, real_clocks))

    for module, real_clocks in real_clocks_by_module:
        for name, real_clock in real_clocks.items():
            vars(module)[name] = stand_ins[id(real_clock)]
    try:
        yield
    finally:
        for module, real_clocks in real_clocks_by_module:
            vars(module).update(real_clocks)


def _jumping_stand_ins() -> dict[int, _Clock]:
    """A stand-in for each clock of the `time` module, by the id of the real one. They all jump together."""
    readings = itertools.count(1)

    def jumping(real_clock: _Clock, ticks_per_second: int) -> _Clock:
        def read() -> Any:
            now = real_clock()
            jump = next(readings) * _JUMP_SECONDS * ticks_per_second
            return now + type(now)(jump)  # a clock in nanoseconds must still give an int

        return read

    stand_ins = {}
    for name in _CLOCK_NAMES:
        in_seconds = getattr(time, name)
        in_nanoseconds = getattr(time, f"{name}_ns")
        stand_ins[id(in_seconds)] = jumping(in_seconds, 1)
        stand_ins[id(in_nanoseconds)] = jumping(in_nanoseconds, _NANOSECONDS_PER_SECOND)
    return stand_ins

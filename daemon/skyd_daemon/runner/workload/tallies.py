"""Keeps what a profiled process counts, and appends it to a file however the process ends.

A counter is an `itertools.repeat`. Asking whether `None` is in it takes one item, without the cost of a call.
"""

import atexit
import contextlib
import itertools
import marshal
import operator
import os
import signal
from typing import Any, NoReturn

from .names import COUNTER, TALLIES_FILE

_MANY = 1 << 62

# The folder that links to the runner's package. These are bound now, since a test may put mocks in their place.
_PATH = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), TALLIES_FILE)
_open, _write, _close, _exit = os.open, os.write, os.close, os._exit

Stack = tuple[tuple[str, int], ...]
"""The path and the line of each frame, the outermost first."""

awaited: dict[Stack, float] = {}
"""The seconds for which an event loop has waited on behalf of each stack."""
_counters: dict[str, list["itertools.repeat[None]"]] = {}
_left: dict[str, list[int]] = {}
"""What each counter had left at the last report."""


def add_counters(module: dict[str, Any], file: str, number: int) -> None:
    """Give a module the counters that its functions name. It may be run more than once."""
    if file not in _counters:
        _counters[file] = [itertools.repeat(None, _MANY) for _ in range(number)]
        _left[file] = [_MANY] * number
    module.update({COUNTER.format(index): counter for index, counter in enumerate(_counters[file])})


def _take() -> tuple[dict[str, list[int]], dict[Stack, float]]:
    calls = {}
    for file, counters in list(_counters.items()):
        before, _left[file] = _left[file], list(map(operator.length_hint, counters))
        calls[file] = list(map(operator.sub, before, _left[file]))
    waits = dict(awaited)
    awaited.clear()
    return calls, waits


def _report() -> None:
    with contextlib.suppress(OSError):
        descriptor = _open(_PATH, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        _write(descriptor, marshal.dumps(_take()))
        _close(descriptor)


def _report_and_exit(status: int) -> NoReturn:
    _report()
    _exit(status)


def _report_and_end(number: int, _frame: object) -> None:
    _report()
    _exit(128 + number)


def _start_afresh() -> None:
    """A fork reports only its own calls. A pool ends its workers with a signal."""
    _take()
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _report_and_end)


atexit.register(_report)
os.register_at_fork(after_in_child=_start_afresh)
os._exit = _report_and_exit

"""The clock that both versions read.

It stands still during a call, since a rewrite may rightly read it less often, and it moves between calls. Code that
measures its own duration still sees a little time pass, and code that waits for the clock is let go in the end.

Python has two sorts of clock. The *calendar* (`time.time`, `datetime.now`) is replaced for all code, since a project
often asks a library for the time. The *stopwatches* (`time.monotonic`, `time.perf_counter`) are replaced only for the
project's own code, since libraries rely on them for their time-outs.
"""

import contextlib
import ctypes
import datetime
import functools
import gc
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..effects.after_import import after_import
from ..user_code import in_project
from . import stand_in

_MICROSECOND = 10**3
_MILLISECOND = 10**6
_SECOND = 10**9
_HOUR = 3600 * _SECOND
_DAY = 24 * _HOUR

# How far the clock moves before each call, in turn. The long steps change the hour, the day, the month and the year.
# Their hours cancel, so the time of day stays before the real one, which `effects/timestamps.py` blanks.
_STEPS = (
    *(_SECOND + 1234 * _MICROSECOND, _DAY - _HOUR, 3 * _MILLISECOND, 40 * _MILLISECOND),
    *(_MILLISECOND, 400 * _DAY + _HOUR, 7 * _MILLISECOND, 2 * _MILLISECOND),
)
_LONG_SKIP = 400 * _DAY
# Calls in a test follow each other closely, since what its fixtures have made may expire.
_STEP_IN_A_TEST = 10 * _MILLISECOND
_FIRST_FRACTION = 123_456_200  # well within its microsecond, so that a `_CALENDAR_TICK` shows in no date
_CALENDAR_TICK = 250  # the least that `time.time` can show
_STOPWATCH_START = 1000 * _SECOND
_JUMP = 1_234_567_800  # no digit is zero, so a jump shows however a duration is rounded
# A call that reads a clock more often than this is taken to be waiting for it.
_MOST_CALENDAR_READINGS = 100_000
_MOST_STOPWATCH_READINGS = 1000

_TRIALS, _CALLS_IN_A_TRIAL = 4, 50

_STOPWATCHES = ("monotonic", "perf_counter", "process_time", "thread_time")
_SQLITE_CLOCKS = {"current_timestamp": "%Y-%m-%d %H:%M:%S", "current_date": "%Y-%m-%d", "current_time": "%H:%M:%S"}
_real_time_ns = time.time_ns
_real_monotonic_ns = time.monotonic_ns
_real_sleep = time.sleep


class _Clock:
    """All times are in nanoseconds."""

    def __init__(self) -> None:
        self.root = ""
        self._start: int | None = None
        self._elapsed = 0
        """From the start to the present call."""
        self._steps_taken = 0
        self._is_ticking = False
        self._is_jumping = False
        self._is_staying = False

        # These are for the present call.
        self._calendar_readings = 0
        self._stopwatch_readings = 0
        self._project_has_read = False
        self._waited = 0
        self._really_began = _real_monotonic_ns()

    @property
    def was_read(self) -> bool:
        return bool(self._calendar_readings or self._stopwatch_readings)

    def start(self, seconds_since_epoch: int) -> None:
        if "_time_machine" in sys.modules:
            return
        self._start = seconds_since_epoch * _SECOND + _FIRST_FRACTION

    def stay(self) -> None:
        """Begin every call at the present time, until `tick`."""
        self.begin_call_in_test()
        self._is_staying = True

    def skip_ahead(self) -> None:
        self._move_on(_LONG_SKIP, is_ticking=False)

    def begin_call(self) -> None:
        if self._is_staying:
            self._move_on(0, is_ticking=False)
            return
        self._move_on(_STEPS[self._steps_taken % len(_STEPS)], is_ticking=False)
        self._steps_taken += 1

    def begin_call_in_test(self) -> None:
        self._move_on(_STEP_IN_A_TEST, is_ticking=False)

    def tick(self) -> None:
        """Move at every reading from now on. A test's own code may expect each row that it makes to be the newest."""
        self._is_staying = False
        self._move_on(_STEP_IN_A_TEST, is_ticking=True)

    def stop(self) -> None:
        """Let the real clock be read from now on."""
        self._start = None

    def cost_of_readings(self) -> float:
        """Return how many more seconds the present call's readings have taken than real ones would have."""
        readings = self._calendar_readings, self._stopwatch_readings
        if not self.was_read or readings[0] > _MOST_CALENDAR_READINGS or readings[1] > _MOST_STOPWATCH_READINGS:
            return 0
        excess = _excess_of_a_reading()
        self._calendar_readings, self._stopwatch_readings = readings
        return sum(readings) * excess

    @contextlib.contextmanager
    def jumping(self) -> Iterator[None]:
        """Make each reading much later than the last, which reveals the words of a message that are a duration."""
        self._is_jumping = True
        try:
            yield
        finally:
            self._is_jumping = False

    def calendar(self, tick: int = 0) -> int:
        """Read the calendar for the caller's caller. Readings after its first are `tick` later."""
        caller = sys._getframe(2)
        if self._start is None or caller.f_globals.get("__name__") == "logging":
            return _real_time_ns()
        self._calendar_readings += 1
        now = self._start + self._elapsed + self._waited
        if self._is_jumping:
            return now + self._calendar_readings * _JUMP
        if self._calendar_readings > _MOST_CALENDAR_READINGS:
            return now + _real_monotonic_ns() - self._really_began
        if self._is_ticking:
            return now + self._calendar_readings * _MICROSECOND
        if not in_project(caller.f_code.co_filename, self.root):
            return now
        has_read_before, self._project_has_read = self._project_has_read, True
        return now + tick if has_read_before else now

    def stopwatch(self) -> int | None:
        """Read a stopwatch for the caller's caller. Returns None if that is to get the real one."""
        if self._start is None or not in_project(sys._getframe(2).f_code.co_filename, self.root):
            return None
        self._stopwatch_readings += 1
        now = _STOPWATCH_START + self._elapsed
        if self._stopwatch_readings > _MOST_STOPWATCH_READINGS:
            return now + _MOST_STOPWATCH_READINGS * _MICROSECOND + _real_monotonic_ns() - self._really_began
        return now + self._waited + self._stopwatch_readings * (_JUMP if self._is_jumping else _MICROSECOND)

    def sleep(self, seconds: float, /) -> None:
        """Sleep moves the clock only for code that has read it, and so may be waiting for a deadline."""
        _real_sleep(seconds)
        if self.was_read or self._is_ticking:
            self._waited += int(seconds * _SECOND)

    def _move_on(self, step: int, is_ticking: bool) -> None:
        """How often a call read the clock must not show afterwards. A test's own readings are the same each time."""
        if self._is_ticking:
            step += self._waited + (self._calendar_readings * _MICROSECOND) // step * step
        self._elapsed += step
        self._is_ticking = is_ticking
        self._calendar_readings = 0
        self._stopwatch_readings = 0
        self._project_has_read = False
        self._waited = 0
        self._really_began = _real_monotonic_ns()


CLOCK = _Clock()


@functools.cache
def _excess_of_a_reading() -> float:
    return _seconds_per_call(time.time) - _seconds_per_call(_real_time_ns)


def _seconds_per_call(function: Callable[[], object]) -> float:
    times = []
    for _ in range(_TRIALS):
        began = _real_monotonic_ns()
        for _ in range(_CALLS_IN_A_TRIAL):
            function()
        times.append(_real_monotonic_ns() - began)
    return min(times) / _CALLS_IN_A_TRIAL / _SECOND


@functools.cache
def install() -> None:
    real_functions = dict(vars(time))
    real_methods = {name: _members_of(datetime.datetime)[name] for name in ("now", "utcnow")}

    def give_way(_module: object) -> None:
        """The time-machine library patches the real functions from C, and would crash on stand-ins."""
        CLOCK.stop()
        vars(time).update(real_functions)
        for name, method in real_methods.items():
            _replace_member(datetime.datetime, name, method)

    stand_in.replace(time, "time", lambda: CLOCK.calendar(_CALENDAR_TICK) / _SECOND)
    stand_in.replace(time, "time_ns", lambda: CLOCK.calendar())
    stand_in.replace(time, "sleep", CLOCK.sleep)
    for name in _STOPWATCHES:
        stand_in.replace(time, name, _stopwatch(getattr(time, name), lambda reading: reading / _SECOND))
        stand_in.replace(time, f"{name}_ns", _stopwatch(getattr(time, f"{name}_ns"), int))
    for name in ("localtime", "gmtime", "ctime"):
        stand_in.replace(time, name, _with_time_by_default(getattr(time, name)))
    real_strftime, real_asctime = time.strftime, time.asctime
    stand_in.replace(time, "strftime", lambda form, when=None, /: real_strftime(form, when or time.localtime()))
    stand_in.replace(time, "asctime", lambda when=None, /: real_asctime(when or time.localtime()))
    _replace_member(datetime.date, "today", classmethod(today))
    _replace_member(datetime.datetime, "now", classmethod(now))
    _replace_member(datetime.datetime, "utcnow", classmethod(utcnow))
    after_import("_time_machine", give_way)


def give_to_sqlite() -> None:
    """Have `CURRENT_TIMESTAMP` and its like read this clock too, so that a fixture makes the same rows in every run."""

    def hook(module: Any) -> None:
        real = module.connect

        def connect(*arguments: Any, **options: Any) -> Any:
            connection = real(*arguments, **options)
            for name, form in _SQLITE_CLOCKS.items():
                connection.create_function(name, 0, lambda form=form: time.strftime(form, time.gmtime()))
            return connection

        module.connect = connect

    after_import("sqlite3.dbapi2", hook)


def _stopwatch(real: Callable[[], float], in_its_unit: Callable[[int], float]) -> Callable[[], float]:
    def read() -> float:
        reading = CLOCK.stopwatch()
        return real() if reading is None else in_its_unit(reading)

    return read


def _with_time_by_default(real: Callable[[float], Any]) -> Callable[..., Any]:
    def convert(seconds: float | None = None, /) -> Any:
        return real(CLOCK.calendar() / _SECOND if seconds is None else seconds)

    return convert


def today(cls: type[datetime.date]) -> datetime.date:
    return cls.fromtimestamp(CLOCK.calendar() / _SECOND)


def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
    return cls.fromtimestamp(CLOCK.calendar() / _SECOND, tz)


def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
    return cls.fromtimestamp(CLOCK.calendar() / _SECOND, datetime.timezone.utc).replace(tzinfo=None)


def _members_of(kind: type) -> dict[str, Any]:
    """Return the dict behind a built-in class's read-only view of it."""
    members: dict[str, Any] = gc.get_referents(vars(kind))[0]
    return members


def _replace_member(kind: type, name: str, member: object) -> None:
    """With a subclass in the place of the class, results would change their type."""
    _members_of(kind)[name] = member
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))

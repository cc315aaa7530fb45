"""Notices changes to the process itself: its settings, its threads, and patches of what all code relies on."""

import _thread
import atexit
import builtins
import gc
import locale
import logging
import os
import signal
import socket
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ..user_code import in_project

_RUNNER = __name__.rsplit(".", 2)[0]
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)

_project_filters: set[Any] = set()
_project_exit_functions: list[str] = []


def record_registrations(root: str) -> None:
    """Call it before the import. Libraries add warning filters and exit functions too, so the project's are noted."""

    def is_called_by_project() -> bool:
        return in_project(sys._getframe(2).f_code.co_filename, root)

    def recording_filters(real: Callable[..., None]) -> Callable[..., None]:
        def add_filter(*arguments: Any, **options: Any) -> None:
            before = set(warnings.filters)
            real(*arguments, **options)
            if is_called_by_project():
                _project_filters.update(set(warnings.filters) - before)

        return add_filter

    def register(function: Any, /, *arguments: Any, **options: Any) -> Any:
        if is_called_by_project():
            _project_exit_functions.append(getattr(function, "__name__", type(function).__name__))
        return real_register(function, *arguments, **options)

    real_register, atexit.register = atexit.register, register
    warnings.simplefilter = recording_filters(warnings.simplefilter)
    warnings.filterwarnings = recording_filters(warnings.filterwarnings)


class InterpreterState:
    """`libraries` are the modules that the code imports, where a new name may be a hidden cache."""

    def __init__(self, libraries: Sequence[ModuleType] = ()) -> None:
        ours = [each for name, each in sys.modules.items() if name.startswith(f"{_RUNNER}.")]
        self._modules = [time, builtins, *ours]
        self._libraries = libraries
        self._library_names = self._count_library_names()
        self._remember()

    @property
    def has_new_names(self) -> bool:
        return self._count_library_names() > self._library_names

    def take(self) -> list[str]:
        """What has been done since the last time, each as the rest of "it tries to"."""
        settings = _settings()
        done = []
        if settings != self._settings:
            for name in sorted({*settings, *self._settings}):
                if settings.get(name) != self._settings.get(name):
                    done.append(f"change {name} to {settings.get(name)!r}")
        threads = _busy_threads()
        if threads > self._threads:
            done.append("leave a thread running")
        for module, values in zip(self._modules, self._values, strict=True):
            if list(vars(module).values())[: len(values)] != values:
                done.append(f"patch {module.__name__ if module in (time, builtins) else 'the code that watches it'}")
        if done or threads < self._threads:
            self._remember()
        return done

    def _remember(self) -> None:
        self._settings, self._threads = _settings(), _busy_threads()
        self._values = [list(vars(each).values()) for each in self._modules]

    def _count_library_names(self) -> int:
        return sum(type(value) is not ModuleType for each in self._libraries for value in vars(each).values())


def _busy_threads() -> int:
    """A pool's threads do not count while it has no work."""
    pools = sys.modules.get("concurrent.futures.thread")
    count = _thread._count()
    if not (count and pools):
        return count
    frames = sys._current_frames()
    for thread in list(pools._threads_queues):
        stack = [frame for frame, _ in traceback.walk_stack(frames[thread.ident])] if thread.ident in frames else []
        items = [each.f_locals.get("work_item") for each in stack if each.f_code is pools._worker.__code__]
        if items and (items[0] is None or items[0].future.done()) and pools._threads_queues[thread].empty():
            count -= 1
    return count


def _settings() -> dict[str, object]:
    settings: dict[str, object] = {
        "the garbage collector": (gc.isenabled(), gc.get_threshold()),
        "the recursion limit": sys.getrecursionlimit(),
        "how threads switch": sys.getswitchinterval(),
        "the trace function": (sys.gettrace() is not None, sys.getprofile() is not None),
        "the working folder": os.getcwd(),
        "the import path": list(sys.path),
        "standard output": (type(sys.stdout).__name__, type(sys.stderr).__name__),
        "which log levels are disabled": logging.root.manager.disable,
        "the level of the root logger": logging.root.level,
        "the warning filters": [(each[0], each[2]) for each in warnings.filters if each in _project_filters],
        "what runs at exit": sorted(set(_project_exit_functions)),
        "the signal handlers": [getattr(signal.getsignal(each), "__name__", None) for each in _SIGNALS],
        "the umask": oct(_umask()),
        "the locale": locale.setlocale(locale.LC_ALL),
        "the time-out of sockets": socket.getdefaulttimeout(),
    }
    if hasattr(sys, "get_int_max_str_digits"):
        settings["the most digits of an integer"] = sys.get_int_max_str_digits()
    settings |= {f"the environment variable {name}": value for name, value in os.environ.items()}
    for name, logger in logging.root.manager.loggerDict.items():
        if isinstance(logger, logging.Logger) and (unusual := _unusual_in(logger)):
            settings[f"the logger {name}"] = unusual
    if decimal := sys.modules.get("decimal"):
        context = decimal.getcontext()
        if (context.prec, context.rounding) != (decimal.DefaultContext.prec, decimal.DefaultContext.rounding):
            settings["the precision of decimals"] = (context.prec, context.rounding)
    if hasattr(numpy := sys.modules.get("numpy"), "geterr"):
        settings["how NumPy treats errors"] = numpy.geterr()  # type: ignore[union-attr]
    return settings


def _unusual_in(logger: logging.Logger) -> dict[str, object]:
    found = {
        "level": logger.level,
        "disabled": logger.disabled,
        "does not propagate": not logger.propagate,
        "handlers": [type(each).__name__ for each in logger.handlers if type(each) is not logging.NullHandler],
        "filters": len(logger.filters),
    }
    return {name: value for name, value in found.items() if value}


def _umask() -> int:
    mask = os.umask(0)
    os.umask(mask)
    return mask

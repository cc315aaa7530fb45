"""Notices changes to the process itself: its settings, its threads, and patches of modules that all code relies on."""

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
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import Any

from ..messages.loading import ProcessChange
from ..user_code import in_project, is_runner_module
from ..values.introspection import is_importable

_WATCHED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
_WARNINGS_SHOWN = "__warningregistry__"

# Both are filled by the hooks that `record_registrations` installs.
_project_warning_filters: set[Any] = set()
_project_exit_functions: list[str] = []


def record_registrations(root: str) -> None:
    """Start recording the warning filters and exit functions that the project's own code adds.

    Libraries add these too, and theirs do not count as effects. Call this before the project is imported.
    """
    real_register = atexit.register

    def is_called_by_project() -> bool:
        caller_of_hook = sys._getframe(2)
        return in_project(caller_of_hook.f_code.co_filename, root)

    def with_recording(real_add_filter: Callable[..., None]) -> Callable[..., None]:
        def add_filter(*arguments: Any, **options: Any) -> None:
            filters_before = set(warnings.filters)
            real_add_filter(*arguments, **options)
            if is_called_by_project():
                _project_warning_filters.update(set(warnings.filters) - filters_before)

        return add_filter

    def register(function: Any, /, *arguments: Any, **options: Any) -> Any:
        if is_called_by_project():
            _project_exit_functions.append(getattr(function, "__name__", type(function).__name__))
        return real_register(function, *arguments, **options)

    atexit.register = register
    warnings.simplefilter = with_recording(warnings.simplefilter)
    warnings.filterwarnings = with_recording(warnings.filterwarnings)


class InterpreterState:
    """Watches the process, by comparing a snapshot of it with the one before.

    `libraries` are the modules that the function's file imports. A new name in one of them may be a hidden cache.
    """

    def __init__(self, libraries: Sequence[ModuleType] = ()) -> None:
        runner_modules = [module for name, module in sys.modules.items() if is_runner_module(name)]
        self._guarded_modules = [time, builtins, *runner_modules]
        self._library_names = [(library, set(vars(library))) for library in libraries]
        self._take_snapshot()

    @property
    def has_new_names(self) -> bool:
        """Whether a library has been given a name since the watch began, other than by its own lazy imports."""
        for library, old_names in self._library_names:
            for name in vars(library).keys() - old_names - {_WARNINGS_SHOWN}:
                if not _is_imported_into(library, name):
                    return True
        return False

    def take(self) -> list[ProcessChange]:
        """Return what has been done since the last `take`."""
        changes = self._changed_settings()
        busy_threads = _count_busy_threads()
        if busy_threads > self._busy_threads:
            changes.append(ProcessChange("leave a thread running", is_usual_for_libraries=True))
        changes += self._patches()
        if changes or busy_threads < self._busy_threads:
            self._take_snapshot()
        return changes

    def _take_snapshot(self) -> None:
        self._settings = _read_settings()
        self._library_settings = _read_settings_that_libraries_change()
        self._busy_threads = _count_busy_threads()
        self._module_values = [list(vars(module).values()) for module in self._guarded_modules]

    def _changed_settings(self) -> list[ProcessChange]:
        changes = _differences(self._settings, _read_settings(), is_usual_for_libraries=False)
        changes += _differences(
            self._library_settings, _read_settings_that_libraries_change(), is_usual_for_libraries=True
        )
        return sorted(changes, key=lambda change: change.act)

    def _patches(self) -> list[ProcessChange]:
        """Look for a name that has been rebound in a guarded module. Names that are added at its end do not count."""
        changes = []
        for module, old_values in zip(self._guarded_modules, self._module_values, strict=True):
            if list(vars(module).values())[: len(old_values)] != old_values:
                patched = module.__name__ if module in (time, builtins) else "the code that watches it"
                changes.append(ProcessChange(f"patch {patched}"))
        return changes


def _is_imported_into(library: ModuleType, name: str) -> bool:
    """Whether the name holds a module, a definition, or a value that one of its submodules has under the same name."""
    value = vars(library)[name]
    if issubclass(type(value), ModuleType):
        return True
    if issubclass(type(value), (type, FunctionType, BuiltinFunctionType)) and is_importable(value):
        return True
    relatives = [module for key, module in list(sys.modules.items()) if key.startswith(f"{library.__name__}.")]
    return any(
        name in vars(module) and vars(module)[name] is value for module in relatives if type(module) is ModuleType
    )


def _differences(
    before: dict[str, object], after: dict[str, object], is_usual_for_libraries: bool
) -> list[ProcessChange]:
    if before == after:
        return []
    changed_names = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    return [ProcessChange(f"change {name}", repr(after.get(name)), is_usual_for_libraries) for name in changed_names]


def _count_busy_threads() -> int:
    """Count the threads other than the main one. Those of a `ThreadPoolExecutor` count only while it has work."""
    count = _thread._count()
    pool_module = sys.modules.get("concurrent.futures.thread")
    if not count or not pool_module:
        return count
    frames = sys._current_frames()
    for thread, work_queue in list(pool_module._threads_queues.items()):
        if thread.ident in frames and _is_between_tasks(frames[thread.ident], pool_module) and work_queue.empty():
            count -= 1
    return count


def _is_between_tasks(top_frame: FrameType, pool_module: ModuleType) -> bool:
    """Whether the pool's thread that is running this frame has no task, or has finished the one that it holds."""
    for frame, _ in traceback.walk_stack(top_frame):
        if frame.f_code is pool_module._worker.__code__:
            work_item = frame.f_locals.get("work_item")
            return work_item is None or bool(work_item.future.done())
    return False


def _read_settings() -> dict[str, object]:
    """The current settings of the process. Each key is a name that fits in "it tries to change ... to"."""
    project_filters = [entry for entry in warnings.filters if entry in _project_warning_filters]
    settings: dict[str, object] = {
        "the garbage collector": (gc.isenabled(), gc.get_threshold()),
        "the recursion limit": sys.getrecursionlimit(),
        "how threads switch": sys.getswitchinterval(),
        "the trace function": (sys.gettrace() is not None, sys.getprofile() is not None),
        "the working folder": os.getcwd(),
        "standard output": (type(sys.stdout).__name__, type(sys.stderr).__name__),
        "which log levels are disabled": logging.root.manager.disable,
        "the level of the root logger": logging.root.level,
        "the warning filters": [(action, category) for action, _, category, _, _ in project_filters],
        "what runs at exit": sorted(set(_project_exit_functions)),
        "the signal handlers": [getattr(signal.getsignal(number), "__name__", None) for number in _WATCHED_SIGNALS],
        "the umask": oct(_read_umask()),
        "the locale": locale.setlocale(locale.LC_ALL),
        "the time-out of sockets": socket.getdefaulttimeout(),
    }
    if hasattr(sys, "get_int_max_str_digits"):
        settings["the most digits of an integer"] = sys.get_int_max_str_digits()

    decimal = sys.modules.get("decimal")
    if decimal:
        context = decimal.getcontext()
        if (context.prec, context.rounding) != (decimal.DefaultContext.prec, decimal.DefaultContext.rounding):
            settings["the precision of decimals"] = (context.prec, context.rounding)

    numpy: Any = sys.modules.get("numpy")
    if hasattr(numpy, "geterr"):
        settings["how NumPy treats errors"] = numpy.geterr()
    return settings


def _read_settings_that_libraries_change() -> dict[str, object]:
    """Like `_read_settings`, for the settings that importing a well-behaved library may change."""
    settings: dict[str, object] = {"the import path": list(sys.path)}
    for name, value in os.environ.items():
        settings[f"the environment variable {name}"] = value

    for name, logger in logging.root.manager.loggerDict.items():
        if isinstance(logger, logging.Logger):
            logger_settings = _non_default_settings(logger)
            if logger_settings:
                settings[f"the logger {name}"] = logger_settings
    return settings


def _non_default_settings(logger: logging.Logger) -> dict[str, object]:
    """Defaults are left out, so that merely creating a logger is no change."""
    settings = {
        "level": logger.level,
        "disabled": logger.disabled,
        "does not propagate": not logger.propagate,
        "handlers": [type(handler).__name__ for handler in logger.handlers if type(handler) is not logging.NullHandler],
        "filters": len(logger.filters),
    }
    return {name: value for name, value in settings.items() if value}


def _read_umask() -> int:
    mask = os.umask(0)  # the only way to read it is to set it
    os.umask(mask)
    return mask

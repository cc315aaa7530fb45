"""Notices changes to the process itself: its settings, its threads, and patches of what all code relies on."""

import _thread
import builtins
import gc
import logging
import os
import sys
import time
from collections.abc import Sequence
from types import ModuleType

_RUNNER = __name__.rsplit(".", 2)[0]


class Surroundings:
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
        if _thread._count() > self._threads:
            done.append("leave a thread running")
        for module, values in zip(self._modules, self._values, strict=True):
            if list(vars(module).values())[: len(values)] != values:
                done.append(f"patch {module.__name__ if module in (time, builtins) else 'the code that watches it'}")
        if done or _thread._count() < self._threads:
            self._remember()
        return done

    def _remember(self) -> None:
        self._settings, self._threads = _settings(), _thread._count()
        self._values = [list(vars(each).values()) for each in self._modules]

    def _count_library_names(self) -> int:
        return sum(type(value) is not ModuleType for each in self._libraries for value in vars(each).values())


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
    }
    settings |= {f"the environment variable {name}": value for name, value in os.environ.items()}
    for name, logger in logging.root.manager.loggerDict.items():
        if isinstance(logger, logging.Logger) and (logger.level or logger.disabled):
            settings[f"the level of the logger {name}"] = "disabled" if logger.disabled else logger.level
    if decimal := sys.modules.get("decimal"):
        context = decimal.getcontext()
        if (context.prec, context.rounding) != (decimal.DefaultContext.prec, decimal.DefaultContext.rounding):
            settings["the precision of decimals"] = (context.prec, context.rounding)
    if hasattr(numpy := sys.modules.get("numpy"), "geterr"):
        settings["how NumPy treats errors"] = numpy.geterr()  # type: ignore[union-attr]
    return settings

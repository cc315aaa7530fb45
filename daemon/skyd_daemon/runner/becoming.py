"""Turns a fork into a command. A script for this same interpreter runs in place, which spares starting another."""

import _thread
import atexit
import builtins
import contextlib
import ctypes
import importlib.machinery
import os
import signal
import sys
import types
from collections.abc import Callable
from typing import NoReturn

from . import kernel


def become(command: list[str], on_start: Callable[[], None]) -> NoReturn:
    """Raises `OSError` if it cannot be started. `on_start` closes what an `exec` would."""
    if command[0] == sys.executable and len(command) > 1 and _can_run_in_place(command[1]):
        on_start()
        _run_script(command[1:])
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execvp(command[0], command)


def _can_run_in_place(script: str) -> bool:
    """Not if a file beside it has the name of a module that is loaded here, as its own would not be imported."""
    if not (script.endswith(".py") and os.path.isfile(script) and os.access(script, os.R_OK)):
        return False
    neighbours = os.listdir(os.path.dirname(os.path.realpath(script)))
    return not any(each.partition(".")[0] in sys.modules for each in neighbours)


def _run_script(arguments: list[str]) -> NoReturn:
    path, loose_ends = os.path.abspath(arguments[0]), _loose_ends()
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.argv = arguments
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    status: object = 0
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit as leaving:
        status = 0 if leaving.code is None else leaving.code
    except BaseException as error:  # noqa: BLE001 - the user's code
        theirs = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(theirs), theirs)
        status = 1
    if not isinstance(status, int):
        print(status, file=sys.stderr)
    _finish(status if isinstance(status, int) else 1, loose_ends)


def _loose_ends() -> tuple[int, int, int]:
    return _thread._count(), atexit._ncallbacks(), len(os.listdir("/proc/self/fd"))


def _finish(status: int, loose_ends: tuple[int, int, int]) -> NoReturn:
    """Python's own exit takes every module apart, which costs more than a short script does.

    It is needed only if the script has left a thread to wait for, a handler to call, or a file open.
    """
    with contextlib.suppress(Exception):  # it may have closed or replaced its streams
        if _loose_ends() == loose_ends:
            sys.stdout.flush()
            sys.stderr.flush()
            kernel.exit(status)
    ctypes.pythonapi.Py_Exit(status)
    raise AssertionError

"""Turns a fork into a command. A script for this same interpreter runs in place, which spares starting another."""

import _thread
import atexit
import builtins
import contextlib
import ctypes
import gc
import importlib.machinery
import os
import signal
import sys
import types
from collections.abc import Callable
from typing import NoReturn

from ..sandbox import kernel


def exec_command(command: list[str], on_start: Callable[[], None]) -> NoReturn:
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
    """Python's own exit takes every module apart, which costs more than a short script does.

    It is needed only if the script has left more than its own globals to clear up.
    """
    before = _loose_ends()
    status = _execute(arguments)
    with contextlib.suppress(Exception):  # it may have closed or replaced its streams
        if _loose_ends() == before:
            sys.modules["__main__"] = types.ModuleType("__main__")
            gc.collect()
            sys.stdout.flush()
            sys.stderr.flush()
            kernel.exit(status)
    ctypes.pythonapi.Py_Exit(status)
    raise AssertionError


def _execute(arguments: list[str]) -> int:
    path, main = os.path.abspath(arguments[0]), types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.modules["__main__"], sys.argv, sys.orig_argv = main, arguments, [sys.executable, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
    except BaseException as error:  # noqa: BLE001 - the user's code
        theirs = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(theirs), theirs)
    else:
        return 0
    return 1


def _loose_ends() -> tuple[object, ...]:
    """Threads, exit handlers, modules, and the files that are open."""
    files = {}
    for each in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own
            files[each] = os.fstat(int(each)).st_ino
    return _thread._count(), atexit._ncallbacks(), len(sys.modules), files

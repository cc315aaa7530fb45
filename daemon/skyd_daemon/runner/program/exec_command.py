"""Turns a fork into a command. A script for this same interpreter runs in the fork, which saves starting another."""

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


def exec_command(command: list[str], close_channel: Callable[[], None]) -> NoReturn:
    """Run a command in place of this process. Raise `OSError` if it cannot be started.

    `close_channel` is called if there is no real `exec`, which would have closed the channel to the parent.
    """
    if command[0] == sys.executable and len(command) > 1 and _can_run_in_place(command[1]):
        close_channel()
        _run_script_and_exit(command[1:])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):  # the command would inherit that
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


def _can_run_in_place(script: str) -> bool:
    if not (script.endswith(".py") and os.path.isfile(script) and os.access(script, os.R_OK)):
        return False
    # A module beside the script could not be imported if one of the same name is loaded in this process.
    neighbours = os.listdir(os.path.dirname(os.path.realpath(script)))
    return not any(name.partition(".")[0] in sys.modules for name in neighbours)


def _run_script_and_exit(arguments: list[str]) -> NoReturn:
    """Run a script, and exit as quickly as is safe.

    Python's own exit takes every module apart, which costs more than a short script does. It is needed only if the
    script has left more than its own globals to clear up.
    """
    resources_before = _held_resources()
    status = _run_script(arguments)
    with contextlib.suppress(Exception):  # the script may have closed or replaced its streams
        if _held_resources() == resources_before:
            sys.modules["__main__"] = types.ModuleType("__main__")  # this frees the script's globals
            gc.collect()
            sys.stdout.flush()
            sys.stderr.flush()
            kernel.exit(status)
    ctypes.pythonapi.Py_Exit(status)
    raise AssertionError("Py_Exit does not return")


def _run_script(arguments: list[str]) -> int:
    """Do what `python` does with these arguments, and return the exit status."""
    path = os.path.abspath(arguments[0])
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    main = types.ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = main
    sys.argv = arguments
    sys.orig_argv = [sys.executable, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit as exit_request:
        if exit_request.code is None or isinstance(exit_request.code, int):
            return exit_request.code or 0
        print(exit_request.code, file=sys.stderr)
        return 1
    except BaseException as error:  # noqa: BLE001 - the user's code
        without_this_frame = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(without_this_frame), without_this_frame)
        return 1
    return 0


def _held_resources() -> tuple[object, ...]:
    """Return a summary of this process's threads, exit handlers, modules and open files, to compare with another."""
    open_files = {}
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # one descriptor was that of the listing itself, and is closed
            open_files[descriptor] = os.fstat(int(descriptor)).st_ino
    return _thread._count(), atexit._ncallbacks(), len(sys.modules), open_files

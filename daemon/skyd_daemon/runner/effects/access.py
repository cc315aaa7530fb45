"""Watches what calls reach for outside their work folder, and knows when it was the sandbox that answered."""

import dis
import errno
import os
import pathlib
import subprocess
import sys
import threading
import urllib.parse
from collections.abc import Callable, Sequence
from typing import Any

from ..function.work_folder import WorkFolder
from ..sandbox.resource_limits import children
from ..user_code import in_project, is_within
from ..wire import NETWORK
from .output import comparable
from .spool import Events

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MODULE_ENDINGS = (".py", ".pyc", ".so")
_ENVIRONMENT_PLUMBING = (__name__, "os", "collections.abc", "_collections_abc")
_NETWORK_EVENTS = frozenset(f"socket.{name}" for name in ("__new__", "connect", "bind", "getaddrinfo", "gethostbyname"))
_PROGRAM_EVENTS = frozenset(["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"])
# Which of each event's arguments are paths that it changes.
_CHANGING_EVENTS = {
    **{f"os.{name}": (0,) for name in ("remove", "rmdir", "mkdir", "truncate", "chmod", "chown", "utime")},
    "os.rename": (0, 1),
    "os.link": (0, 1),
    "os.symlink": (1,),
}
_SANDBOX_ERRORS = frozenset(
    getattr(errno, name) for name in ("EPERM", "EACCES", "EROFS", "ENOSYS", "EXDEV", "EFBIG", "ENOSPC", "EMFILE")
)
_SANDBOX_MESSAGES = ("attempt to write a readonly database", "can't start new thread")


class Access:
    """Tells `events` of each of these, as the rest of "it tries to" where that fits:

    act      something that both versions must try alike, such as running a program
    denied   something whose outcome lies outside the work folder, where it is refused or cannot be seen
    read     a file of the project's
    missing  one that it looks for in the work folder, which lacks it
    outside  a path that the sandbox does not show
    setting  an environment variable that the project's own code reads
    worker   a thread or a fork

    A rewrite is `allowed` to read only those of the project's files, other than modules, that the original reads.
    """

    def __init__(
        self, root: str, folder: WorkFolder, readable: Sequence[str], allowed: Sequence[str] | None, events: Events
    ) -> None:
        self.is_listening = False
        self._root = root
        self._work = folder.path
        self._borrowed = folder.borrowed
        self._readable = [*readable, "/dev", "/proc"]
        self._events = events
        self._allowed = allowed
        self._processes: list[Any] = []
        self._has_forked = False
        self._settings: set[str] = set()
        self._real_system = os.system
        os.system = self._system
        _hear_calls(threading.Thread, "start", self._start_thread)
        _hear_calls(subprocess.Popen, "communicate", self._send)
        _hear_calls(os, "stat", self._stat)
        _hear_calls(pathlib.Path, "stat", self._stat)
        _hear_calls(type(os.environ), "__getitem__", self._read_setting)
        sys.addaudithook(self._hear)

    def finish(self) -> None:
        """A program that fails may have met the sandbox, and nothing tells whether it did."""
        for process in self._processes:
            if process.returncode:
                self._events.add("denied", f"run {process.args!r}, which fails in the sandbox")
        if (self._has_forked or self._processes) and children(os.getpid()):
            self._events.add("act", "leave a process running")
        self._processes, self._has_forked, self._settings = [], False, set()

    def _system(self, command: Any) -> int:
        if status := self._real_system(command):
            self._events.add("denied", f"run {command!r}, which fails in the sandbox")
        return status

    def _start_thread(self, _: threading.Thread) -> None:
        if self.is_listening:
            self._events.add("worker", None)

    def _send(self, _: Any, input: Any = None, timeout: float | None = None) -> None:
        if self.is_listening and input:
            self._events.add("act", f"send it {comparable(repr(input))}")

    def _read_setting(self, _: Any, name: Any) -> None:
        if not self.is_listening or not isinstance(name, str) or name in self._settings:
            return
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") in _ENVIRONMENT_PLUMBING:
            caller = caller.f_back
        if in_project(caller.f_code.co_filename, self._root):
            self._settings.add(name)
            self._events.add("setting", name)

    def _stat(self, path: Any, **options: Any) -> None:
        if self.is_listening and options.get("dir_fd") is None:
            self._seek(_real_path(path), is_listing=False)

    def _seek(self, path: str | None, is_listing: bool) -> None:
        """A folder counts only when it is listed. Code that asks for one may be about to make it."""
        if not path or not is_within(path, self._work) or os.path.lexists(path):
            return
        name = os.path.relpath(path, self._work)
        source = self._borrowed.source_of(name)
        if source and name not in self._borrowed.sources and os.path.isdir(source) == is_listing:
            self._events.add("missing", name)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_listening:
            return
        if event == "open":
            self._open(arguments[0], bool(arguments[2] & _WRITING))
        elif event == "sqlite3.connect":
            self._open(_database_path(arguments[0]), is_writing=False)
        elif event in ("os.listdir", "os.scandir"):
            self._look(_real_path(arguments[0]))
            self._seek(_real_path(arguments[0]), is_listing=True)
        elif event == "os.mkdir" and os.path.isdir(arguments[0]):
            self._look(_real_path(arguments[0]))
        elif event in _CHANGING_EVENTS:
            for index in _CHANGING_EVENTS[event]:
                self._change(_real_path(arguments[index]))
        elif event == "os.fork":
            self._has_forked = True
            self._events.add("worker", None)
        elif event in _PROGRAM_EVENTS:
            self._run(event, arguments)
        elif event in _NETWORK_EVENTS:
            # An event loop wraps the two ends of a socket pair, which leads nowhere.
            is_wrapping = event == "socket.__new__" and sys._getframe(1).f_locals.get("fileno") is not None
            if not is_wrapping:
                self._events.add("denied", NETWORK)
        elif event in ("os.kill", "os.killpg") and arguments[0] not in children(os.getpid()):
            self._events.add("denied", "signal a process that it did not start")

    def _open(self, given: Any, is_writing: bool) -> None:
        if isinstance(given, str) and given.startswith("/dev/"):
            return
        path = _real_path(given)
        if is_writing:
            self._change(path)
        elif path:
            self._look(path)
            self._seek(path, is_listing=False)
            self._read(self._borrowed.sources.get(os.path.relpath(path, self._work), path))

    def _read(self, path: str) -> None:
        if path.endswith(_MODULE_ENDINGS) or not in_project(path, self._root):
            return
        name = os.path.relpath(path, self._root)
        self._events.add("read", name)
        if self._allowed is not None and name not in self._allowed:
            raise PermissionError(errno.EACCES, "The original does not read this file", path)

    def _change(self, path: str | None) -> None:
        if path and not is_within(path, self._work):
            self._events.add("denied", f"write to {path}")

    def _look(self, path: str | None) -> None:
        if path and not any(is_within(path, folder) for folder in (self._work, *self._readable)):
            self._events.add("outside", path)

    def _run(self, event: str, arguments: tuple[Any, ...]) -> None:
        command = arguments[0] if event == "os.system" else arguments[1]
        self._events.add("act", f"run {command!r}")
        if event == "subprocess.Popen":
            self._processes.append(sys._getframe(2).f_locals["self"])


def _hear_calls(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """For a function or method that raises no audit event."""
    real = getattr(owner, name)

    def heard(*arguments: Any, **options: Any) -> Any:
        listener(*arguments, **options)
        return real(*arguments, **options)

    setattr(owner, name, heard)


def _real_path(path: Any) -> str | None:
    """None for a descriptor, and for what is no path."""
    try:
        return os.path.realpath(os.fsdecode(path))
    except (TypeError, ValueError):
        return None


def _database_path(name: Any) -> Any:
    if isinstance(name, str) and name.startswith("file:"):
        return urllib.parse.unquote(urllib.parse.urlsplit(name).path)
    return name


def denial(error: BaseException | None) -> str | None:
    """If the sandbox or its limits are behind this error or one that led to it, how, as the rest of "it tries to"."""
    for _ in range(10):  # a chain may be a ring
        if error is None:
            break
        if _is_refusal(error) and not _was_raised_by_statement(error):
            return f"do what the sandbox refuses ({type(error).__name__}: {error})"
        error = error.__cause__ or error.__context__
    return None


def _is_refusal(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _SANDBOX_ERRORS
    return any(type(each) is str and each in _SANDBOX_MESSAGES for each in error.args)


def _was_raised_by_statement(error: BaseException) -> bool:
    """As a project's own `raise PermissionError(EACCES, ...)` is, and an error from the kernel is not."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or error.__cause__ is not None:  # a pool raises its worker's error again, with a cause
        return False
    return last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]

"""Watches what a call reaches for outside its work folder, and recognises errors that the sandbox caused."""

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

from ..errors import DENIAL_EVENT, denied_attempt
from ..function.left_out import is_left_out
from ..function.work_folder import WorkFolder
from ..sandbox.resource_limits import children
from ..user_code import in_project, is_within
from ..wire import NETWORK
from .audit_events import CHANGED_PATH_ARGUMENTS, NETWORK_EVENTS, PROGRAM_EVENTS, SIGNAL_EVENTS, WRITE_FLAGS
from .output import comparable
from .spool import EventKind, Events

_MODULE_SUFFIXES = (".py", ".pyc", ".so")
# A read of an environment variable passes through these modules on its way from the code that asked.
_ENVIRON_MODULES = (__name__, "os", "collections.abc", "_collections_abc")

_SANDBOX_ERRNOS = frozenset(
    [errno.EPERM, errno.EACCES, errno.EROFS, errno.ENOSYS, errno.EXDEV, errno.EFBIG, errno.ENOSPC, errno.EMFILE]
)
_REFUSAL_IN_C = os.strerror(errno.EPERM)
"""A driver that is written in C puts this into an error of its own."""
_SANDBOX_MESSAGES = ("attempt to write a readonly database", "can't start new thread")
_MOST_CHAINED_ERRORS = 10  # a chain of causes may be a cycle


class Access:
    """Records in `events` the files, programs, sockets, threads, syslog and variables that a call uses.

    It installs hooks that cannot be removed, so make it only in a fork. They record while `is_listening` is set.

    `readable` are the folders that the sandbox shows. `allowed` is given for a rewrite: it names the project's files
    that the original reads, and reading any other of them fails. Modules may always be read.
    """

    def __init__(
        self, root: str, folder: WorkFolder, readable: Sequence[str], allowed: Sequence[str] | None, events: Events
    ) -> None:
        self.is_listening = False
        self.allows_network = False
        self.real_root = root
        """If `root` is a copy, the user's own project. Links in the copy lead there."""
        self._root = root
        self._work_folder = folder.path
        self._borrowed = folder.borrowed
        self._visible_folders = [folder.path, *readable, "/dev", "/proc"]
        self._allowed = allowed
        self._events = events

        # What the current call has done so far.
        self._processes: list[subprocess.Popen[Any]] = []
        self._has_forked = False
        self._variables_read: set[str] = set()

        self._real_system = os.system
        os.system = self._system
        _call_first(self._on_thread_start, threading.Thread, "start")
        _call_first(self._on_communicate, subprocess.Popen, "communicate")
        _call_first(self._on_stat, os, "stat")
        _call_first(self._on_stat, pathlib.Path, "stat")
        _call_first(self._on_environ_read, type(os.environ), "__getitem__")
        sys.addaudithook(self._on_audit_event)

    def finish(self) -> None:
        """Record what became of the processes that the call started, and get ready for the next call."""
        for process in self._processes:
            if process.returncode:
                self._record_failed_program(process.args)
        if (self._has_forked or self._processes) and children(os.getpid()):
            self._events.add(EventKind.ACT, "leave a process running")
        self._processes = []
        self._has_forked = False
        self._variables_read = set()

    def _record_failed_program(self, command: Any) -> None:
        """A program that fails counts as denied: the sandbox may be the cause, and there is no way to tell."""
        self._events.add(EventKind.DENIED, f"run {command!r}, which fails in the sandbox")

    # Hooks on functions that raise no audit event, or none with what we need.

    def _system(self, command: Any) -> int:
        status = self._real_system(command)
        if status:
            self._record_failed_program(command)
        return status

    def _on_thread_start(self, _thread: threading.Thread) -> None:
        if self.is_listening:
            self._events.add(EventKind.THREAD_OR_FORK, None)

    def _on_communicate(self, _process: Any, input: Any = None, timeout: float | None = None) -> None:
        if self.is_listening and input:
            self._events.add(EventKind.ACT, f"send it {comparable(repr(input))}")

    def _on_stat(self, path: Any, **options: Any) -> None:
        if self.is_listening and options.get("dir_fd") is None:
            real_path = _real_path(path)
            self._record_if_left_out(real_path)
            self._record_if_missing(real_path, is_listing=False)

    def _on_environ_read(self, _environ: Any, name: Any) -> None:
        if not self.is_listening or not isinstance(name, str) or name in self._variables_read:
            return
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") in _ENVIRON_MODULES:
            caller = caller.f_back
        if in_project(caller.f_code.co_filename, self._root):
            self._variables_read.add(name)
            self._events.add(EventKind.SETTING, name)

    # The audit hook.

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_listening:
            return
        if event == "open":
            self._on_open(arguments[0], is_writing=bool(arguments[2] & WRITE_FLAGS))
        elif event == "sqlite3.connect":
            self._on_open(_database_path(arguments[0]), is_writing=False)
        elif event == DENIAL_EVENT:
            self._events.add(EventKind.DENIED, arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            folder = _real_path(arguments[0])
            self._record_if_left_out(folder)
            self._record_if_hidden(folder)
            self._record_if_missing(folder, is_listing=True)
        elif event == "os.mkdir" and os.path.isdir(arguments[0]):  # the folder exists, so this changes nothing
            self._record_if_hidden(_real_path(arguments[0]))
        elif event in CHANGED_PATH_ARGUMENTS:
            for index in CHANGED_PATH_ARGUMENTS[event]:
                self._record_if_written_outside(_real_path(arguments[index]))
        elif event == "syslog.syslog":  # the C library sends it, and says nothing if the sandbox stops that
            priority, message = arguments
            self._events.add(EventKind.LOGGED, ["syslog", f"priority {priority}", comparable(message)])
        elif event == "os.fork":
            self._has_forked = True
            self._events.add(EventKind.THREAD_OR_FORK, None)
        elif event in PROGRAM_EVENTS:
            command = arguments[0] if event == "os.system" else arguments[1]
            self._events.add(EventKind.ACT, f"run {command!r}")
            if event == "subprocess.Popen":  # the event lacks the object, but a method of the object raises it
                self._processes.append(sys._getframe(1).f_locals["self"])
        elif event in NETWORK_EVENTS:
            # An event loop makes sockets from the two descriptors of a socket pair, which leads nowhere.
            wraps_descriptor = event == "socket.__new__" and sys._getframe(1).f_locals.get("fileno") is not None
            if not wraps_descriptor and not self.allows_network:
                self._events.add(EventKind.DENIED, NETWORK)
        elif event in SIGNAL_EVENTS and arguments[0] not in children(os.getpid()):
            self._events.add(EventKind.DENIED, "signal a process that it did not start")

    def _on_open(self, file: Any, is_writing: bool) -> None:
        if isinstance(file, str) and file.startswith("/dev/"):
            return
        path = _real_path(file)
        if not path:
            return
        self._record_if_left_out(path)
        if is_writing:
            self._record_if_written_outside(path)
            return
        self._record_if_hidden(path)
        self._record_if_missing(path, is_listing=False)
        # To read a borrowed copy is to read the project's file.
        borrowed_from = self._borrowed.sources.get(os.path.relpath(path, self._work_folder))
        self._check_read(borrowed_from or path)

    def _check_read(self, path: str) -> None:
        """Record a read of one of the project's data files, and refuse it if it is not allowed."""
        root = self._root if is_within(path, self._root) else self.real_root
        if path.endswith(_MODULE_SUFFIXES) or not in_project(path, root):
            return
        name = os.path.relpath(path, root)
        self._events.add(EventKind.READ, name)
        if self._allowed is not None and name not in self._allowed:
            raise PermissionError(errno.EACCES, "The original does not read this file", path)

    def _record_if_written_outside(self, path: str | None) -> None:
        if path and not is_within(path, self._work_folder):
            self._events.add(EventKind.DENIED, f"write to {path}")
            if is_within(path, self._root):
                self._events.add(EventKind.WRITES_PROJECT, None)
            if is_within(path, self.real_root):
                # There may be no sandbox to refuse it.
                raise PermissionError(errno.EACCES, "Only a copy of the project may be written to", path)
        elif path and not os.path.exists(folder := os.path.dirname(path)):
            name = os.path.relpath(folder, self._work_folder)
            if self._borrowed.source_of(name):  # by hand, that folder is there
                self._events.add(EventKind.MISSING, name)

    def _record_if_left_out(self, path: str | None) -> None:
        is_in_copy = is_within(self._root, self._work_folder)
        if path and is_in_copy and is_left_out(path, self._root):
            name = os.path.relpath(path, self._root)
            self._events.add(EventKind.DENIED, f"use {name}, which is left out of the project's copy")

    def _record_if_hidden(self, path: str | None) -> None:
        if path and not any(is_within(path, folder) for folder in self._visible_folders):
            self._events.add(EventKind.OUTSIDE, path)

    def _record_if_missing(self, path: str | None, is_listing: bool) -> None:
        """Record a path that the work folder lacks, but that it could borrow from the project.

        A folder counts only when it is listed. Code that just asks whether one exists may be about to make it.
        """
        if not path or not is_within(path, self._work_folder) or os.path.lexists(path):
            return
        name = os.path.relpath(path, self._work_folder)
        source = self._borrowed.source_of(name)
        if source and name not in self._borrowed.sources and os.path.isdir(source) == is_listing:
            self._events.add(EventKind.MISSING, name)


def _call_first(hook: Callable[..., None], owner: Any, name: str) -> None:
    """Patch a function of a module or a class, so that `hook` is called before it with the same arguments."""
    real = getattr(owner, name)

    def hooked(*arguments: Any, **options: Any) -> Any:
        hook(*arguments, **options)
        return real(*arguments, **options)

    setattr(owner, name, hooked)


def _real_path(path: Any) -> str | None:
    """The absolute path with links resolved. None for a file descriptor, or anything else that is not a path."""
    try:
        return os.path.realpath(os.fsdecode(path))
    except (TypeError, ValueError):
        return None


def _database_path(database: Any) -> Any:
    """The file that `sqlite3.connect` opens, given a path or a URI."""
    if isinstance(database, str) and database.startswith("file:"):
        return urllib.parse.unquote(urllib.parse.urlsplit(database).path)
    return database


def denial(error: BaseException | None) -> str | None:
    """Say what the sandbox refused, if it or its limits caused this error or an earlier one in its chain.

    The words follow "it tries to". None means that the error is the code's own behaviour.
    """
    if attempt := denied_attempt(error):
        return attempt
    for _ in range(_MOST_CHAINED_ERRORS):
        if error is None:
            break
        if _looks_like_refusal(error) and not _was_raised_by_statement(error):
            return f"do what the sandbox refuses ({type(error).__name__}: {error})"
        error = error.__cause__ or error.__context__
    return None


def _looks_like_refusal(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _SANDBOX_ERRNOS
    return any(type(argument) is str and _is_sandbox_message(argument) for argument in error.args)


def _is_sandbox_message(message: str) -> bool:
    return message in _SANDBOX_MESSAGES or _REFUSAL_IN_C in message


def _was_raised_by_statement(error: BaseException) -> bool:
    """Whether a `raise` statement made the error. That tells a project's own `PermissionError` from the kernel's."""
    if error.__cause__ is not None:  # a pool raises its worker's error again, with a cause
        return False
    innermost = error.__traceback__
    if innermost is None:
        return False
    while innermost.tb_next:
        innermost = innermost.tb_next
    return innermost.tb_frame.f_code.co_code[innermost.tb_lasti] == dis.opmap["RAISE_VARARGS"]

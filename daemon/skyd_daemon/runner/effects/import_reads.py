"""Finds which of the project's files an import reads, and which it looks for in vain in the work folder.

That takes an audit hook, which cannot be removed again and would slow the timed calls. So a throwaway fork makes
the same import with the hook, while the real import goes on without it.
"""

import contextlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from ..function.placing import place
from ..messages.loading import LoadFunction
from .access import Access
from .spool import EventKind, Events


class ImportAccess(NamedTuple):
    read: list[str]
    missing: list[str]
    """The files that it looked for in vain."""
    writes_project: bool


class ImportReads:
    """Starts a fork that runs `do_import` and records its reads. `wait` collects them."""

    def __init__(self, request: LoadFunction, do_import: Callable[[LoadFunction], object]) -> None:
        self._events = Events(os.getcwd())
        self._taken: dict[str, list[Any]] = {}
        self._child_pid = os.fork()
        if self._child_pid == 0:
            try:
                self._import_in_child(request, do_import)
            finally:
                os._exit(0)

    def wait(self) -> ImportAccess:
        """This may be called more than once."""
        with contextlib.suppress(ChildProcessError):  # the project's code may have reaped it
            os.waitpid(self._child_pid, 0)
        self._taken |= self._events.take()
        events = self._taken
        read = sorted(set(events.get(EventKind.READ, ())))
        missing = sorted(set(events.get(EventKind.MISSING, ())))
        return ImportAccess(read, missing, EventKind.WRITES_PROJECT in events)

    def _import_in_child(self, request: LoadFunction, do_import: Callable[[LoadFunction], object]) -> None:
        for descriptor in (1, 2):  # what the import prints is not to appear twice
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        request, folder = place(request)
        with folder.entered():
            access = Access(request.root, folder, readable=["/"], allowed=None, events=self._events)
            access.is_listening = True
            do_import(request)

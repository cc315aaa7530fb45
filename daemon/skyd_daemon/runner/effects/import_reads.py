"""Finds which of the project's files an import reads, and which it looks for in vain in the work folder.

That takes an audit hook, which cannot be removed again and would slow the timed calls. So a throwaway fork makes
the same import with the hook, while the real import goes on without it.
"""

import contextlib
import os
from collections.abc import Callable

from ..function.borrowed_files import BorrowedFiles
from ..function.work_folder import WorkFolder
from .access import Access
from .spool import EventKind, Events


class ImportReads:
    """Starts a fork that runs `do_import` and records its reads. `wait` collects them."""

    def __init__(self, root: str, borrowed: BorrowedFiles, do_import: Callable[[], object]) -> None:
        self._events = Events(os.getcwd())
        self._child_pid = os.fork()
        if self._child_pid == 0:
            try:
                self._import_in_child(root, borrowed, do_import)
            finally:
                os._exit(0)

    def wait(self) -> tuple[list[str], list[str]]:
        """Wait for the fork. Return the files that the import read, and those that it missed."""
        with contextlib.suppress(ChildProcessError):  # the project's code may have reaped it
            os.waitpid(self._child_pid, 0)
        events = self._events.take()
        read = sorted(set(events.get(EventKind.READ, ())))
        missing = sorted(set(events.get(EventKind.MISSING, ())))
        return read, missing

    def _import_in_child(self, root: str, borrowed: BorrowedFiles, do_import: Callable[[], object]) -> None:
        for descriptor in (1, 2):  # what the import prints is not to appear twice
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        folder = WorkFolder(borrowed)
        with folder.entered():
            access = Access(root, folder, readable=["/"], allowed=None, events=self._events)
            access.is_listening = True
            do_import()

"""Finds which of the project's files an import reads, or misses in the work folder.

That takes an audit hook, which cannot be taken away again and would slow the timed calls. So a throwaway fork makes
the same import, with the hook, beside the real one.
"""

import contextlib
import os
from collections.abc import Callable

from ..function.borrowed_files import Borrowed
from ..function.work_folder import WorkFolder
from .access import Access
from .spool import Events


class ImportReads:
    def __init__(self, root: str, borrowed: Borrowed, do_import: Callable[[], object]) -> None:
        self._events = Events(os.getcwd())
        self._fork = os.fork()
        if self._fork == 0:
            try:
                self._watch(root, borrowed, do_import)
            finally:
                os._exit(0)

    def wait(self) -> tuple[list[str], list[str]]:
        """Returns those that it read, and those that it missed."""
        with contextlib.suppress(ChildProcessError):  # the project's code may have reaped it
            os.waitpid(self._fork, 0)
        events = self._events.take()
        return sorted(set(events.get("read", ()))), sorted(set(events.get("missing", ())))

    def _watch(self, root: str, borrowed: Borrowed, do_import: Callable[[], object]) -> None:
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        folder = WorkFolder(borrowed)
        with folder.entered():
            Access(root, folder, ["/"], None, self._events).is_listening = True
            do_import()

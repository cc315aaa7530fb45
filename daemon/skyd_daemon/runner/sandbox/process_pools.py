"""Keeps process pools working in the strict sandbox.

`multiprocessing` puts its locks and its shared memory in /dev/shm, which every process on the machine shares, and
which the strict sandbox therefore closes. Without these patches, no function that uses a pool could be judged.
"""

import ctypes
import importlib
import mmap
import multiprocessing.context
import multiprocessing.heap
import os
from collections.abc import Callable
from typing import Any

from . import kernel

_SEMAPHORE_BYTES = 64


def allow() -> None:
    """Patch `multiprocessing` to need no /dev/shm, and to fork every worker."""
    if not kernel.LINUX:
        return
    native_module: Any = importlib.import_module("_multiprocessing")
    native_module.SemLock = _SemLockFactory(native_module.SemLock)

    arena_class: Any = multiprocessing.heap.Arena
    arena_class._dir_candidates = []  # shared arrays then go to the temporary folder

    # A worker that is spawned would import the file on disk, and so run the original instead of the rewrite.
    contexts: Any = multiprocessing.context
    for context_class in (contexts.SpawnContext, contexts.ForkServerContext):
        context_class.Process = contexts.ForkProcess
        context_class._name = "fork"


def signal_through(ask_parent: Callable[[int, int], None]) -> None:
    """Patch `os.kill`, so that the parent of this process signals its children for it.

    A pool ends its workers with a signal, and on an old kernel a job may send none (see `Confinement.denies_signals`).
    """
    real_kill = os.kill

    def kill(pid: int, signal_number: int) -> None:
        if _is_child(pid):
            ask_parent(pid, signal_number)
        else:
            real_kill(pid, signal_number)

    os.kill = kill


class _SemLockFactory:
    """Stands in for the class `_multiprocessing.SemLock`. It makes real ones, but in memory that only forks share."""

    def __init__(self, real_class: Any) -> None:
        self._real_class = real_class
        self._blocks: list[mmap.mmap] = []
        """The memory of every semaphore, which would be unmapped if nothing held it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_class, name)

    def __call__(self, kind: int, value: int, max_value: int, name: str, unlink: bool) -> Any:
        block = mmap.mmap(-1, _SEMAPHORE_BYTES)
        self._blocks.append(block)
        address = ctypes.addressof(ctypes.c_char.from_buffer(block))
        kernel.start_semaphore(address, value)
        return self._real_class._rebuild(address, kind, max_value, None)


def _is_child(pid: int) -> bool:
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # neither blocks nor reaps
    except ChildProcessError:
        return False
    return True

"""Lets process pools work in the strict sandbox, where nothing may be written to /dev/shm."""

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


class _Semaphores:
    """Stands for the class `SemLock`, and makes real ones in memory that only forks share."""

    def __init__(self, real: Any) -> None:
        self._real = real
        self._blocks: list[mmap.mmap] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
        block = mmap.mmap(-1, _SEMAPHORE_BYTES)
        self._blocks.append(block)
        address = ctypes.addressof(ctypes.c_char.from_buffer(block))
        kernel.start_semaphore(address, value)
        return self._real._rebuild(address, kind, most, None)


def allow() -> None:
    """Every worker is forked, whatever its context: a spawned one would import the file on disk, not the rewrite."""
    if not kernel.LINUX:
        return
    native: Any = importlib.import_module("_multiprocessing")
    native.SemLock = _Semaphores(native.SemLock)
    arena: Any = multiprocessing.heap.Arena
    arena._dir_candidates = []
    contexts: Any = multiprocessing.context
    for kind in ("Spawn", "ForkServer"):
        context = getattr(contexts, f"{kind}Context")
        context.Process, context._name = contexts.ForkProcess, "fork"


def signal_through(ask_parent: Callable[[int, int], None]) -> None:
    """For a job that may send no signal, as on an old kernel. A pool ends its workers with one."""

    def kill(pid: int, number: int) -> None:
        try:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            real_kill(pid, number)
        else:
            ask_parent(pid, number)

    real_kill = os.kill
    os.kill = kill

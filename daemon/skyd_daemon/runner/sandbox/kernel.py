"""The Linux calls that confinement needs and the standard library lacks."""

import ctypes
import os
import sys
from typing import Any

SET_PARENT_DEATH_SIGNAL = 1
SET_SECCOMP = 22
SET_CHILD_SUBREAPER = 36
SET_NO_NEW_PRIVS = 38

LINUX = sys.platform == "linux"

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: Any, arguments: tuple[int | bytes | None, ...]) -> int:
    result: int = function(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def syscall(*arguments: int | bytes | None) -> int:
    return _call(_libc.syscall, arguments)


def prctl(option: int, value: int, data: bytes | None = None) -> None:
    if LINUX:
        _call(_libc.prctl, (option, value, data, 0, 0))


def exit(status: int) -> None:
    """Unlike `os._exit`, this flushes what C libraries have buffered."""
    _libc.exit(status)


def flush_streams() -> None:
    """Those of C code, which has buffers of its own."""
    _libc.fflush(None)


def start_semaphore(address: int, value: int) -> None:
    """Make one at this address, for several processes."""
    _call(_libc.sem_init, (address, 1, value))


def drop_capabilities() -> None:
    """Leave root with the powers of an ordinary user."""
    header = (0x20080522).to_bytes(4, sys.byteorder) + bytes(4)
    _call(_libc.capset, (header, bytes(24)))


def return_free_memory() -> None:
    """glibc keeps what has been freed, unless it is asked."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)

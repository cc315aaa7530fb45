"""Makes the calls to Linux and to the C library that the standard library lacks."""

import contextlib
import ctypes
import os
import re
import sys
from typing import Any

LINUX = sys.platform == "linux"

# Options of `prctl`, from <linux/prctl.h>.
SET_PARENT_DEATH_SIGNAL = 1
SET_SECCOMP = 22
SET_CHILD_SUBREAPER = 36
SET_NO_NEW_PRIVS = 38
SET_PTRACER = 0x59616D61

# From <linux/capability.h>.
_CAPABILITY_VERSION_3 = 0x20080522
_CAPABILITY_SETS_BYTES = 24

# From <linux/mman.h>. A kernel before 5.14 refuses it, which does no harm.
_POPULATE_FOR_WRITING = 23
_LARGEST_COPIED_MAPPING = 128 << 20

_libc = ctypes.CDLL(None, use_errno=True)


def syscall(*arguments: int | bytes | None) -> int:
    """Make the system call whose number is the first argument."""
    return _call(_libc.syscall, arguments)


def prctl(option: int, value: int, data: bytes | None = None) -> None:
    """Set an option of this process. On other systems than Linux, do nothing."""
    if LINUX:
        _call(_libc.prctl, (option, value, data, 0, 0))


def release() -> tuple[int, ...]:
    """The first two numbers of the kernel's release."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def exit(status: int) -> None:
    """End this process. Unlike `os._exit`, this flushes what C libraries have buffered."""
    _libc.exit(status)


def flush_streams() -> None:
    """Flush the output of C code, which has buffers of its own."""
    _libc.fflush(None)


def start_semaphore(address: int, value: int) -> None:
    """Make a semaphore at this address, for use by all the processes that share that memory."""
    is_shared_between_processes = 1
    _call(_libc.sem_init, (address, is_shared_between_processes, value))


def drop_capabilities() -> None:
    """Give up every capability, which leaves root with the powers of an ordinary user."""
    this_process = bytes(4)
    header = _CAPABILITY_VERSION_3.to_bytes(4, sys.byteorder) + this_process
    empty_sets = bytes(_CAPABILITY_SETS_BYTES)
    _call(_libc.capset, (header, empty_sets))


def copy_shared_pages() -> None:
    """Give a fork its own copy of its parent's memory now, rather than page by page as it first writes to each."""
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        for span, permissions, *_ in [line.split() for line in maps]:
            start, stop = (int(address, 16) for address in span.split("-"))
            if permissions == "rw-p" and stop - start <= _LARGEST_COPIED_MAPPING:
                _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), _POPULATE_FOR_WRITING)


def return_free_memory() -> None:
    """Give freed memory back to the system. Unless it is asked, glibc keeps it."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def _call(function: Any, arguments: tuple[int | bytes | None, ...]) -> int:
    """Call a C function, and raise `OSError` if it fails. Integers go as `long`, so that an address fits."""
    c_arguments = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = function(*c_arguments)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result

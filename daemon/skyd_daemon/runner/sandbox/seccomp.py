"""Denies the system calls that Landlock does not govern: sockets, file metadata, and on old kernels more."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from . import kernel


class Calls(Enum):
    """A group of system calls: their numbers on x86-64, then on AArch64."""

    # socket, and io_uring_setup, through which one could be opened
    SOCKETS = ((41, 425), (198, 425))
    # io_uring_setup alone; `deny` adds sockets of the Unix family
    UNIX_SOCKETS = ((425,), (425,))
    # chmod, chown, utime, setxattr and removexattr in all their forms
    METADATA = (
        (90, 91, 268, 452, 92, 93, 94, 260, 132, 235, 261, 280, 188, 189, 190, 197, 198, 199, 463, 466, 469),
        (52, 53, 452, 54, 55, 88, 5, 6, 7, 14, 15, 16, 463, 466, 469),
    )
    # The System V calls that reach other processes' memory, semaphores and queues; `deny` adds their priority
    NEIGHBOURS = ((30, 31, 65, 66, 69, 70, 71, 220), (187, 188, 189, 191, 192, 193, 195, 196))
    # truncate; `deny` adds the ways to empty a file by opening it
    TRUNCATE = ((76,), (45,))
    # kill, tkill, tgkill, the sigqueue calls and pidfd_send_signal
    SIGNALS = ((62, 200, 234, 129, 297, 424), (129, 130, 131, 138, 240, 424))


@dataclass(frozen=True)
class _Architecture:
    """`column` picks its numbers from `Calls`. `opens` gives, for each call that opens a file, its flags' argument."""

    column: int
    identifier: int
    socket: int
    setpriority: int
    opens: dict[int, int]


# The calls that open are open, openat and open_by_handle_at. creat always opens for writing.
_ARCHITECTURES = {
    "x86_64": _Architecture(0, 0xC000003E, socket=41, setpriority=141, opens={2: 1, 257: 2, 304: 2}),
    "aarch64": _Architecture(1, 0xC00000B7, socket=198, setpriority=140, opens={56: 2, 265: 2}),
}
_OPENAT2 = 437
_X32_CALLS = 0x40000000
_FILTER_MODE = 2

# An operation, how many steps to skip if its test holds, how many if it does not, and an operand.
_Step = tuple[int, int, int, int]
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_LOAD_NUMBER, _LOAD_ARCHITECTURE = (_LOAD, 0, 0, 0), (_LOAD, 0, 0, 4)
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE = (_RETURN, 0, 0, 0x00050000 | errno.EPERM)
_NO_SUCH_CALL = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)


def supported() -> bool:
    return kernel.LINUX and os.uname().machine in _ARCHITECTURES


def deny(groups: Collection[Calls]) -> None:
    """Make these calls fail, in this process and its children."""
    program = _program(groups, _ARCHITECTURES[os.uname().machine])
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    kernel.prctl(kernel.SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)))


def _program(groups: Collection[Calls], architecture: _Architecture) -> list[_Step]:
    program = [_LOAD_ARCHITECTURE, (_IF_EQUAL, 1, 0, architecture.identifier), _REFUSE]
    program += [_LOAD_NUMBER, (_IF_AT_LEAST, 0, 1, _X32_CALLS), _REFUSE]
    for group in groups:
        for number in group.value[architecture.column]:
            program += _if_equal(number, [_REFUSE])
    if Calls.UNIX_SOCKETS in groups:
        program += _if_equal(architecture.socket, [_load_argument(0), *_if_equal(socket.AF_UNIX, [_REFUSE]), _ALLOW])
    if Calls.NEIGHBOURS in groups:
        program += _if_equal(architecture.setpriority, _own_priority_only())
    if Calls.TRUNCATE in groups:
        for number, flags in architecture.opens.items():
            program += _if_equal(number, _truncating_only_to_write(flags))
        # Its flags lie behind a pointer, which a filter cannot follow. Callers take this answer as a cue to use openat.
        program += _if_equal(_OPENAT2, [_NO_SUCH_CALL])
    return [*program, _ALLOW]


def _own_priority_only() -> list[_Step]:
    """Process 0 is the caller, which is how `nice` names it."""
    if_the_caller = [_load_argument(1), *_if_equal(0, [_ALLOW])]
    return [_load_argument(0), *_if_equal(os.PRIO_PROCESS, if_the_caller), _REFUSE]


def _truncating_only_to_write(flags: int) -> list[_Step]:
    """An old Landlock checks an open for writing. Linux also honours O_TRUNC on one for reading, or for neither."""
    neither = os.O_WRONLY | os.O_RDWR
    return [
        _load_argument(flags),
        (_AND, 0, 0, os.O_TRUNC | neither),
        *_if_equal(os.O_TRUNC | os.O_RDONLY, [_REFUSE]),
        *_if_equal(os.O_TRUNC | neither, [_REFUSE]),
        _ALLOW,
    ]


def _if_equal(value: int, steps: list[_Step]) -> list[_Step]:
    """Take these steps only if what was loaded last has this value."""
    return [(_IF_EQUAL, 0, len(steps), value), *steps]


def _load_argument(index: int) -> _Step:
    """Its lower half, which is all that the kernel reads of an int."""
    return _LOAD, 0, 0, 16 + 8 * index

"""Denies the system calls that Landlock does not govern: sockets, file metadata, and on old kernels more."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Collection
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
    # setpriority, and the System V calls that reach other processes' memory, semaphores and queues
    NEIGHBOURS = ((141, 30, 31, 65, 66, 69, 70, 71, 220), (140, 187, 188, 189, 191, 192, 193, 195, 196))
    TRUNCATE = ((76,), (45,))
    # kill, tkill, tgkill, the sigqueue calls and pidfd_send_signal
    SIGNALS = ((62, 200, 234, 129, 297, 424), (129, 130, 131, 138, 240, 424))


_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _FIRST_ARGUMENT_OFFSET = 0, 4, 16
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
_X32_CALLS = 0x40000000
_FILTER_MODE = 2


def supported() -> bool:
    return kernel.LINUX and os.uname().machine in _ARCHITECTURES


def deny(groups: Collection[Calls]) -> None:
    """Make these calls fail with EPERM, in this process and its children."""
    column, architecture = _ARCHITECTURES[os.uname().machine]
    refuse = (_RETURN, 0, 0, _DENY)
    program = [(_LOAD, 0, 0, _ARCHITECTURE_OFFSET), (_IF_EQUAL, 1, 0, architecture), refuse]
    program += [(_LOAD, 0, 0, _NUMBER_OFFSET), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    for group in groups:
        for number in group.value[column]:
            program += [(_IF_EQUAL, 0, 1, number), refuse]
    if Calls.UNIX_SOCKETS in groups:
        program += [(_IF_EQUAL, 0, 3, Calls.SOCKETS.value[column][0]), (_LOAD, 0, 0, _FIRST_ARGUMENT_OFFSET)]
        program += [(_IF_EQUAL, 0, 1, socket.AF_UNIX), refuse]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    kernel.prctl(kernel.SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)))

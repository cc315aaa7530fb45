"""Refuses the system calls that Landlock does not govern: sockets, file metadata, and on old kernels some more.

A seccomp filter is a small program, in classic BPF, that the kernel runs before each system call. It sees the call's
number and its arguments as integers, and answers whether the call may go ahead. It cannot follow a pointer, so it
never sees a path: a call is refused everywhere or nowhere. That is why harmless things, such as a `chmod` in the
scratch folder, are refused too.

A refused call fails with an error instead of killing the process, so that code which can do without it carries on.
Instead of answering, a filter can also hand a call over to another process: see `connections.py`.
The filter is assembled here because the runner cannot rely on libseccomp being installed.
"""

import contextlib
import ctypes
import errno
import os
import socket
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from . import kernel


class Calls(Enum):
    """A group of system calls that can be denied."""

    SOCKETS = auto()
    """Opening any socket, but for a pair that leads nowhere else."""
    CONNECTING = auto()
    """Connecting a socket that is open already, or getting at the connections of another process."""
    ALL_BUT_CONNECTING = auto()
    """Any way but `connect` by which a stream socket could reach a peer."""
    UNIX_SOCKETS = auto()
    """Opening a socket of the Unix family."""
    METADATA = auto()
    """Changing the mode, owner, times or extended attributes of a file."""
    OTHER_PROCESSES = auto()
    """Reaching other processes' System V memory, semaphores and queues, or changing their priority."""
    TRUNCATE = auto()
    """Emptying a file without opening it for writing."""
    SIGNALS = auto()
    """Sending any signal."""


# The calls that each group refuses whatever their arguments. `_filter_for` adds those whose arguments matter.
_REFUSED_CALLS = {
    Calls.SOCKETS: ["socket", "io_uring_setup"],  # a socket can be opened through io_uring too
    Calls.CONNECTING: ["connect", "pidfd_getfd", "ptrace", "process_vm_writev"],
    Calls.ALL_BUT_CONNECTING: ["bind", "listen", "io_uring_setup"],
    Calls.UNIX_SOCKETS: ["io_uring_setup"],
    Calls.METADATA: [
        *("chmod", "fchmod", "fchmodat", "fchmodat2"),
        *("chown", "fchown", "lchown", "fchownat"),
        *("utime", "utimes", "futimesat", "utimensat"),
        *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"),
        *("setxattrat", "removexattrat", "file_setattr"),
    ],
    Calls.OTHER_PROCESSES: ["shmat", "shmctl", "semop", "semctl", "msgsnd", "msgrcv", "msgctl", "semtimedop"],
    Calls.TRUNCATE: ["truncate"],
    Calls.SIGNALS: ["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal"],
}

# For each call that opens a file, which argument holds its flags. `creat` has none, and always opens for writing.
_OPEN_FLAGS_ARGUMENT = {"open": 1, "openat": 2, "open_by_handle_at": 2}
# Likewise for each call that sends. With the flag MSG_FASTOPEN, it connects first.
_SEND_FLAGS_ARGUMENT = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}
_MSG_FASTOPEN = 0x20000000
# The socket options that route packets through other hosts, by level: IP_OPTIONS; IPV6_2292PKTOPTIONS and IPV6_RTHDR.
_ROUTING_OPTIONS = {socket.IPPROTO_IP: [4], socket.IPPROTO_IPV6: [6, 57]}
SOCKET_TYPE_BITS = 0xF
"""The part of a socket's type that is not flags."""

# Each call's number on x86-64 and on AArch64, which lacks some of the older calls.
_CALL_NUMBERS: dict[str, tuple[int, int | None]] = {
    "bind": (49, 200),
    "chmod": (90, None),
    "chown": (92, None),
    "connect": (42, 203),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "file_setattr": (469, 469),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "kill": (62, 129),
    "lchown": (94, None),
    "listen": (50, 201),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "msgctl": (71, 187),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "open": (2, None),
    "open_by_handle_at": (304, 265),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_getfd": (438, 438),
    "pidfd_send_signal": (424, 424),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "seccomp": (317, 277),
    "semctl": (66, 191),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setpriority": (141, 140),
    "setsockopt": (54, 208),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "truncate": (76, 45),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}


@dataclass(frozen=True)
class _Architecture:
    identifier: int
    """How the kernel names it to a filter: an `AUDIT_ARCH_` constant."""
    column: int
    """Which of the two numbers in `_CALL_NUMBERS` is its own."""


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, column=0),
    "aarch64": _Architecture(0xC00000B7, column=1),
}


class _Instruction(NamedTuple):
    """One instruction of a filter: a `struct sock_filter`. The filter has one register, which a load fills."""

    operation: int
    skip_if_true: int = 0
    skip_if_false: int = 0
    operand: int = 0


# Operations, from <linux/bpf_common.h>.
_LOAD = 0x20
_AND = 0x54
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_AT_LEAST = 0x35
_RETURN = 0x06

# The operand of a load is an offset in `struct seccomp_data`.
_LOAD_CALL_NUMBER = _Instruction(_LOAD, operand=0)
_LOAD_ARCHITECTURE = _Instruction(_LOAD, operand=4)
_FIRST_ARGUMENT_OFFSET = 16
_ARGUMENT_BYTES = 8

# From <linux/seccomp.h>.
_FILTER_MODE = 2
_SET_FILTER = 1
_WITH_LISTENER = 1 << 3
_ANSWER_ALLOW = 0x7FFF0000
_ANSWER_NOTIFY = 0x7FC00000
_ANSWER_ERRNO = 0x00050000

_ALLOW = _Instruction(_RETURN, operand=_ANSWER_ALLOW)
_HAND_OVER = _Instruction(_RETURN, operand=_ANSWER_NOTIFY)
_REFUSE = _Instruction(_RETURN, operand=_ANSWER_ERRNO | errno.EPERM)
_NO_SUCH_CALL = _Instruction(_RETURN, operand=_ANSWER_ERRNO | errno.ENOSYS)

_FIRST_X32_CALL = 0x40000000


def supported() -> bool:
    return kernel.LINUX and os.uname().machine in _ARCHITECTURES


def deny(groups: Collection[Calls]) -> None:
    """Make these calls fail, in this process and its children."""
    with _program(_filter_for(groups)) as program:
        kernel.prctl(kernel.SET_SECCOMP, _FILTER_MODE, program)


def hand_over(names: Collection[str], denied: Collection[Calls]) -> int:
    """Like `deny`, but also make the named calls wait for an answer from whoever holds the returned descriptor."""
    with _program(_filter_for(denied, names)) as program:
        return kernel.syscall(number_of("seccomp"), _SET_FILTER, _WITH_LISTENER, program)


def number_of(name: str) -> int:
    """The number of a call that every architecture has."""
    number = _CALL_NUMBERS[name][_ARCHITECTURES[os.uname().machine].column]
    assert number is not None
    return number


@contextlib.contextmanager
def _program(instructions: list[_Instruction]) -> Iterator[bytes]:
    """Yield a `struct sock_fprog`. It points to memory that lasts as long as the block."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in instructions))
    yield struct.pack("HP", len(instructions), ctypes.addressof(code))


def _filter_for(groups: Collection[Calls], handed_over: Collection[str] = ()) -> list[_Instruction]:
    architecture = _ARCHITECTURES[os.uname().machine]
    # A process can also call the kernel as a 32-bit or an x32 program would. The numbers differ there, so such a call
    # would pass every test below. They are all refused.
    instructions = [
        _LOAD_ARCHITECTURE,
        _Instruction(_JUMP_IF_EQUAL, skip_if_true=1, operand=architecture.identifier),
        _REFUSE,
        _LOAD_CALL_NUMBER,
        _Instruction(_JUMP_IF_AT_LEAST, skip_if_false=1, operand=_FIRST_X32_CALL),
        _REFUSE,
    ]

    def on_call(name: str, decision: list[_Instruction]) -> None:
        """The decision must always return, since it may load an argument over the call's number."""
        number = _CALL_NUMBERS[name][architecture.column]
        if number is not None:
            instructions.extend(_if_equal(number, decision))

    for group in groups:
        for name in _REFUSED_CALLS[group]:
            on_call(name, [_REFUSE])
    for name in handed_over:
        on_call(name, [_HAND_OVER])
    if Calls.SOCKETS in groups or Calls.ALL_BUT_CONNECTING in groups:
        on_call("socketpair", _allow_only_connected_pairs())
    if Calls.ALL_BUT_CONNECTING in groups:
        for name, flags_argument in _SEND_FLAGS_ARGUMENT.items():
            on_call(name, _refuse_flag(flags_argument, _MSG_FASTOPEN))
        on_call("setsockopt", _refuse_routing_options())
        # If the process that answers for `connect` died, a listener of the code's own could take its place.
        on_call("seccomp", _refuse_flag(1, _WITH_LISTENER))
    if Calls.UNIX_SOCKETS in groups:
        on_call("socket", _refuse_unix_family())
    if Calls.OTHER_PROCESSES in groups:
        on_call("setpriority", _allow_only_own_priority())
    if Calls.TRUNCATE in groups:
        for name, flags_argument in _OPEN_FLAGS_ARGUMENT.items():
            on_call(name, _refuse_truncating_unless_writing(flags_argument))
        # Its flags lie behind a pointer, which a filter cannot follow. Callers take this answer as a cue to use openat.
        on_call("openat2", [_NO_SUCH_CALL])
    return [*instructions, _ALLOW]


def _refuse_unix_family() -> list[_Instruction]:
    """Decide on `socket(family, ...)`."""
    return [_load_argument(0), *_if_equal(socket.AF_UNIX, [_REFUSE]), _ALLOW]


def _allow_only_connected_pairs() -> list[_Instruction]:
    """Decide on `socketpair(family, type, ...)`. An end of a datagram pair can send to any address."""
    allow_if_connected = [
        _load_argument(1),
        _Instruction(_AND, operand=SOCKET_TYPE_BITS),
        *_if_equal(socket.SOCK_STREAM, [_ALLOW]),
        *_if_equal(socket.SOCK_SEQPACKET, [_ALLOW]),
    ]
    return [_load_argument(0), *_if_equal(socket.AF_UNIX, allow_if_connected), _REFUSE]


def _refuse_flag(flags_argument: int, flag: int) -> list[_Instruction]:
    return [_load_argument(flags_argument), _Instruction(_AND, operand=flag), *_if_equal(flag, [_REFUSE]), _ALLOW]


def _refuse_routing_options() -> list[_Instruction]:
    """Decide on `setsockopt(descriptor, level, option, ...)`."""
    instructions = [_load_argument(1)]
    for level, options in _ROUTING_OPTIONS.items():
        refusals = [instruction for option in options for instruction in _if_equal(option, [_REFUSE])]
        instructions += _if_equal(level, [_load_argument(2), *refusals, _ALLOW])
    return [*instructions, _ALLOW]


def _allow_only_own_priority() -> list[_Instruction]:
    """Decide on `setpriority(which, who, ...)`. Process 0 is the caller, which is how `nice` names it."""
    allow_if_caller = [_load_argument(1), *_if_equal(0, [_ALLOW])]
    return [_load_argument(0), *_if_equal(os.PRIO_PROCESS, allow_if_caller), _REFUSE]


def _refuse_truncating_unless_writing(flags_argument: int) -> list[_Instruction]:
    """Decide on a call that opens a file.

    An old Landlock stops a file from being opened for writing. But Linux also honours O_TRUNC when a file is opened
    for reading, or in the odd mode that has both bits set and allows neither reading nor writing.
    """
    both_mode_bits = os.O_WRONLY | os.O_RDWR
    return [
        _load_argument(flags_argument),
        _Instruction(_AND, operand=os.O_TRUNC | both_mode_bits),
        *_if_equal(os.O_TRUNC | os.O_RDONLY, [_REFUSE]),
        *_if_equal(os.O_TRUNC | both_mode_bits, [_REFUSE]),
        _ALLOW,
    ]


def _if_equal(value: int, instructions: list[_Instruction]) -> list[_Instruction]:
    """Run these instructions only if the register holds this value."""
    return [_Instruction(_JUMP_IF_EQUAL, skip_if_false=len(instructions), operand=value), *instructions]


def _load_argument(index: int) -> _Instruction:
    """Load the lower half of an argument, which is all that the kernel reads of an `int`."""
    return _Instruction(_LOAD, operand=_FIRST_ARGUMENT_OFFSET + _ARGUMENT_BYTES * index)

"""Receives the system calls that a seccomp filter hands over, and answers them. See seccomp_unotify(2)."""

import contextlib
import errno
import fcntl
import os
import struct
import threading
from dataclasses import dataclass

# Requests and their structures, from <linux/seccomp.h>.
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_ADD_DESCRIPTOR = 0x40182103
_NOTIFICATION = struct.Struct("QI4xi12x6Q")
_RESPONSE = struct.Struct("QqiI")
_DESCRIPTOR = struct.Struct("QIIII")
_CONTINUE = 1
_AT_GIVEN_NUMBER = 1


@dataclass(frozen=True)
class Call:
    """A system call, whose thread waits for the answer."""

    id: int
    thread: int
    number: int
    arguments: tuple[int, ...]

    def integer(self, index: int) -> int:
        """An argument of the C type `int`, whose upper half the kernel ignores."""
        return int.from_bytes(self.arguments[index].to_bytes(8)[4:], signed=True)

    def read_memory(self, address: int, length: int) -> bytes:
        """The caller's other threads can change that memory at any time. So read it once, and act on the copy."""
        descriptor = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, length, address)
        except OverflowError:
            raise OSError(errno.EFAULT, "Bad address") from None
        finally:
            os.close(descriptor)

    def path_of(self, descriptor: int) -> str:
        """A path that leads to whatever the caller has open under this descriptor."""
        return f"/proc/{self.thread}/fd/{descriptor}"


class Listener:
    """The descriptor on which a filter's calls arrive. Any thread may answer one."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()
        """Keeps a late answer from going to another file that has been given the same descriptor."""

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """From now on, the calls that the filter hands over fail."""
        with self._lock:
            os.close(self._descriptor)
            self._descriptor = -1

    def receive(self) -> Call | None:
        """Return the next call, or None if a signal has interrupted it."""
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self._descriptor, _RECEIVE, notification)
        except (FileNotFoundError, InterruptedError):
            return None
        identifier, thread, number, *arguments = _NOTIFICATION.unpack(notification)
        return Call(identifier, thread, number, tuple(arguments))

    def answer(self, call: Call, value: int = 0, error: int = 0) -> None:
        self._respond(_RESPONSE.pack(call.id, value, -error, 0))

    def let_through(self, call: Call) -> None:
        """Have the kernel make the call. It reads the arguments anew, so no check of them may lead here."""
        self._respond(_RESPONSE.pack(call.id, 0, 0, _CONTINUE))

    def give(self, call: Call, descriptor: int, is_inheritable: bool = False, replacing: int | None = None) -> int:
        """Give the caller a copy of one of our descriptors, and return the number that it has there."""
        placement = 0 if replacing is None else _AT_GIVEN_NUMBER
        flags = 0 if is_inheritable else os.O_CLOEXEC
        return self._request(_ADD_DESCRIPTOR, _DESCRIPTOR.pack(call.id, placement, descriptor, replacing or 0, flags))

    def _respond(self, response: bytes) -> None:
        with contextlib.suppress(OSError):  # the caller has been interrupted or killed
            self._request(_SEND, response)

    def _request(self, request: int, argument: bytes) -> int:
        with self._lock:
            if self._descriptor < 0:
                raise OSError(errno.EBADF, "The listener is closed")
            return int(fcntl.ioctl(self._descriptor, request, bytearray(argument)))

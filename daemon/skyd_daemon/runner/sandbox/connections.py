"""The runner's side of letting tests reach a server, and of keeping jobs from it.

Landlock tells servers apart by their port alone, and bubblewrap shares all of the network or none. So a seccomp filter
hands `socket` and `connect` over to a *supervisor* in the daemon (`execution/connections`), which makes those calls
itself. The supervisor also keeps a log of the connections, which shows even those that C code opens and closes at once.

Some of this runs within tests, which may have replaced what is in `socket` and `os`. Hence the form of the imports.
"""

import _socket
import contextlib
import os
import socket
import stat
import struct
from collections.abc import Iterator
from os import fstat, listdir

from . import kernel, seccomp
from .seccomp import Calls

LOG_REQUEST = -1
"""No socket has this descriptor. A `connect` on it asks the supervisor for a descriptor from which to read the log."""
LOG_ENTRY = struct.Struct("Q")
"""The log has one for each attempt to connect: the inode of the socket, or `REFUSED`."""
REFUSED = 0
READY = b"ready"
"""What a runner tells its supervisor last. Anything else says why it cannot be supervised."""

# A supervisor could not give a process a descriptor before this release.
_OLDEST_LINUX = (5, 9)

_far_ends: list[socket.SocketType] = []
"""Where whatever is sent on a connection that has been cut ends up."""


def submit_to_supervisor(descriptor: int, is_limited: bool) -> None:
    """Have the supervisor at the other end of this socket answer for this process and its children from now on."""
    with socket.socket(fileno=descriptor) as channel:
        try:
            listener = _hand_over(is_limited)
            socket.send_fds(channel, [bytes(1)], [listener])
            os.close(listener)
            os.close(open_log())  # this takes everything that a supervisor must be able to do
        except OSError as error:
            channel.send(str(error.strerror).encode())
            if is_limited:
                raise SystemExit(1) from None
        else:
            channel.send(READY)


def _hand_over(is_limited: bool) -> int:
    if not seccomp.supported() or kernel.release() < _OLDEST_LINUX:
        raise OSError(0, "this system is older, or of another kind")
    kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
    if is_limited:
        return seccomp.hand_over(["socket", "connect"], denied=[Calls.ALL_BUT_CONNECTING])
    return seccomp.hand_over(["connect"], denied=[])


def open_log() -> int:
    """Return a new descriptor of the supervisor's log. Raise `OSError` if this process has no supervisor."""
    if not seccomp.supported():
        raise OSError(0, "there is no supervisor")
    address = bytes(2)
    return kernel.syscall(seccomp.number_of("connect"), LOG_REQUEST, address, len(address))


def refuse_new(is_required: bool) -> None:
    """Keep this process and its children from making any connection. Unless it `is_required`, only try."""
    if not is_required and not seccomp.supported():
        return
    try:
        kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
        seccomp.deny([Calls.SOCKETS, Calls.CONNECTING])
    except OSError:
        if is_required:
            raise


def cut_inherited() -> bool:
    """Cut this fork off from the servers that its parent talks to, and return whether there were any.

    Each descriptor gets a socket that leads nowhere in its place. The parent's connections do not notice, as they would
    if a driver said goodbye or shut one down.
    """
    inherited = {descriptor: has_peer(found) for descriptor, found in outward_sockets()}
    if not inherited:
        return False
    dead_end, far_end = _socket.socketpair()
    far_end.shutdown(socket.SHUT_WR)
    _far_ends.append(far_end)
    with contextlib.closing(dead_end):
        dead_end.setblocking(False)  # nobody reads the far end, so a long message would wait for ever
        for descriptor in inherited:
            os.dup2(dead_end.fileno(), descriptor, os.get_inheritable(descriptor))
    return any(inherited.values())


def has_used_cut_connection() -> bool:
    """Whether anything was sent on a connection after it was cut. What came of that is not the code's behaviour."""
    for far_end in _far_ends:
        with contextlib.suppress(OSError):
            if far_end.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                return True
    return False


def outward_sockets() -> Iterator[tuple[int, socket.SocketType]]:
    """Yield this process's sockets with their descriptors, but for the ends of pairs. Each lasts until the next."""
    for fileno in map(int, listdir("/proc/self/fd" if kernel.LINUX else "/dev/fd")):
        try:
            if not stat.S_ISSOCK(fstat(fileno).st_mode):
                continue
            is_blocking = os.get_blocking(fileno)
            found = _socket.socket(fileno=fileno)
        except OSError:  # it was the listing's own, or another thread has closed it
            continue
        try:
            if found.gettimeout() is not None:  # a default timeout has made the socket non-blocking
                os.set_blocking(fileno, is_blocking)
            if is_outward(found):
                yield fileno, found
        finally:
            found.detach()


def is_outward(found: socket.SocketType) -> bool:
    """Whether a socket could lead to another program. The two ends of a pair have no names."""
    if found.family != socket.AF_UNIX:
        return True
    try:
        return bool(found.getsockname() or found.getpeername())
    except OSError:
        return True


def has_peer(found: socket.SocketType) -> bool:
    try:
        found.getpeername()
    except OSError:
        return False
    return True

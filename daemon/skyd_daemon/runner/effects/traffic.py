"""Notices whether a process has exchanged anything with a server, without seeing what.

It asks the kernel and the sandbox, so it makes no difference whether Python, C code or another program did it:

- For a TCP socket that is open, the kernel counts the bytes.
- Other sockets have no counters. But an edge-triggered epoll reports each time that data arrives or is taken away.
- A connection that came and went is in the log of the sandbox's supervisor (`sandbox/connections.py`). Where there is
  none, only the hooks on Python's sockets and on the drivers tell of it.
- A child that holds a connection is taken to have used it if it has run at all.
"""

import collections
import contextlib
import fcntl
import os
import select
import socket
import struct
import termios
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os import fstat, getpid, pread  # tests may replace what is in `os`

from ..sandbox import connections, kernel
from ..sandbox.connections import LOG_ENTRY, REFUSED
from ..sandbox.resource_limits import descendants

NOT_ALLOWED = "tries to connect to an address that is not allowed"

# From `struct tcp_info`: the bytes that were received, that wait to be sent, that were sent, and that were sent again.
_TCP_COUNTERS = struct.Struct("128xQ8xI52xQQ")
_QUEUE_LENGTH = struct.Struct("i")


@dataclass(frozen=True)
class _Activity:
    """Figures that change whenever a socket is used."""

    sent_bytes: int | None
    others: object


@dataclass(frozen=True)
class Mark:
    """How much had passed at some moment."""

    sockets: dict[int, _Activity]
    """By inode."""
    log_length: int
    hooked_attempts: int
    children: dict[int, object]
    """For each descendant that holds a connection, how much it has run."""

    def sent_bytes(self, inode: int) -> int | None:
        """How much a socket had sent, if the kernel counts that. One that did not exist had sent nothing."""
        return self.sockets[inode].sent_bytes if inode in self.sockets else 0


@dataclass(frozen=True)
class Traffic:
    """What has passed since a mark."""

    sockets: dict[int, int | None]
    """The inodes of the sockets that were used, opened or closed, each with all that it has sent, if that is known."""
    unhooked_attempts: list[int]
    """The log's entries for the attempts to connect that no hook saw."""
    has_hooked_attempts: bool
    is_by_children: bool

    @property
    def is_any(self) -> bool:
        return bool(self.sockets or self.unhooked_attempts or self.has_hooked_attempts or self.is_by_children)

    def unexplained(self, unseen_sockets: Collection[int]) -> str | None:
        """Say what has passed unseen, if anything, on these sockets or otherwise. The words follow "it"."""
        if self.unhooked_attempts and all(entry == REFUSED for entry in self.unhooked_attempts):
            return NOT_ALLOWED
        if self.unhooked_attempts or self.is_by_children or unseen_sockets:
            return "talks to a server in a way that skyd cannot see into, such as from C code or another program"
        return None


class _Attempts:
    """The attempts to connect: all that the supervisor has logged, and those of this process that a hook has seen."""

    def __init__(self) -> None:
        self.is_installed = False
        self.log: int | None = None
        self.hooked = 0
        self.hooked_positions: set[int] = set()

    def log_length(self) -> int:
        return 0 if self.log is None else fstat(self.log).st_size // LOG_ENTRY.size

    def entries(self, start: int, end: int) -> list[int]:
        if self.log is None:
            return []
        data = pread(self.log, (end - start) * LOG_ENTRY.size, start * LOG_ENTRY.size)
        return [entry for (entry,) in LOG_ENTRY.iter_unpack(data)]


class _Wakeups:
    """Counts how often the kernel has woken those who wait on each socket."""

    def __init__(self) -> None:
        self._process = 0
        self._epoll: select.epoll
        self._inodes: dict[int, int] = {}
        self._counts: collections.Counter[int] = collections.Counter()

    def count(self, descriptor: int, inode: int) -> int:
        if self._process != getpid():  # a fork would otherwise take its parent's events
            self._process = getpid()
            self._epoll = select.epoll()
            self._inodes = {}
        if self._inodes.get(descriptor) != inode:
            self._inodes[descriptor] = inode
            with contextlib.suppress(FileExistsError):
                self._epoll.register(descriptor, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
        self._counts.update(self._inodes[woken] for woken, _ in self._epoll.poll(0))
        return self._counts[inode]


_attempts = _Attempts()
_wakeups = _Wakeups()


def install() -> bool:
    """Open the supervisor's log, if there is one. Return False if this has been done before."""
    if _attempts.is_installed:
        return False
    _attempts.is_installed = True
    with contextlib.suppress(OSError):
        _attempts.log = connections.open_log()
    return True


@contextlib.contextmanager
def hooked_attempt() -> Iterator[None]:
    """For a hook to put around a call that connects, or that sends without a connection. The hook accounts for it."""
    start = _attempts.log_length()
    _attempts.hooked += 1
    try:
        yield
    finally:
        _attempts.hooked_positions.update(range(start, _attempts.log_length()))


def mark() -> Mark:
    """Take note of this moment. That sends nothing, and costs a few system calls for each open descriptor."""
    sockets = {}
    for descriptor, found in connections.outward_sockets():
        with contextlib.suppress(OSError):  # another thread has closed it
            inode = fstat(descriptor).st_ino
            sockets[inode] = _activity_of(found, inode)
    log_length = _attempts.log_length()
    return Mark(sockets, log_length, _attempts.hooked, _connected_children(log_length))


def has_talked_since(earlier: Mark) -> bool:
    """Whether anything may have passed between this process, or a program that it started, and a server."""
    return since(earlier).is_any


def since(earlier: Mark) -> Traffic:
    now = mark()
    sockets: dict[int, int | None] = dict.fromkeys(earlier.sockets.keys() - now.sockets.keys())
    for inode, activity in now.sockets.items():
        if activity != earlier.sockets.get(inode):
            sockets[inode] = activity.sent_bytes
    entries = enumerate(_attempts.entries(earlier.log_length, now.log_length), earlier.log_length)
    return Traffic(
        sockets=sockets,
        unhooked_attempts=[entry for position, entry in entries if position not in _attempts.hooked_positions],
        has_hooked_attempts=now.hooked_attempts != earlier.hooked_attempts,
        is_by_children=any(now.children.get(pid) != ran for pid, ran in earlier.children.items()),
    )


def sent_bytes_of(found: socket.SocketType) -> int | None:
    """All that a socket has sent, if the kernel counts that."""
    return _activity_of(found, fstat(found.fileno()).st_ino).sent_bytes


def _activity_of(found: socket.SocketType, inode: int) -> _Activity:
    if not kernel.LINUX:
        return _Activity(None, object())  # it never equals another, since there is no telling
    unread_bytes = _queue_length(found, termios.FIONREAD)
    if found.family in (socket.AF_INET, socket.AF_INET6) and found.type == socket.SOCK_STREAM:
        counters = found.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_COUNTERS.size)
        if len(counters) < _TCP_COUNTERS.size:
            return _Activity(None, object())
        received, waiting, sent, resent = _TCP_COUNTERS.unpack(counters)
        return _Activity(waiting + sent - resent, received - unread_bytes)
    # The queue is read first: what leaves it after that still wakes us in time to be counted.
    unsent_bytes = _queue_length(found, termios.TIOCOUTQ)
    return _Activity(None, (unread_bytes, unsent_bytes, _wakeups.count(found.fileno(), inode)))


def _queue_length(found: socket.SocketType, request: int) -> int:
    try:
        return int(_QUEUE_LENGTH.unpack(fcntl.ioctl(found.fileno(), request, bytes(_QUEUE_LENGTH.size)))[0])
    except OSError:  # a listener has no such queue
        return 0


def _connected_children(log_length: int) -> dict[int, object]:
    if not log_length or not _has_children():
        return {}
    links = {f"socket:[{inode}]" for inode in _attempts.entries(0, log_length)}
    run_times: dict[int, object] = {}
    for pid in descendants(getpid()):
        with contextlib.suppress(OSError):  # it has ended
            if not links.isdisjoint(_open_files(pid)):
                run_times[pid] = [_switches(pid, thread) for thread in os.listdir(f"/proc/{pid}/task")]
    return run_times


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _open_files(pid: int) -> Iterator[str]:
    for entry in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(f"/proc/{pid}/fd/{entry}")


def _switches(pid: int, thread: str) -> object:
    """How often a thread has left its core. One that is not asleep has no such figure that could be relied on."""
    with open(f"/proc/{pid}/task/{thread}/status", "rb") as status:
        lines = status.read().splitlines()
    if not any(line.startswith(b"State:\tS") for line in lines):
        return object()
    return [line for line in lines if b"ctxt_switches" in line]

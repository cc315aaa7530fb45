"""Answers one runner's calls of `socket` and `connect`, in threads, since any step of that may block.

Where the runner may reach only some servers, the kernel never makes such a call for it. The supervisor opens each
socket itself, gives the runner a copy, and keeps its own. At `connect` it reads the address once, checks it, and
connects its own copy. That is the very socket that the runner holds, with the options that the runner has set, so it
behaves as any other does, and no data passes through the daemon.
"""

import asyncio
import contextlib
import errno
import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial

from skyd_daemon.execution.connections import name_server
from skyd_daemon.execution.connections.notifications import Call, Listener
from skyd_daemon.execution.connections.servers import Addresses, Ip, Servers, parse_ip
from skyd_daemon.runner.sandbox import seccomp
from skyd_daemon.runner.sandbox.connections import LOG_ENTRY, LOG_REQUEST, READY, REFUSED
from skyd_protocol.errors import BadProblem

_MOST_UNCONNECTED_SOCKETS = 64
_MOST_THREADS = 64
_LONGEST_ADDRESS_BYTES = 128
_LONGEST_REPORT_BYTES = 1000
_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
# The C library tries these sockets whenever it looks up a user or a host.
_NAME_SERVICES = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/var/lib/sss/")

_Address = tuple[Ip, int] | str | None
"""An address and a port, or the path of a socket. None stands for any other kind."""


class Supervisor:
    """Lets a runner connect to `servers` alone, or to anything if that is None. Either way it logs each attempt."""

    def __init__(self, servers: Servers | None) -> None:
        self._servers = servers
        self._channel, self._runner_channel = socket.socketpair()
        self._stop, self._stop_signal = socket.socketpair()

    @property
    def runner_descriptor(self) -> int:
        """What the runner must inherit."""
        return self._runner_channel.fileno()

    async def start(self) -> None:
        """Serve the runner, which has been started. Raise `BadProblem` if this machine cannot limit it."""
        self._runner_channel.close()
        addresses = await asyncio.to_thread(self._servers.resolve) if self._servers else None
        await self._until_readable()
        report, descriptors, _, _ = socket.recv_fds(self._channel, bufsize=1, maxfds=1)
        if descriptors:
            os.set_inheritable(descriptors[0], False)
            calls = _Calls(Listener(descriptors[0]), addresses)
            threading.Thread(target=calls.serve, args=[self._stop_signal.dup()], daemon=True).start()
            report = b""
        await self._until_readable()
        report += self._channel.recv(_LONGEST_REPORT_BYTES)
        # A runner that says nothing has died, which its first request will show.
        if self._servers and report and report != READY:
            raise BadProblem(
                f"This machine's sandbox cannot let tests connect to one server and no other ({report.decode()}). "
                "That takes Linux 5.9 or later, seccomp notifications, and the right to read a child's memory. "
                "Without those, only turning the sandbox off lets tests reach a server."
            )

    def close(self) -> None:
        for end in (self._channel, self._runner_channel, self._stop, self._stop_signal):
            end.close()

    async def _until_readable(self) -> None:
        loop = asyncio.get_running_loop()
        is_readable = asyncio.Event()
        loop.add_reader(self._channel, is_readable.set)
        try:
            await is_readable.wait()
        finally:
            loop.remove_reader(self._channel)


class _Calls:
    """The part of a supervisor that runs in threads."""

    def __init__(self, listener: Listener, allowed: Addresses | None) -> None:
        self._listener = listener
        self._allowed = allowed
        self._log = os.memfd_create("connections")
        self._unconnected: dict[int, socket.socket] = {}
        """Our copies of the runner's sockets by inode, oldest first. Nothing tells us when the runner closes one."""
        self._connected: set[int] = set()
        self._threads = threading.Semaphore(_MOST_THREADS)

    def serve(self, stop_signal: socket.socket) -> None:
        """Answer calls until the other end of `stop_signal` is closed, or the runner's last process is gone."""
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        poll.register(stop_signal, select.POLLIN)
        try:
            while poll.poll() == [(self._listener.fileno(), select.POLLIN)]:
                if call := self._listener.receive():
                    self._answer(call)
        finally:
            self._listener.close()
            os.close(self._log)
            for unused in (stop_signal, *self._unconnected.values()):
                unused.close()

    def _answer(self, call: Call) -> None:
        try:
            if call.number == seccomp.number_of("socket"):
                self._open_socket(call)
            elif call.integer(0) == LOG_REQUEST:
                self._give_log(call)
            elif self._allowed:
                self._connect(call, self._allowed)
            else:
                self._log_and_let_through(call)
        except OSError as error:
            self._listener.answer(call, error=error.errno or errno.EPERM)

    def _open_socket(self, call: Call) -> None:
        family, type_and_flags, protocol = map(call.integer, range(3))
        is_stream = type_and_flags & seccomp.SOCKET_TYPE_BITS == socket.SOCK_STREAM
        if family not in _FAMILIES or not is_stream or protocol not in (0, socket.IPPROTO_TCP):
            raise _error(errno.EPERM)
        ours = socket.socket(family, socket.SOCK_STREAM)
        self._unconnected[os.fstat(ours.fileno()).st_ino] = ours
        for inode in list(self._unconnected)[:-_MOST_UNCONNECTED_SOCKETS]:
            self._unconnected.pop(inode).close()
        os.set_blocking(ours.fileno(), not type_and_flags & socket.SOCK_NONBLOCK)
        theirs = self._listener.give(call, ours.fileno(), is_inheritable=not type_and_flags & socket.SOCK_CLOEXEC)
        self._listener.answer(call, theirs)

    def _give_log(self, call: Call) -> None:
        _read_address(call)  # the runner's first request is to show that its memory can be read
        with open(f"/proc/self/fd/{self._log}", "rb") as read_only:
            self._listener.answer(call, self._listener.give(call, read_only.fileno()))

    def _connect(self, call: Call, allowed: Addresses) -> None:
        address = _read_address(call)
        inode = os.stat(call.path_of(call.integer(0))).st_ino
        if isinstance(address, str) and os.path.realpath(address) in allowed.paths:
            connect = partial(_connect_to_path, os.path.realpath(address))
        elif isinstance(address, tuple) and address in allowed.endpoints:
            connect = partial(_connect_to_endpoint, *address)
        elif isinstance(address, tuple) and address[1] == name_server.PORT:
            self._connect_to_name_server(call, allowed)
            return
        else:
            if not _is_name_service(address):
                os.write(self._log, LOG_ENTRY.pack(REFUSED))
            raise _error(errno.EPERM)

        if inode not in self._unconnected:
            raise _error(errno.EISCONN if inode in self._connected else errno.ENOBUFS)
        os.write(self._log, LOG_ENTRY.pack(inode))
        self._in_thread(partial(self._finish_connecting, call, inode, self._unconnected.pop(inode), connect))

    def _finish_connecting(
        self, call: Call, inode: int, ours: socket.socket, connect: Callable[[socket.socket], int]
    ) -> None:
        try:
            code = connect(ours)
        except OSError as error:
            code = error.errno or errno.EPERM
        if code in (0, errno.EINPROGRESS):
            self._connected.add(inode)
            ours.close()
        else:  # the runner may try again
            self._unconnected[inode] = ours
        self._listener.answer(call, error=code)

    def _connect_to_name_server(self, call: Call, allowed: Addresses) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._in_thread(partial(name_server.serve, ours, allowed.names))
            self._listener.give(call, theirs.fileno(), replacing=call.integer(0))
        self._listener.answer(call)

    def _log_and_let_through(self, call: Call) -> None:
        with contextlib.suppress(OSError):
            theirs = call.path_of(call.integer(0))
            # The C library connects UDP sockets, and sends nothing on them, to learn which address is the nearest.
            is_udp = os.getxattr(theirs, "system.sockprotoname").startswith(b"UDP")
            if not is_udp and not _is_name_service(_read_address(call)):
                os.write(self._log, LOG_ENTRY.pack(os.stat(theirs).st_ino))
        self._listener.let_through(call)

    def _in_thread(self, work: Callable[[], None]) -> None:
        """No pool is used, since the daemon would wait at its exit for a server that does not answer."""

        def work_and_release() -> None:
            try:
                work()
            finally:
                self._threads.release()

        if not self._threads.acquire(blocking=False):
            raise _error(errno.EAGAIN)
        threading.Thread(target=work_and_release, daemon=True).start()


def _read_address(call: Call) -> _Address:
    """Read the `struct sockaddr` of a call of `connect`."""
    length = call.integer(2)
    if not 0 < length <= _LONGEST_ADDRESS_BYTES:
        raise _error(errno.EINVAL)
    data = call.read_memory(call.arguments[1], length).ljust(_LONGEST_ADDRESS_BYTES, b"\0")
    family = int.from_bytes(data[:2], sys.byteorder)
    port = int.from_bytes(data[2:4])
    if family == socket.AF_INET:
        return parse_ip(data[4:8]), port
    if family == socket.AF_INET6:
        return parse_ip(data[8:24]), port
    path = os.fsdecode(data[2:].partition(b"\0")[0])
    if family == socket.AF_UNIX and path:
        return os.path.join(f"/proc/{call.thread}/cwd", path)
    return None


def _is_name_service(address: _Address) -> bool:
    return isinstance(address, str) and address.startswith(_NAME_SERVICES)


def _connect_to_endpoint(ip: Ip, port: int, ours: socket.socket) -> int:
    if ours.family == socket.AF_INET6 and ip.version == 4:
        return ours.connect_ex((f"::ffff:{ip}", port))
    if ours.family != (socket.AF_INET if ip.version == 4 else socket.AF_INET6):
        return errno.EAFNOSUPPORT
    return ours.connect_ex((str(ip), port))


def _connect_to_path(path: str, ours: socket.socket) -> int:
    """Connect through a descriptor of the socket's file, so that no link can be put in its place after the check."""
    if ours.family != socket.AF_UNIX:
        return errno.EAFNOSUPPORT
    file = os.open(path, os.O_PATH)
    try:
        pinned = f"/proc/self/fd/{file}"
        return ours.connect_ex(pinned) if os.readlink(pinned) == path else errno.EPERM
    finally:
        os.close(file)


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))

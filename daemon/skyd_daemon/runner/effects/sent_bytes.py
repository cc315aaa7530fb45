"""Digests what a call sends through Python's sockets, for servers whose requests skyd does not understand.

The digest covers where the call connects, and which bytes go to which peer in which order. It does not depend on how
the bytes were divided among calls of `send`. What an `ssl` socket sends is taken before it is encrypted.
"""

import collections
import contextlib
import errno
import functools
import hashlib
import socket
from collections.abc import Callable
from os import fstat  # tests may replace what is in `os`
from typing import Any

from ..sandbox.connections import is_outward
from . import traffic
from .after_import import after_import


class Recording:
    """What is sent from now until `stop`."""

    current: "Recording | None" = None

    def __init__(self) -> None:
        self._steps: list[tuple[str, Any]] = []
        """Each is a connection or a run of bytes for one peer, with the hash of those bytes."""
        self._byte_counts: collections.Counter[int] = collections.Counter()
        self._sent_at_close: dict[int, int | None] = {}
        self._encrypted: set[int] = set()
        self._unseen: set[int] = set()
        self._refused: set[object] = set()
        Recording.current = self

    def stop(self) -> None:
        Recording.current = None

    @property
    def digest(self) -> str | None:
        if not self._steps:
            return None
        return hashlib.sha256(ascii([(step, data.digest()) for step, data in self._steps]).encode()).hexdigest()

    @property
    def refusal(self) -> str | None:
        """What the sandbox kept the call from, as words that follow the function's name."""
        if self._refused:
            return traffic.NOT_ALLOWED
        return "sends a file to a server" if self._unseen else None

    def sockets_seen(self, start: traffic.Mark, passed: traffic.Traffic) -> set[int]:
        """The inodes of the sockets whose every byte is in the digest, as far as the kernel's counts can confirm."""
        seen = set(self._encrypted)
        for inode, count in self._byte_counts.items():
            before, after = start.sent_bytes(inode), self._sent_at_close.get(inode, passed.sockets.get(inode))
            is_whole = count > 0 if before is None or after is None else after - before == count
            if is_whole:
                seen.add(inode)
        return seen

    @property
    def sockets(self) -> set[int]:
        """The inodes of all that were connected or sent on. Some may have come and gone, and left no other sign."""
        return set(self._byte_counts)

    def add_connection(self, inode: int, address: Any, error: int | None) -> None:
        # A host may have several addresses, which are tried in turn. It is enough that one of them is allowed.
        port_or_path = address[1] if isinstance(address, tuple) else repr(address)
        if error == errno.EPERM:
            self._refused.add(port_or_path)
            return
        self._refused.discard(port_or_path)
        self._steps.append((f"connect to {address!r}", hashlib.sha256()))
        self._byte_counts[inode] += 0

    def add_bytes(self, inode: int, peer: object, data: bytes, is_encrypted: bool) -> None:
        step = f"send to {peer!r}"
        if not self._steps or self._steps[-1][0] != step:
            self._steps.append((step, hashlib.sha256()))
        self._steps[-1][1].update(data)
        self._byte_counts[inode] += len(data)
        if is_encrypted:
            self._encrypted.add(inode)

    def add_closing(self, closing: socket.socket) -> None:
        inode = _inode_of(closing)
        if inode in self._byte_counts:
            self._sent_at_close[inode] = traffic.sent_bytes_of(closing)

    def add_file(self, inode: int) -> None:
        self._unseen.add(inode)


def install() -> None:
    for name in ("connect", "connect_ex"):
        _wrap(socket.socket, name, _connect)
    for name in ("send", "sendall"):
        _wrap(socket.socket, name, _send)
    _wrap(socket.socket, "sendto", _send_to)
    _wrap(socket.socket, "sendmsg", _send_message)
    _wrap(socket.socket, "sendfile", _send_file)
    _wrap(socket.socket, "_real_close", _close)  # `close` leaves it open while a file object uses it
    after_import("ssl", _install_in_ssl)


def _install_in_ssl(ssl: Any) -> None:
    for name in ("send", "write"):  # its `sendall` calls `send`
        _wrap(ssl.SSLSocket, name, _send_encrypted)


def _wrap(owner: type, name: str, hook: Callable[..., Any]) -> None:
    """Replace a method with `hook`, which is given the real method before the usual arguments."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def hooked(*arguments: Any, **options: Any) -> Any:
        return hook(real, *arguments, **options)

    setattr(owner, name, hooked)


def _connect(real: Any, sender: Any, address: Any) -> Any:
    error = None
    try:
        with traffic.hooked_attempt():
            error = real(sender, address)
        return error
    except OSError as raised:
        error = raised.errno
        raise
    finally:
        if Recording.current and sender.fileno() >= 0:
            Recording.current.add_connection(_inode_of(sender), address, error)


def _send(real: Any, sender: Any, data: Any, *rest: Any) -> Any:
    if not Recording.current:
        return real(sender, data, *rest)
    return _record(functools.partial(real, sender, data, *rest), sender, [data])


def _send_encrypted(real: Any, sender: Any, data: Any, *rest: Any, **options: Any) -> Any:
    if not Recording.current or sender._sslobj is None:  # the second goes on to a plain socket's method
        return real(sender, data, *rest, **options)
    return _record(functools.partial(real, sender, data, *rest, **options), sender, [data], is_encrypted=True)


def _send_to(real: Any, sender: Any, data: Any, *flags_and_address: Any) -> Any:
    with traffic.hooked_attempt():
        send = functools.partial(real, sender, data, *flags_and_address)
        return _record(send, sender, [data], address=flags_and_address[-1:])


def _send_message(real: Any, sender: Any, buffers: Any, *rest: Any) -> Any:
    buffers = list(buffers)
    address = rest[2:]
    with traffic.hooked_attempt() if address else contextlib.nullcontext():
        return _record(functools.partial(real, sender, buffers, *rest), sender, buffers, address=address)


def _send_file(real: Any, sender: Any, *arguments: Any, **options: Any) -> Any:
    if Recording.current and is_outward(sender):
        Recording.current.add_file(_inode_of(sender))
    return real(sender, *arguments, **options)


def _close(real: Any, closing: Any) -> Any:
    if Recording.current:
        with contextlib.suppress(OSError):  # it is closed already
            Recording.current.add_closing(closing)
    return real(closing)


def _record(
    send: Callable[[], Any], sender: Any, buffers: list[Any], address: object = (), is_encrypted: bool = False
) -> Any:
    """Send, and record what went. If that fails, some of it may have gone, so all of it is recorded."""
    recording = Recording.current
    if not recording or sender.fileno() < 0 or not is_outward(sender):
        return send()
    inode, peer = _inode_of(sender), address or _peer_of(sender)
    count = None
    try:
        count = send()
        return count
    except BlockingIOError:
        count = 0
        raise
    finally:
        with contextlib.suppress(TypeError):  # what it was given is not bytes
            recording.add_bytes(inode, peer, b"".join(buffers)[:count], is_encrypted)


def _inode_of(sender: Any) -> int:
    return fstat(sender.fileno()).st_ino


def _peer_of(sender: Any) -> object:
    try:
        return sender.getpeername()
    except OSError:
        return None

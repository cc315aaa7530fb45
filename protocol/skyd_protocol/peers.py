"""Who is at the other end of a Unix socket. The daemon and its clients each talk only to their own user."""

import os
import socket
import struct

_CREDENTIALS = struct.Struct("iII")


def is_own_user(channel: socket.socket) -> bool:
    return _credentials(channel)[1] == os.geteuid()


def process_of(channel: socket.socket) -> int:
    """0 if it is in another container."""
    return _credentials(channel)[0]


def _credentials(channel: socket.socket) -> tuple[int, ...]:
    return _CREDENTIALS.unpack(channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))

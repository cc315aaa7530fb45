"""Who is at the other end of a Unix socket. The daemon and its clients each talk only to their own user."""

import os
import socket
import struct

_CREDENTIALS = struct.Struct("iII")


def is_own_user(channel: socket.socket) -> bool:
    _, user, _ = _CREDENTIALS.unpack(channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return bool(user == os.geteuid())

"""Opens a connection to the right daemon: the local one, replaced if it is idle and outdated, or one on a TCP port."""

import contextlib
import os
import re
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

import skyd_protocol
from skyd._transport import home as _home
from skyd._transport import launch as _launch
from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connection import DaemonConnection, Disconnected
from skyd_protocol import home, methods
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.phrases import DAEMON_STOPPED
from skyd_protocol.records import Summary
from skyd_protocol.states import State, StopReason

_TRIES = 3
_PATIENCE_SECONDS = 30
_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class Address:
    """Without a `port`, the socket in `folder`. TCP goes to loopback only, since nothing on it is encrypted."""

    folder: Path
    port: int | None = None
    token: str | None = field(default=None, repr=False)
    launch: bool = True

    @classmethod
    def find(cls, port: int | None = None, token: str | None = None) -> Self:
        written = str(port or os.environ.get("SKYD_PORT") or "").strip()
        if written and not (written.isdecimal() and 0 < int(written) < 65536):
            raise InvalidParams(f"{written!r} is not a port. Give a number from 1 to 65535, or unset SKYD_PORT.")
        return cls(_home.folder(), int(written) if written else None, token or os.environ.get("SKYD_TOKEN"))

    def was_stopped(self) -> bool:
        """Of a daemon that has gone. Told to stop, it takes its socket away first; one that dies leaves it."""
        return self.port is None and not (self.folder / home.SOCKET).exists()


def as_stopped(summary: Summary) -> Summary:
    """What a daemon that was stopped has made of a search, though it may not have had the time to say so."""
    stopped = replace(
        summary,
        state=State.STOPPED,
        reason=DAEMON_STOPPED,
        stop_reason=StopReason.DAEMON_STOPPED,
        driven=False,
        in_flight=0,
    )
    return summary if summary.state.settled else stopped


def connect(address: Address, desk: CallbackQueue, again: bool) -> DaemonConnection:
    """A port that has answered before is tried `again` for a while, since tunnels drop and daemons restart."""
    if address.port is None:
        return _local(address, desk)
    deadline = time.monotonic() + _PATIENCE_SECONDS * again
    while True:
        try:
            connection = DaemonConnection(socket.create_connection(("127.0.0.1", address.port)), desk.receive)
            _greet(connection, address.token)
            return connection
        except OSError as error:
            if time.monotonic() >= deadline:
                raise Disconnected(
                    f"No daemon answers on port {address.port}. Check the tunnel, and `skyd daemon start --tcp` there."
                ) from error
        time.sleep(_PAUSE_SECONDS)


def _local(address: Address, desk: CallbackQueue) -> DaemonConnection:
    """Another client may be stopping or replacing the daemon at the same moment."""
    for tries_left in reversed(range(_TRIES)):
        channel = (_launch.dial_or_start if address.launch else _launch.dial)(address.folder)
        if channel is None:
            raise Disconnected("The daemon is not running. `skyd daemon start` starts it.")
        connection = DaemonConnection(channel, desk.receive)
        with contextlib.suppress(Disconnected):
            info = _greet(connection, None)
            is_outdated = _is_older(info.version) or not info.is_installed
            if not (address.launch and tries_left and is_outdated and _retire(connection, info)):
                return connection
        connection.ended.wait(_PATIENCE_SECONDS)
    raise Disconnected("The daemon keeps ending. `skyd daemon logs` may say why.")


def _greet(connection: DaemonConnection, token: str | None) -> methods.DaemonInfo:
    try:
        return connection.call(methods.INITIALIZE, methods.InitializeParams(skyd_protocol.__version__, token))
    except BaseException:
        connection.close()
        raise


def _is_older(version: str) -> bool:
    theirs, ours = ([*map(int, re.findall(r"\d+", each)[:3])] for each in (version, skyd_protocol.__version__))
    return theirs < ours


def _retire(connection: DaemonConnection, info: methods.DaemonInfo) -> bool:
    """Whether the daemon has agreed to stop. One that is at work is used as it is, if it can be."""
    try:
        connection.call(methods.SHUTDOWN, methods.ShutdownParams(if_idle=True))
    except Refused as refusal:
        if info.protocol == skyd_protocol.PROTOCOL_VERSION:
            return False
        connection.close()
        raise Refused(f"skyd {info.version} is running, which is too old for this client. {refusal}") from None
    return True

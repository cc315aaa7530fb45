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
from skyd._transport import home, launch
from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connection import DaemonConnection, Disconnected
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.home import SOCKET
from skyd_protocol.phrases import DAEMON_STOPPED
from skyd_protocol.records import Summary
from skyd_protocol.states import State, StopReason

_LOCAL_TRIES = 3
_PATIENCE_SECONDS = 30
_RETRY_SECONDS = 0.2
_HIGHEST_PORT = 65535


@dataclass(frozen=True)
class Address:
    """Where a daemon listens: on a TCP `port`, or else on the socket in `folder`.

    TCP goes to loopback only, since nothing on it is encrypted.
    """

    folder: Path
    port: int | None = None
    token: str | None = field(default=None, repr=False)
    launch: bool = True
    """Whether to start a local daemon if none is running."""

    @classmethod
    def find(cls, port: int | None = None, token: str | None = None) -> Self:
        """Return the address that the arguments give, or else the environment."""
        token = token or os.environ.get("SKYD_TOKEN")
        port_text = str(port or os.environ.get("SKYD_PORT") or "").strip()
        if not port_text:
            return cls(home.folder(), None, token)
        if not port_text.isdecimal() or not 1 <= int(port_text) <= _HIGHEST_PORT:
            raise InvalidParams(f"{port_text!r} is not a port. Give a number from 1 to 65535, or unset SKYD_PORT.")
        return cls(home.folder(), int(port_text), token)

    def was_stopped(self) -> bool:
        """Return whether a daemon that has gone was told to stop. It then removes its socket; a crash leaves it."""
        return self.port is None and not (self.folder / SOCKET).exists()


def as_stopped(summary: Summary) -> Summary:
    """Return the summary that a search has once its daemon is stopped. The daemon may not have had time to send it."""
    if summary.state.settled:
        return summary
    return replace(
        summary,
        state=State.STOPPED,
        reason=DAEMON_STOPPED,
        stop_reason=StopReason.DAEMON_STOPPED,
        driven=False,
        in_flight=0,
    )


def connect(address: Address, callbacks: CallbackQueue, keep_trying: bool, for_model: bool = False) -> DaemonConnection:
    """Connect to the daemon and greet it.

    `keep_trying` is for a TCP port that has answered before. It is tried for a while, since tunnels drop and daemons
    restart. `for_model` says that the first request will need a model.
    """
    if address.port is None:
        return _connect_locally(address, callbacks, for_model)
    deadline = time.monotonic() + (_PATIENCE_SECONDS if keep_trying else 0)
    while True:
        try:
            connection = DaemonConnection(socket.create_connection(("127.0.0.1", address.port)), callbacks.receive)
            _greet(connection, address.token)
            return connection
        except OSError as error:
            if time.monotonic() >= deadline:
                raise Disconnected(
                    f"No daemon answers on port {address.port}. Check the tunnel, and `skyd daemon start --tcp` there."
                ) from error
        time.sleep(_RETRY_SECONDS)


def _connect_locally(address: Address, callbacks: CallbackQueue, for_model: bool) -> DaemonConnection:
    """Connect to the local daemon, in several tries, since another client may be stopping or replacing it just now."""
    for tries_left in reversed(range(_LOCAL_TRIES)):
        channel = launch.dial_or_start(address.folder, for_model) if address.launch else launch.dial(address.folder)
        if channel is None:
            raise Disconnected("The daemon is not running. `skyd daemon start` starts it.")
        connection = DaemonConnection(channel, callbacks.receive)
        with contextlib.suppress(Disconnected):
            info = _greet(connection, token=None)
            should_replace = address.launch and tries_left > 0 and _is_outdated(info)
            if not should_replace or not _stop_if_idle(connection, info):
                return connection
        connection.ended.wait(_PATIENCE_SECONDS)
    raise Disconnected("The daemon keeps ending. `skyd daemon logs` may say why.")


def _greet(connection: DaemonConnection, token: str | None) -> methods.DaemonInfo:
    try:
        return connection.call(methods.INITIALIZE, methods.InitializeParams(skyd_protocol.__version__, token))
    except BaseException:
        connection.close()
        raise


def _is_outdated(info: methods.DaemonInfo) -> bool:
    """Return whether the daemon is older than this client, or its installation has been deleted."""
    return _release_numbers(info.version) < _release_numbers(skyd_protocol.__version__) or not info.is_installed


def _release_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _stop_if_idle(connection: DaemonConnection, info: methods.DaemonInfo) -> bool:
    """Ask the daemon to stop, and return whether it agrees. A busy one stays in use, if it speaks the same protocol."""
    try:
        connection.call(methods.SHUTDOWN, methods.ShutdownParams(if_idle=True))
    except Refused as refusal:
        if info.protocol == skyd_protocol.PROTOCOL_VERSION:
            return False
        connection.close()
        raise Refused(f"skyd {info.version} is running, which is too old for this client. {refusal}") from None
    return True

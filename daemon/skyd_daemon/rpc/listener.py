"""Listens for clients until it is told to stop, and answers the methods that are about the daemon itself."""

import asyncio
import contextlib
import logging
import os
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import skyd_protocol
from skyd_daemon.execution import installation
from skyd_daemon.rpc import limits
from skyd_daemon.rpc.connection import Connection, Handlers
from skyd_daemon.rpc.handlers import Session
from skyd_daemon.rpc.tcp import Port
from skyd_daemon.search.registry import Registry
from skyd_protocol import home, methods, openrpc
from skyd_protocol.errors import OverLimit, Refused, Unauthorised
from skyd_protocol.peers import is_own_user

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
# Long enough for viewers to be sent the events that settle their searches.
_PARTING_SECONDS = 0.05


class Listener:
    def __init__(self, registry: Registry, socket: Path) -> None:
        self.stopping = asyncio.Event()
        self._registry = registry
        self._socket = socket
        self._port = Port(socket.with_name(home.TCP), partial(self._accept, over_tcp=True))
        self._started = time.time()
        self._inodes_at_start = self._own_inodes()
        self._connections: dict[Connection, asyncio.Task[None]] = {}
        self._connection_counts: Counter[str] = Counter()
        """By transport. With one count for both, any local user could lock the owner out by connecting over TCP."""

    async def serve(self) -> None:
        """Serve until `stopping` is set. The caller holds the daemon's lock, so any socket already there is stale."""
        await self._port.restore()
        server = await self._listen_on_socket()
        while not await self._is_stopped_within(_CHECK_SECONDS):
            if not self._holds_folder():
                # Another daemon may have the folder by now, so nothing more may be written there.
                log.error("The daemon's folder has been moved or deleted, so it ends.")
                os._exit(1)
            if not self._socket.exists():
                server.close()
                server = await self._listen_on_socket()
            if not installation.is_whole() and not self._is_at_work(own_requests=0):
                self.stopping.set()
        server.close()
        await self._shut_down()

    async def _shut_down(self) -> None:
        self._port.close()
        self._socket.unlink(missing_ok=True)
        await self._registry.close()
        await asyncio.sleep(_PARTING_SECONDS)
        for connection in self._connections:
            connection.hang_up()
        if self._connections:
            await asyncio.wait(self._connections.values(), timeout=1)

    async def _listen_on_socket(self) -> asyncio.Server:
        self._socket.unlink(missing_ok=True)
        # A relative name, since a socket's path may not be much over 100 bytes long.
        return await asyncio.start_unix_server(self._accept, os.path.relpath(self._socket), backlog=1024)

    async def _is_stopped_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
        return self.stopping.is_set()

    def _holds_folder(self) -> bool:
        """Whether the lock and the journal are still the files that this daemon opened."""
        try:
            return self._own_inodes() == self._inodes_at_start
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _own_inodes(self) -> list[int]:
        return [self._socket.with_name(name).stat().st_ino for name in (home.DAEMON_LOCK, home.JOURNAL)]

    def _is_at_work(self, own_requests: int) -> bool:
        """Whether a search is running, or any request is in progress beyond those of the caller."""
        requests = sum(connection.working_requests for connection in self._connections)
        return bool(self._registry.running) or requests > own_requests

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, over_tcp: bool = False) -> None:
        connection = Connection(reader, writer)
        self._connections[connection] = asyncio.create_task(self._serve_connection(connection, writer, over_tcp))

    async def _serve_connection(self, connection: Connection, writer: asyncio.StreamWriter, over_tcp: bool) -> None:
        transport = "tcp" if over_tcp else "unix"
        self._connection_counts[transport] += 1
        try:
            if not over_tcp and not is_own_user(writer.get_extra_info("socket")):
                await connection.turn_away(Unauthorised("This daemon serves only the user who started it."))
                return
            if self._connection_counts[transport] > limits.CONNECTIONS:
                await connection.turn_away(OverLimit(f"The daemon has {limits.CONNECTIONS:,} connections. Close some."))
                return
            handlers = self._handlers_for(connection)
            if over_tcp:
                handlers = self._port.guard(handlers, connection.frames)
            await connection.serve(handlers)
            await self._registry.stop_tied_to(connection)
        finally:
            self._connection_counts[transport] -= 1
            del self._connections[connection]

    def _handlers_for(self, connection: Connection) -> Handlers:
        async def discover(_: methods.NoParams) -> dict[str, Any]:
            return await asyncio.to_thread(openrpc.document, handlers)

        handlers: Handlers = {
            methods.INITIALIZE: self._initialize,
            methods.SHUTDOWN: self._request_shutdown,
            methods.LISTEN: self._listen,
            **Session(self._registry, connection).handlers(),
            methods.DISCOVER: discover,
        }
        return handlers

    async def _initialize(self, _: methods.InitializeParams) -> methods.DaemonInfo:
        listening = self._port.listening
        return methods.DaemonInfo(
            version=skyd_protocol.__version__,
            protocol=skyd_protocol.PROTOCOL_VERSION,
            pid=os.getpid(),
            socket=str(self._socket),
            journal=str(self._registry.journal.path),
            started=self._started,
            running=len(self._registry.running),
            port=listening.port if listening else None,
            is_installed=installation.is_whole(),
        )

    async def _request_shutdown(self, params: methods.ShutdownParams) -> None:
        if params.if_idle and self._is_at_work(own_requests=1):
            raise Refused("The daemon is at work. `skyd daemon stop` stops it, and its searches can be resumed.")
        self.stopping.set()

    async def _listen(self, params: methods.ListenParams) -> methods.Listening | None:
        await self._port.listen(params.port)
        return self._port.listening

"""Listens on the daemon's private socket until it is told to stop."""

import asyncio
import os
import time
from pathlib import Path

import skyd_protocol
from skyd_daemon.rpc.connection import Connection
from skyd_daemon.rpc.handlers import Session
from skyd_daemon.rpc.subscriptions import Subscriptions
from skyd_daemon.search.registry import Registry
from skyd_protocol.methods import DaemonInfo

# Long enough for viewers to be sent the events that settle their searches.
_PARTING_SECONDS = 0.05


class Listener:
    def __init__(self, registry: Registry, socket: Path) -> None:
        self.stopping = asyncio.Event()
        self._registry = registry
        self._socket = socket
        self._started = time.time()
        self._connections: dict[Connection, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        """The caller holds the daemon's lock, so any socket already there is stale, and is replaced."""
        self._socket.unlink(missing_ok=True)
        # A relative name, since a socket's path may not be much over 100 bytes long.
        server = await asyncio.start_unix_server(self._accept, os.path.relpath(self._socket), backlog=1024)
        await self.stopping.wait()
        server.close()
        self._socket.unlink(missing_ok=True)
        await self._registry.close()
        await asyncio.sleep(_PARTING_SECONDS)
        for connection in self._connections:
            connection.hang_up()
        if self._connections:
            await asyncio.wait(self._connections.values(), timeout=1)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer)
        subscriptions = Subscriptions(connection, self._registry.journal)
        session = Session(self._registry, subscriptions, self._describe, self.stopping.set)
        self._connections[connection] = asyncio.create_task(connection.serve(session.handlers()))
        self._connections[connection].add_done_callback(lambda _: self._connections.pop(connection))

    def _describe(self) -> DaemonInfo:
        return DaemonInfo(
            version=skyd_protocol.__version__,
            protocol=skyd_protocol.PROTOCOL_VERSION,
            pid=os.getpid(),
            socket=str(self._socket),
            journal=str(self._registry.journal.path),
            started=self._started,
            running=len(self._registry.running),
        )

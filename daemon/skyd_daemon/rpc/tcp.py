"""The optional TCP port on loopback. Any local user can reach it, so it asks for a token."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from skyd_daemon.rpc import limits
from skyd_daemon.rpc.connection import Handlers
from skyd_protocol import methods
from skyd_protocol.errors import Refused, Unauthorised
from skyd_protocol.framing import MAX_BODY_BYTES, FrameReader
from skyd_protocol.methods import Listening

log = logging.getLogger(__name__)


class Port:
    """`file` keeps the port and the token, so that a forwarded client can reconnect to the next daemon."""

    def __init__(self, file: Path, accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]) -> None:
        self.listening: Listening | None = None
        self._file = file
        self._accept = accept
        self._server: asyncio.Server | None = None

    async def restore(self) -> None:
        try:
            saved = msgspec.json.decode(self._file.read_bytes(), type=Listening)
            await self._open(saved.port, saved.token)
        except FileNotFoundError:
            pass
        except (msgspec.DecodeError, Refused) as error:
            log.warning("Not listening on TCP: %s", error)

    async def listen(self, port: int | None) -> None:
        now = self.listening
        if port is None:
            self.close()
            self._file.unlink(missing_ok=True)
        elif not (now and port in (0, now.port)):
            await self._open(port, now.token if now else secrets.token_urlsafe(32))
            self._file.write_bytes(msgspec.json.encode(self.listening))

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = self.listening = None

    def guard(self, handlers: Handlers, frames: FrameReader) -> Handlers:
        """One connection's handlers, which refuse until `initialize` has brought the token that holds now."""
        given, frames.limit = "", limits.STRANGERS_BODY_BYTES

        async def guarded(handler: Callable[[Any], Awaitable[Any]], params: Any) -> Any:
            nonlocal given
            if isinstance(params, methods.InitializeParams):
                given = params.token or given
            if not (self.listening and secrets.compare_digest(given.encode(), self.listening.token.encode())):
                raise Unauthorised("Over TCP, call initialize first, with the token from `skyd daemon start --tcp`.")
            frames.limit = MAX_BODY_BYTES
            return await handler(params)

        return {method: partial(guarded, handler) for method, handler in handlers.items()}

    async def _open(self, port: int, token: str) -> None:
        try:
            server = await asyncio.start_server(self._accept, "127.0.0.1", port)
        except OSError as error:
            raise Refused(f"Cannot listen on port {port}: {error.strerror}. Pick another, or 0 for any.") from error
        self.close()
        self._server, self.listening = server, Listening(server.sockets[0].getsockname()[1], token)

"""The optional TCP port on loopback. Any local user can reach it, so it asks for a token."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from skyd_daemon.rpc import limits
from skyd_daemon.rpc.connection import Handler, Handlers
from skyd_protocol import methods
from skyd_protocol.errors import Refused, Unauthorised
from skyd_protocol.framing import MAX_BODY_BYTES, FrameReader
from skyd_protocol.methods import Listening

log = logging.getLogger(__name__)


class Port:
    """The daemon's TCP port. `file` keeps its number and token, so that a client can reconnect to the next daemon."""

    def __init__(self, file: Path, accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]) -> None:
        self.listening: Listening | None = None
        self._file = file
        self._accept = accept
        self._server: asyncio.Server | None = None

    async def restore(self) -> None:
        """Listen where the last daemon did, if it did."""
        try:
            saved = msgspec.json.decode(self._file.read_bytes(), type=Listening)
            await self._open(saved.port, saved.token)
        except FileNotFoundError:
            pass
        except (msgspec.DecodeError, Refused) as error:
            log.warning("Not listening on TCP: %s", error)

    async def listen(self, port: int | None) -> None:
        """Listen on this port from now on. 0 means any port, and None means to stop and forget the token."""
        if port is None:
            self.close()
            self._file.unlink(missing_ok=True)
            return
        if self.listening and port in (0, self.listening.port):
            return
        token = self.listening.token if self.listening else secrets.token_urlsafe(32)
        await self._open(port, token)
        self._file.write_bytes(msgspec.json.encode(self.listening))

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = self.listening = None

    def guard(self, handlers: Handlers, frames: FrameReader) -> Handlers:
        """Wrap one connection's handlers, so that they refuse until `initialize` has brought the current token."""
        given_token = ""
        frames.limit = limits.BODY_BYTES_BEFORE_TOKEN

        async def guarded(handler: Handler, params: Any) -> Any:
            nonlocal given_token
            if isinstance(params, methods.InitializeParams) and params.token:
                given_token = params.token
            if not self._is_current_token(given_token):
                raise Unauthorised("Over TCP, call initialize first, with the token from `skyd daemon start --tcp`.")
            frames.limit = MAX_BODY_BYTES
            return await handler(params)

        return {method: partial(guarded, handler) for method, handler in handlers.items()}

    def _is_current_token(self, token: str) -> bool:
        return self.listening is not None and secrets.compare_digest(token.encode(), self.listening.token.encode())

    async def _open(self, port: int, token: str) -> None:
        try:
            server = await asyncio.start_server(self._accept, "127.0.0.1", port)
        except OSError as error:
            raise Refused(f"Cannot listen on port {port}: {error.strerror}. Pick another, or 0 for any.") from error
        self.close()
        _, bound_port = server.sockets[0].getsockname()
        self._server = server
        self.listening = Listening(bound_port, token)

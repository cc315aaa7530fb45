"""Listens on loopback, and lets in only the user's own page."""

import secrets
import socket
from urllib.parse import urlencode

import uvicorn
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from skyd.web.routes import application
from skyd_protocol.errors import Refused

_LOOPBACK = "127.0.0.1"
_USUAL_PORT = 7593
"""The same one each time, so that bookmarks keep working."""
_HOST_NAMES = (_LOOPBACK, "localhost")
_HEADERS = {
    # The chart library styles its elements inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Server:
    def __init__(self, port: int | None) -> None:
        self._socket = _listen(port)
        self._token = secrets.token_urlsafe(24)

    def url(self, ref: str | None) -> str:
        query = {"token": self._token} | ({"ref": ref} if ref else {})
        return f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/?{urlencode(query)}"

    def serve(self) -> None:
        app = application(Middleware(BaseHTTPMiddleware, dispatch=self._guard))
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([self._socket])

    async def _guard(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self._answer(request, call_next)
        response.headers.update(_HEADERS)
        return response

    async def _answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        # The port is not checked, since a tunnel may have another at its near end.
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in _HOST_NAMES:
            return PlainTextResponse("This page is served only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Other sites may not use this page.", 403)

        path = request.scope["path"]
        if path.startswith("/static/") or self._has_token(request):
            return await call_next(request)
        if path != "/":
            return PlainTextResponse("Open the address that `skyd web` printed, with its token.", 401)
        # A bookmark has no token. It still gets the empty page, whose script has any that this browser was given.
        empty_page = await call_next(request)
        empty_page.status_code = 401
        return empty_page

    def _has_token(self, request: Request) -> bool:
        """It is never a cookie, since a browser would send that to every other port of this machine too."""
        given = request.headers.get("Authorization", "").removeprefix("Bearer ") or request.query_params.get(
            "token", ""
        )
        return secrets.compare_digest(given.encode(), self._token.encode())


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise Refused(f"Port {port} cannot be used: {error.strerror}") from error

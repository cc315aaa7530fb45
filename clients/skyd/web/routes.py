"""Answers the page's requests: for its files, for what it shows, and to act on a search."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from importlib import resources
from typing import Annotated, Literal

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from skyd import _controls
from skyd._text import wording
from skyd.client import AsyncClient, Client, Disconnected
from skyd.reporting.templating import template
from skyd.web import figures, parts
from skyd.web.place import Place
from skyd.web.watching import Watches
from skyd_protocol.errors import NotFound, SkydError
from skyd_protocol.records import hash_of
from skyd_protocol.specs import Budget
from skyd_protocol.states import State


class _Order(msgspec.Struct, frozen=True):
    """What a button asks for."""

    ref: Annotated[str, msgspec.Meta(min_length=1)]
    action: Literal["steer", "pause", "stop", "resume"]
    text: str = ""
    evaluations: Annotated[int, msgspec.Meta(ge=1)] = 10
    """How many to add, if a search that is done is resumed."""


def application(guard: Middleware) -> Starlette:
    routes = [
        Route("/", lambda _: HTMLResponse(template("page.html").render())),
        Route("/view", _view),
        Route("/act", _act, methods=["POST"]),
        Route("/static/plotly.js", _chart_library),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    handlers: dict[type[Exception], Callable[[Request, Exception], Response]] = {
        SkydError: _refusal,
        msgspec.MsgspecError: _refusal,
    }
    return Starlette(routes=routes, middleware=[guard], exception_handlers=handlers, lifespan=_lifespan)


@contextlib.asynccontextmanager
async def _lifespan(_: Starlette) -> AsyncIterator[dict[str, object]]:
    async with AsyncClient(launch=False) as client:  # or an open page would undo `skyd daemon stop`
        yield {"client": client, "watches": Watches()}


def _chart_library(_: Request) -> Response:
    return FileResponse(str(resources.files("plotly") / "package_data/plotly.min.js"))


async def _view(request: Request) -> Response:
    """What the page shows at a place, or no content if that is the version that it has `seen`."""
    place = msgspec.convert(dict(request.query_params), Place, strict=False)
    client = request.state.client
    if not place.ref:
        return _json({"title": "skyd", "parts": await parts.of_list(client, place)})

    state = await request.state.watches.state_of(place.ref)
    summary = state.summary
    version = hash_of(repr((place, summary.seq, summary.state, state.revision, state.sync_error, state.notice)))
    if version == request.query_params.get("seen"):
        return Response(status_code=204)
    shown, figure = parts.of_search(state, place), figures.figure(state, place.axis)
    if not state.sync_error:
        shown |= await parts.of_candidate(client, state, place)
    title = f"{summary.problem.name}: {wording.best(summary)}"
    return _json({"version": version, "title": title, "parts": shown, "figure": figure})


async def _act(request: Request) -> Response:
    order = msgspec.json.decode(await request.body(), type=_Order)
    return PlainTextResponse(await asyncio.to_thread(_carry_out, order))


def _carry_out(order: _Order) -> str:
    """Return what to tell the user, if the heading will not show it."""
    with Client() as client:
        summary = client.open_search(order.ref)
        if order.action == "steer":
            return " ".join(wording.steered(summary, client.steer(summary.ref, text=order.text)))
        if order.action == "pause":
            client.pause(summary.ref)
        elif order.action == "stop":
            client.stop(summary.ref)
        else:
            if summary.state.settled:
                more = Budget(evaluations=order.evaluations) if summary.state is State.DONE else Budget()
                _controls.resume(client, summary, more)
            client.finish(summary.ref, wait=False)
    return ""


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, Disconnected):
        return PlainTextResponse("The daemon has gone. This page catches up when it is back: skyd daemon start", 503)
    return PlainTextResponse(str(error), 404 if isinstance(error, NotFound) else 400)

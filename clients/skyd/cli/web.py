"""`skyd web`: serves the live page."""

import contextlib
from typing import Annotated

import typer

from skyd.cli import options, terminal
from skyd.client import Client


def web(
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help="The search to open. Default: the list.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 7593, or any if that is taken.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Watch, browse and steer searches in a browser on this machine, until Ctrl-C."""
    from skyd.web.server import Server  # slow to import

    with Client() as client:
        client.initialize()
        full_ref = client.open_search(ref).ref if ref else None
    server = Server(port)
    if as_json:
        terminal.print_json({"url": server.url(full_ref)})
    else:
        terminal.print_out(server.url(full_ref))
        terminal.print_err("Open that in a browser. Whoever has it can steer your searches. Ctrl-C ends only the page.")
    with contextlib.suppress(KeyboardInterrupt):
        server.serve()

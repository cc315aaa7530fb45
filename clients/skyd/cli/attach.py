"""`skyd attach`: the viewer on a terminal, and plain lines or events anywhere else."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from skyd._text import wording
from skyd.cli import follow, options, terminal
from skyd.client import Client

_ALLOCATIONS_A_COLLECTION = 50_000
"""At Python's default, reading a long search is mostly collecting garbage, of which there is none."""


def attach(
    ref: options.LatestRef = None,
    plain: Annotated[bool, typer.Option("--plain", help="Print lines until it settles, even on a terminal.")] = False,
    as_json: options.Json = False,
) -> None:
    """Watch, browse and steer a search. With --json, print its events, one a line, until it settles."""
    with Client() as client:
        if as_json:
            for event in client.events(ref):
                terminal.emit(event)
        elif plain or not terminal.is_interactive() or os.environ.get("TERM") == "dumb":
            summary = client.open_search(ref)
            follow.announce(summary)
            follow.see_through(client, summary, detach=False, as_json=False, show=terminal.say)
        else:
            _view(client, ref)


def _view(client: Client, ref: str | None) -> None:
    from skyd.viewer.state import ViewerState

    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    with ThreadPoolExecutor(1) as thread:
        # The daemon reads a long search while this process imports Textual and compiles the likeliest lexer.
        reading = thread.submit(ViewerState.read, client, ref)
        from skyd.viewer import app, text

        text.code("", "python")
        picture = reading.result()
    viewer = app.Viewer(picture)
    viewer.run()
    if viewer.return_code:
        raise typer.Exit(1)
    summary = picture.summary
    if picture.removed:
        terminal.tell(f"{summary.ref} has been removed.")
    elif summary.state.settled:
        terminal.tell(wording.standing(summary))
    elif summary.driven:
        terminal.tell(follow.goes_on(summary))
    else:
        terminal.tell(f"The search waits for a step. To go on:  skyd resume {wording.short_ref(summary)}")

"""`skyd attach`: opens the viewer on a terminal, and prints plain lines or JSON events anywhere else."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from skyd._text import wording
from skyd.cli import follow, options, terminal
from skyd.client import Client
from skyd_protocol.records import Summary

_ALLOCATIONS_PER_COLLECTION = 50_000
"""At Python's default threshold, reading a long search is mostly spent looking for garbage, of which there is none."""


def attach(
    ref: options.LatestRef = None,
    plain: Annotated[bool, typer.Option("--plain", help="Print lines until it settles, even on a terminal.")] = False,
    as_json: options.Json = False,
) -> None:
    """Watch, browse and steer a search. With --json, print its events, one a line, until it settles."""
    with Client() as client:
        if as_json:
            for event in client.events(ref):
                terminal.print_json(event)
        elif plain or not terminal.is_interactive() or os.environ.get("TERM") == "dumb":
            summary = client.open_search(ref)
            follow.announce(summary)
            follow.follow_to_result(client, summary, detach=False, as_json=False, print_event=terminal.print_out)
        else:
            _run_viewer(client, ref)


def _run_viewer(client: Client, ref: str | None) -> None:
    from skyd._live.state import ViewerState

    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    with ThreadPoolExecutor(1) as executor:
        # The daemon reads a long search while this process imports Textual and compiles the likeliest lexer.
        pending_state = executor.submit(ViewerState.read, client, ref)
        from skyd.viewer import app, text

        text.code("", "python")
        state = pending_state.result()

    viewer = app.Viewer(state)
    viewer.run()
    if viewer.return_code:
        raise typer.Exit(1)
    if state.removed:
        terminal.print_err(f"{state.summary.ref} has been removed.")
    else:
        terminal.print_err(_exit_message(state.summary))


def _exit_message(summary: Summary) -> str:
    """How the search stands as the viewer closes."""
    if summary.state.settled:
        return wording.standing(summary)
    if summary.driven:
        return follow.still_running_hint(summary)
    return f"The search waits for a step. To go on:  skyd resume {wording.short_ref(summary)}"

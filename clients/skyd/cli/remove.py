"""`skyd rm`: deletes a search that has ended."""

from typing import Annotated

import typer

from skyd._text import wording
from skyd.cli import options, terminal
from skyd.client import Client
from skyd_protocol.errors import InvalidParams


def remove(
    ref: options.Ref,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, even on a terminal.")] = False,
    as_json: options.Json = False,
) -> None:
    """Delete a search that has ended, with its candidates, and free its space."""
    if not ref:
        raise InvalidParams("The ref is empty. `skyd list` shows the searches.")
    with Client() as client:
        summary = client.open_search(ref)
        description = f"{summary.ref} and its {wording.count(summary.candidates, 'candidate')}"
        if summary.state.settled and terminal.is_interactive() and not yes:
            typer.confirm(wording.inert(f"Delete {description} for good?"), abort=True, err=True)
        with terminal.spinner("Removing"):
            summary = client.remove(summary.ref)
    if as_json:
        terminal.print_json(summary)
    else:
        terminal.print_out(f"Removed {description}.")

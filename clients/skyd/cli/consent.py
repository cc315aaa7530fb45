"""Asks before code runs on a machine that has no sandbox."""

from collections.abc import Callable
from typing import TypeVar

import typer

from skyd._text.wording import inert
from skyd.cli import terminal
from skyd_protocol.errors import Uncontained

T = TypeVar("T")


def contained_or_agreed(request: Callable[[bool], T], question: str) -> T:
    """Make a request that runs code. If nothing can contain it and the user agrees, make it again with True."""
    try:
        return request(False)
    except Uncontained as error:
        if not (terminal.is_interactive() and typer.confirm(inert(f"{error}\n{question}"), err=True)):
            raise
    return request(True)

"""Asks the user before code runs on a machine that has no sandbox."""

from collections.abc import Callable
from typing import TypeVar

import typer

from skyd._text.wording import inert
from skyd.cli import terminal
from skyd_protocol.errors import Uncontained

T = TypeVar("T")


def run_or_ask_to_skip_sandbox(send_request: Callable[[bool], T], question: str) -> T:
    """Send a request that runs code. If there is no sandbox and the user agrees, send it again without one.

    The argument of `send_request` says whether to go without the sandbox.
    """
    try:
        return send_request(False)
    except Uncontained as error:
        if not terminal.is_interactive():
            raise
        if not typer.confirm(inert(f"{error}\n{question}"), err=True):
            raise
    return send_request(True)

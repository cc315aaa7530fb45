"""All output goes through here, so that text from users and models never acts on the terminal.

Results go to standard output; progress and errors, to standard error.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import typer

from skyd._text.wording import inert

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def say(text: str = "", **style: Any) -> None:
    typer.secho(inert(text), file=sys.stdout, **style)


def tell(text: str, **style: Any) -> None:
    typer.secho(inert(text), file=sys.stderr, **style)


def emit(value: Any) -> None:
    typer.echo(msgspec.json.encode(value))


def say_diff(diff: str) -> None:
    for number, line in enumerate(diff.removesuffix("\n").split("\n")):
        say(line, **({"bold": True} if number < 2 else {"fg": _DIFF_COLOURS.get(line[:1])}))


def say_table(rows: Sequence[Sequence[str]], header: bool = True) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        line = "  ".join(cell.replace("\n", " ").ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), bold=(header and number == 0) or None)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


@contextlib.contextmanager
def activity(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner below whatever is told meanwhile, and the function that changes its text. Off a terminal, nothing."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console  # slow to import, and needed only on a terminal
    from rich.text import Text

    with Console(stderr=True).status(Text(inert(text))) as status:
        yield lambda new: status.update(Text(inert(new)))

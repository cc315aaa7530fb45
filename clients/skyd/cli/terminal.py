"""Writes to the terminal. All output goes through here, so that text from users and models never acts on it.

Results go to standard output. Progress and errors go to standard error.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import typer

from skyd._text.wording import inert
from skyd_protocol.errors import Refused

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_DIFF_HEADER_LINES = 2


def print_out(text: str = "", **style: Any) -> None:
    """Print a result on standard output. `style` holds the keywords of `typer.secho`."""
    typer.secho(inert(text), file=sys.stdout, **style)


def print_err(text: str, **style: Any) -> None:
    """Print progress or an error on standard error. `style` holds the keywords of `typer.secho`."""
    typer.secho(inert(text), file=sys.stderr, **style)


def print_json(value: Any) -> None:
    typer.echo(msgspec.json.encode(value))


def print_diff(diff: str) -> None:
    for number, line in enumerate(diff.removesuffix("\n").split("\n")):
        if number < _DIFF_HEADER_LINES:
            print_out(line, bold=True)
        else:
            print_out(line, fg=_DIFF_COLOURS.get(line[:1]))


def print_table(rows: Sequence[Sequence[str]], header: bool = True) -> None:
    """Print rows in aligned columns. With `header`, the first row is bold."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [cell.replace("\n", " ").ljust(width) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(cells).rstrip()
        if header and number == 0:
            print_out(line, bold=True)
        else:
            print_out(line)


def write_file(path: Path, data: bytes) -> None:
    """Write a result into the file that the user has named, and say so."""
    try:
        path.write_bytes(data)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from error
    print_err(f"Wrote {path}.")


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


@contextlib.contextmanager
def spinner(text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner below whatever is printed meanwhile, and yield a function that changes its text.

    Nothing is shown if standard error is not a terminal.
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console  # slow to import, and needed only on a terminal
    from rich.text import Text

    with Console(stderr=True).status(Text(inert(text))) as status:
        yield lambda new_text: status.update(Text(inert(new_text)))

"""`skyd export` and `skyd rm`: taking a search's results away, and letting it go."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skyd._text import wording
from skyd.cli import options, terminal
from skyd.client import Client
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Summary


class Format(StrEnum):
    PATCH = "patch"
    CSV = "csv"
    JSON = "json"
    HTML = "html"
    TEST = "test"


_SUFFIXES = {f".{each}": each for each in Format} | {".diff": Format.PATCH, ".htm": Format.HTML, ".py": Format.TEST}


def export(
    ref: options.Ref,
    candidate: options.CandidateId = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the file's suffix, or else patch.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Write a pytest file that pins the behaviour checked.")] = False,
) -> None:
    """Write a candidate as a patch, all candidates as CSV or JSON, a report as one HTML page, or a test."""
    if test and form not in (None, Format.TEST):
        raise InvalidParams(f"--test and --format {form} ask for different things. Give one of them.")
    if output and output.suffix == ".py" and output.exists() and not output.read_bytes().startswith(b'"""Pins what '):
        raise Refused(f"{output} holds code that skyd did not write. Name another file.")
    form = (Format.TEST if test else form) or (_SUFFIXES.get(output.suffix.lower()) if output else Format.PATCH)
    if form is None:
        raise InvalidParams(f"{output} does not end in .patch, .csv, .json, .html or .py. Rename it, or give --format.")
    if candidate and form in (Format.CSV, Format.JSON):
        raise InvalidParams(f"A {form.name} export holds every candidate. Leave {candidate} out.")
    with Client() as client, terminal.activity("Exporting"):
        data = _exported(client, client.open_search(ref), candidate, form)
    if output:
        try:
            output.write_bytes(data)
        except OSError as error:
            raise Refused(f"Cannot write {output}: {error.strerror}.") from error
        terminal.tell(f"Wrote {output}.")
    elif sys.stdout.isatty():
        text = data.decode(errors="replace").replace("\r\n", "\n")
        (terminal.say_diff if form is Format.PATCH else terminal.say)(text)
    else:
        typer.echo(data, nl=False)


def _exported(client: Client, summary: Summary, candidate: str | None, form: Format) -> bytes:
    from skyd.reporting import pages, patch, tables  # slow to import

    match form:
        case Format.PATCH:
            return patch.as_patch(client, summary, candidate)
        case Format.CSV:
            return tables.as_csv(client, summary)
        case Format.JSON:
            return tables.as_json(client, summary)
        case Format.TEST:
            return client.call(methods.TEST_FILE, methods.RefParams(summary.ref)).encode()
        case Format.HTML:
            return pages.report(client, summary, candidate)


def rm(
    ref: options.Ref,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, even on a terminal.")] = False,
    as_json: options.Json = False,
) -> None:
    """Delete a search that has ended, with its candidates, and free its space."""
    if not ref:
        raise InvalidParams("The ref is empty. `skyd list` shows the searches.")
    with Client() as client:
        summary = client.open_search(ref)
        what = f"{summary.ref} and its {wording.count(summary.candidates, 'candidate')}"
        if summary.state.settled and terminal.is_interactive() and not yes:
            typer.confirm(wording.inert(f"Delete {what} for good?"), abort=True, err=True)
        with terminal.activity("Removing"):
            summary = client.remove(summary.ref)
    if as_json:
        terminal.emit(summary)
    else:
        terminal.say(f"Removed {what}.")

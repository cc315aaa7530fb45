"""`skyd export`: writes a search's results as a patch, a table, a report or a test."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skyd import _controls
from skyd.cli import options, terminal
from skyd.client import Client
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Summary


class Format(StrEnum):
    PATCH = "patch"
    CSV = "csv"
    JSON = "json"
    HTML = "html"
    TEST = "test"


_FORMAT_BY_SUFFIX = {
    ".patch": Format.PATCH,
    ".diff": Format.PATCH,
    ".csv": Format.CSV,
    ".json": Format.JSON,
    ".html": Format.HTML,
    ".htm": Format.HTML,
    ".test": Format.TEST,
    ".py": Format.TEST,
}

_EXPORTED_TEST_START = b'"""Pins what '
"""The first words of every test that the daemon exports. No other Python file may be overwritten."""


def export(
    ref: options.Ref,
    candidate: options.CandidateId = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    requested_format: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the file's suffix, or else patch.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Write a pytest file that pins the behaviour checked.")] = False,
    env: options.EnvAgain = None,
) -> None:
    """Write a candidate as a patch, all candidates as CSV or JSON, a report as one HTML page, or a test."""
    if test:
        if requested_format not in (None, Format.TEST):
            raise InvalidParams(f"--test and --format {requested_format} ask for different things. Give one of them.")
        requested_format = Format.TEST
    if output and _holds_users_code(output):
        raise Refused(f"{output} holds code that skyd did not write. Name another file.")
    file_format = requested_format or _default_format(output)
    if candidate and file_format in (Format.CSV, Format.JSON):
        raise InvalidParams(f"A {file_format.name} export holds every candidate. Leave {candidate} out.")

    with Client() as client, terminal.spinner("Exporting"):
        data = _render(client, client.open_search(ref), candidate, file_format, env)
    if output:
        terminal.write_file(output, data)
    else:
        _write_stdout(data, file_format)


def _holds_users_code(path: Path) -> bool:
    if path.suffix != ".py" or not path.exists():
        return False
    return not path.read_bytes().startswith(_EXPORTED_TEST_START)


def _default_format(output: Path | None) -> Format:
    if output is None:
        return Format.PATCH
    suffix = output.suffix.lower()
    if suffix not in _FORMAT_BY_SUFFIX:
        raise InvalidParams(f"{output} does not end in .patch, .csv, .json, .html or .py. Rename it, or give --format.")
    return _FORMAT_BY_SUFFIX[suffix]


def _render(
    client: Client, summary: Summary, candidate_id: str | None, file_format: Format, env: list[str] | None
) -> bytes:
    from skyd.reporting import pages, patch, tables  # slow to import

    match file_format:
        case Format.PATCH:
            return patch.as_patch(client, summary, candidate_id, _controls.function_variables(client, summary, env))
        case Format.CSV:
            return tables.as_csv(client, summary)
        case Format.JSON:
            return tables.as_json(client, summary)
        case Format.TEST:
            return client.test_file(summary.ref, variables=_controls.function_variables(client, summary, env)).encode()
        case Format.HTML:
            return pages.report(client, summary, candidate_id)


def _write_stdout(data: bytes, file_format: Format) -> None:
    """Write the exact bytes to a pipe or a file. A terminal gets text that is safe to show."""
    if not sys.stdout.isatty():
        typer.echo(data, nl=False)
        return
    text = data.decode(errors="replace").replace("\r\n", "\n")
    if file_format is Format.PATCH:
        terminal.print_diff(text)
    else:
        terminal.print_out(text)

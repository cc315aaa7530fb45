"""`skyd export`: writes a search's results as a patch, a table, a report or a test."""

import hashlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skyd import _controls
from skyd._text import wording
from skyd.cli import options, terminal
from skyd.client import Client
from skyd_protocol import folders
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Summary
from skyd_protocol.specs import ProgramSpec


class Format(StrEnum):
    PATCH = "patch"
    CSV = "csv"
    JSON = "json"
    HTML = "html"
    TEST = "test"
    SOURCE = "source"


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
    """Write a candidate's patch or source, all candidates as CSV or JSON, a report as one HTML page, or a test."""
    if test:
        if requested_format not in (None, Format.TEST):
            raise InvalidParams(f"--test and --format {requested_format} ask for different things. Give one of them.")
        requested_format = Format.TEST
    with Client() as client, terminal.spinner("Exporting"):
        summary = client.open_search(ref)
        file_format = requested_format or _default_format(output, summary)
        if candidate and file_format in (Format.CSV, Format.JSON):
            raise InvalidParams(f"A {file_format.name} export holds every candidate. Leave {candidate} out.")
        if output and file_format is Format.SOURCE and summary.problem.is_folder:
            _write_folder(client, summary, candidate, output)
            return
        if output and _holds_users_code(output, client, summary, file_format):
            raise Refused(f"{output} holds code that skyd did not write. Name another file.")
        data = _render(client, summary, candidate, file_format, env)
    if output:
        terminal.write_file(output, data)
    else:
        _write_stdout(data, file_format)


def _write_folder(client: Client, summary: Summary, candidate_id: str | None, output: Path) -> None:
    definition = client.definition(summary.ref)
    assert isinstance(definition, ProgramSpec)
    assert definition.seed_folder
    files = folders.contents(definition.seed_folder, _source_of(client, summary, candidate_id))
    try:
        if output.exists() and any(output.iterdir()):
            raise Refused(f"{output} is not empty. Name a new folder.")
        folders.write(output, files, definition.seed_folder.executable)
    except OSError as error:
        raise Refused(f"Cannot write into {output}: {error.strerror}.") from error
    terminal.print_err(f"Wrote {wording.count(len(files), 'file')} into {output}.")


def _source_of(client: Client, summary: Summary, candidate_id: str | None) -> str:
    texts = client.source(summary.ref, candidate_id, diff=False)
    if texts.source is None:
        raise Refused(f"{texts.candidate.candidate_id} is only a score, and has no source.")
    return texts.source


def _holds_users_code(path: Path, client: Client, summary: Summary, file_format: Format) -> bool:
    """A source may replace only one of the search's own candidates, from an earlier export."""
    if not path.is_file() or not (path.suffix == ".py" or file_format is Format.SOURCE):
        return False
    if file_format is Format.SOURCE:
        written = [each for each in client.all_candidates(summary.ref) if not each.operator.is_starting_point]
        return hashlib.sha256(path.read_bytes()).hexdigest() not in {candidate.source for candidate in written}
    return not path.read_bytes().startswith(_EXPORTED_TEST_START)


def _default_format(output: Path | None, summary: Summary) -> Format:
    if output is None:
        return Format.PATCH
    suffix = output.suffix.lower()
    if summary.problem.is_folder and suffix in (summary.problem.suffix.lower(), ".py"):
        raise InvalidParams(f"This program is a folder. Name one to write it into, such as: -o {output.stem}")
    source_suffixes = ("",) if summary.problem.is_folder else (summary.problem.suffix.lower(), ".py")
    if (
        not wording.seeks_speed(summary.problem)
        and suffix in source_suffixes
        and suffix not in (".csv", ".json", ".html")
    ):
        return Format.SOURCE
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
        case Format.SOURCE:
            return _source_of(client, summary, candidate_id).encode()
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

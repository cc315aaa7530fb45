"""`skyd profile`: says where in the project a command's time goes."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from skyd._requests import function, settings, workload
from skyd._text import wording
from skyd.cli import consent, follow, options, reports, terminal
from skyd.client import Client
from skyd_protocol.errors import InvalidParams
from skyd_protocol.profiles import Hotspot, Profile
from skyd_protocol.specs import Isolation, WorkloadSpec

_MOST_ROWS = 15
_LEAST_SHARE = 0.005
_LEAST_SHARE_FOR_LINES = 0.05
_LONGEST_LINE = 80


def profile(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="A shell line, in quotes, that runs the project.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.html", help="Also write a flame graph.")
    ] = None,
    timeout: options.Timeout = None,
    env: options.FunctionEnv = None,
    setup: options.Setup = None,
    allow_connect: options.AllowConnect = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
    as_json: options.Json = False,
) -> None:
    """Run a command once, in a copy of the project, and list the functions that take its time."""
    flags = options.setting_flags(locals())
    if output and (output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir()):
        raise InvalidParams(f"{output} must end in .html, and lie in a folder that exists.")
    given = workload.workload(command, Path.cwd(), timeout)
    effective_settings = settings.load(workload.file_in_project(given), flags)
    spec = workload.problem(given, effective_settings)

    def send(skip_sandbox: bool) -> Profile:
        with Client() as client, follow.preparing(f"Running {given.name}"):
            request = replace(spec, sandbox=Isolation.OFF) if skip_sandbox else spec
            return client.profile(request, function.variables(effective_settings))

    result = consent.run_or_ask_to_skip_sandbox(send, "Run the command anyway?")
    if as_json:
        terminal.print_json(result)
    else:
        _print_profile(result, spec)
        how = ", add the same options to" if timeout or any(flags.values()) else ""
        terminal.print_out(f"\nTo make it faster{how}:  skyd evolve --workload {shlex.quote(command)}")
    if output:
        from skyd.reporting import pages  # slow to import

        terminal.write_file(output, pages.profile(result, given))


def _print_profile(result: Profile, spec: WorkloadSpec) -> None:
    terminal.print_out(f"{spec.workload.name} took {wording.duration(result.seconds)}.\n", bold=True)
    spots = sorted((*result.hotspots, *result.top_level), key=lambda spot: -spot.share)
    shown = [spot for spot in spots[:_MOST_ROWS] if spot.share >= _LEAST_SHARE]
    rows = [("SHARE", "WAITING", "CALLS", "FUNCTION")]
    for spot in shown:
        rows += _rows_of(spot, spec.root)
    others = sum(spot.share for spot in spots if spot not in shown)
    for share, what in ((others, "other functions"), (result.elsewhere, "outside the project, such as Python's start")):
        if share >= _LEAST_SHARE:
            rows.append((f"{share:5.0%}", "", "", what))
    terminal.print_table(rows)


def _rows_of(spot: Hotspot, root: str) -> list[tuple[str, str, str, str]]:
    file, _, name = spot.target.rpartition("::")
    waiting = f"{spot.waiting:7.0%}" if spot.waiting >= _LEAST_SHARE else ""
    calls = f"{spot.calls:,}" if spot.calls else ""
    rows = [(f"{spot.share:5.0%}", waiting, calls, f"{reports.display_path(f'{root}/{file}')}::{name}")]
    for line in spot.lines if spot.share >= _LEAST_SHARE_FOR_LINES else ():
        rows.append(("", "", "", f"  {line.share:4.0%}  line {line.line}: {line.text[:_LONGEST_LINE]}"))
    return rows

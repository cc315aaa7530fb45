"""The `skyd` command: the list of its subcommands, and its entry point."""

import io
import sys
import warnings
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from skyd import __version__
from skyd.cli import (
    accept,
    attach,
    check,
    comparing,
    daemon,
    doctor,
    export,
    functions,
    profile,
    programs,
    remove,
    searches,
    terminal,
    web,
)
from skyd_protocol.errors import InvalidParams, NotFound, SkydError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(functions.evolve)
app.command()(profile.profile)
app.command()(programs.run)
app.command()(check.check)
app.command()(accept.accept)
app.command()(attach.attach)
app.command()(web.web)
app.command("list")(searches.list_searches)
app.command()(searches.status)
app.command()(searches.show)
app.command()(searches.stop)
app.command()(searches.resume)
app.command()(searches.steer)
app.command()(comparing.rescore)
app.command()(comparing.compare)
app.command()(export.export)
app.command("rm")(remove.remove)
app.command()(doctor.doctor)
app.add_typer(daemon.app, name="daemon")


@app.command()
def lsp(stdio: bool = typer.Option(True, "--stdio", hidden=True, help="Some editors add this of themselves.")) -> None:
    """Serve an editor over the Language Server Protocol, on standard input and output."""
    from skyd.lsp.server import serve  # slow to import

    serve()


@app.command()
def mcp(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="A folder of the project. Default: the current one.")
    ] = Path(),
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a tool waits before it returns a ref instead.")
    ] = 45,
    skill: Annotated[
        bool, typer.Option("--skill", help="Only print the skill that tells an agent how to work.")
    ] = False,
) -> None:
    """Serve a coding agent over the Model Context Protocol, on standard input and output."""
    if skill:
        terminal.print_out((resources.files("skyd.mcp") / "skills/skyd/SKILL.md").read_text("utf-8").rstrip())
        return
    from skyd.mcp.server import serve  # slow to import

    serve(folder, wait)


def _print_version(requested: bool) -> None:
    if requested:
        terminal.print_out(f"skyd {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Find faster functions and better programs, and check them before you trust them."""


def main() -> None:
    """Run the command line. An error is printed in one line, and exits with 2 if the arguments were at fault."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale's encoding may lack a character of a diff
    warnings.showwarning = lambda message, *_, **__: terminal.print_err(str(message), fg="yellow")
    try:
        app()
    except SkydError as error:
        terminal.print_err(f"skyd: {' '.join(str(error).splitlines())}")
        if "--json" in sys.argv:
            terminal.print_json({"error": error.to_wire()})
        sys.exit(2 if isinstance(error, (InvalidParams, NotFound)) else 1)

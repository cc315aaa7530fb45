"""`skyd daemon`: start, status, stop and logs. No other command needs these first."""

from typing import Annotated

import typer

from skyd import _home, _launch
from skyd._connection import Connection
from skyd.cli import options, terminal
from skyd_protocol import home, methods
from skyd_protocol.methods import DaemonInfo

app = typer.Typer(no_args_is_help=True, help="Look after the daemon. Any command starts it when needed.")


@app.command()
def start(as_json: options.Json = False) -> None:
    """Start the daemon, unless it is running."""
    with Connection.open() as connection:
        _report(connection.call(methods.INITIALIZE, methods.InitializeParams()), as_json)


@app.command()
def status(as_json: options.Json = False) -> None:
    """Say whether the daemon is running, and exit with 1 if it is not."""
    if channel := _launch.dial(_home.folder()):
        with Connection(channel) as connection:
            _report(connection.call(methods.INITIALIZE, methods.InitializeParams()), as_json)
        return
    if as_json:
        terminal.emit({"pid": None, "socket": str(_home.folder() / home.SOCKET)})
    else:
        terminal.say("The daemon is not running. Any command that needs it starts it.")
    raise typer.Exit(1)


@app.command()
def stop() -> None:
    """Stop the daemon. Its running searches stop too, and can be resumed."""
    channel = _launch.dial(_home.folder())
    if channel is None:
        terminal.say("The daemon is not running.")
        return
    with Connection(channel) as connection:
        running = connection.call(methods.INITIALIZE, methods.InitializeParams()).running
        connection.call(methods.SHUTDOWN, methods.ShutdownParams())
    _launch.wait_until_gone(_home.folder())
    terminal.say(
        "The daemon has stopped."
        + (" `skyd resume` carries on with the searches that were running." if running else "")
    )


@app.command()
def logs(
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, metavar="N", help="Show this many.")] = 100,
) -> None:
    """Show the end of the daemon's log."""
    log = _home.folder() / home.LOG
    text = log.read_text("utf-8", "replace") if log.exists() else "The daemon has not run yet."
    terminal.say("\n".join(text.splitlines()[-lines:]))


def _report(info: DaemonInfo, as_json: bool) -> None:
    if as_json:
        terminal.emit(info)
        return
    terminal.say(f"skyd {info.version} is running as process {info.pid}.")
    terminal.say_table(
        [("  Socket", info.socket), ("  Journal", info.journal), ("  Searches", f"{info.running} running")],
        header=False,
    )

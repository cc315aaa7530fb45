"""`skyd daemon`: start, status, stop and logs. No other command needs these first."""

from contextlib import closing
from typing import Annotated

import msgspec
import typer

from skyd._transport import connect, launch, liveness
from skyd._transport import home as _home
from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connection import DaemonConnection
from skyd.cli import options, reports, terminal
from skyd_protocol import home, methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import DaemonInfo

app = typer.Typer(no_args_is_help=True, help="Look after the daemon. Any command starts it when needed.")


@app.command()
def start(
    tcp: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="PORT", help="Also listen on this loopback port; 0 picks one."),
    ] = None,
    no_tcp: Annotated[bool, typer.Option("--no-tcp", help="Stop listening on TCP, and forget the token.")] = False,
    as_json: options.Json = False,
) -> None:
    """Start the daemon, unless it is running."""
    if no_tcp and tcp is not None:
        raise InvalidParams("Give --tcp or --no-tcp, not both.")
    with closing(connect.connect(connect.Address(_home.folder()), CallbackQueue(), again=False)) as connection:
        listening = connection.call(methods.LISTEN, methods.ListenParams(tcp)) if no_tcp or tcp is not None else None
        _report(connection.call(methods.INITIALIZE, methods.InitializeParams()), as_json, listening)


@app.command()
def status(as_json: options.Json = False) -> None:
    """Say whether the daemon is running, and exit with 1 if it is not."""
    if channel := launch.dial(_home.folder()):
        with closing(DaemonConnection(channel)) as connection:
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
    folder, running = _home.folder(), 0
    pid = liveness.daemon_of(folder)
    try:
        channel = launch.dial(folder)
        if not (channel or pid):
            terminal.say("The daemon is not running.")
            return
        if not channel:
            raise liveness.unreachable(pid)
        with closing(DaemonConnection(channel)) as connection:
            running = connection.call(methods.INITIALIZE, methods.InitializeParams()).running
            connection.call(methods.SHUTDOWN, methods.ShutdownParams())
    except liveness.Unresponsive:
        if not pid:
            raise
        liveness.end(pid)
    launch.wait_until_gone(folder)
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


def _report(info: DaemonInfo, as_json: bool, listening: methods.Listening | None = None) -> None:
    if as_json:
        terminal.emit(msgspec.to_builtins(info) | msgspec.to_builtins(listening or {}))
        return
    terminal.say(f"skyd {info.version} is running as process {info.pid}.")
    reports.say_rows(
        ("Socket", info.socket),
        ("Port", f"{info.port}, on 127.0.0.1" if info.port else ""),
        ("Token", listening.token if listening else ""),
        ("Journal", info.journal),
        ("Searches", f"{info.running} running"),
    )

"""`skyd daemon`: start, status, stop and logs. Any other command starts the daemon by itself."""

from contextlib import closing
from typing import Annotated

import msgspec
import typer

from skyd._transport import connect, home, launch, liveness
from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connection import DaemonConnection
from skyd.cli import options, reports, terminal
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.home import LOG, SOCKET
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
    address = connect.Address(home.folder())
    with closing(connect.connect(address, CallbackQueue(), keep_trying=False)) as connection:
        listening = None
        if no_tcp or tcp is not None:
            listening = connection.call(methods.LISTEN, methods.ListenParams(tcp))
        _print_info(_daemon_info(connection), as_json, listening)


@app.command()
def status(as_json: options.Json = False) -> None:
    """Say whether the daemon is running, and exit with 1 if it is not."""
    channel = launch.dial(home.folder())
    if channel:
        with closing(DaemonConnection(channel)) as connection:
            _print_info(_daemon_info(connection), as_json)
        return
    if as_json:
        terminal.print_json({"pid": None, "socket": str(home.folder() / SOCKET)})
    else:
        terminal.print_out("The daemon is not running. Any command that needs it starts it.")
    raise typer.Exit(1)


@app.command()
def stop() -> None:
    """Stop the daemon. Its running searches stop too, and can be resumed."""
    folder = home.folder()
    pid = liveness.daemon_of(folder)
    running_searches = 0
    try:
        channel = launch.dial(folder)
        if not channel:
            if pid:
                raise liveness.unreachable(pid)
            terminal.print_out("The daemon is not running.")
            return
        with closing(DaemonConnection(channel)) as connection:
            running_searches = _daemon_info(connection).running
            connection.call(methods.SHUTDOWN, methods.ShutdownParams())
    except liveness.Unresponsive:
        if not pid:
            raise
        liveness.end(pid)
    launch.wait_until_gone(folder)

    message = "The daemon has stopped."
    if running_searches:
        message += " `skyd resume` carries on with the searches that were running."
    terminal.print_out(message)


@app.command()
def logs(
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, metavar="N", help="Show this many.")] = 100,
) -> None:
    """Show the end of the daemon's log."""
    log = home.folder() / LOG
    text = log.read_text("utf-8", "replace") if log.exists() else "The daemon has not run yet."
    terminal.print_out("\n".join(text.splitlines()[-lines:]))


def _daemon_info(connection: DaemonConnection) -> DaemonInfo:
    return connection.call(methods.INITIALIZE, methods.InitializeParams())


def _print_info(info: DaemonInfo, as_json: bool, listening: methods.Listening | None = None) -> None:
    if as_json:
        terminal.print_json(msgspec.to_builtins(info) | msgspec.to_builtins(listening or {}))
        return
    terminal.print_out(f"skyd {info.version} is running as process {info.pid}.")
    reports.print_rows(
        ("Socket", info.socket),
        ("Port", f"{info.port}, on 127.0.0.1" if info.port else ""),
        ("Token", listening.token if listening else ""),
        ("Journal", info.journal),
        ("Searches", f"{info.running} running"),
    )

"""Tells a daemon that is frozen from one that is only busy, and ends one that cannot be asked to stop."""

import contextlib
import os
import signal
import time
from pathlib import Path

from skyd_protocol import home
from skyd_protocol.errors import SkydError

TICK_SECONDS = 1
PING_AFTER_TICKS = 2
_SUSPENDED_TICKS = 4
_SILENT_TICKS = 20
_ENDING_SECONDS = 5


class Unresponsive(SkydError):
    """The daemon's process is there, and does not answer."""


def verdict(pid: int, silent_ticks: int) -> Unresponsive | None:
    """Ticks are counted, rather than the time, so that a client which was itself suspended blames nobody."""
    if silent_ticks >= _SUSPENDED_TICKS and _state(pid) in ("T", "t"):
        fix = f"Let it go on with `kill -CONT {pid}`, or end it with `skyd daemon stop`."
        return Unresponsive(f"The daemon, process {pid}, is suspended. {fix}")
    if silent_ticks >= _SILENT_TICKS:
        fix = "End it with `skyd daemon stop`, which loses nothing that it has recorded."
        return Unresponsive(f"The daemon, process {pid}, has not answered for {silent_ticks * TICK_SECONDS} s. {fix}")
    return None


def unreachable(pid: int | None) -> Unresponsive:
    return Unresponsive(
        f"The daemon{f', process {pid},' if pid else ''} is running but cannot be reached. Run `skyd daemon stop`."
    )


def daemon_of(folder: Path) -> int | None:
    """The id of the process that is this folder's daemon, whether or not it can be reached."""
    try:
        pid = int((folder / home.PID).read_bytes())
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except (OSError, ValueError):
        return None
    return pid if b"skyd_daemon" in words and os.fsencode(folder) in words else None


def end(pid: int) -> None:
    """It gets some seconds to stop in good order. The journal is safe either way."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + _ENDING_SECONDS
        while _state(pid) not in ("", "Z"):
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
                return
            time.sleep(0.02)


def _state(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text("latin-1").rpartition(")")[2].split()[0]
    except (OSError, IndexError):
        return ""

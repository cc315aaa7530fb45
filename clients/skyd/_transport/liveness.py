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
_POLL_SECONDS = 0.02

# A process's states, as /proc gives them.
_SUSPENDED_STATES = ("T", "t")
_ZOMBIE_STATE = "Z"


class Unresponsive(SkydError):
    """The daemon's process exists, but does not answer."""


def error_if_frozen(pid: int, silent_ticks: int) -> Unresponsive | None:
    """Return an error if the daemon has been silent for too long.

    Silence is counted in ticks and not by the clock, so that time for which the client was suspended does not count.
    """
    if silent_ticks >= _SUSPENDED_TICKS and _process_state(pid) in _SUSPENDED_STATES:
        fix = f"Let it go on with `kill -CONT {pid}`, or end it with `skyd daemon stop`."
        return Unresponsive(f"The daemon, process {pid}, is suspended. {fix}")
    if silent_ticks >= _SILENT_TICKS:
        fix = "End it with `skyd daemon stop`, which loses nothing that it has recorded."
        return Unresponsive(f"The daemon, process {pid}, has not answered for {silent_ticks * TICK_SECONDS} s. {fix}")
    return None


def unreachable(pid: int | None) -> Unresponsive:
    daemon = f"The daemon, process {pid}," if pid else "The daemon"
    return Unresponsive(f"{daemon} is running but cannot be reached. Run `skyd daemon stop`.")


def daemon_of(folder: Path) -> int | None:
    """Return the process id of this folder's daemon, whether or not it can be reached."""
    try:
        pid = int((folder / home.PID).read_bytes())
        arguments = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except (OSError, ValueError):
        return None
    # The file may be left over from a daemon whose id another process has since been given.
    is_this_daemon = b"skyd_daemon" in arguments and os.fsencode(folder) in arguments
    return pid if is_this_daemon else None


def end(pid: int) -> None:
    """Ask the daemon to end, and kill it if it has not after a few seconds. The journal is safe either way."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + _ENDING_SECONDS
        while _process_state(pid) not in (None, _ZOMBIE_STATE):
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
                return
            time.sleep(_POLL_SECONDS)


def _process_state(pid: int) -> str | None:
    """Return the letter for a process's state, or None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text("latin-1").rpartition(")")[2].split()[0]
    except (OSError, IndexError):
        return None

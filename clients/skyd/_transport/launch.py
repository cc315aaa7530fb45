"""Connects to the daemon's socket, and starts the daemon if nothing listens there."""

import contextlib
import errno
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

from skyd._transport import liveness
from skyd_protocol import home
from skyd_protocol.errors import DiskFull, SkydError
from skyd_protocol.peers import is_own_user

_CONNECTING_SECONDS = 5
_START_SECONDS = 60
_STOP_SECONDS = 15
_POLL_SECONDS = 0.01
_LONGEST_SOCKET_PATH = 100
_ROOM_TO_START_BYTES = 128 << 10
# The daemon outlives this client and serves others, so it inherits no keys and no project's settings.
_INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "SKYD_IDLE_MINUTES")
# With these, git finds the user's own list of files to ignore.
_GIT_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")


def dial(folder: Path) -> socket.socket | None:
    """Return a connected socket, or None if no daemon is listening."""
    if sys.platform != "linux":
        raise SkydError(
            f"skyd's daemon needs Linux, for its sandbox, and this is {sys.platform}. On Windows, install skyd inside "
            "WSL 2. Elsewhere, install it in a Linux container that has your project, such as a dev container."
        )
    connection = socket.socket(socket.AF_UNIX)
    _set_send_timeout(connection, _CONNECTING_SECONDS)
    try:
        _connect(connection, folder)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    except BlockingIOError:
        connection.close()
        raise liveness.unreachable(liveness.daemon_of(folder)) from None
    except OSError as error:
        connection.close()
        raise _unusable(folder, error) from error
    _set_send_timeout(connection, 0)
    if not is_own_user(connection):  # another user's daemon must not be sent this user's keys
        connection.close()
        raise SkydError(f"The daemon in {folder} is another user's. Point SKYD_HOME at a folder of your own.")
    return connection


def _connect(connection: socket.socket, folder: Path) -> None:
    path = folder / home.SOCKET
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        connection.connect(str(path))
        return
    # The kernel limits the length of a socket's path, so a long one is reached through a descriptor of its folder.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        connection.connect(f"/proc/self/fd/{descriptor}/{home.SOCKET}")
    finally:
        os.close(descriptor)


def _set_send_timeout(connection: socket.socket, seconds: int) -> None:
    """Limit how long connecting and sending may block, where 0 means no limit.

    Without one, `connect` would wait for ever once a frozen daemon's queue of connections is full.
    """
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", seconds, 0))


def dial_or_start(folder: Path, for_model: bool = False) -> socket.socket:
    """Return a connected socket. A lock ensures that only one of several clients starts the daemon.

    With `for_model`, a new daemon gets ready to call a model while it starts.
    """
    if connection := dial(folder):
        return connection
    from filelock import FileLock  # slow to import, and needed only when no daemon runs

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / home.START_LOCK, mode=0o600):
            return dial(folder) or _start(folder, for_model)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _disk_full(folder) from error
        raise _unusable(folder, error) from error


def _unusable(folder: Path, error: OSError) -> SkydError:
    return SkydError(f"Cannot use {folder} for the daemon: {error.strerror}. Point SKYD_HOME at a folder of your own.")


def _disk_full(folder: Path) -> DiskFull:
    return DiskFull(f"The disk that holds {folder} is full, so the daemon cannot start. Free some space there first.")


def _start(folder: Path, for_model: bool) -> socket.socket:
    log = folder / home.LOG
    log.touch(0o600)
    inherited = [name for name in _INHERITED_VARIABLES + _GIT_VARIABLES if name in os.environ]
    flags = ["--for-model"] if for_model else []
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-I", "-m", "skyd_daemon", str(folder), *flags],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={name: os.environ[name] for name in inherited},
            start_new_session=True,
        )
    # Reap it if it ends while this process lives.
    threading.Thread(target=process.wait, daemon=True).start()
    deadline = time.monotonic() + _START_SECONDS
    while process.returncode is None and time.monotonic() < deadline:
        if connection := dial(folder):
            # If another daemon answers, it had only lost its socket and has made it again. Ours is then not needed.
            if liveness.daemon_of(folder) not in (None, process.pid):
                process.terminate()
            return connection
        time.sleep(_POLL_SECONDS)
    raise _why_not_started(folder)


def _why_not_started(folder: Path) -> SkydError:
    if pid := liveness.daemon_of(folder):
        return liveness.unreachable(pid)
    if shutil.disk_usage(folder).free < _ROOM_TO_START_BYTES:  # the daemon could not have logged that
        return _disk_full(folder)
    log = folder / home.LOG
    last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return SkydError(f"The daemon did not start: {last_line or f'see {log}'}")


def wait_until_gone(folder: Path) -> None:
    """Wait for a stopping daemon to release its lock.

    Running out of time is no error, since another client may have started the next daemon at once.
    """
    from filelock import FileLock, Timeout

    with contextlib.suppress(Timeout), FileLock(folder / home.DAEMON_LOCK, timeout=_STOP_SECONDS, mode=0o600):
        pass

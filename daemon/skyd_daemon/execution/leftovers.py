"""Finds and ends what a killed runner has left running, however it has detached itself.

A process can leave its session and clear its environment, but it keeps its resource limits. So each runner sets the
limit on file locks, which Linux has not enforced since 2.4, to a number that comes from its scratch folder's name.
"""

import contextlib
import os
import resource
import signal
from collections.abc import Collection

from skyd_daemon.runner.sandbox.confinement import RLIMIT_LOCKS, tag_of

_MOST_ROUNDS = 100


def end(scratch_folders: Collection[str], session: int | None = None) -> None:
    """Of the runners that had these folders. The `session` counts where an inherited limit has kept the tag off."""
    tags, ended = set(map(tag_of, scratch_folders)), set[int]()
    for _ in range(_MOST_ROUNDS if tags else 0):  # they may be forking meanwhile
        found = {
            pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if _is_left(pid, tags, session)
        } - ended
        if not found:
            return
        for pid in found:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        ended |= found


def _is_left(pid: int, tags: Collection[int], session: int | None) -> bool:
    try:
        return os.getsid(pid) == session or resource.prlimit(pid, RLIMIT_LOCKS)[1] in tags
    except OSError:  # it has ended, or is another user's
        return False

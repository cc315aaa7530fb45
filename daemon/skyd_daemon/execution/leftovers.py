"""Finds and ends what a killed runner has left running, however it has detached itself.

A process can leave its session and clear its environment, but it keeps its resource limits. So each runner sets the
limit on file locks, which Linux has not enforced since 2.4, to a *tag*: a number made from its scratch folder's name.
"""

import contextlib
import os
import resource
import signal
from collections.abc import Collection

from skyd_daemon.runner.sandbox.confinement import RLIMIT_LOCKS, tag_of

_MOST_ROUNDS = 100


def end(scratch_folders: Collection[str], session: int | None = None) -> None:
    """Kill what is left of the runners that had these scratch folders.

    The processes of `session` are killed too, because a low inherited limit can keep a runner from setting its tag.
    """
    tags = {tag_of(folder) for folder in scratch_folders}
    if not tags:
        return
    killed: set[int] = set()
    for _ in range(_MOST_ROUNDS):  # they may be forking meanwhile
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        leftovers = {pid for pid in pids if pid not in killed and _is_leftover(pid, tags, session)}
        if not leftovers:
            return
        for pid in leftovers:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= leftovers


def _is_leftover(pid: int, tags: Collection[int], session: int | None) -> bool:
    try:
        if os.getsid(pid) == session:
            return True
        _, hard_limit = resource.prlimit(pid, RLIMIT_LOCKS)
    except OSError:  # it has ended, or is another user's
        return False
    return hard_limit in tags

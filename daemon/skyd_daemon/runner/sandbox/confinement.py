"""Applies the daemon's sandbox policy from the inside: once to the runner, and more narrowly to its forks.

Each step can only narrow what the steps before it allowed, and holds for all later children.
"""

import contextlib
import os
import resource
import zlib
from dataclasses import dataclass

from . import connections, kernel, landlock, seccomp
from .seccomp import Calls

RLIMIT_LOCKS = 10
"""The limit on file locks, which the `resource` module does not name. It carries the runner's tag: see `tag_of`."""

_WRITABLE_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
_HIGHEST_OOM_SCORE = 1000


@dataclass(frozen=True)
class Confinement:
    """The policy that the daemon sends to a new runner. `execution.sandbox.Sandbox.confinement` writes it."""

    enforced: bool
    """False if the user has turned the sandbox off. Then only the limits on resources apply."""
    wrapped: bool
    """Whether the runner is inside bubblewrap, which has already hidden what must be hidden."""
    read: list[str]
    write: list[str]
    hide: list[str]
    """Paths within `read` or `write` that must stay out of reach."""
    strict: bool
    """Whether to take away the network, and changes to a file's mode, which programs such as compilers need."""
    memory_bytes: int
    file_bytes: int
    supervisor: int | None = None
    """For a runner that may talk to servers, the descriptor of its channel to the daemon's `Supervisor`."""
    limits_connections: bool = False
    """Whether the supervisor lets it reach only some servers. Otherwise that only logs its connections."""
    has_offline_jobs: bool = False
    """Whether the runner has a way to servers that its jobs must not have."""

    def confine_runner(self, scratch: str) -> None:
        """Confine this process, which has yet to run any of the user's code. It may write to `scratch`."""
        _set_limit(RLIMIT_LOCKS, tag_of(scratch))
        _set_limit(resource.RLIMIT_CORE, 0)
        _set_limit(resource.RLIMIT_DATA, self.memory_bytes)
        _set_limit(resource.RLIMIT_FSIZE, self.file_bytes)
        _be_first_to_go_when_memory_runs_out()
        if self.supervisor is not None:
            connections.submit_to_supervisor(self.supervisor, self.limits_connections)
        if not self.enforced:
            return

        kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)  # Landlock and seccomp require it of an unprivileged process
        if not self.wrapped:
            kernel.drop_capabilities()
            landlock.restrict(write=[scratch, *self.write, *_WRITABLE_DEVICES], read=self.read, hide=self.hide)
        denied_calls = self._denied_calls()
        if denied_calls and seccomp.supported():
            seccomp.deny(denied_calls)

    def confine_fork(self, folders: list[str]) -> None:
        """Keep a fork from signalling its parent, and from writing where its siblings would read.

        Of the runner's scratch folder, it may then write only to `folders`.
        """
        if self.enforced and landlock.version():
            landlock.restrict(write=[*folders, *self.write, *_WRITABLE_DEVICES])

    def confine_job(self) -> None:
        """Confine a fork that will make no `Fork` of its own. One that does needs signals, to end it.

        With `has_offline_jobs`, it is left with no way to any server that its parent may talk to.
        """
        if self.has_offline_jobs:
            connections.cut_inherited()
            connections.refuse_new(is_required=self.enforced)
        self.confine_tests()

    def confine_tests(self) -> None:
        """Confine a process that will run the tests, which keep their way to the servers."""
        if self.denies_signals:
            seccomp.deny([Calls.SIGNALS])

    @property
    def denies_signals(self) -> bool:
        """Whether a job may send no signal at all, because nothing else would keep its signals within the sandbox."""
        return self.enforced and self.strict and not self.wrapped and landlock.version() < landlock.SIGNALS_VERSION

    def _denied_calls(self) -> list[Calls]:
        """The system calls that seccomp must refuse, since neither bubblewrap nor Landlock contains them."""
        denied = self._denied_sockets()
        if self.wrapped:
            return denied
        if self.strict:
            denied += [Calls.METADATA, Calls.OTHER_PROCESSES]
        if landlock.version() < landlock.TRUNCATE_VERSION:
            denied.append(Calls.TRUNCATE)
        return denied

    def _denied_sockets(self) -> list[Calls]:
        if self.limits_connections:  # the supervisor decides on each one
            return []
        if self.strict:
            return [Calls.SOCKETS]
        # Even where the network is allowed, Unix sockets are not, because the daemon listens on one.
        return [] if self.wrapped else [Calls.UNIX_SOCKETS]


def tag_of(scratch: str) -> int:
    """The number that marks the descendants of the runner with this scratch folder. See `execution.leftovers`.

    It is a 62-bit hash with the next bit set, so that it is far from any limit that a person would set.
    """
    name = os.fsencode(os.path.basename(scratch))
    upper_half = zlib.crc32(name[::-1]) >> 2
    lower_half = zlib.crc32(name)
    return (1 << 62) | (upper_half << 32) | lower_half


def _set_limit(limit: int, value: int) -> None:
    """Set a resource limit for good. A lower limit that the daemon was started with still holds."""
    inherited, _ = resource.getrlimit(limit)
    if inherited != resource.RLIM_INFINITY:
        value = min(value, inherited)
    resource.setrlimit(limit, (value, value))


def _be_first_to_go_when_memory_runs_out() -> None:
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write(str(_HIGHEST_OOM_SCORE))

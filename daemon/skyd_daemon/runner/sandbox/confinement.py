"""Applies the daemon's sandbox policy from the inside: once to the runner, and again to each fork."""

import contextlib
import os
import resource
import zlib
from dataclasses import dataclass

from . import kernel, landlock, seccomp
from .seccomp import Calls

RLIMIT_LOCKS = 10

_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]


@dataclass(frozen=True)
class Confinement:
    """With `wrapped`, bubblewrap has already hidden what must be hidden; without `enforced`, only caps apply.

    `strict` takes away the network, and what ordinary programs such as compilers need: changing a file's mode.
    """

    enforced: bool
    wrapped: bool
    read: list[str]
    write: list[str]
    hide: list[str]
    strict: bool
    memory_bytes: int
    file_bytes: int
    niceness: int

    def confine_runner(self, scratch: str) -> None:
        _cap(RLIMIT_LOCKS, tag_of(scratch))
        _cap(resource.RLIMIT_CORE, 0)
        _cap(resource.RLIMIT_DATA, self.memory_bytes)
        _cap(resource.RLIMIT_FSIZE, self.file_bytes)
        self._give_way()
        if not self.enforced:
            return
        kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
        denied = [Calls.SOCKETS] if self.strict else []
        if not self.wrapped:
            kernel.drop_capabilities()
            landlock.restrict([scratch, *self.write, *_DEVICES], self.read, self.hide)
            denied += [Calls.METADATA, Calls.NEIGHBOURS] if self.strict else [Calls.UNIX_SOCKETS]
            if landlock.version() < landlock.TRUNCATE_VERSION:
                denied.append(Calls.TRUNCATE)
        if denied and seccomp.supported():
            seccomp.deny(denied)

    def _give_way(self) -> None:
        """Be the first to go when memory runs out. Where the kernel schedules by session, niceness is the session's."""
        os.nice(self.niceness)
        for name, value in (("oom_score_adj", 1000), ("autogroup", self.niceness)):
            with contextlib.suppress(OSError), open(f"/proc/self/{name}", "w") as file:
                file.write(str(value))

    def confine_fork(self, folders: list[str]) -> None:
        """Keep a fork from writing where its siblings would read, and from signalling its parent."""
        if self.enforced and landlock.version():
            landlock.restrict([*folders, *self.write, *_DEVICES])

    @property
    def denies_signals(self) -> bool:
        """Where nothing else keeps signals in, a strict job sends none. A subject must, to end its jobs."""
        return self.enforced and self.strict and not self.wrapped and landlock.version() < landlock.SIGNALS_VERSION

    def confine_job(self) -> None:
        if self.denies_signals:
            seccomp.deny([Calls.SIGNALS])


def tag_of(scratch: str) -> int:
    """The number by which the daemon knows a runner's descendants; see `execution.leftovers`."""
    name = os.fsencode(os.path.basename(scratch))
    return (1 << 62) | (zlib.crc32(name[::-1]) >> 2) << 32 | zlib.crc32(name)


def _cap(limit: int, value: int) -> None:
    """A lower limit that the daemon was started with still holds."""
    if (inherited := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
        value = min(value, inherited)
    resource.setrlimit(limit, (value, value))

"""Decides what contains a runner on this machine, and what it may read and write."""

import asyncio
import os
import shutil
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from skyd_daemon import runner
from skyd_daemon.execution.interpreter import Interpreter
from skyd_daemon.runner import landlock, seccomp
from skyd_protocol.errors import Uncontained
from skyd_protocol.specs import Isolation

RUNNER_FOLDER = Path(runner.__file__).parent

_MEMORY_BYTES = 4 << 30
_SCRATCH_BYTES = 1 << 30
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu"),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "localtime", "passwd", "group")),
    *(f"/etc/{name}" for name in ("mime.types", "os-release", "fonts", "ssl/certs", "ssl/openssl.cnf")),
)
_KEY_STORES = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".local/share/keyrings"),
    *(".netrc", ".pypirc", ".npmrc", ".git-credentials", ".config/gcloud", ".config/gh"),
    ".cache/huggingface/token",
)
_NAMESPACES = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


class Mechanism(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "Landlock"
    NONE = "none"


@dataclass(frozen=True)
class Sandbox:
    """The containment of one problem's runners."""

    mechanism: Mechanism
    interpreter: Interpreter
    read: tuple[str, ...]
    hide: tuple[str, ...]
    network: bool

    def command(self, arguments: list[str], scratch: str) -> list[str]:
        """The command line that runs the user's interpreter with these arguments."""
        command = [self.interpreter.executable, *arguments]
        if self.mechanism is not Mechanism.BUBBLEWRAP:
            return command
        options = ["bwrap", *_NAMESPACES, *(["--share-net"] if self.network else [])]
        for path in self.read:
            options += ["--ro-bind", path, path]
        for path in self.hide:
            if any(Path(path).is_relative_to(folder) for folder in self.read):
                cover = ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
                options += cover
        options += ["--dev", "/dev", "--proc", "/proc", "--size", str(_SCRATCH_BYTES), "--tmpfs", scratch]
        return [*options, "--remount-ro", "/", "--chdir", scratch, "--", *command]

    def environment(self, scratch: str) -> dict[str, str]:
        return {
            "PATH": f"{Path(self.interpreter.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(Path.home()),
            "TMPDIR": scratch,
            "XDG_CACHE_HOME": scratch,
            "LANG": "C.UTF-8",
            # The original and a candidate run in different processes, and must iterate sets alike.
            "PYTHONHASHSEED": "0",
            # Thread pools do not survive a fork, and they blur timings.
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        }

    def confinement(self) -> dict[str, Any]:
        """The part that the runner applies to itself: the fields of `runner.confinement.Confinement`."""
        return {
            "enforced": self.mechanism is not Mechanism.NONE,
            "wrapped": self.mechanism is Mechanism.BUBBLEWRAP,
            "read": [*self.read, "/proc"],
            "write": [],
            "hide": self.hide,
            "network": self.network,
            "memory_bytes": _MEMORY_BYTES,
            "file_bytes": _SCRATCH_BYTES,
        }


class Sandboxes:
    """Makes sandboxes that keep the daemon's own folder out of sight."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._mechanism: Mechanism | None = None

    async def make(self, isolation: Isolation, interpreter: Interpreter, project: Path) -> Sandbox:
        mechanism = Mechanism.NONE if isolation is Isolation.OFF else await self._best_mechanism()
        strict = isolation is Isolation.STRICT
        read = [*_SYSTEM, *interpreter.paths, str(RUNNER_FOLDER), str(project)] if strict else ["/"]
        secrets = [self._home, *(Path.home() / name for name in _KEY_STORES)]
        hide = tuple(str(path.resolve()) for path in secrets if os.path.exists(path))
        return Sandbox(mechanism, interpreter, _outermost(read), hide, network=not strict)

    async def _best_mechanism(self) -> Mechanism:
        if self._mechanism is None:
            if await _bubblewrap_works():
                self._mechanism = Mechanism.BUBBLEWRAP
            elif landlock.version() and seccomp.supported():
                self._mechanism = Mechanism.LANDLOCK
            else:
                raise Uncontained(
                    "This machine has neither a working bubblewrap nor Landlock, so code that skyd runs could "
                    "change your files and use the network. Install bubblewrap, or pass --sandbox off."
                )
        return self._mechanism


async def _bubblewrap_works() -> bool:
    """It is often installed but blocked, as in a container, so only running it can tell."""
    if not shutil.which("bwrap"):
        return False
    trial = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--size", "4096", "--tmpfs", "/tmp")
    process = await asyncio.create_subprocess_exec("bwrap", *_NAMESPACES, *trial, "/bin/true")
    return await process.wait() == 0


def _outermost(paths: list[str]) -> tuple[str, ...]:
    """Those that exist, under both their given and their real names, less any that lie within another."""
    names = {Path(name) for path in paths if os.path.exists(path) for name in (path, os.path.realpath(path))}
    return tuple(sorted(str(name) for name in names if names.isdisjoint(name.parents)))

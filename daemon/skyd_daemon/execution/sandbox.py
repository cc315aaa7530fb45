"""Decides what contains a runner on this machine, and what it may read and write."""

import asyncio
import glob
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from skyd_daemon import runner
from skyd_daemon.execution.interpreter import Interpreter, probe
from skyd_daemon.execution.scratch import Scratch
from skyd_daemon.runner.sandbox import landlock, seccomp
from skyd_protocol.errors import Uncontained
from skyd_protocol.specs import Isolation

RUNNER_FOLDER = Path(runner.__file__).parent

_STRICT_MEMORY_BYTES = 4 << 30
_STRICT_FILE_BYTES = 1 << 30
_STANDARD_FILE_BYTES = 64 << 30
_BATCH_NICENESS = 10
_GPUS = ("/dev/nvidia*", "/dev/dri", "/dev/kfd")
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu"),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "localtime", "passwd", "group")),
    *(f"/etc/{name}" for name in ("mime.types", "os-release", "fonts", "ssl/certs", "ssl/openssl.cnf")),
)
_KEY_STORES = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".local/share/keyrings"),
    *(".netrc", ".pypirc", ".npmrc", ".git-credentials", ".config/gcloud", ".config/gh"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".kaggle", ".pgpass", ".vault-token"),
    *(".cargo/credentials.toml", ".config/rclone", ".config/op", ".claude/.credentials.json", ".codex/auth.json"),
)
_NAMESPACES = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


class Mechanism(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "Landlock"
    NONE = "none"


@dataclass(frozen=True)
class Sandbox:
    """The containment of one problem's runners. `variables` come from the client. `niceness` gives way to others."""

    mechanism: Mechanism
    scratch: Scratch
    interpreter: Interpreter
    strict: bool
    read: tuple[str, ...]
    hide: tuple[str, ...]
    write: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    niceness: int = 0

    def as_batch(self) -> "Sandbox":
        """Someone is waiting for a function's verdict, and a timing needs a core to itself."""
        return replace(self, niceness=_BATCH_NICENESS)

    def entrusting(self, paths: Iterable[Path]) -> "Sandbox":
        """Like `writing`, for an agent's own folders, where it may also read its keys."""
        own = _existing(paths)
        hide = (each for each in self.hide if not (each.endswith(_KEY_STORES) and os.path.dirname(each) in own))
        return replace(self, write=(*self.write, *own), hide=tuple(hide))

    def hiding(self, paths: Iterable[Path]) -> "Sandbox":
        return replace(self, hide=(*self.hide, *_existing(paths)))

    def writing(self, paths: Iterable[Path]) -> "Sandbox":
        return replace(self, write=(*self.write, *_existing(paths)))

    def may_write(self, folder: Path) -> bool:
        return self.mechanism is Mechanism.NONE or any(folder.resolve().is_relative_to(each) for each in self.write)

    def command(self, arguments: list[str], scratch: str) -> list[str]:
        """The command line that runs the user's interpreter with these arguments."""
        command = [self.interpreter.executable, *arguments]
        if self.mechanism is not Mechanism.BUBBLEWRAP:
            return command
        options = [shutil.which("bwrap") or "bwrap", *_NAMESPACES, *([] if self.strict else ["--share-net"])]
        for option, paths in (("--ro-bind", self.read), ("--bind", self.write)):
            options += [word for path in paths for word in (option, path, path)]
        for path in self.hide:
            if any(Path(path).is_relative_to(folder) for folder in (*self.read, *self.write)):
                options += ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        options += ["--dev", "/dev", *(word for path in self._gpus for word in ("--dev-bind", path, path))]
        options += ["--proc", "/proc", "--size", str(min(self._file_bytes, _memory() // 4)), "--tmpfs", scratch]
        return [*options, "--remount-ro", "/", "--chdir", scratch, "--", *command]

    def environment(self, scratch: str) -> dict[str, str]:
        # The original and a candidate run in different processes, and must iterate sets alike.
        strict = {"XDG_CACHE_HOME": scratch, "PYTHONHASHSEED": "0"} if self.strict else {}
        path = self.variables.get("PATH", "/usr/local/bin:/usr/bin:/bin")
        return {
            "HOME": str(Path.home()),
            "LANG": "C.UTF-8",
            # Thread pools do not survive a fork, and they blur timings.
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
            **self.variables,
            **strict,
            "PATH": f"{Path(self.interpreter.executable).parent}:{path}",
            "TMPDIR": scratch,
        }

    def confinement(self) -> dict[str, Any]:
        """The part that the runner applies to itself: the fields of `runner.confinement.Confinement`."""
        return {
            "enforced": self.mechanism is not Mechanism.NONE,
            "wrapped": self.mechanism is Mechanism.BUBBLEWRAP,
            "read": [*self.read, "/proc"],
            "write": [*self.write, *self._gpus, *([] if self.strict else ["/dev/shm"])],
            "hide": self.hide,
            "strict": self.strict,
            "memory_bytes": _STRICT_MEMORY_BYTES if self.strict else _memory() * 3 // 4,
            "niceness": self.niceness,
            "file_bytes": self._file_bytes,
        }

    @property
    def _gpus(self) -> list[str]:
        return [] if self.strict else [path for pattern in _GPUS for path in glob.glob(pattern)]

    @property
    def _file_bytes(self) -> int:
        return _STRICT_FILE_BYTES if self.strict else _STANDARD_FILE_BYTES


class Sandboxes:
    """Makes sandboxes that keep the daemon's own folder out of sight."""

    def __init__(self, home: Path, scratch: Path | None = None) -> None:
        self.scratch = Scratch(home, scratch)
        self._home = home
        self._mechanism: Mechanism | None = None
        self._own_interpreter: Interpreter | None = None

    async def make(
        self, isolation: Isolation, interpreter: Interpreter, project: Iterable[Path], variables: Mapping[str, str] = {}
    ) -> Sandbox:
        mechanism = Mechanism.NONE if isolation is Isolation.OFF else await self.best_mechanism()
        strict = isolation is Isolation.STRICT
        read = [*_SYSTEM, *interpreter.paths, str(RUNNER_FOLDER), *map(str, project)] if strict else ["/"]
        sandbox = Sandbox(mechanism, self.scratch, interpreter, strict, _outermost(read), (), variables=variables)
        caches = [] if strict else [Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")]
        return sandbox.writing(caches).hiding([self._home, *(Path.home() / name for name in _KEY_STORES)])

    async def own(self, isolation: Isolation, variables: Mapping[str, str] = {}) -> Sandbox:
        """For skyd's own interpreter, in an open search. Where nothing can contain it, the user has agreed to that."""
        python = self._own_interpreter = self._own_interpreter or await probe(sys.executable)
        return await self.make_or_forgo(isolation, python, variables)

    async def make_or_forgo(
        self, isolation: Isolation, python: Interpreter, variables: Mapping[str, str] = {}
    ) -> Sandbox:
        try:
            return await self.make(isolation, python, [], variables)
        except Uncontained:
            return await self.make(Isolation.OFF, python, [], variables)

    async def best_mechanism(self) -> Mechanism:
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


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _outermost(paths: list[str]) -> tuple[str, ...]:
    """Those that exist, under both their given and their real names, less any that lie within another."""
    names = {Path(name) for path in paths if os.path.exists(path) for name in (path, os.path.realpath(path))}
    return tuple(sorted(str(name) for name in names if names.isdisjoint(name.parents)))


def _existing(paths: Iterable[Path]) -> list[str]:
    return [str(path.resolve()) for path in paths if os.path.exists(path)]
